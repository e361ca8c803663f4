package pqueue

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestItemsLeaveInOrderWhateverWasTakenOut(t *testing.T) {
	type item struct{ Handle }
	random := rand.New(rand.NewPCG(1, 2))
	var q Queue[*item]
	var want []time.Duration
	for _, rank := range random.Perm(1000) {
		it := &item{}
		q.Add(it, time.Duration(rank))
		if rank%3 == 0 {
			q.Take(it.Index())
		} else if rank%5 != 0 {
			want = append(want, it.Rank())
		}
	}
	q.Extract(func(it *item) bool { return it.Rank()%5 == 0 })
	var got []time.Duration
	for q.First() != Never {
		got = append(got, q.Take(0).Rank())
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
