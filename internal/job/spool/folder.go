package spool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Folder places a worker's spools: in the dataset's _job folder, or on the
// node's own disk, from where they are copied to _job when the worker must stop.
type Folder struct {
	job    *job.State
	worker string
	node   string // the folder on the node's disk; empty if spools lie in _job
}

// NewFolder takes the value of --spool_dir, and the id of a worker.
func NewFolder(ctx context.Context, j *job.State, dir, worker string) (Folder, error) {
	f := Folder{job: j, worker: worker}
	if dir == "" && storage.IsLocal(j.Store().Location("")) {
		return f, nil
	}
	id, err := j.ID(ctx)
	if err != nil {
		return f, err
	}
	if dir == "" {
		dir = os.TempDir()
	}
	f.node = filepath.Join(dir, fmt.Sprintf("img2dataset-go-%d-%s", os.Getuid(), id))
	return f, nil
}

// TempDir returns the disk that the spools lie on, for a worker's nameless files.
func TempDir(j *job.State, dir string) string {
	if shared := j.Store().Location(job.Folder); dir == "" && storage.IsLocal(shared) {
		return shared
	}
	return cmp.Or(dir, os.TempDir())
}

// Create makes the folder on the node's disk, if there is to be one.
func (f Folder) Create() error {
	if !f.OnNode() {
		return nil
	}
	if err := os.MkdirAll(f.node, 0o700); err != nil {
		return fmt.Errorf("%w; give --spool_dir a folder that can be written", err)
	}
	return nil
}

// OnNode reports whether the spools lie where other machines cannot see them.
func (f Folder) OnNode() bool { return f.node != "" }

// workerOf returns the id of the worker that wrote a spool or a note.
func workerOf(path string) string {
	worker, _, _ := strings.Cut(filepath.Base(path), ".")
	return worker
}

// path is the worker's first lane of a shard.
func (f Folder) path(id int) string { return filepath.Join(f.dir(id), f.worker+spoolfile.Suffix) }

func (f Folder) dir(id int) string {
	if f.node == "" {
		return f.job.Store().Location(f.job.ShardFolder(id))
	}
	return filepath.Join(f.node, strconv.Itoa(id))
}

// onDisk lists the spools in a folder.
func onDisk(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), spoolfile.Suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

// Open starts this worker's spool of a shard that it has claimed, with the rows
// and the notes of earlier workers.
func (f Folder) Open(ctx context.Context, shard Identity, threads int) (*Spool, *Notes, error) {
	claims := 0
	if f.OnNode() {
		err := f.bring(ctx, shard.ID)
		if err != nil {
			return nil, nil, err
		}
		claims, err = f.job.Claims(ctx, shard.ID)
		if err != nil {
			return nil, nil, err
		}
	}
	earlier, err := onDisk(f.dir(shard.ID))
	if err != nil {
		return nil, nil, err
	}
	s, err := open(ctx, shard, threads, f.path(shard.ID), earlier)
	if err != nil {
		return nil, nil, err
	}
	notes, err := f.readNotes(ctx, s)
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	// A worker that stops in good order shares its spool, so a claim without one
	// is that of a worker that died on another node.
	shared := map[string]bool{}
	for _, path := range earlier {
		shared[workerOf(path)] = true
	}
	lost := claims - 1 - len(shared)
	notes.everyRow = lost >= LostBeforeNotes
	return s, notes, nil
}

// bring copies to the node the spools that other nodes left in _job.
func (f Folder) bring(ctx context.Context, id int) error {
	node, err := storage.Open(ctx, f.dir(id), storage.Options{})
	if err != nil {
		return err
	}
	return copySpools(ctx, node, "", f.job.Store(), f.job.ShardFolder(id)+"/", time.Time{})
}

// Share copies a shard's spools from the node to _job. At the deadline it keeps
// what it has copied so far, as the start of a spool is a spool.
func (f Folder) Share(ctx context.Context, id int, deadline time.Time) error {
	if f.node == "" {
		return nil
	}
	node, err := storage.Open(ctx, f.dir(id), storage.Options{})
	if err != nil {
		return err
	}
	return copySpools(ctx, f.job.Store(), f.job.ShardFolder(id)+"/", node, "", deadline)
}

// copySpools copies those spools that are missing or shorter at the other end.
// The folders are prefixes: empty, or ending in a slash.
func copySpools(ctx context.Context, to storage.Store, toDir string, from storage.Store, fromDir string, deadline time.Time) error {
	for entry, err := range from.List(ctx, strings.TrimSuffix(fromDir, "/")) {
		if err != nil {
			return err
		}
		if !strings.HasSuffix(entry.Name, spoolfile.Suffix) {
			continue
		}
		file, err := from.Open(ctx, fromDir+entry.Name)
		if err != nil {
			return err
		}
		there, _ := to.Stat(ctx, toDir+entry.Name) // size 0 if missing
		if file.Size() > there.Size {
			err = copyFile(ctx, to, toDir, entry.Name, file, there.Size, deadline)
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// copyFile publishes the copy only if it got past the bytes already there.
func copyFile(ctx context.Context, to storage.Store, dir, name string, from io.Reader, there int64, deadline time.Time) error {
	staged, err := to.Stage(ctx, dir+name, dir+"copying")
	if err != nil {
		return err
	}
	defer staged.Abort()
	var copied int64
	hasTime := func() bool { return deadline.IsZero() || time.Now().Before(deadline) }
	for err == nil && ctx.Err() == nil && hasTime() {
		var n int64
		n, err = io.CopyN(staged, from, 4<<20)
		copied += n
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if copied <= there {
		return nil
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return to.Publish(ctx, dir+name, token)
}

// Clear removes the spools and claims of a shard that is done.
func (f Folder) Clear(ctx context.Context, id int) error {
	if f.node != "" {
		if err := os.RemoveAll(f.dir(id)); err != nil {
			return err
		}
	}
	return f.job.Clear(ctx, id)
}

// Tidy removes from the node the spools of shards that others finished, and
// the node's folder if nothing is left in it.
func (f Folder) Tidy(ctx context.Context, work job.Work) {
	if f.node == "" {
		return
	}
	entries, _ := os.ReadDir(f.node) // litter that stays costs only room
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			if done, _ := work.Done(ctx, id); done {
				_ = os.RemoveAll(f.dir(id))
			}
		}
	}
	_ = os.Remove(f.node)
}
