package distribute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Serve is the run inside the coordinator's job. End ctx on a signal: on USR1,
// the warning of the time limit, with the cause ErrHandOver.
//
// After that warning, at the time limit, on preemption and on a requeue, it
// leaves the workers to a successor and returns ErrHandOver. After scancel it
// cancels them.
func (c Coordinator) Serve(ctx context.Context, opts Options) (worker.Progress, error) {
	self, id := os.Getenv("SLURM_JOB_ID"), os.Getenv(coordinatorVariable)
	if self == "" || id == "" {
		return worker.Progress{}, errors.New("a coordinator runs only in the job that --detach submits")
	}
	t, err := openTarget(ctx, c.Config)
	if err != nil {
		return worker.Progress{}, err
	}
	j := work{target: t, config: c.Config}.launchJob(opts, true)
	j.ID = id
	p, err := c.post(j)
	if err != nil {
		return worker.Progress{}, err
	}
	opts.notify("job %s is the coordinator from %s", self, time.Now().Format(time.DateTime))

	lasting := context.WithoutCancel(ctx)
	running, stop := context.WithCancelCause(lasting)
	defer stop(nil)
	decided := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(decided)
		stop(p.leave(lasting, self, context.Cause(ctx)))
	})
	progress, err := c.Run(running, opts)
	if !unwatch() {
		<-decided
	}
	if cause := context.Cause(running); err != nil && errors.Is(cause, ErrHandOver) {
		if orphaned, ok := errors.AsType[noSuccessorError](cause); ok {
			return progress, orphaned.error
		}
		return progress, ErrHandOver
	}
	// The work is over, so no successor must take it up.
	if queue, queueErr := p.client.Queue(lasting); queueErr == nil {
		for _, t := range queue {
			if t.Runs(p.script) && t.ID != self && t.Phase() == slurm.Waiting {
				_ = p.client.Cancel(lasting, t.ID) // at worst it runs, and finds that out
			}
		}
	}
	return progress, err
}

// leave sees to a successor if one is due, and returns the cause to end with.
// Slurm sends the same TERM for everything, so the queue must tell them apart.
func (p post) leave(ctx context.Context, self string, cause error) error {
	if !errors.Is(cause, ErrHandOver) {
		// scancel needs a controller, so without one this was something else.
		queue, _ := p.client.Queue(ctx)
		if i := slices.IndexFunc(queue, func(t slurm.Task) bool { return t.ID == self }); i >= 0 {
			restarts, _ := strconv.Atoi(os.Getenv("SLURM_RESTART_COUNT")) // unset at first
			switch t := queue[i]; {
			case t.Restarts > restarts:
				p.job.Notify("this job was requeued, and will take up its workers again")
				return ErrHandOver
			case !t.Preempted && t.Reason != "TimeLimit" && t.State != "TIMEOUT":
				return cause
			}
		}
	}
	if id, err := p.client.Submit(ctx, p.script, oneAtATime()); err == nil {
		p.job.Notify("handing over to job " + id)
	} else if requeueErr := p.client.Requeue(ctx, self); requeueErr == nil { // which no submit limit hinders
		p.job.Notify(fmt.Sprintf("no successor could be submitted (%v), so this job is requeued", err))
	} else {
		return noSuccessorError{fmt.Errorf("there is no successor (%w; %w); the workers go on, and the same command attaches to them", err, requeueErr)}
	}
	return ErrHandOver
}

// A noSuccessorError leaves the workers running, as a hand-over does.
type noSuccessorError struct{ error }

func (noSuccessorError) Unwrap() error { return ErrHandOver }
