package supervisor

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// bucket is a memory that allows one write a second to a key, as R2 and GCS do.
type bucket struct {
	*memory
	written sync.Map     // the time of the last try that was let through, by name
	refused atomic.Int64 // writes, however often each is
}

func (b *bucket) Location(name string) string { return "s3://bucket/" + name }

func (b *bucket) Now() (time.Time, bool) { return time.Now().Truncate(time.Second), true }

// Put repeats a refused write, as the real client does.
func (b *bucket) Put(ctx context.Context, name string, data []byte, mode storage.Mode) error {
	pause := backoff.Backoff{First: 200 * time.Millisecond, Most: 6400 * time.Millisecond}
	for try := 0; !b.admits(name); try++ {
		if try == 0 {
			b.refused.Add(1)
		}
		b.request()
		if err := pause.Sleep(ctx); err != nil {
			return err
		}
	}
	return b.memory.Put(ctx, name, data, mode)
}

func (b *bucket) admits(name string) bool {
	last, known := b.written.LoadOrStore(name, time.Now())
	return !known || time.Since(last.(time.Time)) >= time.Second && b.written.CompareAndSwap(name, last, time.Now())
}

// A crowd is many workers on one bucket, each of which does a shard at a time.
type crowd struct {
	*bucket
	workers   int
	shardTime time.Duration // on average

	mu    sync.Mutex
	waits []time.Duration // for each claim
	last  time.Time       // of the last claim
}

func newCrowd(workers, shards int, shardTime time.Duration) *crowd {
	c := &crowd{bucket: &bucket{memory: newMemory(shards)}, workers: workers, shardTime: shardTime}
	c.delay = 50 * time.Millisecond
	return c
}

// work follows the launch, if one is named.
func (c *crowd) work(ctx context.Context, name, launch string) {
	state := job.New(c.bucket)
	identity := job.NewBeat(name, state.LongestBeatInterval(c.workers))
	var open atomic.Pointer[[]job.OpenShard]
	open.Store(new([]job.OpenShard))
	beat := func() error {
		identity.Open = *open.Load()
		identity.Seconds++
		return state.Beat(ctx, identity)
	}
	_ = beat() // the store never fails
	beating, stop := context.WithCancel(ctx)
	var heart sync.WaitGroup
	heart.Go(func() { _ = state.KeepBeating(beating, c.workers, beat) })

	queue := &job.Queue{State: state, Work: simulatedWork{c.memory}, Self: identity.ID, Shards: shardset.Span(0, len(c.commits))}
	if launch != "" {
		_, _ = queue.Follow(ctx, launch)
	}
	for {
		asked := time.Now()
		id, err := queue.Next(ctx)
		if err != nil {
			break
		}
		c.claimed(time.Since(asked))
		open.Store(&[]job.OpenShard{{ID: id}})
		time.Sleep(c.shardTime/2 + rand.N(c.shardTime))
		c.commits[id].Add(1)
		_ = state.Clear(ctx, id)
		open.Store(new([]job.OpenShard))
	}
	stop()
	heart.Wait()
	identity.Ended = true
	_ = beat()
}

func (c *crowd) claimed(wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waits = append(c.waits, wait)
	c.last = time.Now()
}

// check logs the figures in the form of a benchmark's, for scripts/bench.
func (c *crowd) check(t *testing.T, began time.Time, longestMedian time.Duration) {
	slices.Sort(c.waits)
	claims := len(c.waits)
	median, worst := c.waits[claims/2], c.waits[claims*99/100]
	t.Logf("%.0f claims/s, %.2f median-s, %.2f p99-s, %.0f requests/shard, %d refused, %.0f s-in-all",
		float64(claims)/c.last.Sub(began).Seconds(), median.Seconds(), worst.Seconds(),
		float64(c.operations.Load())/float64(claims), c.refused.Load(), time.Since(began).Seconds())
	if claims != len(c.commits) || median > longestMedian {
		t.Errorf("%d shards were claimed %d times, after a median wait of %v", len(c.commits), claims, median)
	}
}

var crowdSize = flag.Int("crowd", 100, "workers in the simulated crowds")

// The time is simulated, so the figures do not depend on the machine.
func TestWorkersDoNotQueue(t *testing.T) {
	for name, shardTime := range map[string]time.Duration{"usual": 30 * time.Second, "instant": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCrowd(*crowdSize, 20**crowdSize, shardTime)
				s := &simulation{memory: c.memory, size: c.workers, crowd: c}
				began := time.Now()
				if err := s.run(t, 0); err != nil {
					t.Fatal(err)
				}
				c.check(t, began, 20*c.delay)
			})
		})
	}
}

func TestWorkersWithoutASupervisorDoNotQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(*crowdSize, 20**crowdSize, 30*time.Second)
		began := time.Now()
		var workers sync.WaitGroup
		for range c.workers {
			workers.Go(func() { c.work(t.Context(), "", "") })
		}
		workers.Wait()
		c.check(t, began, 20*c.delay)
	})
}

func TestADayInABucketTakesFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(1, 24, time.Hour)
		s := &simulation{memory: c.memory, size: 1, crowd: c}
		began := time.Now()
		if err := s.run(t, 0); err != nil {
			t.Fatal(err)
		}
		writes := float64(c.writes.Load()) / time.Since(began).Hours() * 24
		if writes > 9000 || c.refused.Load() > 2 {
			t.Errorf("a worker and its supervisor made %.0f writes a day, and %d came too soon", writes, c.refused.Load())
		}
	})
}
