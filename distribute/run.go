package distribute

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/supervisor"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// work is one run of a pass. The runner takes any of them through any launcher.
type work struct {
	target
	pass job.Pass

	shards   shardset.Set // to do now; may have no end until the plan is complete
	estimate int          // of their number
	rows     int64        // in them, where there is no plan
	// startsSmall has a cluster job begin with one worker, and grow only while that pays.
	startsSmall bool
	partial     bool // they are not all that the pass has left

	// These are of a pass that fills. Given a list, before makes the plan.
	part         *prepare.Manifest
	list         *prepare.List
	plan         *prepare.Plan
	planLocation string
	overwrites   bool

	// scratch, if set, is a folder that stands in for the dataset's _job, as target.job.
	scratch string
	// isSaved says that the pass has a record. replaces are stopped ones that it starts anew.
	isSaved  bool
	replaces []job.Pass
	// hasRun says that its shards were really done.
	hasRun bool

	// Any of these steps may be nil. before comes before the pass is on record, and after
	// once its shards are done. beside starts what must go on while workers run, and
	// returns what ends that, given how they ended. then follows a run that has ended well.
	before, after func(context.Context) error
	beside        func(context.Context, *supervisor.Supervisor) (stop func(error) error, err error)
	then          func(context.Context, worker.Progress) (worker.Progress, error)
}

func (w *work) state() *job.State { return w.job.Of(w.pass) }

func (w *work) run(ctx context.Context) (worker.Progress, error) {
	w.pass = w.pass.RunWith(w.config)
	return w.opts.actor().run(ctx, w)
}

func (w *work) execute(ctx context.Context) (worker.Progress, error) {
	run, err := w.enter(ctx)
	if err != nil {
		return worker.Progress{}, err
	}
	defer run.Leave()
	progress, err := w.supervise(ctx)
	w.hasRun = err == nil
	if err == nil && w.after != nil {
		err = w.after(ctx)
	}
	writes := w.pass.Kind.Fills() || w.pass.Kind.Rewrites()
	if w.isSaved && writes {
		err = cmp.Or(err, w.finish(ctx))
	}
	run.Leave()
	if w.isOver(err) {
		err = errors.Join(err, w.end(context.WithoutCancel(ctx), w.pass))
	}
	if err == nil && w.then != nil {
		return w.then(ctx, progress)
	}
	return progress, err
}

// isOver reports whether the record of the pass is to go, after a run that ended so.
func (w *work) isOver(err error) bool {
	switch {
	case w.pass.Kind.Fills(), errors.Is(err, ErrHandOver):
		return false
	case err == nil:
		return !w.partial
	}
	return !w.isSaved || w.pass.Kind.IsStep() || errors.Is(err, errFinal)
}

// errFinal marks an error after which a pass ends, as resume could not do better.
var errFinal = errors.New("nothing was changed")

// enter shows the run to others, and keeps it apart from any overwrite but its own.
func (w *work) enter(ctx context.Context) (*job.Run, error) {
	if w.overwrites {
		if err := w.tryWorker(ctx); err != nil {
			return nil, err
		}
	}
	run, err := w.job.Announce(ctx, w.pass)
	if err != nil {
		return nil, err
	}
	if w.overwrites {
		err = w.overwrite(ctx, run)
	} else {
		err = w.job.CheckNoOverwrite(ctx)
	}
	if err != nil {
		run.Leave()
	}
	return run, err
}

func (w *work) supervise(ctx context.Context) (progress worker.Progress, err error) {
	if w.isSaved {
		if _, err := w.forgetOutdated(ctx); err != nil {
			return progress, err
		}
	}
	if w.before != nil {
		if err := w.before(ctx); err != nil {
			return progress, err
		}
	}
	s, err := w.newSupervisor(ctx)
	if err != nil {
		return progress, err
	}
	if w.beside != nil {
		stop, besideErr := w.beside(ctx, s)
		if besideErr != nil {
			return progress, besideErr
		}
		defer func() { err = stop(err) }()
	}
	if err := w.save(ctx); err != nil {
		return progress, err
	}
	progress, err = s.Run(ctx)
	if w.pass.Kind.Rewrites() {
		w.keeper.Outdate(w.shards)
		err = cmp.Or(err, w.dataset.RecoverAll(context.WithoutCancel(ctx)))
	}
	return progress, err
}

