package distribute

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A Coordinator moves a run off the login node, into a Slurm job of one core
// that prepares, supervises and logs.
type Coordinator struct {
	Config prepare.Config
	// Run is the run: a call of Download, Export, Launch or Retry with Config.
	Run func(context.Context, Options) (worker.Progress, error)
	// Args are the arguments of Options.Binary that call Serve for the same run.
	// They go into a script, so they must hold no header and no secret URL; and they run more than
	// once, so they must not overwrite.
	Args []string
}

// Detached is a coordinator's job.
type Detached struct {
	JobID string `json:"job_id"`
	Log   string `json:"log"`
	// Follow and Cancel are shell commands, which hold for its successors too.
	Follow string `json:"follow"`
	Cancel string `json:"cancel"`
	// Attached is set if it was in the queue already.
	Attached bool `json:"attached"`
}

// Submit takes the run as far as its first worker, so that mistakes show here
// and an overwrite happens once, and leaves the rest to the coordinator's job.
// If that job is in the queue already, nothing is changed.
//
// After a dry run, and if nothing is left to do, the Detached is nil and the
// Progress is the run's.
func (c Coordinator) Submit(ctx context.Context, opts Options) (*Detached, worker.Progress, error) {
	var none worker.Progress
	if _, _, err := chooseLauncher(c.Config, opts); err != nil {
		return nil, none, err
	}
	j, err := c.scout(ctx, opts)
	if err != nil {
		return nil, none, err
	}
	if j == nil {
		progress, err := c.Run(ctx, opts)
		return nil, progress, err
	}
	j.Env = secretEnv(j.Config.Header, config.SecretURLs(c.Config))
	chain, err := slurm.NewChain(*j, c.Args)
	if err != nil {
		return nil, none, err
	}
	if opts.DryRun != nil {
		text, err := chain.DryRun(ctx)
		if err == nil {
			_, err = io.WriteString(opts.DryRun, text)
		}
		return nil, none, err
	}
	t, live, err := chain.Live(ctx)
	if err != nil {
		return nil, none, err
	}
	if live {
		if err := c.sameWork(ctx, *j, chain); err != nil {
			return nil, none, err
		}
		return detached(chain, t.ID, true), none, nil
	}
	if err := chain.Try(ctx); err != nil {
		return nil, none, err
	}

	if progress, err := runToLaunch(ctx, opts, c.Run); !errors.Is(err, ErrHandOver) {
		return nil, progress, err
	}
	id, err := chain.Submit(ctx)
	if err != nil {
		return nil, none, err
	}
	return detached(chain, id, false), none, nil
}

// runToLaunch ends a run with ErrHandOver where it would start its first worker.
func runToLaunch(ctx context.Context, opts Options, run func(context.Context, Options) (worker.Progress, error)) (worker.Progress, error) {
	checking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opts.Launcher, opts.Progress = &scout{stop: stop}, nil
	return run(checking, opts)
}

func detached(chain slurm.Chain, id string, attached bool) *Detached {
	return &Detached{
		JobID: id, Log: chain.Log, Attached: attached,
		Follow: shell.Line("tail", "-F", chain.Log), Cancel: chain.CancelCommand(),
	}
}

// scout returns the Job of a dry run, or nil if there is nothing to launch.
func (c Coordinator) scout(ctx context.Context, opts Options) (*Job, error) {
	s := &scout{}
	opts.Launcher, opts.DryRun, opts.Notify = s, io.Discard, nil
	opts.skipsCount = true
	if _, err := c.Run(ctx, opts); err != nil || s.job == nil {
		return nil, err
	}
	first, isSplit := firstSplit(ctx, c.Config)
	if !isSplit {
		return s.job, nil
	}
	// One coordinator sees all splits through, and keeps its files with the first.
	t, err := openTarget(ctx, first)
	if err != nil {
		return nil, err
	}
	s.job.ID, s.job.Folder = job.ShortHash(t.location, "splits"), t.logFolder()
	return s.job, nil
}

// A scout is a launcher that ends a run at the point where it would be used.
type scout struct {
	Launcher // never reached
	stop     context.CancelCauseFunc
	job      *Job
}

func (s *scout) DryRun(_ context.Context, j Job) (string, error) {
	s.job = &j
	return "", nil
}

func (s *scout) Open(context.Context, Job) error {
	s.stop(ErrHandOver)
	return ErrHandOver
}

// sameWork refuses to pass off a live coordinator as an overwrite with another
// list or other options. In other modes the dry run has checked that.
func (c Coordinator) sameWork(ctx context.Context, j Job, chain slurm.Chain) error {
	if c.Config.IncrementalMode != "overwrite" {
		return nil
	}
	c.Config, _ = firstSplit(ctx, c.Config)
	t, err := openTarget(ctx, c.Config)
	if err != nil {
		return err
	}
	parts, err := t.job.Parts(ctx)
	if len(parts) > 0 && (len(manifest.Adjust(c.Config, parts[0]).DataDifferences(parts[0].Options)) > 0 || !sameList(launcher.Saved(j), parts[0].Options)) {
		return fmt.Errorf("%s cannot be overwritten while a coordinator works on it with another list or other options; first run %s", t.location, chain.CancelCommand())
	}
	return err
}
