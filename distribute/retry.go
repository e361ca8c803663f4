package distribute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// SavedConfig returns the options that a dataset was made with, to start the
// config of Retry or Repair from. For a folder that img2dataset made it returns
// the defaults.
func SavedConfig(ctx context.Context, dataset, s3Endpoint string) (prepare.Config, error) {
	config := prepare.DefaultConfig()
	config.OutputFolder, config.S3Endpoint = dataset, s3Endpoint
	t, err := openTarget(ctx, config)
	if err != nil {
		return config, err
	}
	parts, err := t.job.Parts(ctx)
	if len(parts) > 0 {
		config = atDataset(parts[len(parts)-1].Options, dataset, s3Endpoint)
	}
	// A credential for one list's host is not for another's.
	if slices.ContainsFunc(parts, func(part prepare.Manifest) bool { return !slices.Equal(part.Options.HeaderHosts, config.HeaderHosts) }) {
		config.HeaderHosts = nil
	}
	return config, err
}

// atDataset points saved options at the dataset's place of today.
func atDataset(config prepare.Config, dataset, s3Endpoint string) prepare.Config {
	config.OutputFolder = dataset
	// For a dataset elsewhere, the saved endpoint is that of its list or plan.
	if s3Endpoint != "" || strings.HasPrefix(strings.ToLower(dataset), "s3://") {
		config.S3Endpoint = s3Endpoint
	}
	return config
}

// Retry fetches again the failed rows of config.OutputFolder that may now work,
// and rewrites their shards under the same keys, but for files that would not change. Given causes, it takes instead
// the rows whose message contains one of them, or every failed row for "all".
// It needs neither the list nor the plan. The Progress covers the shards that
// it updated.
func Retry(ctx context.Context, config prepare.Config, causes []string, opts Options) (worker.Progress, error) {
	d, err := openDone(ctx, job.Retry, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	if d.done.Empty() {
		return worker.Progress{}, d.noShards(ctx)
	}
	pass := job.NewPass(job.Retry, shardset.Set{}, causes, opts.Range)
	pass.Causes = causes
	var ids []int
	err = d.keeper.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, err error) {
		if err != nil {
			opts.notify("skipping shard %d: %v", name.ID, err)
		}
		delete(stats.StatusDict, writer.Success.String())
		if slices.ContainsFunc(slices.Collect(maps.Keys(stats.StatusDict)), pass.Retries) {
			ids = append(ids, name.ID)
		}
	})
	if err != nil {
		return worker.Progress{}, err
	}
	pass.Shards = shardset.Of(ids...).Within(d.within)
	w, err := d.begin(ctx, pass)
	if err != nil {
		return worker.Progress{}, err
	}
	return d.refetch(ctx, w)
}

// refetch runs a retry or a repair, and tells of the shards that it had to leave.
func (d *doneShards) refetch(ctx context.Context, w *work) (worker.Progress, error) {
	if isExport(d.parts) {
		w.pass.Listed = w.shards
	}
	if !w.shards.Empty() {
		if err := d.checkForeign(ctx); err != nil {
			return worker.Progress{}, err
		}
		if err := manifest.CheckTemplates(w.config, d.parts...); err != nil {
			return worker.Progress{}, err
		}
		if err := d.surveyHosts(ctx, &w.config); err != nil {
			return worker.Progress{}, err
		}
	}
	w.rows = w.keeper.Rows(w.shards)
	w.before = func(ctx context.Context) error {
		_, err := w.forgetOutdated(ctx)
		return errors.Join(err, d.provideControls(ctx, d.done), w.cutAgain(ctx, d.parts))
	}
	var moved, damaged shardset.Set
	var problem string
	w.after = func(ctx context.Context) error {
		return w.eachFinding(ctx, func(id int, f job.Finding) {
			for _, note := range f.Notes {
				d.opts.notify("shard %d: %s", id, note)
			}
			if f.DataMissing {
				moved.Add(id)
			}
			if len(f.Problems) > 0 {
				damaged.Add(id)
				problem = f.Problems[0]
			}
		})
	}
	progress, err := w.run(ctx)
	progress.Shards -= moved.Len() + damaged.Len()
	if !moved.Empty() {
		d.opts.notify("%s", w.job.MovedNotice(moved))
	}
	switch {
	case err != nil || damaged.Empty():
		return progress, err
	case w.pass.Kind == job.Repair:
		return progress, fmt.Errorf("the repair could not mend %s: %s", damaged.Named(), problem)
	}
	return progress, fmt.Errorf("the %s passed over %s: %s; mend that, and retry again: %s", w.pass.Kind.Name(), damaged.Named(), problem, d.job.Command("verify", "--repair"))
}

func (d *doneShards) checkForeign(ctx context.Context) error {
	if len(d.parts) > 0 {
		return nil
	}
	return d.sample(ctx, d.done, func(id int, shard *writer.Stored) error {
		if err := fitsForeign(shard, d.config); err != nil {
			return fmt.Errorf("shard %d of %s: %w", id, d.location, err)
		}
		return nil
	})
}

// fitsForeign refuses flags that plainly are not those which img2dataset made a
// shard with, as new pictures would then differ from their neighbours.
func fitsForeign(stored *writer.Stored, c prepare.Config) error {
	if stored.Stats.FormatVersion > 0 {
		return nil
	}
	const wayOut = "give the picture flags that img2dataset was run with"
	if format := stored.Layout.EncodeFormat; format != "" && format != c.EncodeFormat {
		return fmt.Errorf("it holds %s pictures but --encode_format is %s; %s", format, c.EncodeFormat, wayOut)
	}
	for row := range min(stored.Rows, 20) {
		o, err := stored.Outcome(row)
		if err == nil && o.Status == writer.Success && !couldBeMade(o, c.PictureOptions) {
			return fmt.Errorf("it holds a picture of %dx%d, which --image_size %d and --resize_mode %s would not make; %s",
				o.Width, o.Height, c.ImageSize, c.ResizeMode, wayOut)
		}
	}
	return nil
}

func couldBeMade(o writer.Outcome, p config.PictureOptions) bool {
	short, long := min(o.Width, o.Height), max(o.Width, o.Height)
	untouched := o.Width == o.OriginalWidth && o.Height == o.OriginalHeight
	side := long
	if p.ResizeMode == "keep_ratio" || p.ResizeMode == "center_crop" {
		side = short
	}
	switch {
	case p.DisableAllReencoding || long == 0:
		return p.DisableAllReencoding && long == 0
	case p.ResizeMode == "no":
		return untouched
	case p.ResizeMode == "bucket" || p.ImageHeight != 0: // which img2dataset lacks
		return false
	case p.ResizeOnlyIfBigger && untouched && side <= p.ImageSize:
		return true
	}
	return side == p.ImageSize && (short == long || strings.HasPrefix(p.ResizeMode, "keep_ratio"))
}