// save puts the pass on record. From then on resume finishes it.
func (w *work) save(ctx context.Context) error {
	if !w.isSaved || w.part == nil { // a fill's record is current once it has one
		if err := w.job.Save(ctx, w.pass); err != nil {
			return err
		}
	}
	w.isSaved = true
	if w.overwrites {
		return w.job.EndOverwrite(ctx)
	}
	for _, stopped := range w.replaces {
		if err := w.end(ctx, stopped); err != nil {
			return err
		}
	}
	return nil
}

// end leaves a pass to any other command that runs it.
func (t target) end(ctx context.Context, pass job.Pass) error {
	running, err := t.job.IsRunning(ctx, pass.ID)
	if running || err != nil {
		return err
	}
	return errors.Join(t.job.End(ctx, pass), t.job.Sweep(ctx))
}

// launchJob describes the work to a launcher.
func (w *work) launchJob(cluster bool) Job {
	id := job.ShortHash(w.location, w.pass.Key)
	j := Job{
		ID: id, Config: w.config, Binary: w.opts.Binary, Folder: w.logFolder(), Shards: w.estimate,
		Notify: w.opts.tell,
	}
	j.Env = secretEnv(w.config.Header, config.SecretTemplates(w.config))
	saved := w.config // as a worker reads it
	if w.part != nil {
		saved = w.part.Options
	}
	return launcher.WithWork(j, worker.Options{
		Plan: w.planLocation, Dataset: w.location, S3Endpoint: w.config.S3Endpoint, Range: w.workersRange(),
		Assignment: worker.Assignment{Launch: id, Cluster: cluster, Pass: w.state().PassID(), Scratch: w.scratch},
	}, saved)
}

// workersRange is for those that are started by hand from a dry run, and have no supervisor to ask.
func (w *work) workersRange() string {
	if w.part == nil || shardset.From(w.part.FirstShard).Without(w.pass.Shards).Empty() {
		return ""
	}
	return w.pass.Shards.String()
}

// ledger has a stats file for each shard that the pass has done.
func (w *work) ledger(ctx context.Context) (job.Ledger, error) {
	if w.pass.Kind.Fills() {
		return w.keeper, nil
	}
	return writer.Open(ctx, w.job.Store().Location(w.state().PassFile("")), w.config.S3Endpoint)
}

// newSupervisor finds out what is left to do. It starts nothing.
func (w *work) newSupervisor(ctx context.Context) (*supervisor.Supervisor, error) {
	l, cluster, err := chooseLauncher(w.config, w.opts)
	if err != nil {
		return nil, err
	}
	ledger, err := w.ledger(ctx)
	if err != nil {
		return nil, err
	}
	return supervisor.New(ctx, supervisor.Work{
		Location: w.location, Ledger: ledger, Shared: w.state(), Config: w.config, Plan: w.plan, Shards: w.shards, Rows: w.rows,
	}, supervisor.Options{Launcher: l, Job: w.launchJob(cluster), Cluster: cluster, StartsSmall: w.startsSmall, Progress: w.opts.Progress})
}

// secretEnv returns the variables that carry what no script or command line may show.
func secretEnv(headers, urls []string) []string {
	var env []string
	if len(headers) > 0 {
		env = append(env, HeaderVariable+"="+strings.Join(headers, "\n"))
	}
	if len(urls) > 0 {
		env = append(env, secret.Variable+"="+strings.Join(urls, "\n"))
	}
	return env
}
