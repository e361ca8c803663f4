package distribute

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Launch runs workers on a plan, which may still be in the making, until its
// shards are in config.OutputFolder. Start config from the plan's own options:
// those that shape the data may not differ. Failed rows are no error; missing
// shards give an *UnfinishedError.
func Launch(ctx context.Context, plan *prepare.Plan, config prepare.Config, opts Options) (worker.Progress, error) {
	m := plan.Manifest()
	if differences := config.DataDifferences(m.Options); len(differences) > 0 {
		return worker.Progress{}, fmt.Errorf("the plan %s fixes the options that shape the data, but %s; leave those flags out, or prepare a new plan",
			plan.Location(), strings.Join(differences, "; "))
	}
	if config.IncrementalMode == "extend" && m.FirstShard == 0 {
		return worker.Progress{}, errors.New("a plan's shards are numbered already; give --incremental_mode extend and --output_folder to prepare")
	}
	t, shards, err := checkFill(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	if err := manifest.CheckTemplates(config, m); err != nil {
		return worker.Progress{}, err
	}
	config.HeaderHosts, err = plan.HeaderHosts(ctx, config)
	if err != nil {
		return worker.Progress{}, err
	}
	location, err := storage.Absolute(plan.Location())
	if err != nil {
		return worker.Progress{}, err
	}
	wouldBeDeleted := config.IncrementalMode == "overwrite" && storage.Contains(storage.Join(t.location, job.Folder), location)
	if storage.Contains(location, t.location) || wouldBeDeleted {
		return worker.Progress{}, fmt.Errorf("the output %s overlaps the plan %s; give --output a folder of its own", config.OutputFolder, plan.Location())
	}
	if config.IncrementalMode == "overwrite" {
		if err := t.checkOverwrite(ctx, m, opts); err != nil {
			return worker.Progress{}, err
		}
	}
	w := t.newFill(config, m, location, shards, opts)
	w.plan = plan
	w.before = w.join
	return w.runToEnd(ctx)
}

// checkFill leaves a half deleted dataset to an overwrite.
func checkFill(ctx context.Context, config prepare.Config, opts Options) (target, shardset.Set, error) {
	t, shards, err := check(ctx, job.Download, config, opts)
	if err == nil && config.IncrementalMode != "overwrite" {
		err = t.job.CheckNoOverwrite(ctx)
	}
	return t, shards, err
}

// newFill returns the work of making some shards of a plan.
func (t target) newFill(c prepare.Config, m prepare.Manifest, planLocation string, shards shardset.Set, opts Options) *work {
	w := &work{
		target: t, opts: opts, config: config.Following(c, m.Options), pass: t.job.NewFill(m, planLocation, shards),
		planLocation: planLocation, overwrites: c.IncrementalMode == "overwrite",
	}
	w.follow(m)
	w.after = func(ctx context.Context) error { return errors.Join(w.record(ctx), w.sweepPlan(ctx)) }
	return w
}

// follow takes in what is known of the plan.
func (w *work) follow(m prepare.Manifest) {
	w.part = &m
	w.shards = w.pass.Shards.Within(job.Shards(m))
	w.estimate = w.pass.Shards.Within(shardset.Span(m.FirstShard, job.EstimatedShards(m))).Len()
}

// join refuses a dataset that the plan's shards do not belong in. The pass is on record
// before its list is, since a list with no pass stands for all of its shards.
func (w *work) join(ctx context.Context) error {
	read := func(ctx context.Context, name writer.ShardName) (job.StoredRows, error) {
		stored, err := w.dataset.Read(ctx, name, false)
		if err != nil {
			return job.StoredRows{}, err
		}
		return job.StoredRows{Rows: stored.Rows, Stats: stored.Stats, Layout: stored.Layout, Records: stored.Records, Close: stored.Close}, nil
	}
	recorded, err := w.job.Check(ctx, w.plan.Manifest())
	if err == nil && !recorded {
		err = w.job.Save(ctx, w.pass)
	}
	if err == nil {
		err = job.Join(ctx, w.job, w.plan, w.dataset, read)
	}
	if err != nil {
		return errors.Join(err, w.job.Withdraw(context.WithoutCancel(ctx), w.pass))
	}
	w.isSaved = !recorded
	return w.record(ctx)
}

// record saves in the dataset what the plan knows by now.
func (w *work) record(ctx context.Context) error {
	return w.job.Update(ctx, w.plan.Manifest(), &w.config)
}

// sweepPlan deletes the done shards that are left in a plan of the dataset's own.
func (w *work) sweepPlan(ctx context.Context) error {
	if w.pass.Origin.Plan != "" {
		return nil
	}
	written, err := w.plan.WrittenShards(ctx)
	for _, id := range written {
		if w.shards.Contains(id) {
			err = errors.Join(err, w.plan.RemoveShard(ctx, id))
		}
	}
	return err
}
