package choose

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Rank orders rows, the lowest first.
type Rank uint64

// Unranked is that of a row with no score, which is never among the top.
const Unranked Rank = math.MaxUint64

// RankOf puts higher scores first. The score must not be NaN.
func RankOf(score float64) Rank {
	bits := math.Float64bits(score + 0) // which is never -0
	if score >= 0 {
		return Rank(^bits &^ (1 << 63))
	}
	return Rank(bits)
}

type top struct {
	counter
	rank        func(row []byte) Rank
	size        int64
	share       float64
	rows, ranks *sorter.Sorter
	passed      float64 // the share of the rows that Finish has gone through
}

// Top keeps the rows of the best ranks, in the order that they came: so many or, if size is 0,
// that share of all, rounded down. Of equal ranks the earlier row wins.
func Top(ctx context.Context, space *sorter.Space, size int64, share float64, rank func(row []byte) Rank, next Sink) Step {
	return &top{counter: counter{next: next}, rank: rank, size: size, share: share, rows: space.New(ctx), ranks: space.New(ctx)}
}

func (t *top) Add(row []byte) error {
	number, rank := t.number(), uint64(t.rank(row))
	if Rank(rank) == Unranked {
		return nil
	}
	return errors.Join(t.ranks.Add(sorter.Key{rank, number}, nil), t.rows.Add(sorter.Key{number, rank}, row))
}

func (t *top) Progress() (float64, bool) { return t.passed, true }

func (t *top) Finish() error {
	const slack = 1e-5 // as 0.29 times 100 is a little under 29
	size := cmp.Or(t.size, int64(t.share*float64(t.in)+slack))
	var beyond sorter.Key // the first that is left out
	ranks := t.ranks.Sorted()
	for taken := int64(0); taken < size && ranks.Next(); taken++ {
		beyond = sorter.Key{ranks.Key[0], ranks.Key[1] + 1}
	}
	if err := closeAfter(ranks, t.ranks); err != nil {
		return err
	}
	rows := t.rows.Sorted()
	for rows.Next() {
		number, rank := rows.Key[0], rows.Key[1]
		t.passed = share(number+1, t.in)
		if (sorter.Key{rank, number}).Compare(beyond) >= 0 {
			continue
		}
		if err := t.pass(rows.Value); err != nil {
			return err
		}
	}
	return closeAfter(rows, t.rows)
}
