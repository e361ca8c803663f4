package supervisor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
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
	claimed, err := t.askLowest(ctx, t.todo.Without(open).Without(t.abandoned).Without(closed))
	if err != nil {
		return err
	}
	return t.offer(ctx, t.todo.Without(open).Without(t.abandoned).Without(claimed))
}

// askLowest is for quick shards and fresh claims, which are in no heartbeat. Workers favour the
// lowest, so it asks from there for as long as any turn out to be done, or most to be claimed.
func (t *tracker) askLowest(ctx context.Context, unseen shardset.Set) (claimed shardset.Set, err error) {
	for size := 4; !unseen.Empty(); size = min(2*size, 256) {
		last, _ := unseen.Nth(min(size, unseen.Len()) - 1)
		later := shardset.From(last + 1)
		lowest := unseen.Without(later)
		unseen = unseen.Within(later)
		done, err := t.ask(ctx, lowest)
		if err != nil {
			return claimed, err
		}
		held, err := filter(ctx, lowest.Within(t.todo), t.Shared.Claimed)
		claimed = claimed.With(held)
		areMostlyFree := done == 0 && 2*held.Len() <= lowest.Len()
		if err != nil || areMostlyFree {
			return claimed, err
		}
	}
	return claimed, nil
}

// filter returns the shards that pass a test, of which it makes many at once.
func filter(ctx context.Context, shards shardset.Set, test func(context.Context, int) (bool, error)) (shardset.Set, error) {
	var (
		mu      sync.Mutex
		passed  []int
		testers errgroup.Group
	)
	ids := make(chan int, min(shards.Len(), 256))
	for range min(shards.Len(), 64) { // a goroutine for each shard would spend its time growing a stack
		testers.Go(func() (failure error) {
			for id := range ids {
				passes, err := test(ctx, id)
				failure = cmp.Or(failure, err)
				if passes {
					mu.Lock()
					passed = append(passed, id)
					mu.Unlock()
				}
			}
			return failure
		})
	}
	for id := range shards.All() {
		ids <- id
	}
	close(ids)
	err := testers.Wait()
	return shardset.Of(passed...), err
}

// ask finishes those of the shards that are done, and counts them.
func (t *tracker) ask(ctx context.Context, shards shardset.Set) (int, error) {
	done, err := filter(ctx, shards, t.finish)
	t.todo, t.abandoned = t.todo.Without(done), t.abandoned.Without(done)
	return done.Len(), err
}

// finish counts a shard and tells of it, if it is done.
func (t *tracker) finish(ctx context.Context, id int) (isDone bool, err error) {
	isDone, err = t.Shared.Finished(ctx, t.name(id))
	if err != nil || !isDone {
		return false, err
	}
	stats, _ := t.Ledger.Stats(ctx, id, t.Config.OOMShardCount) // it is done even if unreadable
	t.count(stats)
	if t.finished != nil {
		err = t.finished(ctx, id)
	}
	return true, err
}

// offer may hold back the mere news that shards were taken. Without it workers only lose a try.
func (t *tracker) offer(ctx context.Context, free shardset.Set) error {
	urgent := !free.Without(t.offered).Empty() || !t.offered.Within(t.abandoned).Empty()
	// A bucket takes one write a second to a key.
	mayWrite := storage.IsLocal(t.Location) || time.Since(t.offeredAt) > 1500*time.Millisecond
	isDue := mayWrite && !t.offered.Without(free).Empty()
	if !urgent && !isDue {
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
