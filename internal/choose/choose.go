// Package choose holds the steps that pick and order the rows of a list. A row is
// bytes that mean nothing here. Memory is bounded by the sorter's.
//
// Keys are compared by a hash of 128 bits. Among five billion of them, the odds
// that two are mistaken for equal are below one in 10^19.
package choose

import "github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"

// A Sink takes a row, which is valid only during the call.
type Sink func(row []byte) error

// A Step takes rows, and passes some on: as they come, or at Finish.
type Step interface {
	Add(row []byte) error
	Finisher
}

// A Finisher is what all steps have, whatever they take with a row.
type Finisher interface {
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

// Finish and Progress are those of a step that holds no rows.
func (c *counter) Finish() error             { return nil }
func (c *counter) Progress() (float64, bool) { return 0, false }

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
