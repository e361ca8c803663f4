package distribute

import (
	"context"
	"errors"
	"os"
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
	self, id := os.Getenv("SLURM_JOB_ID"), os.Getenv(slurm.ChainVariable)
	if self == "" || id == "" {
		return worker.Progress{}, errors.New("a coordinator runs only in the job that --detach submits")
	}
	first, _ := firstSplit(ctx, c.Config)
	t, err := openTarget(ctx, first)
	if err != nil {
		return worker.Progress{}, err
	}
	j := (&work{target: t, config: c.Config, opts: opts}).launchJob(true)
	j.ID = id
	chain, err := slurm.NewChain(j, c.Args)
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
		stop(chain.Leave(lasting, self, context.Cause(ctx)))
	})
	opts.resumes = true
	progress, err := c.Run(running, opts)
	unsignalled := unwatch()
	if !unsignalled {
		<-decided
	}
	if cause := context.Cause(running); err != nil && errors.Is(cause, ErrHandOver) {
		if orphaned, ok := errors.AsType[slurm.NoSuccessorError](cause); ok {
			return progress, orphaned.Cause
		}
		return progress, ErrHandOver
	}
	chain.End(lasting, self)
	return progress, err
}
