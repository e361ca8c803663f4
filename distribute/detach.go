package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A Coordinator moves a run off the login node, into a Slurm job of one core
// that prepares, supervises and logs.
type Coordinator struct {
	Config prepare.Config
	// Run is the run: a call of Download, Launch or Retry with Config.
	Run func(context.Context, Options) (worker.Progress, error)
	// Args are the arguments of Options.Binary that call Serve for the same run.
	// They go into a script, so they must hold no header; and they run more than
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

// coordinatorVariable tells a coordinator its Job.ID.
const coordinatorVariable = "IMG2DATASET_GO_COORDINATOR"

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
	p, err := c.post(*j)
	if err != nil {
		return nil, none, err
	}
	if opts.DryRun != nil {
		workers, err := (&slurmLauncher{site: p.site}).DryRun(ctx, *j)
		if err == nil {
			_, err = io.WriteString(opts.DryRun, showScript(p.script, p.script.Command())+"\n"+workers)
		}
		return nil, none, err
	}
	queue, err := readQueue(ctx, p.client)
	if err != nil {
		return nil, none, err
	}
	if t, ok := p.latest(queue); ok && t.Phase() != slurm.Ended {
		return p.detached(t.ID, true), none, nil
	}
	if err := p.try(ctx); err != nil {
		return nil, none, err
	}

	checking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opts.Launcher, opts.Progress = &scout{stop: stop}, nil
	if progress, err := c.Run(checking, opts); !errors.Is(err, ErrHandOver) {
		return nil, progress, err
	}
	if err := saveScript(*j, p.script); err != nil {
		return nil, none, err
	}
	id, err := p.client.Submit(ctx, p.script)
	if err != nil {
		return nil, none, fmt.Errorf("submitting the coordinator: %w", err)
	}
	return p.detached(id, false), none, nil
}

// scout returns the Job of a dry run, or nil if there is nothing to launch.
func (c Coordinator) scout(ctx context.Context, opts Options) (*Job, error) {
	s := &scout{}
	opts.Launcher, opts.DryRun, opts.Notify = s, io.Discard, nil
	_, err := c.Run(ctx, opts)
	return s.job, err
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

// A post is what a job's coordinators hold, one after another.
type post struct {
	site   slurmSite
	job    Job
	script slurm.Script
	client slurm.Client
	name   string // in the queue
	log    string
}

func (c Coordinator) post(j Job) (post, error) {
	site, err := newSlurmSite(c.Config)
	if err != nil {
		return post{}, err
	}
	name, _ := site.options.Value("job-name")
	logName := "coordinator-" + j.ID
	p := post{site: site, job: j, name: cmp.Or(name, "coordinator") + "-" + j.ID, log: filepath.Join(j.Folder, "logs", logName+".log")}

	own := slurm.Options{{Name: "job-name", Value: p.name}, {Name: "cpus-per-task", Value: "1"}}
	small := site.options.Without("mem", "mem-per-cpu", "mem-per-gpu")
	if len(small) < len(site.options) { // otherwise the site may not count memory at all
		own = append(own, slurm.Option{Name: "mem", Value: "2G"}) // several times what the largest plans need
	}
	small = small.Without("exclusive", "mincpus", "cpus-per-gpu", "nodes", "ntasks", "ntasks-per-node", "signal")
	site.options = slurm.Options{oneAtATime()}.Under(small).Under(own)

	p.script = site.script(j, "coordinator", logName, logName)
	p.script.About = "The coordinator of img2dataset-go. It submits the workers, and at its time limit itself again."
	p.script.Body = slices.Concat(p.script.Body, site.setup, []string{
		"export " + coordinatorVariable + "=" + j.ID,
		"exec " + shellLine(append([]string{j.Binary}, c.Args...)...), // no --worker_prefix: a container has no sbatch
	})
	p.client = slurm.NewClient(p.script.Options, j.Env)
	return p, nil
}

// oneAtATime keeps a job waiting while another of its name is in the queue.
func oneAtATime() slurm.Option { return slurm.Option{Name: "dependency", Value: "singleton"} }

// try asks Slurm about both kinds of job, before anything is changed.
func (p post) try(ctx context.Context) error {
	for _, options := range []slurm.Options{p.site.options, p.script.Options} {
		if err := p.client.Try(ctx, options.Without("output", "dependency")); err != nil {
			return fmt.Errorf("%w; check the --slurm_* flags", err)
		}
	}
	return nil
}

// latest returns the coordinator that is live, or else the last that was.
func (p post) latest(queue []slurm.Task) (latest slurm.Task, found bool) {
	queue = slices.DeleteFunc(slices.Clone(queue), func(t slurm.Task) bool { return !t.Runs(p.script) })
	if len(queue) == 0 {
		return latest, false
	}
	if live := slices.DeleteFunc(slices.Clone(queue), func(t slurm.Task) bool { return t.Phase() == slurm.Ended }); len(live) > 0 {
		queue = live
	}
	return slices.MaxFunc(queue, func(a, b slurm.Task) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	}), true
}

func (p post) detached(id string, attached bool) *Detached {
	return &Detached{
		JobID: id, Log: p.log, Attached: attached,
		Follow: shellLine("tail", "-F", p.log), Cancel: shellLine("scancel", "--name="+p.name),
	}
}

// mayBeDetached is a cheap look at whether the dataset ever had a coordinator.
func (c Coordinator) mayBeDetached(ctx context.Context) bool {
	t, err := openTarget(ctx, c.Config)
	if err != nil {
		return false // the run will say why
	}
	entries, _ := os.ReadDir(filepath.Join(t.logFolder(), "slurm")) // no folder, no scripts
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		matches, _ := filepath.Match("coordinator-*", e.Name())
		return matches
	})
}
