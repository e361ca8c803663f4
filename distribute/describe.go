package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/loaders"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Indexed is what Index wrote down. Shards are named in the notation of Options.Range.
type Indexed struct {
	// Shards counts those in sizes.json, and Samples the samples in them.
	Shards  int
	Samples int64
	// Empty is the shards that have no sample.
	Empty string
	// Unfinished is the shards that the job has yet to make.
	Unfinished string
}

// Index writes open_clip's sizes.json and the dataset card into
// config.OutputFolder. From then on, every run on the dataset keeps both current.
// A sizes.json or README.md of someone else's is never replaced.
func Index(ctx context.Context, config prepare.Config, opts Options) (Indexed, error) {
	t, err := openTarget(ctx, config, opts)
	if err != nil {
		return Indexed{}, err
	}
	if err := t.dataset.RecoverAll(ctx); err != nil {
		return Indexed{}, err
	}
	parts, err := t.job.Parts(ctx)
	if err != nil {
		return Indexed{}, err
	}
	done, missing, err := t.doneAndMissing(ctx, parts)
	if err != nil {
		return Indexed{}, err
	}
	if done.Empty() {
		return Indexed{}, t.noShards(ctx)
	}
	found, err := t.update(ctx, true)
	indexed := Indexed{Shards: found.Shards, Samples: found.Samples, Empty: found.Empty.String(), Unfinished: missing.String()}
	if slices.Contains(found.Strangers, loaders.CardName) {
		t.tellOfForeignFile(t.job.Store(), loaders.CardName)
	}
	switch {
	case err != nil:
	case slices.Contains(found.Strangers, loaders.SizesName):
		err = fmt.Errorf("%s is not one that index wrote, and its content differs; move it away, and then: %s",
			t.job.Store().Location(loaders.SizesName), t.job.Command("index"))
	case !found.Unreadable.Empty():
		err = fmt.Errorf("%s lacks %s, whose stats and metadata are damaged or gone; to fetch that again: %s",
			loaders.SizesName, found.Unreadable.Named(), t.job.Command("verify", "--repair"))
	case !found.Indexed:
		err = fmt.Errorf("%s has the dummy format, and so no samples to count", t.location)
	}
	return indexed, err
}

func (t target) doneAndMissing(ctx context.Context, parts []prepare.Manifest) (done, missing shardset.Set, err error) {
	done, _, err = job.DoneShards(ctx, t.dataset)
	return done, t.job.Expected(ctx, parts, done).Without(done), err
}

// AfterWorker does for a worker that no supervisor follows what a supervisor does
// when its run ends. It writes the card of config.OutputFolder if no shard is
// missing, and keeps a sizes.json current. Trouble goes to opts.Notify.
func AfterWorker(ctx context.Context, config prepare.Config, as worker.Assignment, opts Options) {
	t, err := openTarget(ctx, config, opts)
	if err != nil || as.Pass != "" || shardfile.FormatOf(config.OutputFormat).StatsOnly {
		return
	}
	lasting, cancel := outlast(ctx)
	defer cancel()
	if as.Launch != "" && !t.job.Launch(as.Launch).Ended(lasting) {
		return
	}
	due, err := t.isDue(lasting)
	if err != nil {
		t.tellOfFailure(err)
	}
	if due {
		t.describe(lasting, false)
	}
}

// isDue spares most of a job's many workers from listing the dataset, and from
// reading every stats file. But for a last pass they only add shards, so counting those is enough.
func (t target) isDue(ctx context.Context) (bool, error) {
	if grown, err := t.job.TakeGrowth(ctx); grown || err != nil {
		return grown, err
	}
	indexed, err := loaders.IsIndexed(ctx, t.job.Store())
	if err != nil {
		return false, err
	}
	parts, err := t.job.Parts(ctx)
	mayBeDue := indexed || t.seemsWhole(ctx, parts)
	if err != nil || !mayBeDue {
		return false, err
	}
	done, missing, err := t.doneAndMissing(ctx, parts)
	mayBeDue = indexed || missing.Empty()
	if err != nil || !mayBeDue {
		return false, err
	}
	return loaders.Lags(ctx, t.job.Store(), done.Len())
}

// seemsWhole asks for a few shards from all over the job.
func (t target) seemsWhole(ctx context.Context, parts []prepare.Manifest) bool {
	if slices.ContainsFunc(parts, func(part prepare.Manifest) bool { return !part.Complete }) {
		return false
	}
	const probes = 32
	count := t.job.Expected(ctx, parts, shardset.Set{}).Len()
	for id := count - 1; id >= 0; id -= count/probes + 1 {
		if done, _ := t.job.Finished(ctx, writer.ShardName{ID: id, Digits: t.config.OOMShardCount}); !done {
			return false
		}
	}
	return true
}

// outlast returns a context that ends a minute after ctx does.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(time.Minute, cancel) })
	return lasting, func() {
		unwatch()
		cancel()
	}
}

// finish follows every run that may have changed shards, however it ended.
func (t target) finish(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrHandOver) {
		return nil // a successor will see to it
	}
	ctx, cancel := outlast(ctx)
	defer cancel()
	parts, err := t.job.Parts(ctx)
	t.describe(ctx, isExport(parts))
	if err != nil || !isExport(parts) {
		return err
	}
	_, missing, err := t.doneAndMissing(ctx, parts)
	if err != nil || !missing.Empty() {
		return err // a run on other shards needs the indexes
	}
	return t.job.Store().Remove(ctx, export.IndexFolder)
}

// describe brings the card up to date, and sizes.json if it is there or index is set.
// The shards are safe by then, so trouble here is only told.
func (t target) describe(ctx context.Context, index bool) {
	found, err := t.update(ctx, index)
	if err != nil {
		t.tellOfFailure(err)
	}
	for _, name := range found.Strangers {
		t.tellOfForeignFile(t.job.Store(), name)
	}
	if found.Indexed && !found.Empty.Empty() {
		t.opts.notify("%s counts no sample in %s", loaders.SizesName, found.Empty.Named())
	}
	if found.Indexed && !found.Unreadable.Empty() {
		t.opts.notify("%s lacks %s, whose stats and metadata are damaged or gone", loaders.SizesName, found.Unreadable.Named())
	}
}

// update also renews the card above a split, as a loader's cache goes by that.
func (t target) update(ctx context.Context, index bool) (loaders.Index, error) {
	found, err := t.keeper.Update(ctx, index)
	if err != nil {
		return found, err
	}
	parts, err := t.job.Parts(ctx)
	if len(parts) == 0 {
		return found, err
	}
	return found, t.describeSplits(ctx, parts[0].Options)
}

func (t target) tellOfFailure(err error) {
	t.opts.notify("%s and any %s may be out of date: %v; to write both: %s", loaders.CardName, loaders.SizesName, err, t.job.Command("index"))
}

func (t target) tellOfForeignFile(store storage.Store, name string) {
	t.opts.notify("%s was written or edited by someone else, so it stays as it is and may be out of date; index makes a new one once it is moved away",
		store.Location(name))
}
