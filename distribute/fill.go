package distribute

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/supervisor"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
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
	t, err := checkFill(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	if err := manifest.CheckTemplates(config, m); err != nil {
		return worker.Progress{}, err
	}
	t.config.HeaderHosts, err = plan.HeaderHosts(ctx, config)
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
		if err := t.checkOverwrite(ctx, m); err != nil {
			return worker.Progress{}, err
		}
	}
	w := t.newFill(m, location)
	w.plan = plan
	w.before = w.join
	return w.run(ctx)
}

// checkFill leaves a half deleted dataset to an overwrite.
func checkFill(ctx context.Context, config prepare.Config, opts Options) (target, error) {
	t, err := check(ctx, job.Download, config, opts)
	if err == nil && config.IncrementalMode != "overwrite" {
		err = t.job.CheckNoOverwrite(ctx)
	}
	return t, err
}

// newFill returns the work of making a plan's shards, as far as they are within the range.
func (t target) newFill(m prepare.Manifest, planLocation string) *work {
	w := &work{target: t, pass: t.job.NewFill(m, planLocation, t.within), planLocation: planLocation}
	w.overwrites = t.config.IncrementalMode == "overwrite"
	w.config = config.Following(t.config, m.Options)
	w.follow(m)
	w.after = func(ctx context.Context) error { return errors.Join(w.record(ctx), w.sweepPlan(ctx)) }
	w.then = w.fetchPutOff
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
	recorded, err := w.job.Check(ctx, w.plan.Manifest())
	if err == nil && !recorded {
		err = w.job.Save(ctx, w.pass)
	}
	if err == nil {
		err = job.Join(ctx, w.job, w.plan, w.dataset)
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

// fill gives a list its place in the dataset, and makes its shards.
func (t target) fill(ctx context.Context, list *prepare.List) (worker.Progress, error) {
	if err := refuseOverlap(list, t.config, t.location); err != nil {
		return worker.Progress{}, err
	}
	if splits, _ := t.job.Splits(ctx); len(splits) > 0 { // a folder that cannot be listed fails below
		return worker.Progress{}, fmt.Errorf("%s holds the datasets of --split %s; give that again, or choose another --output_folder",
			t.location, strings.Join(splits[0].Options.Split, ","))
	}
	firstShard, err := t.place(ctx, list)
	if errors.Is(err, errNothingNew) {
		t.opts.tell(err.Error())
		return worker.Progress{}, nil
	}
	if err != nil {
		return worker.Progress{}, err
	}
	return t.fillAt(ctx, list, firstShard)
}

func (t target) fillAt(ctx context.Context, list *prepare.List, firstShard int) (worker.Progress, error) {
	m := list.Manifest()
	m.FirstShard = firstShard
	t.config.HeaderHosts = m.Options.HeaderHosts
	c := &cutter{work: t.newFill(m, t.ownPlan(firstShard))}
	c.list = list
	c.before = c.createPlan
	c.beside = c.cut
	defer func() {
		if c.plan != nil {
			_ = c.plan.Close() // Write has closed it, unless an error came first
		}
	}()
	return c.run(ctx)
}

// ownPlan is the location of the plan that the dataset keeps for a part.
func (t target) ownPlan(firstShard int) string {
	return storage.Join(t.location, job.PlanFolder(firstShard))
}

// A cutter makes the plan of a pass from its list, as the workers need it.
type cutter struct {
	*work
	// recorded says that the dataset knew the list, and fresh that it had no plan of it.
	recorded, fresh bool
}

func (c *cutter) createPlan(ctx context.Context) error {
	// An earlier plan of ours knows the list better than the dataset's record
	// does, so where there is one, it alone decides what is the same job.
	_, err := c.job.Store().Stat(ctx, job.PlanFolder(c.part.FirstShard))
	c.fresh = errors.Is(err, fs.ErrNotExist)
	c.recorded, err = c.job.Check(ctx, *c.part)
	planDecides := c.recorded && !c.fresh
	if err != nil && !planDecides {
		return err
	}
	plan, err := prepare.Create(ctx, c.planLocation, c.list, c.part.FirstShard)
	if errors.Is(err, manifest.ErrMismatch) && c.job.IsAbandoned(ctx, c.pass) {
		err = prepare.Remove(ctx, c.planLocation, c.config.S3Endpoint)
		if err == nil {
			plan, err = prepare.Create(ctx, c.planLocation, c.list, c.part.FirstShard)
		}
	}
	if c.recorded && errors.Is(err, manifest.ErrMismatch) {
		return fmt.Errorf("%w. To finish that job as it began: %s", err, c.job.Command("resume"))
	}
	if err == nil {
		c.plan = plan
		c.follow(plan.Manifest())
	}
	return err
}

func (c *cutter) cut(ctx context.Context, s *supervisor.Supervisor) (func(error) error, error) {
	cutting, stopCutting := context.WithCancel(ctx)
	planner := supervisor.NewPlanner(s, c.recorded)
	cut := make(chan error, 1)
	go func() {
		cut <- hint.StartOver(planner.Write(cutting, c.list, c.opts.Notify), "output_folder", c.location)
	}()
	stop := func(err error) error {
		defer stopCutting()
		if err != nil {
			stopCutting()
		}
		// A fault in the list is the cause of whatever the workers then said.
		if cutErr := <-cut; cutErr != nil && !errors.Is(cutErr, context.Canceled) && ctx.Err() == nil {
			return cutErr
		}
		return err
	}
	err := c.join(ctx)
	if err == nil {
		return stop, nil
	}
	_ = stop(err) // the refusal is the error to tell
	if c.fresh {  // the folder may be another job's, so leave nothing in it
		err = errors.Join(err, prepare.Remove(context.WithoutCancel(ctx), c.planLocation, c.config.S3Endpoint))
	}
	return nil, err
}
