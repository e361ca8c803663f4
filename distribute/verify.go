package distribute

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// MovedAway is the only problem of a shard that is sound but for its data not
// being there.
const MovedAway = "its data is missing, or was moved away"

// Findings is what Verify found.
type Findings struct {
	// Checked counts the done shards.
	Checked int
	// Bad holds, by id, those with problems.
	Bad map[int]writer.Verdict
	// Unfinished is the shards that the job has yet to make, as a range.
	Unfinished string
}

// Verify reads every done shard of config.OutputFolder, and checks its sizes
// and checksums and that its data, metadata and stats agree. Its Progress counts
// shards in place of rows. It runs in this process if the dataset cannot be written.
func Verify(ctx context.Context, config prepare.Config, opts Options) (Findings, error) {
	if opts.Binary == "" {
		config.Distributor = "local"
	}
	d, err := openDone(ctx, job.Verify, config, opts)
	if err != nil {
		return Findings{}, err
	}
	if d.done.Empty() && len(d.parts) == 0 {
		return Findings{}, d.noShards(ctx)
	}
	w, err := d.begin(ctx, job.NewPass(job.Verify, d.within, opts.Range))
	if err != nil {
		return Findings{}, err
	}
	found, err := d.verify(ctx, w)
	if err == nil || w.isSaved || ctx.Err() != nil {
		return found, err
	}
	err = w.inScratch(ctx)
	defer os.RemoveAll(w.scratch) //nolint:errcheck // only scratch
	if err != nil {
		return found, err
	}
	return d.verify(ctx, w)
}

func (d *doneShards) verify(ctx context.Context, w *work) (Findings, error) {
	found := Findings{Bad: map[int]writer.Verdict{}}
	found.Unfinished = d.job.Expected(ctx, d.parts, d.done).Within(w.pass.Shards).Without(d.done).String()
	w.after = func(ctx context.Context) error {
		return w.eachFinding(ctx, func(id int, f job.Finding) {
			found.Checked++
			if f.DataMissing && len(f.Problems) == 0 {
				f.Problems = []string{MovedAway}
			}
			if len(f.Problems) > 0 {
				found.Bad[id] = writer.Verdict{Problems: f.Problems, DataMissing: f.DataMissing, MetadataSound: f.MetadataSound}
			}
		})
	}
	_, err := w.run(ctx)
	return found, err
}

// Repair makes bad shards sound. It keeps every picture that is, rebuilds what else was
// lost, and fetches only the pictures that are gone or in doubt. Its notices say what it
// could not check. It also makes the unfinished shards. Start config from SavedConfig.
func Repair(ctx context.Context, config prepare.Config, found Findings, opts Options) error {
	d, err := openDone(ctx, job.Repair, config, opts)
	if err != nil {
		return err
	}
	pass := job.NewPass(job.Repair, shardset.Of(slices.Collect(maps.Keys(found.Bad))...), opts.Range)
	for id := range pass.Shards.All() {
		if !found.Bad[id].MetadataSound {
			pass.Listed.Add(id)
		}
	}
	w, err := d.begin(ctx, pass)
	if err != nil {
		return err
	}
	_, err = d.refetch(ctx, w)
	unfinished, _ := shardset.Parse(found.Unfinished) // "" gives the empty set
	if unfinished.Empty() || ctx.Err() != nil {
		return err
	}
	tasks, tasksErr := d.job.Tasks(ctx, d.done)
	errs := []error{err, tasksErr}
	for _, task := range tasks {
		if task.Part != nil && !task.Missing.Within(unfinished).Empty() {
			t := d.target
			t.config = withListOf(*task.Part, config)
			_, err := t.refill(ctx, task, unfinished.Within(task.Missing))
			errs = append(errs, err)
			unfinished = unfinished.Without(task.Missing)
		}
	}
	if !unfinished.Empty() {
		errs = append(errs, d.unrecorded(unfinished))
	}
	return errors.Join(errs...)
}
