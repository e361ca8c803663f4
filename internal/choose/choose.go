// Package choose holds the steps that pick and order the rows of a list. A row is
// bytes that mean nothing here. Memory is bounded by the sorter's.
//
// Keys are compared by a hash of 128 bits. Among five billion of them, the odds
// that two are mistaken for equal are below one in 10^19.
package choose

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Sink takes a row, which is valid only during the call.
type Sink func(row []byte) error

// A Step takes rows, and passes some on: as they come, or at Finish.
type Step interface {
	Add(row []byte) error
	Ending
}

// An Ending is what all steps have, whatever they take with a row.
type Ending interface {
	Finish() error
	// Dropped is right after Finish.
	Dropped() int64
	// Progress returns how far Finish has come, unless the step holds no rows.
	Progress() (share float64, holdsRows bool)
}

// counter counts the rows that go in and out of a step.
type counter struct {
	next    Sink
	in, out uint64
}

// number returns the place of a new row among those that came in.
func (c *counter) number() uint64 {
	c.in++
	return c.in - 1
}

func (c *counter) pass(row []byte) error {
	c.out++
	return c.next(row)
}

func (c *counter) Dropped() int64 { return int64(c.in - c.out) }

// passAll passes on what a sorter holds, and closes it.
func (c *counter) passAll(rows *sorter.Sorter) error {
	sorted := rows.Sorted()
	for sorted.Next() {
		if err := c.pass(sorted.Value); err != nil {
			return err
		}
	}
	return closeAfter(sorted, rows)
}

func share(part, whole uint64) float64 { return float64(part) / float64(max(whole, 1)) }

func closeAfter(reader *sorter.Reader, s *sorter.Sorter) error {
	if err := reader.Err(); err != nil {
		return err
	}
	return s.Close()
}

// byKey sorts equal keys together, in the order of their numbers.
func byKey(key []byte, number uint64) sorter.Key {
	hash := xxh3.Hash128(key)
	return sorter.Key{hash.Hi, hash.Lo, number}
}

func sameKey(a, b sorter.Key) bool { return a[0] == b[0] && a[1] == b[1] }

type shuffle struct {
	counter
	*lottery
	rows *sorter.Sorter
}

// Shuffle puts the rows in an order that follows from the draw.
func Shuffle(ctx context.Context, space *sorter.Space, draw Draw, next Sink) Step {
	return &shuffle{counter{next: next}, newLottery(draw, forShuffle), space.New(ctx)}
}

func (s *shuffle) Add(row []byte) error {
	number := s.number()
	return s.rows.Add(sorter.Key{s.ticket(row, number), number}, row)
}

func (s *shuffle) Progress() (float64, bool) { return share(s.out, s.in), true }
func (s *shuffle) Finish() error             { return s.passAll(s.rows) }
