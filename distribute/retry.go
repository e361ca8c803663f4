package distribute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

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
		return errors.Join(d.provideControls(ctx, d.done), w.cutAgain(ctx, d.parts))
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
		d.opts.tell(w.job.MovedNotice(moved))
	}
	switch {
	case err != nil || damaged.Empty():
		return progress, err
	case w.pass.Kind == job.Repair:
		return progress, fmt.Errorf("the repair could not mend %s: %s", damaged.Named(), problem)
	}
	return progress, fmt.Errorf("the %s passed over %s: %s; mend that, and retry again: %s", w.pass.Kind.Name(), damaged.Named(), problem, d.job.Command("verify", "--repair"))
}
