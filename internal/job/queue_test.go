package job

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

type tenShards struct{ done shardset.Set }

func (s *tenShards) Done(_ context.Context, id int) (bool, error) { return s.done.Contains(id), nil }

func (s *tenShards) Ready(_ context.Context, id int) (Readiness, error) {
	if id >= 10 {
		return PastLast, nil
	}
	return Ready, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newJob(t *testing.T) *State {
	store, err := storage.Open(t.Context(), t.TempDir(), storage.Options{})
	must(t, err)
	return New(store)
}

func join(t *testing.T, s *State, work Work) (*Queue, Beat) {
	beat := NewBeat("", time.Second)
	must(t, s.Beat(t.Context(), beat))
	return &Queue{State: s, Work: work, Self: beat.ID, Shards: shardset.From(0)}, beat
}

func drain(t *testing.T, q *Queue) (ids []int) {
	for {
		id, err := q.Next(t.Context())
		if errors.Is(err, ErrNoMore) {
			return ids
		}
		must(t, err)
		ids = append(ids, id)
	}
}

func TestRankTakesItsShareLessWhatIsDone(t *testing.T) {
	q, _ := join(t, newJob(t), &tenShards{shardset.Of(4)})
	q.Rank, q.WorldSize = 1, 3
	if got := drain(t, q); !slices.Equal(got, []int{1, 7}) {
		t.Errorf("got %v", got)
	}
}

func TestAClaimHoldsExactlyWhileItsWorkerLives(t *testing.T) {
	ended := exec.Command("true")
	must(t, ended.Run())
	for name, tc := range map[string]struct {
		change func(*State, *Beat) error
		free   bool
	}{
		"alive":  {func(*State, *Beat) error { return nil }, false},
		"buried": {func(s *State, b *Beat) error { return s.Bury(t.Context(), b.ID) }, true},
		"ended":  {func(s *State, b *Beat) error { b.Ended = true; return s.Beat(t.Context(), *b) }, true},
		"killed on this machine": {func(s *State, b *Beat) error {
			b.Process.PID = ended.Process.Pid
			return s.Beat(t.Context(), *b)
		}, runtime.GOOS == "linux"},
		"silent": {func(s *State, b *Beat) error {
			return os.Chtimes(s.store.Location(workersFolder+"/"+b.ID), time.Time{}, time.Now().Add(-time.Minute))
		}, true},
		"claim emptied by a power loss": {func(s *State, _ *Beat) error { return os.Truncate(s.store.Location(s.claimName(0, 1)), 0) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, source := newJob(t), &tenShards{}
			first, beat := join(t, s, source)
			_, err := first.Next(t.Context())
			must(t, errors.Join(err, tc.change(s, &beat)))
			second, _ := join(t, s, source)
			if id, err := second.Next(t.Context()); err != nil || (id == 0) != tc.free {
				t.Errorf("the second worker got shard %d, %v", id, err)
			}
		})
	}
}

func TestAWorkerStaysUntilItKnowsAboutHeldShards(t *testing.T) {
	for name, tc := range map[string]struct {
		answerable bool
		want       []int
	}{"any shards": {false, nil}, "its own range": {true, []int{0}}} {
		t.Run(name, func(t *testing.T) {
			s, source := newJob(t), &tenShards{shardset.Span(1, 9)}
			first, beat := join(t, s, source)
			_, err := first.Next(t.Context())
			must(t, err)
			second, _ := join(t, s, source)
			waits := 0
			second.Answerable, second.Idle = tc.answerable, func() {
				waits++
				switch waits {
				case 2: // a sign of life
					must(t, os.Chtimes(s.store.Location(workersFolder+"/"+beat.ID), time.Time{}, time.Now().Add(time.Second)))
				case 4:
					must(t, s.Bury(t.Context(), beat.ID))
				}
			}
			if got := drain(t, second); !slices.Equal(got, tc.want) || waits < 2 {
				t.Errorf("got %v after %d waits", got, waits)
			}
		})
	}
}

func TestOnlyAQuickWorkerTakesNeighbours(t *testing.T) {
	for shardTime, wantRuns := range map[time.Duration]bool{time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			w, free := window{extra: 50_000}, shardset.Span(0, 1_000_000)
			for range 30 {
				id, _ := w.pick(free)
				free.Remove(id)
				w.hit(id)
				time.Sleep(shardTime)
			}
			if (free.Runs() < 10) != wantRuns {
				t.Errorf("shards of %v left the free ones in %d pieces", shardTime, free.Runs())
			}
		})
	}
}

func TestWorkersWriteNothingOfTheLaunch(t *testing.T) {
	j := newJob(t)
	must(t, j.Launch("a").Begin(t.Context(), shardset.Span(0, 8)))
	must(t, j.Launch("a").Offer(t.Context(), shardset.Of(1, 5, 6)))
	faulty := storagetest.NewFaulty(j.store)
	q, _ := join(t, New(faulty), &tenShards{shardset.Of(5)})
	_, err := q.Follow(t.Context(), "a")
	must(t, err)
	if got := drain(t, q); !slices.Equal(got, []int{1, 6}) {
		t.Errorf("got %v", got)
	}
	for _, step := range faulty.Steps() {
		if step.Op == "Put" && strings.HasPrefix(step.Name, Folder+"/launches") {
			t.Errorf("a worker did %v", step)
		}
	}
}
