package job

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/process"
	"golang.org/x/sync/errgroup"
)

// A Beat is what a worker says of itself, over and over. Its claims hold for
// as long as the file stays fresh.
type Beat struct {
	ID       string        `json:"id"`
	Name     string        `json:"name"` // what its launcher calls it
	Host     string        `json:"host"`
	Process  process.ID    `json:"process"`
	Interval time.Duration `json:"interval_ns"`
	Seconds  float64       `json:"seconds"` // since it started

	Rows       int64       `json:"rows"` // finished by this worker
	Successes  int64       `json:"successes"`
	Bytes      int64       `json:"bytes"`
	Shards     int         `json:"shards"`
	Open       []OpenShard `json:"open"`
	WaitingFor string      `json:"waiting_for,omitempty"`
	Notices    []string    `json:"notices,omitempty"` // all so far, oldest first

	Ended       bool   `json:"ended,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
	Error       string `json:"error,omitempty"`
}

// An OpenShard is a claimed shard, with the rows that its spools hold.
type OpenShard struct {
	ID        int   `json:"id"`
	Rows      int64 `json:"rows"`
	Successes int64 `json:"successes"`
}

// NewBeat gives this process a new identity as a worker.
func NewBeat(name string, interval time.Duration) Beat {
	host, _ := os.Hostname() // only for people to read
	if name == "" {
		name = host
	}
	return Beat{ID: NewID(), Name: name, Host: host, Process: process.Self(), Interval: interval}
}

// BeatInterval keeps a job of any size near 100 heartbeats a second or under,
// to spare a shared file system.
func BeatInterval(workers int) time.Duration {
	return min(max(time.Duration(workers)*10*time.Millisecond, time.Second), 15*time.Second)
}

// patience is how long a worker may be silent before its claims are free.
func (b Beat) patience() time.Duration { return max(30*time.Second, 6*b.Interval) }

func beatName(id string) string { return workersFolder + "/" + id }

// Beat publishes a worker's state.
func (j *Job) Beat(ctx context.Context, beat Beat) error {
	return j.putJSON(ctx, beatName(beat.ID), beat, 0)
}

// Bury forgets a worker that has ended, which frees its claims at once.
func (j *Job) Bury(ctx context.Context, id string) error {
	return j.store.Remove(ctx, beatName(id))
}

// A Worker is a Beat as another process finds it.
type Worker struct {
	Beat
	Time time.Time // of the beat, on the store's clock
}

// Alive reports whether the worker's claims hold at a time on the store's clock.
func (w Worker) Alive(now time.Time) bool {
	return !w.Ended && now.Sub(w.Time) < w.patience() && !w.Process.KnownDead()
}

func (j *Job) worker(ctx context.Context, id string) (w Worker, err error) {
	// Read first: on NFS only an open is sure to refresh the file's times.
	if err := j.readJSON(ctx, beatName(id), &w.Beat); err != nil {
		return w, err
	}
	info, err := j.store.Stat(ctx, beatName(id))
	w.Time = info.ModTime
	return w, err
}

// Workers returns every worker that is not buried, alive or not.
func (j *Job) Workers(ctx context.Context) ([]Worker, error) {
	var (
		mu      sync.Mutex
		workers []Worker
		readers errgroup.Group
	)
	readers.SetLimit(16)
	for entry, err := range j.store.List(ctx, workersFolder) {
		if err != nil {
			readers.Go(func() error { return err })
			break
		}
		if strings.HasPrefix(entry.Name, ".") {
			continue
		}
		readers.Go(func() error {
			w, err := j.worker(ctx, entry.Name)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				workers = append(workers, w)
			} else if gone(err) {
				return nil
			}
			return err
		})
	}
	err := readers.Wait()
	return workers, err
}

// Now reads the store's clock, by writing a file.
func (j *Job) Now(ctx context.Context) (time.Time, error) {
	const name = Folder + "/clock"
	if err := j.store.Put(ctx, name, nil, 0); err != nil {
		return time.Time{}, err
	}
	info, err := j.store.Stat(ctx, name)
	return info.ModTime, err
}
