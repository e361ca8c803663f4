package distribute

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/supervisor"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Download turns config.URLList into a dataset in config.OutputFolder. Workers
// start on the first shard while the list is still being read, and the plan is
// kept only a few shards long. Failed rows are no error; missing shards give an
// *UnfinishedError.
func Download(ctx context.Context, config prepare.Config, opts Options) (worker.Progress, error) {
	t, shards, err := check(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	list, err := t.openList(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	defer list.Close() //nolint:errcheck // only read
	if err := t.review(ctx, list, config, opts); err != nil {
		return worker.Progress{}, err
	}
	return t.fill(ctx, list, config, shards, opts)
}

// fill gives a list its place in the dataset, and makes its shards.
func (t target) fill(ctx context.Context, list *prepare.List, config prepare.Config, shards shardset.Set, opts Options) (_ worker.Progress, err error) {
	if err := refuseOverlap(list, config, t.location); err != nil {
		return worker.Progress{}, err
	}
	m := list.Manifest()
	m.FirstShard, err = t.place(ctx, list, config.IncrementalMode, opts)
	if errors.Is(err, errNothingNew) {
		opts.notify("%v", err)
		return worker.Progress{}, nil
	}
	if err != nil {
		return worker.Progress{}, err
	}
	location := storage.Join(t.location, job.PlanFolder(m.FirstShard))
	if opts.DryRun != nil {
		return worker.Progress{}, planWork(t, config, m, location, shards).dryRunPlan(ctx, m, opts)
	}
	if config.IncrementalMode == "overwrite" {
		if err := t.clear(ctx); err != nil {
			return worker.Progress{}, err
		}
	}
	return t.download(ctx, list, config, m.FirstShard, shards, opts)
}

func (t target) download(ctx context.Context, list *prepare.List, config prepare.Config, firstShard int, shards shardset.Set, opts Options) (worker.Progress, error) {
	// An earlier plan of ours knows the list better than the dataset's record
	// does, so where there is one, it alone decides what is the same job.
	_, err := t.job.Store().Stat(ctx, job.PlanFolder(firstShard))
	fresh := errors.Is(err, fs.ErrNotExist)
	m := list.Manifest()
	m.FirstShard = firstShard
	recorded, err := t.job.Check(ctx, m)
	if err != nil && (fresh || !recorded) {
		return worker.Progress{}, err
	}
	location := storage.Join(t.location, job.PlanFolder(firstShard))
	plan, err := prepare.Create(ctx, location, list, firstShard)
	if recorded && errors.Is(err, prepare.ErrMismatch) {
		return worker.Progress{}, fmt.Errorf("%w. To finish that job as it began: %s", err, t.job.Command("resume"))
	}
	if err != nil {
		return worker.Progress{}, err
	}
	defer plan.Close() //nolint:errcheck // Write has closed it, unless an error came first
	w := planWork(t, config, plan.Manifest(), location, shards)
	w.plan = plan
	s, err := newSupervisor(ctx, w, opts)
	if err != nil {
		return worker.Progress{}, err
	}

	cutting, stopCutting := context.WithCancel(ctx)
	defer stopCutting()
	planner := supervisor.NewPlanner(s)
	if id, ok := job.Probe(s.DoneBefore(), firstShard); ok && !recorded {
		planner.AlsoWrite(id)
	}
	cut := make(chan error, 1)
	go func() { cut <- planner.Write(cutting, list, opts.Notify) }()

	if err := w.join(ctx); err != nil {
		stopCutting()
		<-cut
		if fresh { // the folder may be another job's, so leave nothing in it
			err = errors.Join(err, prepare.Remove(context.WithoutCancel(ctx), location, config.S3Endpoint))
		}
		return worker.Progress{}, err
	}
	defer w.describe(ctx, opts)
	progress, err := s.Run(ctx)
	if err != nil {
		stopCutting()
	}
	// A fault in the list is the cause of whatever the workers then said.
	if cutErr := <-cut; cutErr != nil && !errors.Is(cutErr, context.Canceled) && ctx.Err() == nil {
		return progress, cutErr
	}
	if err == nil {
		err = errors.Join(w.record(ctx), planner.Sweep(ctx, shards))
	}
	return progress, err
}
