package job

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

// beatAskew beats until ctx ends, as a worker whose machine stamps files by a wrong clock.
func beatAskew(ctx context.Context, t *testing.T, s *State, beat Beat, skew time.Duration) {
	stamp := func() error {
		beat.Seconds++
		must(t, s.Beat(context.WithoutCancel(ctx), beat))
		return os.Chtimes(s.store.Location(workersFolder+"/"+beat.ID), time.Time{}, time.Now().Add(skew))
	}
	must(t, stamp())
	go func() { _ = s.KeepBeating(ctx, 1, stamp) }()
}

func TestAClaimFromTheFutureHoldsOnlyWhileItsHeartBeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const life = 5 * time.Minute
		j, source := newJob(t), &tenShards{shardset.Span(1, 9)}
		first, beat := join(t, j, source)
		_, err := first.Next(t.Context())
		must(t, err)
		living, die := context.WithTimeout(t.Context(), life)
		defer die()
		beatAskew(living, t, j, beat, 100*365*24*time.Hour)

		began := time.Now()
		second, _ := join(t, New(j.store), source)
		second.Answerable = true
		got := drain(t, second)
		if waited := time.Since(began); !slices.Equal(got, []int{0}) || waited < life || waited > life+time.Minute {
			t.Errorf("got %v after %v", got, waited)
		}
	})
}

func TestAWorkerWithAWrongClockLivesWhileItBeats(t *testing.T) {
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			j := newJob(t)
			living, die := context.WithCancel(t.Context())
			defer die()
			beatAskew(living, t, j, NewBeat("", time.Second), skew)
			watcher := New(j.store)
			alive := func() int {
				time.Sleep(1500 * time.Millisecond)
				workers, err := watcher.Living(t.Context(), time.Now)
				must(t, err)
				return len(workers)
			}
			alive() // a beat from the past must be seen twice
			if alive() != 1 {
				t.Errorf("with a clock off by %v it counts as dead", skew)
			}
			die()
			time.Sleep(time.Minute)
			watcher = New(j.store)
			if alive() != 0 {
				t.Errorf("with a clock off by %v it lives for ever", skew)
			}
		})
	}
}

func TestManyWorkersWriteTheControlsOnce(t *testing.T) {
	store := storagetest.NewFaulty(newJob(t).store)
	offer := func(urls int) {
		q, _ := join(t, New(store), nil)
		must(t, q.State.OfferControls(t.Context(), q.Self, slices.Repeat([]string{fmt.Sprint("http://", q.Self)}, urls)))
	}
	wantWrites := func(want int) {
		t.Helper()
		writes := slices.DeleteFunc(store.Steps(), func(s storagetest.Step) bool { return s.Op != "Put" || s.Name != controlsName })
		if len(writes) != want {
			t.Errorf("the controls were written %d times, want %d", len(writes), want)
		}
	}
	for range 20 {
		offer(2)
	}
	wantWrites(1)
	offer(4)
	wantWrites(2)
	must(t, os.Chtimes(store.Location(controlsName), time.Time{}, time.Now().Add(-2*ControlsLife)))
	offer(1)
	wantWrites(3)
}
