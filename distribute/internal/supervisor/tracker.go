package supervisor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A tracker knows which shards are missing and who is on them. Each look costs
// in proportion to the workers, not to the shards.
type tracker struct {
	Work
	launch job.Launch

	todo      shardset.Set // no stats file yet
	abandoned shardset.Set // of todo: they have used up their retries
	open      map[int]job.OpenShard
	wereOpen  shardset.Set // at the last scan
	offered   shardset.Set
	offeredAt time.Time

	workers []job.Worker
	now     time.Time // on the store's clock
	listed  time.Time // when the next whole listing is due

	// finished is told of each shard as it is found done, of many at once.
	finished func(ctx context.Context, id int) error

	mu   sync.Mutex
	done worker.Progress // the sum of the stats files
}

// begin finds what is left to do, and returns what was done before.
func (t *tracker) begin(ctx context.Context) (before shardset.Set, err error) {
	if err := t.Ledger.RecoverAll(ctx); err != nil {
		return before, err
	}
	before, _, err = job.DoneShards(ctx, t.Ledger)
	t.todo, t.listed = t.Shards.Without(before), time.Now().Add(time.Minute)
	return before.Within(t.Shards), err
}

// countEarlier adds up shards of earlier runs. It may run beside look.
func (t *tracker) countEarlier(ctx context.Context, shards shardset.Set) error {
	if shards.Empty() {
		return nil
	}
	return t.Ledger.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, _ error) {
		if shards.Contains(name.ID) {
			t.count(stats) // an unreadable stats file counts as a shard of no rows
		}
	})
}

func (t *tracker) count(stats writer.Stats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done.Add(stats)
}

// look brings the tracker up to date. A thorough look misses no done shard.
func (t *tracker) look(ctx context.Context, thorough bool) (err error) {
	if t.Plan != nil && !t.Plan.Manifest().Complete {
		if _, err := t.Plan.Refresh(ctx); err != nil {
			return err
		}
	}
	if t.Plan != nil {
		t.todo = t.todo.Within(job.Shards(t.Plan.Manifest()))
	}
	// The clock is read first, so that a slow listing makes nobody look stale.
	t.now, err = t.Shared.Now(ctx)
	if err != nil {
		return err
	}
	t.workers, err = t.Shared.Workers(ctx)
	if err != nil {
		return err
	}
	if err := t.Shared.BuryMisdated(ctx, t.workers, t.now); err != nil {
		return err
	}
	t.open = map[int]job.OpenShard{}
	for _, w := range t.workers {
		if w.Alive(t.now) && w.Pass == t.Shared.PassID() {
			for _, shard := range w.Open {
				t.open[shard.ID] = shard
			}
		}
	}
	if thorough || time.Now().After(t.listed) {
		if err := t.list(ctx); err != nil {
			return err
		}
	}
	return t.scan(ctx)
}

// list finds shards done out of order, as by workers that are not ours.
func (t *tracker) list(ctx context.Context) error {
	start := time.Now()
	done, _, err := job.DoneShards(ctx, t.Ledger)
	t.listed = time.Now().Add(max(time.Minute, 100*time.Since(start)))
	if err != nil {
		return err
	}
	_, err = t.ask(ctx, done.Within(t.todo))
	return err
}

func (t *tracker) name(id int) writer.ShardName {
	return writer.ShardName{ID: id, Digits: t.Config.OOMShardCount}
}

// held counts the missing shards that a live worker has.
func (t *tracker) held() int {
	n := 0
	for id := range t.open {
		if t.todo.Contains(id) && !t.abandoned.Contains(id) {
			n++
		}
	}
	return n
}

// allDone reports whether none of the shards is missing. A worker's last beat may
// name done ones, if another run has tidied its goodbye away.
func (t *tracker) allDone(shards []job.OpenShard) bool {
	return !slices.ContainsFunc(shards, func(shard job.OpenShard) bool { return t.todo.Contains(shard.ID) })
}

// unclaimed counts the shards that want a worker; it is huge while the list
// is still being read.
func (t *tracker) unclaimed() int { return t.todo.Len() - t.abandoned.Len() - t.held() }

// progress covers the dataset; the supervisor adds what its own workers did.
func (t *tracker) progress() worker.Progress {
	t.mu.Lock()
	p := t.done
	p.Causes = maps.Clone(p.Causes)
	t.mu.Unlock()
	for id, shard := range t.open {
		if t.todo.Contains(id) {
			p.Rows += shard.Rows
			p.Successes += shard.Successes
		}
	}
	p.Total, p.TotalExact = t.Rows, true
	if t.Plan != nil {
		p.Total, p.TotalExact = job.RowsIn(t.Plan.Manifest(), t.Shards)
	}
	return p
}

// tidy removes what dead workers left of shards that are done.
func (t *tracker) tidy(ctx context.Context) error {
	errs := []error{t.launch.End(ctx), t.Ledger.RecoverAll(ctx)}
	for _, w := range t.workers {
		if !w.Alive(t.now) {
			errs = append(errs, t.Shared.Bury(ctx, w.ID))
		}
	}
	begun, err := t.Shared.Begun(ctx)
	begun = begun.Within(t.Shards).Without(t.todo)
	for id := range begun.All() {
		if done, _ := t.Shared.Finished(ctx, t.name(id)); done {
			errs = append(errs, t.Shared.Clear(ctx, id))
		}
	}
	return errors.Join(append(errs, err)...)
}
