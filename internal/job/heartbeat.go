package job

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/job/heartbeat"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
)

// A Beat is what a worker says of itself, over and over. Its claims hold for
// as long as the file stays fresh.
type Beat struct {
	ID       string        `json:"id"`
	Name     string        `json:"name"` // what its launcher calls it
	Host     string        `json:"host"`
	Pass     string        `json:"pass,omitempty"` // State.PassID
	Process  process.ID    `json:"process"`
	Interval time.Duration `json:"interval_ns"`
	Seconds  float64       `json:"seconds"` // since it started

	Rows          int64       `json:"rows"` // finished by this worker
	Successes     int64       `json:"successes"`
	Bytes         int64       `json:"bytes"`
	Shards        int         `json:"shards"`
	Open          []OpenShard `json:"open"`
	LooksAhead    bool        `json:"looks_ahead,omitempty"` // for shards of other hosts than those that it waits for
	WaitingFor    string      `json:"waiting_for,omitempty"`
	WaitingDetail string      `json:"waiting_detail,omitempty"`
	Notices       []string    `json:"notices,omitempty"` // all so far, oldest first

	Asks census.Report `json:"asks,omitzero"` // if it fetches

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

// LongestBeatInterval is what a worker's beats slow down to. In a bucket each is billed.
func (s *State) LongestBeatInterval(workers int) time.Duration {
	if s.isLocal() {
		return BeatInterval(workers)
	}
	return max(BeatInterval(workers), 10*time.Second)
}

// KeepBeating is heartbeat.Keep for one of so many workers. It begins briskly, so
// that a short run shows its progress.
func (s *State) KeepBeating(ctx context.Context, workers int, beat func() error) error {
	began, shortest, longest := time.Now(), BeatInterval(workers), s.LongestBeatInterval(workers)
	return heartbeat.KeepPaced(ctx, func() time.Duration { return min(max(time.Since(began)/20, shortest), longest) }, beat)
}

// timeout is how long a worker may be silent before its claims are free.
func (b Beat) timeout() time.Duration { return max(30*time.Second, 6*b.Interval) }

// Beat publishes a worker's state.
func (s *State) Beat(ctx context.Context, beat Beat) error { return s.beats.Put(ctx, beat.ID, beat) }

// Bury forgets a worker that has ended, which frees its claims at once.
func (s *State) Bury(ctx context.Context, id string) error { return s.beats.Remove(ctx, id) }

// A Worker is a Beat as another process finds it.
type Worker struct {
	Beat
	heartbeat.Age
}

// Alive reports whether the worker's claims hold at a time on the store's clock.
func (w Worker) Alive(now time.Time) bool {
	return !w.Ended && w.Within(w.timeout(), now) && !w.Process.KnownDead()
}

// BuryMisdated buries those of the workers that the caller has watched stand still,
// though their dates say that they live. Each newcomer would believe the date anew.
func (s *State) BuryMisdated(ctx context.Context, workers []Worker, now time.Time) error {
	for _, w := range workers {
		atFirstSight := Worker{w.Beat, heartbeat.Age{Time: w.Time}}
		if w.Alive(now) || !atFirstSight.Alive(now) {
			continue
		}
		if err := s.Bury(ctx, w.ID); err != nil {
			return err
		}
	}
	return nil
}

// Workers returns every worker that is not buried, alive or not.
func (s *State) Workers(ctx context.Context) ([]Worker, error) {
	all, err := s.beats.All(ctx)
	var workers []Worker
	for _, found := range all {
		if !found.Damaged {
			workers = append(workers, Worker{found.Beat, found.Age})
		}
	}
	return workers, err
}

// Living returns the live workers, for a caller that asks only once. A date in
// the future proves nothing, so it waits a few intervals for such a beat to change.
// now is its clock: the store's, or failing that its own.
func (s *State) Living(ctx context.Context, now func() time.Time) ([]Worker, error) {
	const margin, intervals = 2 * time.Second, 4
	for {
		workers, err := s.Workers(ctx)
		if err != nil {
			return nil, err
		}
		at := now()
		doubtful := func(w Worker) bool { return w.Time.Sub(at) > margin && !w.Changed }
		workers = slices.DeleteFunc(workers, func(w Worker) bool {
			standsStill := doubtful(w) && w.Unchanged > intervals*w.Interval
			return !w.Alive(at) || standsStill
		})
		if !slices.ContainsFunc(workers, doubtful) {
			return workers, nil
		}
		if err := backoff.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// Running is Living on the store's own clock, for a caller that may write.
func (s *State) Running(ctx context.Context) ([]Worker, error) {
	if count, err := s.beats.Count(ctx); count == 0 || err != nil {
		return nil, err // and the folder, which may be a stranger's, stays as it is
	}
	then, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	return s.Living(ctx, func() time.Time { return then.Add(time.Since(asked)) })
}

// Now reads the store's clock. On a disk that takes writing a file.
func (s *State) Now(ctx context.Context) (time.Time, error) {
	if now, known := s.toldTime(); known {
		return now, nil
	}
	const name = Folder + "/clock"
	if err := s.store.Put(ctx, name, nil, 0); err != nil {
		return time.Time{}, err
	}
	info, err := s.store.Stat(ctx, name)
	return info.ModTime, err
}

// ReadersNow writes nothing: where the store does not tell its time, ours must do.
func (s *State) ReadersNow() time.Time {
	if now, known := s.toldTime(); known {
		return now
	}
	return time.Now()
}

// nowFor spares a worker the write: its own beat was stamped by the same clock.
func (s *State) nowFor(ctx context.Context, self string) (time.Time, error) {
	if _, known := s.toldTime(); known || self == "" {
		return s.Now(ctx)
	}
	now, err := s.beats.Time(ctx, self)
	if errors.Is(err, fs.ErrNotExist) {
		return s.Now(ctx)
	}
	return now, err
}

func (s *State) toldTime() (time.Time, bool) {
	clock, ok := s.store.(storage.Clock)
	if !ok {
		return time.Time{}, false
	}
	return clock.Now()
}
