package supervisor

import (
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

func (s *simulation) run(tb testing.TB, maxShardRetry int) error {
	tb.Helper()
	sup, err := s.newSupervisor(tb.Context(), maxShardRetry)
	if err != nil {
		tb.Fatal(err)
	}
	progress, err := sup.Run(tb.Context())
	done := 0
	for id := range s.commits {
		if n := s.commits[id].Load(); n > 1 {
			tb.Fatalf("shard %d was done %d times", id, n)
		} else {
			done += int(n)
		}
	}
	if err == nil && (done != len(s.commits) || progress.Shards != done || progress.Causes["timed out"] != 1000*int64(done)) {
		tb.Fatalf("%d of %d shards are done, and the supervisor counted %+v", done, len(s.commits), progress)
	}
	return err
}

// firstTimes gives shard 7 a fate for its first n claims.
func firstTimes(n int32, f fate) func(int) fate {
	var claims atomic.Int32
	return func(shard int) fate {
		if shard != 7 {
			return commits
		}
		claim := claims.Add(1)
		if claim <= n {
			return f
		}
		return commits
	}
}

func TestSupervisorRetries(t *testing.T) {
	for name, tc := range map[string]struct {
		fate          func(int) fate
		stillborn     int
		maxShardRetry int
		missing, says string
		starts        int
	}{
		"a crash is retried":            {fate: firstTimes(1, crashes), maxShardRetry: 1, starts: 2},
		"two crashes need two retries":  {fate: firstTimes(2, crashes), maxShardRetry: 2, starts: 3},
		"a bad shard costs only itself": {fate: firstTimes(99, crashes), maxShardRetry: 1, missing: "7", starts: 3},
		"no retry":                      {fate: firstTimes(1, crashes), missing: "7", starts: 2},
		"progress is free":              {fate: firstTimes(5, isPreempted), starts: 6},
		"trouble that lasts":            {fate: firstTimes(99, complains), maxShardRetry: 1, missing: "7-19", says: "no space left", starts: 2},
		"rounds that do nothing end":    {fate: firstTimes(99, leaves), maxShardRetry: 1, missing: "7-19", starts: 3},
		"no program":                    {stillborn: 127, maxShardRetry: 5, missing: "0-19", says: "last words", starts: 1},
		"always killed":                 {stillborn: -1, maxShardRetry: 2, missing: "0-19", starts: 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := &simulation{memory: newMemory(20), size: 1, fate: tc.fate, stillborn: tc.stillborn}
			err := s.run(t, tc.maxShardRetry)
			missing := ""
			if unfinished, ok := errors.AsType[*UnfinishedError](err); ok && strings.Contains(err.Error(), tc.says) {
				missing = unfinished.Shards
			} else if err != nil {
				t.Fatal(err)
			}
			if missing != tc.missing || len(s.workers) != tc.starts {
				t.Errorf("missing %q after %d workers, want %q after %d: %v", missing, len(s.workers), tc.missing, tc.starts, err)
			}
		})
	}
}

func TestSupervisorDoesOnlyWhatIsMissing(t *testing.T) {
	s := &simulation{memory: newMemory(5000), size: 50, fate: firstTimes(1, crashes)}
	for id := 100; id < 3000; id += 3 {
		s.commits[id].Add(1)
	}
	if err := s.run(t, 1); err != nil {
		t.Fatal(err)
	}
	if n := s.listings.Load(); n > 6 {
		t.Errorf("the dataset was listed %d times", n)
	}
}

// Another run's workers may hold shards that their heartbeats do not name yet.
func TestAClaimCountsBeforeItsHeartbeatSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := t.Context(), &simulation{memory: newMemory(3), size: 1}
		state, beat := job.New(s.memory), job.NewBeat("another", time.Second)
		queue := &job.Queue{State: state, Work: simulatedWork{s.memory}, Self: beat.ID, Shards: shardset.Span(0, 3)}
		errs := []error{state.Beat(ctx, beat)}
		for range 3 {
			_, err := queue.Next(ctx)
			errs = append(errs, err)
		}
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
		// It finishes two shards and dies.
		time.AfterFunc(10*time.Second, func() {
			s.commits[0].Add(1)
			s.commits[2].Add(1)
			_ = state.Bury(ctx, beat.ID)
		})
		if err := s.run(t, 0); err != nil || len(s.workers) != 2 {
			t.Errorf("%v, after %d workers", err, len(s.workers))
		}
	})
}

// Our worker passes over a held shard and leaves, and by then its holder has let
// it go. A worker that is given back leaves its shards in the same way.
func TestAShardThatIsLetGoLateCostsNoRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		s := &simulation{memory: newMemory(2), size: 1, fate: func(int) fate {
			time.Sleep(4 * time.Second)
			return commits
		}}
		state, beat := job.New(s.memory), job.NewBeat("another", time.Second)
		queue := &job.Queue{State: state, Work: simulatedWork{s.memory}, Self: beat.ID, Shards: shardset.Of(0)}
		beatErr := state.Beat(ctx, beat)
		_, claimErr := queue.Next(ctx)
		if err := errors.Join(beatErr, claimErr); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(4*time.Second-time.Millisecond, func() { _ = state.Bury(ctx, beat.ID) })
		if err := s.run(t, 0); err != nil || len(s.workers) != 2 {
			t.Errorf("%v, after %d workers", err, len(s.workers))
		}
	})
}

// BenchmarkLargeJob is LAION-5B's shards on a large cluster, where each worker
// holds five at a time and one is preempted now and then. The figures include the simulated workers.
func BenchmarkLargeJob(b *testing.B) {
	const shards = 600_000
	for b.Loop() {
		var claims atomic.Int64
		s := &simulation{memory: newMemory(shards), size: 1000, ahead: 4, fate: func(int) fate {
			runtime.Gosched() // so that all workers take turns
			claim := claims.Add(1)
			if claim%2000 == 0 {
				return isPreempted
			}
			return commits
		}}
		if err := s.run(b, 1); err != nil {
			b.Fatal(err)
		}
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
		b.ReportMetric(float64(s.operations.Load())/shards, "store-ops/shard")
		b.ReportMetric(float64(s.listings.Load()), "listings")
	}
}

// A worker fails every ten minutes, and the budget is for two failures.
func TestPassingErrorsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calm atomic.Int64 // the Unix time from which workers may fail again
		var failures atomic.Int32
		s := &simulation{memory: newMemory(300), size: 2, fate: func(int) fate {
			if now := time.Now().Unix(); now >= calm.Load() {
				calm.Store(now + 600)
				failures.Add(1)
				return complains
			}
			time.Sleep(20 * time.Second)
			return commits
		}}
		if err := s.run(t, 1); err != nil || failures.Load() < 4 {
			t.Fatalf("after %d failures: %v", failures.Load(), err)
		}
	})
}
