package spool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	noteSuffix  = ".note"
	crashSuffix = ".crash"
	aloneName   = "alone"
)

// LostBeforeNotes is how many of a shard's workers may vanish with their spools
// before each of its rows is noted in the dataset's store. One lost node is too
// common to pay a request a row for.
const LostBeforeNotes = 2

// A History is what a row has to do with the deaths of earlier workers.
type History struct {
	// Suspect says that a worker died while the row was being processed.
	Suspect bool
	// Alone counts the workers that died while they processed no other row.
	Alone int
	// Crashed says that one of those had a fatal error, and Grew that the memory
	// of one had risen steeply.
	Crashed, Grew bool
}

// A note is a file in the dataset's store that names a row being processed.
type note struct {
	RowID
	Pass  int  `json:"pass"`
	Alone bool `json:"alone,omitempty"`
	Grew  bool `json:"grew,omitempty"`
}

// Notes says which of a shard's rows this worker is processing, in a way that
// outlives it, and tells what earlier workers noted.
//
// As a rule a row goes to a slot of the spool, which takes one small write and
// no sync: the kernel keeps it, however the process ends. Only the rare rows that
// must be known on every node go to the store.
type Notes struct {
	folder   Folder
	spool    *Spool
	earlier  map[RowID]History
	everyRow bool // goes to the store

	mu        sync.RWMutex // held for reading during a request to the store
	withdrawn bool
	written   sync.Map // the names of our notes in the store
}

// readNotes takes in what earlier workers left of a shard.
func (f Folder) readNotes(ctx context.Context, s *Spool) (*Notes, error) {
	n := &Notes{folder: f, spool: s, earlier: map[RowID]History{}}
	for _, id := range s.running {
		n.earlier[id] = History{Suspect: true}
	}
	names, err := f.noteNames(ctx, s.shard.ID)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		found, err := f.readNote(ctx, s.shard.ID, name)
		if err != nil {
			return nil, err
		}
		if found.Pass == s.shard.Pass {
			n.add(found, workerOf(name))
		}
	}
	return n, nil
}

func (f Folder) noteNames(ctx context.Context, shard int) ([]string, error) {
	var names []string
	for entry, err := range f.job.Store().List(ctx, f.job.ShardFolder(shard)) {
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(entry.Name, noteSuffix) {
			names = append(names, entry.Name)
		}
	}
	return names, nil
}

// readNote gives the zero note, which is of no pass, for one that is gone or garbled.
func (f Folder) readNote(ctx context.Context, shard int, name string) (note, error) {
	data, err := storage.ReadAll(ctx, f.job.Store(), f.job.ShardFolder(shard)+"/"+name, storage.MaxNote)
	if errors.Is(err, fs.ErrNotExist) {
		return note{}, nil
	}
	var found note
	if err != nil || json.Unmarshal(data, &found) != nil {
		return note{}, err
	}
	return found, nil
}

func (n *Notes) add(found note, worker string) {
	h := n.earlier[found.RowID]
	h.Suspect = true
	if found.Alone {
		report, err := os.Stat(n.crashPath(worker))
		hasReport := err == nil && report.Size() > 0
		h.Alone++
		h.Crashed = h.Crashed || hasReport
		h.Grew = h.Grew || found.Grew
	}
	n.earlier[found.RowID] = h
}

// History returns what earlier workers noted of a row.
func (n *Notes) History(id RowID) History { return n.earlier[id] }

// Begin notes that a thread starts on a row.
func (n *Notes) Begin(ctx context.Context, thread int, id RowID) error {
	if n.everyRow {
		return n.put(ctx, fmt.Sprint(thread), note{RowID: id})
	}
	return n.spool.writeSlot(thread, spoolfile.EncodeSlot(id))
}

// End undoes Begin. A note in the store stays until the thread's next replaces it.
func (n *Notes) End(thread int) error {
	return n.spool.writeSlot(thread, [spoolfile.SlotSize]byte{})
}

// BeginAlone notes that the worker processes this row and no other.
func (n *Notes) BeginAlone(ctx context.Context, id RowID) error {
	return n.put(ctx, aloneName, note{RowID: id, Alone: true})
}

// Grew adds to BeginAlone's note that the worker's memory has risen steeply.
func (n *Notes) Grew(ctx context.Context, id RowID) error {
	return n.put(ctx, aloneName, note{RowID: id, Alone: true, Grew: true})
}

// CrashFile creates the file for the report of a fatal error after BeginAlone.
func (n *Notes) CrashFile() (*os.File, error) {
	path := n.crashPath(n.folder.worker)
	file, err := os.Create(path)
	return file, storage.Explain("create", path, err)
}

// EndAlone undoes BeginAlone.
func (n *Notes) EndAlone(ctx context.Context) error {
	_ = os.Remove(n.crashPath(n.folder.worker)) // it is empty, so it says nothing
	return n.folder.job.Store().Remove(ctx, n.storeName(aloneName))
}

// Withdraw takes back every note, now and from now on. A worker that stops in good
// order calls it, so that the rows it leaves half done are not suspected.
func (n *Notes) Withdraw(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.withdrawn = true
	errs := []error{n.spool.clearSlots()}
	for name := range n.written.Range {
		errs = append(errs, n.folder.job.Store().Remove(ctx, name.(string)))
	}
	return errors.Join(errs...)
}

func (n *Notes) put(ctx context.Context, place string, content note) error {
	content.Pass = n.spool.shard.Pass
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	if n.withdrawn {
		return nil
	}
	name := n.storeName(place)
	n.written.Store(name, nil)
	return n.folder.job.Store().Put(ctx, name, data, 0)
}

func (n *Notes) storeName(place string) string {
	return n.folder.job.ShardFolder(n.spool.shard.ID) + "/" + n.folder.worker + "." + place + noteSuffix
}

func (n *Notes) crashPath(worker string) string {
	return filepath.Join(n.folder.dir(n.spool.shard.ID), worker+crashSuffix)
}

// Noted reports whether the folder's worker, which has ended, left a row of a
// shard noted, as far as this machine can see.
func (f Folder) Noted(ctx context.Context, shard int) (bool, error) {
	names, err := f.noteNames(ctx, shard)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		if strings.HasPrefix(name, f.worker+".") {
			return true, nil
		}
	}
	paths, _ := onDisk(f.dir(shard)) // they may lie on another node
	return slices.ContainsFunc(paths, func(path string) bool { return workerOf(path) == f.worker && notesRow(path) }), nil
}

func notesRow(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	h, err := spoolfile.ReadHeader(file, path)
	return err == nil && len(h.Running) > 0
}
