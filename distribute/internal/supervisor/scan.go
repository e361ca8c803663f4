package supervisor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// scan finds the shards that were done since the last one, and offers the rest.
func (t *tracker) scan(ctx context.Context) error {
	open := shardset.Of(slices.Collect(maps.Keys(t.open))...)
	closed := t.wereOpen.Without(open).Within(t.todo)
	if _, err := t.ask(ctx, closed); err != nil {
		return err
	}
	t.wereOpen = open
	// Quick shards are in no heartbeat. Workers favour the lowest, so ask from there
	// for as long as any turn out to be done.
	unseen := t.todo.Without(open).Without(t.abandoned).Without(closed)
	for size := 4; !unseen.Empty(); size = min(2*size, 256) {
		last, _ := unseen.Nth(min(size, unseen.Len()) - 1)
		later := shardset.From(last + 1)
		found, err := t.ask(ctx, unseen.Without(later))
		if err != nil {
			return err
		}
		if found == 0 {
			break
		}
		unseen = unseen.Within(later)
	}
	return t.offer(ctx, t.todo.Without(open).Without(t.abandoned))
}

// ask finishes those of the shards that are done, and counts them.
func (t *tracker) ask(ctx context.Context, shards shardset.Set) (int, error) {
	var (
		mu     sync.Mutex
		done   []int
		askers errgroup.Group
	)
	askers.SetLimit(64)
	for id := range shards.All() {
		askers.Go(func() error {
			isDone, err := t.Shared.Finished(ctx, t.name(id))
			if err != nil || !isDone {
				return err
			}
			stats, _ := t.Ledger.Stats(ctx, id, t.Config.OOMShardCount) // it is done even if unreadable
			t.count(stats)
			mu.Lock()
			done = append(done, id)
			mu.Unlock()
			if t.finished == nil {
				return nil
			}
			return t.finished(ctx, id)
		})
	}
	err := askers.Wait()
	found := shardset.Of(done...)
	t.todo, t.abandoned = t.todo.Without(found), t.abandoned.Without(found)
	return len(done), err
}

// rested reports whether a file written at that time may be written again. A
// bucket takes one write a second to a key.
func (t *tracker) rested(written time.Time) bool {
	return storage.IsLocal(t.Location) || time.Since(written) > 1500*time.Millisecond
}

// offer may hold back the mere news that shards were taken. Without it workers only lose a try.
func (t *tracker) offer(ctx context.Context, free shardset.Set) error {
	urgent := !free.Without(t.offered).Empty() || !t.offered.Within(t.abandoned).Empty()
	if !urgent && (!t.rested(t.offeredAt) || t.offered.Without(free).Empty()) {
		return nil
	}
	if err := t.launch.Offer(ctx, free); err != nil {
		return err
	}
	t.offered, t.offeredAt = free, time.Now()
	return nil
}

// findClaims adds to the open shards those that no heartbeat names yet. It stops
// at the first that really wants a worker.
func (t *tracker) findClaims(ctx context.Context) error {
	wanting := t.todo.Without(t.abandoned).Without(t.wereOpen)
	for id := range wanting.All() {
		claimed, err := t.Shared.Claimed(ctx, id)
		if err != nil {
			return err
		}
		if claimed {
			t.open[id] = job.OpenShard{ID: id}
			continue
		}
		// Its claim goes once it is done.
		if found, err := t.ask(ctx, shardset.Of(id)); found == 0 || err != nil {
			return err
		}
	}
	return nil
}
