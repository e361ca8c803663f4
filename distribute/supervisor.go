package distribute

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"golang.org/x/sync/errgroup"
)

// A supervisor keeps workers on a tracker's shards until none is missing.
type supervisor struct {
	*tracker
	opts     Options
	launcher Launcher
	cluster  bool
	before   shardset.Set // done when it began

	// looked, if set, is called after each look at the dataset.
	looked func()

	crew crew
}

// newSupervisor finds out what is left to do. It starts nothing.
func newSupervisor(ctx context.Context, w work, opts Options) (*supervisor, error) {
	launcher, cluster, err := chooseLauncher(w.config, opts)
	if err != nil {
		return nil, err
	}
	s := &supervisor{tracker: &tracker{work: w}, opts: opts, launcher: launcher, cluster: cluster, crew: newCrew()}
	if s.before, err = s.begin(ctx); err != nil {
		return nil, err
	}
	s.estimate = max(w.estimate-s.before.Len(), 0)
	s.launch = w.job.Launch(s.launchJob(opts, cluster).ID)
	return s, nil
}

// run returns when every shard is done, or nothing more can be done for them.
// No worker outlives it, unless ctx ends with ErrHandOver.
func (s *supervisor) run(ctx context.Context) (worker.Progress, error) {
	var earlier errgroup.Group
	earlier.Go(func() error { return s.countEarlier(ctx, s.before) })

	var err error
	opened := false
	if !s.todo.Empty() {
		if err = s.launcher.Open(ctx, s.launchJob(s.opts, s.cluster)); err == nil {
			opened = true
			err = s.supervise(ctx)
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if !errors.Is(err, ErrHandOver) {
		err = cmp.Or(err, s.wrapUp(context.WithoutCancel(ctx), opened))
	}
	err = cmp.Or(err, earlier.Wait())

	progress := s.progress()
	progress.Workers, progress.WaitingFor = 0, ""
	if opened && ctx.Err() == nil && !s.todo.Empty() {
		err = &UnfinishedError{Shards: s.todo.String(), Cause: err}
	}
	return progress, err
}

func (s *supervisor) supervise(ctx context.Context) error {
	if err := s.launch.Begin(ctx, s.todo); err != nil {
		return err
	}
	s.crew.owed = s.launcher.Size()
	const mostFailedLooks = 5 // a shared file system hiccups
	failedLooks := 0
	var doneSince time.Time
	for start := time.Now(); ; {
		// Workers are polled first: what one did before it ended is then seen.
		workers, err := s.launcher.Poll(ctx)
		if err != nil {
			return err
		}
		s.crew.note(workers)
		if err := s.look(ctx, s.crew.justEmptied()); err != nil {
			if failedLooks++; failedLooks == mostFailedLooks || job.Sleep(ctx, time.Second) != nil {
				return err
			}
			continue
		}
		failedLooks = 0
		if s.looked != nil {
			s.looked()
		}
		anyEnded := s.crew.changed
		if err = s.review(ctx); err == nil && anyEnded {
			err = s.scan(ctx, false) // offer their shards before their successors start
		}
		if err != nil {
			return err
		}
		if s.opts.Progress != nil {
			s.opts.Progress(s.progress())
		}

		pause := min(max(time.Since(start)/20, 5*time.Millisecond), s.longestPause())
		if s.todo.Empty() {
			// Let the last workers end by themselves, and not as cancelled jobs.
			if doneSince.IsZero() {
				doneSince = time.Now()
			}
			if s.crew.count(Running) == 0 || time.Since(doneSince) > saveTime {
				return nil
			}
			pause = 5 * time.Millisecond
		} else if more, err := s.staff(ctx); !more || err != nil {
			return err
		}
		if err := job.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// longestPause is the time between two looks, once a run has settled.
func (s *supervisor) longestPause() time.Duration {
	pause := job.BeatInterval(s.launcher.Size()) / 4
	if !storage.IsLocal(s.location) {
		return max(pause, 2*time.Second) // an object store charges for each request
	}
	return pause
}

// wrapUp stops the workers and takes a last look, even after a signal.
func (s *supervisor) wrapUp(ctx context.Context, opened bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if opened {
		if err := s.launcher.Cancel(ctx); err != nil {
			return err
		}
		for _, m := range s.crew.members {
			m.State = Ended
		}
	}
	if err := s.look(ctx, false); err != nil {
		return err
	}
	s.crew.match(s.workers)
	return s.tidy(ctx)
}

func (s *supervisor) progress() worker.Progress {
	p := s.tracker.progress()
	s.crew.addTo(&p)
	return p
}
