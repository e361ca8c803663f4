// Package heartbeat lets processes that share only a store tell which of them
// still run. Each rewrites a small file, its beat, with something new in it.
package heartbeat

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// A Folder holds the beats of one kind of process, as JSON of a T. It is safe
// for concurrent use.
type Folder[T any] struct {
	store       storage.Store
	dir, suffix string

	mu   sync.Mutex
	seen map[string]sighting // by id
}

// A sighting is the content of a beat, and when this process first found it so.
type sighting struct {
	hash  uint64
	since time.Time
	last  time.Time // the start of the latest read
	after time.Time // the start of the last read that found another content, if any
}

// NewFolder returns the beats named dir/ID+suffix. It creates nothing.
func NewFolder[T any](store storage.Store, dir, suffix string) *Folder[T] {
	return &Folder[T]{store: store, dir: dir, suffix: suffix, seen: map[string]sighting{}}
}

// An Age says how old a beat is, in the two ways that need no clocks to agree.
type Age struct {
	// Time is when it was written, on the store's clock.
	Time time.Time
	// Unchanged is for how long this process has found it the same.
	Unchanged time.Duration
	// Changed says that this process has seen it change. It is then no older than AtMost.
	Changed bool
	AtMost  time.Duration
}

// Within reports whether the beat is no older than timeout. now is on the
// store's clock, or zero for a reader that may not write, and so cannot ask it.
func (a Age) Within(timeout time.Duration, now time.Time) bool {
	// Lustre stamps a file by its writer's clock, which may be behind or ahead.
	if a.Changed && a.AtMost < timeout {
		return true
	}
	isDateFresh := now.IsZero() || now.Sub(a.Time) < timeout
	return a.Unchanged < timeout && isDateFresh
}

// A Found is a beat as another process finds it.
type Found[T any] struct {
	ID   string
	Beat T
	Age
	// Damaged is set for a file that a power loss emptied or tore.
	Damaged bool
}

func (f *Folder[T]) name(id string) string { return f.dir + "/" + id + f.suffix }

// Put publishes a beat.
func (f *Folder[T]) Put(ctx context.Context, id string, beat T) error {
	data, err := json.MarshalIndent(beat, "", "  ")
	if err != nil {
		return err
	}
	return f.store.Put(ctx, f.name(id), append(data, '\n'), 0)
}

// Remove takes a beat away. It is no error if there is none.
func (f *Folder[T]) Remove(ctx context.Context, id string) error {
	return f.store.Remove(ctx, f.name(id))
}

// Time returns when a beat was written, on the store's clock.
func (f *Folder[T]) Time(ctx context.Context, id string) (time.Time, error) {
	info, err := f.store.Stat(ctx, f.name(id))
	return info.ModTime, err
}

// Read returns one beat, or an error that matches fs.ErrNotExist.
func (f *Folder[T]) Read(ctx context.Context, id string) (Found[T], error) {
	found, began := Found[T]{ID: id}, time.Now()
	data, written, err := storage.ReadDated(ctx, f.store, f.name(id), storage.MaxNote)
	if err != nil {
		return found, err
	}
	found.Damaged = json.Unmarshal(data, &found.Beat) != nil
	found.Age = f.age(id, xxh3.Hash(data), began)
	found.Time = written
	return found, nil
}

// age counts Unchanged from the end of the first read to the start of this one, so
// that a slow read makes nobody look stale.
func (f *Folder[T]) age(id string, hash uint64, began time.Time) Age {
	f.mu.Lock()
	defer f.mu.Unlock()
	seen, known := f.seen[id]
	if !known || seen.hash != hash {
		seen = sighting{hash: hash, since: time.Now(), after: seen.last}
	}
	seen.last = began
	f.seen[id] = seen
	return Age{Unchanged: max(began.Sub(seen.since), 0), Changed: !seen.after.IsZero(), AtMost: began.Sub(seen.after)}
}

// All returns every beat, in no order.
func (f *Folder[T]) All(ctx context.Context) ([]Found[T], error) {
	ids, err := f.ids(ctx)
	if err != nil {
		return nil, err
	}
	var (
		mu      sync.Mutex
		all     []Found[T]
		readers errgroup.Group
	)
	readers.SetLimit(64)
	for id := range ids {
		readers.Go(func() error {
			found, err := f.Read(ctx, id)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found)
			return nil
		})
	}
	err = readers.Wait()
	return all, err
}

// Count returns the number of beats, alive or not.
func (f *Folder[T]) Count(ctx context.Context) (int, error) {
	ids, err := f.ids(ctx)
	return len(ids), err
}

// ids lists the beats, and forgets those that have gone.
func (f *Folder[T]) ids(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	for entry, err := range f.store.List(ctx, f.dir) {
		if err != nil {
			return nil, err
		}
		if id, ok := strings.CutSuffix(entry.Name, f.suffix); ok && !strings.HasPrefix(id, ".") {
			ids[id] = true
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.seen, func(id string, _ sighting) bool { return !ids[id] })
	return ids, nil
}

// Keep calls beat after each interval until ctx ends, and then returns nil. A
// shared file system hiccups, so only several failures in a row end it early.
func Keep(ctx context.Context, interval time.Duration, beat func() error) error {
	return KeepPaced(ctx, func() time.Duration { return interval }, beat)
}

// KeepPaced is Keep with an interval that changes.
func KeepPaced(ctx context.Context, interval func() time.Duration, beat func() error) error {
	const mostMissed = 5
	missed := 0
	for {
		if err := backoff.Sleep(ctx, interval()); err != nil {
			return nil
		}
		err := beat()
		if err == nil || ctx.Err() != nil {
			missed = 0
			continue
		}
		missed++
		if missed == mostMissed {
			return err
		}
	}
}
