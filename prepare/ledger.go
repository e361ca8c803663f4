package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	filesDir    = ledgerDir + "/files"
	digestsDir  = ledgerDir + "/digests"
	stoppedName = ledgerDir + "/stopped.txt"

	// pageShards is how many digests share a file: few enough to rewrite it for each.
	pageShards = 256
	uncounted  = -1
)

// A ledger remembers what was cut from a list, after the shards themselves are
// gone. It lets a resume skip files, and prove that the list is the same.
//
// Every entry is true by itself, so one that a crash or a race loses costs only
// a rereading or a check. Hence none is synced, and a damaged one counts as none.
type ledger struct {
	store   storage.Store
	reading string
	// As it was opened: the highest shard with a digest, or -1, and whether the
	// last attempt met an error in the list.
	last    int
	stopped bool

	files sync.Map // index to *fileRecord, which is nil for none

	mu       sync.Mutex
	read     page // the one that digest last needed
	readPage int
	unsaved  map[int]page

	saving sync.Mutex
	failed error
}

// A page holds the digests of some shards by id.
type page map[int]string

// A fileRecord says which shards came from one state of a file.
type fileRecord struct {
	Name       string `json:"name"`
	Size       int64  `json:"size"`
	Modified   int64  `json:"modified"` // Unix nanoseconds; 0 if the store does not tell
	ContentID  string `json:"content_id,omitempty"`
	Hash       string `json:"hash"`
	Reading    string `json:"reading"` // a hash of the options and types that it was read with
	FirstShard int    `json:"first_shard"`
	Rows       int64  `json:"rows"` // or uncounted
}

// canShowChange reports whether the store tells when the file changes.
func (r fileRecord) canShowChange() bool { return r.Modified != 0 || r.ContentID != "" }

func openLedger(ctx context.Context, store storage.Store, list *List) (*ledger, error) {
	l := &ledger{store: store, last: -1, unsaved: map[int]page{}}
	l.reading = hashText(xxh3.HashString(manifest.Reading(list.config, list.edition) + list.config.InputFormat + list.schema.Fingerprint()))
	pages, err := numbered(ctx, store, digestsDir, ".json")
	if err != nil {
		return nil, err
	}
	if len(pages) > 0 {
		lastPage := slices.Max(pages)
		digests, err := l.loadPage(ctx, lastPage)
		if err != nil {
			return nil, err
		}
		l.last = lastPage*pageShards - 1
		for id := range digests {
			l.last = max(l.last, id)
		}
	}
	_, err = store.Stat(ctx, stoppedName)
	l.stopped = err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return l, nil
}

func entryName(dir string, n int) string { return fmt.Sprintf("%s/%05d.json", dir, n) }

// loadEntry returns nil if there is no sound one.
func loadEntry[T any](ctx context.Context, store storage.Store, dir string, n int) (*T, error) {
	data, err := storage.ReadAll(ctx, store, entryName(dir, n), storage.MaxNote)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entry := new(T)
	if err != nil || json.Unmarshal(data, entry) != nil {
		return nil, err
	}
	return entry, nil
}

// numbered returns the numbers that name a folder's files.
func numbered(ctx context.Context, store storage.Store, dir, extension string) (numbers []int, err error) {
	for entry, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		if n, err := strconv.Atoi(strings.TrimSuffix(entry.Name, extension)); err == nil && n >= 0 {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}

func putJSON(ctx context.Context, store storage.Store, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return store.Put(ctx, name, data, 0)
}

// file describes a file as it is now, and returns its record if it is unchanged
// since that was made.
func (l *ledger) file(ctx context.Context, index int, s *listFile) (now fileRecord, saved *fileRecord, err error) {
	info, err := s.stat(ctx)
	if err != nil {
		return now, nil, s.annotate(err)
	}
	now = fileRecord{Name: path.Base(s.Name()), Size: info.Size, ContentID: info.ContentID, Reading: l.reading, Rows: uncounted}
	if !info.ModTime.IsZero() && info.Size >= 0 {
		now.Modified = info.ModTime.UnixNano()
	}
	if cached, ok := l.files.Load(index); ok {
		saved = cached.(*fileRecord)
	} else {
		saved, err = loadEntry[fileRecord](ctx, l.store, filesDir, index)
		if err != nil {
			return now, nil, err
		}
		l.files.LoadOrStore(index, saved)
	}
	known := ""
	isUntouched := saved != nil && now.canShowChange() &&
		saved.Modified == now.Modified && saved.ContentID == now.ContentID && saved.Size == now.Size
	if isUntouched && saved.Name == now.Name {
		known = saved.Hash
	}
	now.Hash, err = s.fingerprint(ctx, known)
	if !isUntouched || saved.Hash != now.Hash || saved.Reading != now.Reading {
		saved = nil
	}
	return now, saved, s.annotate(err)
}

func (l *ledger) putFile(ctx context.Context, index int, record fileRecord) error {
	if !record.canShowChange() {
		return nil
	}
	l.files.Store(index, &record)
	return putJSON(ctx, l.store, entryName(filesDir, index), record)
}

func (l *ledger) loadPage(ctx context.Context, n int) (page, error) {
	digests, err := loadEntry[page](ctx, l.store, digestsDir, n)
	if digests == nil || *digests == nil {
		return page{}, err
	}
	return *digests, nil
}

// digest returns what a shard's rows came to before, or "". Ids should rise.
func (l *ledger) digest(ctx context.Context, id int) (string, error) {
	if id > l.last {
		return "", nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := id / pageShards; l.read == nil || l.readPage != n {
		digests, err := l.loadPage(ctx, n)
		if err != nil {
			return "", err
		}
		l.read, l.readPage = digests, n
	}
	return l.read[id], nil
}

// putDigest records a shard's digest. Calls that overlap share a write.
func (l *ledger) putDigest(ctx context.Context, id int, digest string) error {
	n := id / pageShards
	l.mu.Lock()
	if l.unsaved[n] == nil {
		l.unsaved[n] = page{}
	}
	l.unsaved[n][id] = digest
	l.mu.Unlock()

	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	fresh := l.unsaved[n]
	delete(l.unsaved, n)
	l.mu.Unlock()
	if fresh == nil || l.failed != nil {
		return l.failed
	}
	digests, err := l.loadPage(ctx, n) // another prepare may have added to it
	if err == nil {
		maps.Copy(digests, fresh)
		err = putJSON(ctx, l.store, entryName(digestsDir, n), digests)
	}
	l.failed = err
	return err
}

// total returns Fingerprint.Rows, or "" if some shard has no digest.
func (l *ledger) total(ctx context.Context, first, count int) (string, error) {
	l.last, l.read = first+count, nil
	hash := xxh3.New()
	for id := first; id < first+count; id++ {
		digest, err := l.digest(ctx, id)
		if digest == "" {
			return "", err
		}
		_, _ = hash.WriteString(digest) // it cannot fail
	}
	return hashText(hash.Sum64()), nil
}

// markStopped notes an error in the list, so that the next run takes a mended one.
func (l *ledger) markStopped(ctx context.Context, cause error) error {
	return l.store.Put(ctx, stoppedName, []byte(cause.Error()+"\n"), storage.Durable)
}
