package distribute

import (
	"context"
	"errors"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/loaders"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// tryWorker starts one before anything is deleted, to meet what only a worker can, such
// as a --spool_dir that its node cannot make.
func (w *work) tryWorker(ctx context.Context) error {
	done, _, err := job.DoneShards(ctx, w.dataset)
	if err != nil || done.Empty() {
		return err
	}
	trial := &work{target: w.target, shards: shardset.Of(0), estimate: 1}
	trial.pass = job.NewPass(job.Trial, trial.shards)
	trial.opts.Progress = nil
	if w.opts.isIntercepted() { // so it cannot wait for a node
		trial.opts.Launcher = nil
		trial.config.Distributor, trial.config.LocalWorkers, trial.config.SpoolDir = "local", 1, ""
	}
	_, err = trial.run(ctx)
	if err == nil || errors.Is(err, job.ErrOverwriting) { // the deletion has begun already
		return nil
	}
	if unfinished, ok := errors.AsType[*UnfinishedError](err); ok {
		err = errors.New("no worker could start")
		if unfinished.Cause != nil {
			err = unfinished.Cause
		}
	}
	return fmt.Errorf("%w; nothing was deleted", err)
}

// overwrite empties the dataset. Its record comes first, so that resume goes on with the new list.
func (w *work) overwrite(ctx context.Context, run *job.Run) error {
	if err := run.BeginOverwrite(ctx, w.pass); err != nil {
		return err
	}
	if err := loaders.Remove(ctx, w.job.Store()); err != nil {
		return err
	}
	return w.dataset.Clear(ctx)
}

// checkOverwrite also takes away a _job that is a link, so that nothing of the
// overwrite is noted in another dataset.
func (t target) checkOverwrite(ctx context.Context, m prepare.Manifest) error {
	if err := t.dataset.CheckClear(ctx, m); err != nil {
		return err
	}
	return t.opts.actor().change(ctx, func(context.Context) error { return storage.Unlink(storage.Join(t.location, job.Folder)) })
}
