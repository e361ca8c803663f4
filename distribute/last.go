package distribute

import (
	"context"
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// fetchPutOff follows a pass that has filled its shards.
func (w *work) fetchPutOff(ctx context.Context, filled worker.Progress) (worker.Progress, error) {
	planned := job.Shards(w.plan.Manifest())
	if miss := job.RangeMiss(w.within, planned); miss != "" {
		w.opts.tell(miss)
	}
	return w.lastPass(ctx, w.shards.Within(planned), filled)
}

// lastPass fetches the rows that were put off in some shards. It returns the Progress
// of those shards, with the run that filled them.
func (t target) lastPass(ctx context.Context, shards shardset.Set, filled worker.Progress) (worker.Progress, error) {
	putOff, err := t.job.PutOff(ctx)
	putOff = putOff.Within(shards)
	if err != nil || putOff.Empty() {
		return filled, err
	}
	config, opts := t.config, t.opts
	config.IncrementalMode = "incremental"
	hosts := t.job.SlowHosts(ctx, putOff)
	opts.Range = ""
	opts.Progress = worker.InLastPass(opts.Progress, filled, hosts)
	d, err := openDone(ctx, job.Last, config, opts)
	if err != nil {
		return filled, err
	}
	w, err := d.begin(ctx, job.NewPass(job.Last, putOff, shards))
	if err != nil {
		return filled, err
	}
	w.startsSmall = hosts.AreCapped()
	opts.tell(t.job.LastPassNotice(hosts))
	fetched, err := d.refetch(ctx, w)
	filled.AddRun(fetched)
	sum, countErr := t.recount(context.WithoutCancel(ctx), shards, filled)
	return sum, errors.Join(err, countErr)
}

// recount returns the Progress of a run whose shards are all done, as they are now.
func (t target) recount(ctx context.Context, shards shardset.Set, run worker.Progress) (worker.Progress, error) {
	sum := worker.Progress{Speeds: run.Speeds, TotalExact: true}
	sum.AddRun(run)
	err := t.dataset.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, _ error) {
		if shards.Contains(name.ID) {
			sum.Add(stats) // an unreadable stats file counts as a shard of no rows
		}
	})
	sum.Total = sum.Rows
	return sum, err
}

// resumeLastPass needs neither the list nor the plan.
func (t target) resumeLastPass(ctx context.Context, task job.Task) (worker.Progress, error) {
	if err := t.refuseOtherOptions(task.Part.Options); err != nil {
		return worker.Progress{}, err
	}
	shards := task.Shards.Within(job.Shards(*task.Part))
	filled, err := t.recount(ctx, shards, worker.Progress{})
	if err != nil {
		return filled, err
	}
	return t.lastPass(ctx, shards, filled)
}
