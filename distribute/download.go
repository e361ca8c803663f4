package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/supervisor"
	options "github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Download turns config.URLList into a dataset in config.OutputFolder. Workers
// start on the first shard while the list is still being read, and the plan is
// kept only a few shards long. Failed rows are no error; missing shards give an
// *UnfinishedError. With config.Split there is a dataset for each split, in a folder of its name.
func Download(ctx context.Context, config prepare.Config, opts Options) (worker.Progress, error) {
	if options.MakesAllSplits(config) {
		return fillSplits(ctx, config, opts, Download)
	}
	t, shards, err := checkFill(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	list, err := t.openList(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, suggestExport(ctx, config, err)
	}
	defer list.Close() //nolint:errcheck // only read
	if err := t.review(ctx, list, config, opts); err != nil {
		return worker.Progress{}, suggestExport(ctx, config, err)
	}
	return t.fill(ctx, list, config, shards, opts)
}

// fill gives a list its place in the dataset, and makes its shards.
func (t target) fill(ctx context.Context, list *prepare.List, config prepare.Config, shards shardset.Set, opts Options) (worker.Progress, error) {
	if err := refuseOverlap(list, config, t.location); err != nil {
		return worker.Progress{}, err
	}
	if splits, _ := t.job.Splits(ctx); len(splits) > 0 { // a folder that cannot be listed fails below
		return worker.Progress{}, fmt.Errorf("%s holds the datasets of --split %s; give that again, or choose another --output_folder",
			t.location, strings.Join(splits[0].Options.Split, ","))
	}
	firstShard, err := t.place(ctx, list, config.IncrementalMode, opts)
	if errors.Is(err, errNothingNew) {
		opts.notify("%v", err)
		return worker.Progress{}, nil
	}
	if err != nil {
		return worker.Progress{}, err
	}
	progress, err := t.fillAt(ctx, list, config, firstShard, shards, opts)
	if err != nil || opts.DryRun == nil || opts.skipsCount {
		return progress, err
	}
	return progress, showCounts(ctx, list, opts)
}

// showCounts writes comments, so that a dry run's script stays one.
func showCounts(ctx context.Context, list *prepare.List, opts Options) error {
	counts, err := prepare.CountRows(ctx, list, func(message string) { opts.notify("%s", message) })
	if err != nil || counts == nil {
		return err
	}
	text := "# The rows that each step keeps:\n"
	for _, count := range counts {
		text += fmt.Sprintf("# %14s  %s\n", humanize.Comma(count.Rows), cmp.Or(count.Step, "to choose from"))
	}
	_, err = io.WriteString(opts.DryRun, text)
	return err
}

func (t target) fillAt(ctx context.Context, list *prepare.List, config prepare.Config, firstShard int, shards shardset.Set, opts Options) (worker.Progress, error) {
	m := list.Manifest()
	m.FirstShard = firstShard
	config.HeaderHosts = m.Options.HeaderHosts
	c := &cutter{work: t.newFill(config, m, storage.Join(t.location, job.PlanFolder(firstShard)), shards, opts), list: list}
	c.before = c.createPlan
	c.beside = c.cut
	defer func() {
		if c.plan != nil {
			_ = c.plan.Close() // Write has closed it, unless an error came first
		}
	}()
	return c.runToEnd(ctx)
}

// A cutter makes the plan of a pass from its list, as the workers need it.
type cutter struct {
	*work
	list *prepare.List
	// recorded says that the dataset knew the list, and fresh that it had no plan of it.
	recorded, fresh bool
}

func (c *cutter) createPlan(ctx context.Context) error {
	// An earlier plan of ours knows the list better than the dataset's record
	// does, so where there is one, it alone decides what is the same job.
	_, err := c.job.Store().Stat(ctx, job.PlanFolder(c.part.FirstShard))
	c.fresh = errors.Is(err, fs.ErrNotExist)
	c.recorded, err = c.job.Check(ctx, *c.part)
	if err != nil && (c.fresh || !c.recorded) {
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
	planner := supervisor.NewPlanner(s)
	if id, ok := job.Probe(s.DoneBefore(), c.part.FirstShard); ok && !c.recorded {
		planner.AlsoWrite(id)
	}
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
