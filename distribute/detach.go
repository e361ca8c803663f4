package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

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
	chain, err := c.findChain(ctx, opts)
	if err != nil {
		return nil, none, err
	}
	if chain == nil {
		progress, err := c.Run(ctx, opts)
		return nil, progress, err
	}
	if opts.DryRun != nil {
		text, err := chain.DryRun(ctx)
		if err == nil {
			_, err = io.WriteString(opts.DryRun, text)
		}
		return nil, none, err
	}
	task, err := chain.attach(ctx)
	if err != nil {
		return nil, none, err
	}
	if task != nil {
		return chain.detached(task.ID, true), none, nil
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
	return chain.detached(id, false), none, nil
}

// Follow reports whether the run has a coordinator in the queue. If so, it copies
// that job's log to log until the last successor has ended, and fails if that did.
// Ending ctx leaves the job running.
func (c Coordinator) Follow(ctx context.Context, opts Options, log io.Writer) (bool, error) {
	l, _, err := chooseLauncher(c.Config, opts)
	onSlurm, ok := l.(*slurm.Launcher)
	if !ok {
		return false, err
	}
	home, _, err := openFirst(ctx, c.Config, opts)
	if err != nil {
		return false, err
	}
	if live, err := onSlurm.AnyChainLive(ctx, home.logFolder()); !live { // which is far cheaper to ask
		return false, err
	}
	chain, err := c.findChain(ctx, opts)
	if chain == nil || err != nil {
		return false, err
	}
	task, err := chain.attach(ctx)
	if task == nil || err != nil {
		return false, err
	}
	opts.notify("attached to coordinator job %s, whose log follows; Ctrl-C leaves it running, and %s ends it", task.ID, chain.CancelCommand())
	return true, chain.Follow(ctx, *task, log)
}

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
	home, _, err := openFirst(ctx, c.Config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	home.config = c.Config
	j := (&work{target: home}).launchJob(true)
	j.ID = id
	chain, err := slurm.NewChain(j, c.Args)
	if err != nil {
		return worker.Progress{}, err
	}
	opts.notify("job %s is the coordinator from %s", self, time.Now().Format(time.DateTime))

	lasting := context.WithoutCancel(ctx)
	running, stop := context.WithCancelCause(lasting)
	defer stop(nil)
	var orphaned error
	decided := make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(decided)
		var cause error
		cause, orphaned = chain.Leave(lasting, self, context.Cause(ctx))
		stop(cause)
	})
	opts.resumes = true
	progress, err := c.Run(running, opts)
	unsignalled := unwatch()
	if !unsignalled {
		<-decided
	}
	if err != nil && errors.Is(context.Cause(running), ErrHandOver) {
		return progress, cmp.Or(orphaned, ErrHandOver)
	}
	chain.End(lasting, self)
	return progress, err
}

// A runChain is the coordinator jobs of one run.
type runChain struct {
	slurm.Chain
	job Job
	// home keeps their files. One coordinator sees all splits through, so it is the first of those.
	home target
}

// findChain learns the run's Job from a dry run. It returns nil if there is nothing to launch.
func (c Coordinator) findChain(ctx context.Context, opts Options) (*runChain, error) {
	intercepted := &interceptor{}
	opts.Launcher, opts.DryRun, opts.Notify = intercepted, io.Discard, nil
	opts.skipsCount = true
	if _, err := c.Run(ctx, opts); err != nil || intercepted.job == nil {
		return nil, err
	}
	home, isSplit, err := openFirst(ctx, c.Config, opts)
	if err != nil {
		return nil, err
	}
	j := *intercepted.job
	if isSplit {
		j.ID, j.Folder = job.ShortHash(home.location, "splits"), home.logFolder()
	}
	j.Env = secretEnv(j.Config.Header, config.SecretURLs(c.Config))
	chain, err := slurm.NewChain(j, c.Args)
	return &runChain{chain, j, home}, err
}

// attach returns the coordinator that is in the queue, or nil. It refuses to pass that off as an
// overwrite with another list or other options. In other modes the dry run has checked those.
func (c *runChain) attach(ctx context.Context) (*slurm.Task, error) {
	task, err := c.Live(ctx)
	if task == nil || c.home.config.IncrementalMode != "overwrite" {
		return task, err
	}
	parts, err := c.home.job.Parts(ctx)
	if len(parts) == 0 {
		return task, err
	}
	differences := manifest.Adjust(c.home.config, parts[0]).DataDifferences(parts[0].Options)
	if len(differences) > 0 || !sameList(launcher.Saved(c.job), parts[0].Options) {
		return nil, fmt.Errorf("%s cannot be overwritten while a coordinator works on it with another list or other options; first run %s",
			c.home.location, c.CancelCommand())
	}
	return task, nil
}

func (c *runChain) detached(id string, attached bool) *Detached {
	return &Detached{JobID: id, Log: c.Log, Attached: attached, Follow: shell.Line("tail", "-F", c.Log), Cancel: c.CancelCommand()}
}

// runToLaunch ends a run with ErrHandOver where it would start its first worker.
func runToLaunch(ctx context.Context, opts Options, run func(context.Context, Options) (worker.Progress, error)) (worker.Progress, error) {
	checking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opts.Launcher, opts.Progress = &interceptor{stop: stop}, nil
	return run(checking, opts)
}

// An interceptor is a launcher that ends a run at the point where it would be used.
type interceptor struct {
	Launcher // never reached
	stop     context.CancelCauseFunc
	job      *Job
}

func (o Options) isIntercepted() bool {
	_, is := o.Launcher.(*interceptor)
	return is
}

func (i *interceptor) DryRun(_ context.Context, j Job) (string, error) {
	i.job = &j
	return "", nil
}

func (i *interceptor) Open(context.Context, Job) error {
	i.stop(ErrHandOver)
	return ErrHandOver
}
