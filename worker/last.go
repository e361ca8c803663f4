package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// lastPass fetches the rows that were put off, for a worker with no supervisor that has
// filled its shards. The pass has no record, as the shards' notes tell what is left.
func (s *setting) lastPass(ctx context.Context, filled Progress, own shardset.Set, opts Options, stages []stage.Maker) (Progress, error) {
	shards, err := s.job.PutOff(ctx)
	shards = shards.Within(s.rows.shards())
	if err != nil || shards.Empty() {
		return filled, err
	}
	// Each worker looks once its own heartbeat is gone, so one of them finds no other.
	workers, err := s.job.Running(ctx)
	if err != nil {
		return filled, err
	}
	hosts := s.job.SlowHosts(ctx, shards)
	switch {
	case !slices.ContainsFunc(workers, func(w job.Worker) bool { return w.Pass == "" }):
		opts.Rank, opts.WorldSize = 0, 0
	case hosts.AreCapped() || shards.Within(own).Empty():
		opts.notify("the rows that were put off are left to the worker that ends last")
		return filled, nil
	default:
		shards = shards.Within(own)
		hosts = s.job.SlowHosts(ctx, shards)
	}
	opts.notify(s.job.LastPassNotice(hosts))
	opts.Range, opts.Launch = "", ""
	opts.Progress = InLastPass(opts.Progress, filled, hosts)

	last := *s
	last.pass = job.Pass{ID: string(job.Last), Kind: job.Last, Shards: shards}
	last.slowHosts = hosts
	last.job = s.job.Of(last.pass)
	last.rows = &putOffRows{storedRows: storedRows{&last}, opts: opts}
	fetched, err := last.work(ctx, shards, opts, stages)
	ctx = context.WithoutCancel(ctx)
	if fetched.Shards > 0 {
		err = errors.Join(err, s.job.NoteGrowth(ctx))
	}
	return last.recount(ctx, filled, fetched), err
}

// recount adds up the shards that this worker has written, as they are after its last pass.
func (s *setting) recount(ctx context.Context, filled, fetched Progress) Progress {
	sum := Progress{Total: filled.Total, TotalExact: filled.TotalExact}
	sum.AddRun(filled)
	sum.AddRun(fetched)
	for id := range s.committed.All() {
		stats, _ := s.dataset.Stats(ctx, id, s.config.OOMShardCount) // it is done even if unreadable
		sum.Add(stats)
	}
	return sum
}

// InLastPass returns what shows the Progress of a last pass as more of the run that has filled the shards.
func InLastPass(show func(Progress), filled Progress, hosts job.SlowHosts) func(Progress) {
	if show == nil {
		return nil
	}
	return func(fetched Progress) {
		p := filled
		p.AddRun(fetched)
		p.Successes += fetched.NewSuccesses
		p.Workers, p.WaitingFor, p.WaitingDetail = fetched.Workers, fetched.WaitingFor, fetched.WaitingDetail
		p.SlowHosts = hosts
		p.Causes = map[string]int64{}
		maps.Copy(p.Causes, filled.Causes)
		p.Causes[row.CausePutOff] = max(hosts.Rows()-fetched.NewRows, 0)
		show(p)
	}
}

// putOffRows are those of the done shards that have a note.
type putOffRows struct {
	storedRows
	opts Options

	damage atomic.Pointer[string]
}

// Done is also true of a shard that is yet to be committed. Its worker sees to it.
func (r *putOffRows) Done(ctx context.Context, id int) (bool, error) {
	noted, err := r.job.IsPutOff(ctx, id)
	if !noted || err != nil {
		return err == nil, err
	}
	version, err := r.dataset.Version(ctx, r.name(id))
	return version == 0 && err == nil, err
}

func (r *putOffRows) AllDone(ctx context.Context) (shardset.Set, error) {
	left, err := r.job.PutOff(ctx)
	if err != nil {
		return shardset.Set{}, err
	}
	return r.pass.Shards.Without(left), nil
}

func (r *putOffRows) finish(ctx context.Context, id int, step func() (job.Finding, error)) (job.Finding, error) {
	f, err := r.find(ctx, id, step)
	if f.DataMissing {
		r.opts.notify(r.job.MovedNotice(shardset.Of(id)))
	}
	if len(f.Problems) > 0 {
		r.damage.Store(&f.Problems[0])
	}
	return f, err
}

func (r *putOffRows) leave(context.Context) error {
	if damage := r.damage.Load(); damage != nil {
		return fmt.Errorf("the last pass passed over a shard: %s; mend that, and then retry: %s", *damage, r.job.Command("verify", "--repair"))
	}
	return nil
}
