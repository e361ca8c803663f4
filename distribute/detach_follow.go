package distribute

import (
	"context"
	"io"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
)

// Follow reports whether the run has a coordinator in the queue. If so, it copies
// that job's log to log until the last successor has ended, and fails if that did.
// Ending ctx leaves the job running.
func (c Coordinator) Follow(ctx context.Context, opts Options, log io.Writer) (bool, error) {
	live, err := c.liveOnDataset(ctx, opts)
	if !live {
		return false, err
	}
	j, err := c.scout(ctx, opts)
	if j == nil || err != nil {
		return false, err
	}
	chain, err := slurm.NewChain(*j, c.Args)
	if err != nil {
		return false, err
	}
	t, live, err := chain.Live(ctx)
	if !live {
		return false, err
	}
	if err := c.sameWork(ctx, *j, chain); err != nil {
		return false, err
	}
	opts.notify("attached to coordinator job %s, whose log follows; Ctrl-C leaves it running, and %s ends it", t.ID, chain.CancelCommand())
	return true, chain.Follow(ctx, t, log)
}

// liveOnDataset reports whether any work on the dataset has a coordinator.
func (c Coordinator) liveOnDataset(ctx context.Context, opts Options) (bool, error) {
	l, _, err := chooseLauncher(c.Config, opts)
	if _, isSlurm := l.(*slurm.Launcher); !isSlurm {
		return false, err
	}
	first, _ := firstSplit(ctx, c.Config)
	t, err := openTarget(ctx, first)
	if err != nil {
		return false, err
	}
	return slurm.AnyChainLive(ctx, c.Config, t.logFolder())
}
