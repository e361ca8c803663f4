// Package supervisor keeps workers on a job's shards until none is missing.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Work is the shards to see to, and the dataset that they go to.
type Work struct {
	Location string     // of the dataset; absolute
	Ledger   job.Ledger // has a stats file for each shard that the pass has done
	Shared   *job.State // of the pass
	Config   prepare.Config

	// Plan is where the shards come from. It is nil for a pass over done shards.
	Plan *prepare.Plan

	Shards shardset.Set // may have no end until the plan is complete
	Rows   int64        // in the shards, where there is no plan
}

// Options says how workers are started, and who is told of them.
type Options struct {
	Launcher launcher.Launcher
	Job      launcher.Job
	// Cluster says that each worker has a machine or an allocation to itself.
	Cluster bool
	// StartsSmall has such a job size itself from one worker up, whatever its launcher.
	StartsSmall bool
	// Progress, if set, is called after each look at the dataset.
	Progress func(worker.Progress)
}

// A Supervisor sees one run through.
type Supervisor struct {
	*tracker
	opts   Options
	before shardset.Set // done when it began

	// looked, if set, is called after each look at the dataset.
	looked func()

	crew  crew
	meter speedometer
	sizer *sizer // nil unless the job sizes itself

	speedsSaved time.Time
}

// New finds out what is left to do. It starts nothing.
func New(ctx context.Context, w Work, opts Options) (*Supervisor, error) {
	t := &tracker{Work: w, launch: w.Shared.Launch(opts.Job.ID)}
	before, err := t.begin(ctx)
	if err != nil {
		return nil, err
	}
	opts.Job.Shards = max(opts.Job.Shards-before.Len(), 0)
	return &Supervisor{tracker: t, opts: opts, before: before, crew: newCrew()}, nil
}

func (s *Supervisor) notify(format string, args ...any) {
	s.opts.Job.Notify(fmt.Sprintf(format, args...))
}

// Run returns when every shard is done, or nothing more can be done for them.
// No worker outlives it, unless ctx ends with ErrHandOver.
func (s *Supervisor) Run(ctx context.Context) (worker.Progress, error) {
	var earlier errgroup.Group
	earlier.Go(func() error { return s.countEarlier(ctx, s.before) })

	var err error
	opened := false
	if !s.todo.Empty() {
		err = s.opts.Launcher.Open(ctx, s.opts.Job)
		if err == nil {
			opened = true
			err = s.supervise(ctx)
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.saveSpeeds(context.WithoutCancel(ctx))
	if !errors.Is(err, launcher.ErrHandOver) {
		err = cmp.Or(err, s.wrapUp(context.WithoutCancel(ctx), opened))
	}
	err = cmp.Or(err, earlier.Wait())

	progress := s.progress()
	progress.Workers, progress.WaitingFor, progress.WaitingDetail = 0, "", ""
	if opened && ctx.Err() == nil && !s.todo.Empty() {
		err = &UnfinishedError{Shards: s.todo.String(), Cause: err}
	}
	return progress, err
}

func (s *Supervisor) supervise(ctx context.Context) error {
	if err := s.launch.Begin(ctx, s.todo); err != nil {
		return err
	}
	s.offered, s.offeredAt = s.todo.Clone(), time.Now()
	adopted, err := s.opts.Launcher.Poll(ctx)
	if err != nil {
		return err
	}
	s.crew.note(adopted)
	s.beginScaling(ctx)
	const mostFailedLooks = 5 // a shared file system hiccups
	failedLooks := 0
	var doneSince time.Time
	for start := time.Now(); ; {
		// Workers are polled first: what one did before it ended is then seen.
		workers, err := s.opts.Launcher.Poll(ctx)
		if err != nil {
			return err
		}
		s.crew.note(workers)
		if err := s.look(ctx, s.crew.justEmptied()); err != nil {
			failedLooks++
			if failedLooks == mostFailedLooks {
				return err
			}
			if err := backoff.Sleep(ctx, time.Second); err != nil {
				return err
			}
			continue
		}
		failedLooks = 0
		if s.looked != nil {
			s.looked()
		}
		anyEnded := s.crew.changed
		err = s.review(ctx)
		if err == nil && anyEnded {
			err = s.scan(ctx) // offer their shards before their successors start
		}
		if err != nil {
			return err
		}
		if err := s.scale(ctx); err != nil {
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
			if s.crew.count(launcher.Running) == 0 || time.Since(doneSince) > launcher.SaveTime {
				return nil
			}
			pause = 5 * time.Millisecond
		} else if more, err := s.startDue(ctx); !more || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// longestPause is the time between two looks, once a run has settled.
func (s *Supervisor) longestPause() time.Duration {
	pause := job.BeatInterval(s.opts.Launcher.Size()) / 4
	if !storage.IsLocal(s.Location) {
		return max(pause, 5*time.Second) // an object store charges for each request
	}
	return pause
}

// wrapUp stops the workers and takes a last look, even after a signal.
func (s *Supervisor) wrapUp(ctx context.Context, opened bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if opened {
		if err := s.opts.Launcher.Cancel(ctx); err != nil {
			return err
		}
		for _, m := range s.crew.members {
			m.State = launcher.Ended
		}
	}
	if err := s.look(ctx, false); err != nil {
		return err
	}
	s.crew.match(s.workers)
	return s.tidy(ctx)
}

func (s *Supervisor) progress() worker.Progress {
	p := s.tracker.progress()
	s.crew.addTo(&p)
	p.Speeds = slices.Clone(s.meter.speeds)
	return p
}

// An UnfinishedError names the shards that a run left without a stats file.
type UnfinishedError struct {
	// Shards is in the notation of Options.Range.
	Shards string
	// Cause is why, if that is known.
	Cause error
}

func (e *UnfinishedError) Error() string {
	shards, _ := shardset.Parse(e.Shards) // only to shorten it
	message := fmt.Sprintf("unfinished: %s; run the same command again to go on", shards.Named())
	if e.Cause != nil {
		return fmt.Sprintf("%v\n%s", e.Cause, message)
	}
	return message
}

func (e *UnfinishedError) Unwrap() error { return e.Cause }
