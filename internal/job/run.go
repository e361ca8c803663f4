package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/heartbeat"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// An overwrite and other work keep out of each other's way without a lock. Each first shows
// itself, the one by its record and the other by a heartbeat, and then looks for the other.
// So at least one of them sees the other. Other work then gives way at once, and an
// overwrite after overwriteTimeout.

const (
	runsFolder       = Folder + "/runs"
	overwriteName    = Folder + "/overwrite.json"
	overwriteTimeout = 2 * time.Second
)

// ErrOverwriting means that an overwrite of the dataset has begun and not ended.
var ErrOverwriting = errors.New("an overwrite has begun")

// runs is the state whose workers are the commands that run passes.
func (s *State) runs() *State {
	return &State{store: s.store, beats: heartbeat.NewFolder[Beat](s.store, runsFolder, "")}
}

// A Run is the heartbeat of a command at work on a pass.
type Run struct {
	state *State
	id    string
	// Leave ends the heartbeat. It may be called again.
	Leave func()
}

// Announce shows that this process runs a pass.
func (s *State) Announce(ctx context.Context, p Pass) (*Run, error) {
	const interval = 10 * time.Second
	runs, began := s.runs(), time.Now()
	beat := NewBeat(p.Kind.Name(), interval)
	beat.Pass = p.ID
	if err := runs.Beat(ctx, beat); err != nil {
		return nil, err
	}
	lasting := context.WithoutCancel(ctx)
	beating, stop := context.WithCancel(lasting)
	var done sync.WaitGroup
	done.Go(func() {
		for backoff.Sleep(beating, interval) == nil {
			beat.Seconds = time.Since(began).Seconds()
			_ = runs.Beat(beating, beat) // the pass itself reports trouble with the store
		}
	})
	return &Run{state: s, id: beat.ID, Leave: sync.OnceFunc(func() {
		stop()
		done.Wait()
		_ = runs.Bury(lasting, beat.ID) // failing that, it goes stale
		if s.isLocal() {
			// These fail unless empty, as they are in a stranger's folder that was refused.
			for _, folder := range []string{runsFolder, passesFolder, Folder} {
				_ = syscall.Rmdir(s.store.Location(folder))
			}
		}
	})}, nil
}

// liveRuns also buries the commands that were killed on this machine.
func (s *State) liveRuns(ctx context.Context) ([]Worker, error) {
	runs := s.runs()
	all, err := runs.Workers(ctx)
	for _, run := range all {
		if run.Process.KnownDead() {
			err = errors.Join(err, runs.Bury(ctx, run.ID))
		}
	}
	if err != nil {
		return nil, err
	}
	return runs.Running(ctx)
}

// IsRunning reports whether a command that lives runs a pass.
func (s *State) IsRunning(ctx context.Context, pass string) (bool, error) {
	runs, err := s.liveRuns(ctx)
	return slices.ContainsFunc(runs, func(run Worker) bool { return run.Pass == pass }), err
}

// Overwrite returns the pass for which the dataset is being deleted, or nil.
func (s *State) Overwrite(ctx context.Context) (*Pass, error) {
	p, err := s.readPass(ctx, overwriteName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &p, err
}

// CheckNoOverwrite fails with ErrOverwriting if the dataset is being deleted.
func (s *State) CheckNoOverwrite(ctx context.Context) error {
	p, err := s.Overwrite(ctx)
	if p == nil || err != nil {
		return err
	}
	return fmt.Errorf("%w on %s, and deletes all that it holds; let that end, or if it was stopped, finish it: %s",
		ErrOverwriting, s.store.Location(""), s.Command("resume"))
}

// BeginOverwrite records that the dataset is to be deleted for a pass, unless other work
// goes on. It takes the place of an overwrite that was stopped.
func (r *Run) BeginOverwrite(ctx context.Context, p Pass) error {
	s := r.state
	err := s.putJSON(ctx, overwriteName, p, storage.Durable|storage.Exclusive)
	if errors.Is(err, fs.ErrExist) {
		if err := r.checkAlone(ctx); err != nil {
			return err
		}
		return s.putJSON(ctx, overwriteName, p, storage.Durable)
	}
	if err != nil {
		return err
	}
	for began := time.Now(); ; {
		err := r.checkAlone(ctx)
		if err == nil {
			return nil
		}
		if time.Since(began) > overwriteTimeout || backoff.Sleep(ctx, 20*time.Millisecond) != nil {
			return errors.Join(err, s.EndOverwrite(context.WithoutCancel(ctx)))
		}
	}
}

func (r *Run) checkAlone(ctx context.Context) error {
	runs, runsErr := r.state.liveRuns(ctx)
	workers, workersErr := r.state.Running(ctx)
	const refusal = "%s cannot be overwritten while %s on %s works on it; stop that run, or if it was killed wait a minute"
	if len(workers) > 0 {
		return fmt.Errorf(refusal, r.state.store.Location(""), "worker "+workers[0].Name, workers[0].Host)
	}
	for _, run := range runs {
		if run.ID != r.id {
			return fmt.Errorf(refusal, r.state.store.Location(""), "a "+run.Name, run.Host)
		}
	}
	return errors.Join(runsErr, workersErr)
}

// EndOverwrite follows the deletion, once the new list is on record.
func (s *State) EndOverwrite(ctx context.Context) error { return s.store.Remove(ctx, overwriteName) }
