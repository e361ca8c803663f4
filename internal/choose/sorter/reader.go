package sorter

import (
	"container/heap"
	"context"
)

// A Reader gives records in order, in the manner of bufio.Scanner.
type Reader struct {
	Key   Key
	Value []byte // valid until Next

	ctx  context.Context
	next func(*Reader) (bool, error)
	read int
	err  error
}

// Next moves to the next record, and reports whether there is one.
func (r *Reader) Next() bool {
	r.read++
	if r.err == nil && r.read%4096 == 1 {
		r.err = r.ctx.Err()
	}
	if r.err != nil {
		return false
	}
	more, err := r.next(r)
	r.err = err
	return more && err == nil
}

// Err says why the records ended early, if they did.
func (r *Reader) Err() error { return r.err }

// merge reads all the runs of some levels, through half of a sorter's memory.
func (s *Sorter) merge(levels ...*level) *Reader {
	runs := 0
	for _, level := range levels {
		runs += len(level.runs)
	}
	var open cursors
	for _, level := range levels {
		for _, run := range level.runs {
			c := level.open(run, s.space.memory()/2/runs)
			if err := c.readKey(); err != nil {
				return &Reader{err: err}
			}
			open = append(open, c)
		}
	}
	heap.Init(&open)
	return &Reader{ctx: s.ctx, next: open.next}
}

// cursors is a heap by key.
type cursors []*cursor

func (c *cursors) next(r *Reader) (more bool, err error) {
	if len(*c) == 0 {
		return false, nil
	}
	least := (*c)[0]
	r.Key = least.key
	r.Value, err = least.readValue(r.Value)
	if err != nil {
		return false, err
	}
	if least.left == 0 {
		heap.Pop(c)
		return true, nil
	}
	err = least.readKey()
	heap.Fix(c, 0)
	return true, err
}

func (c *cursors) Len() int           { return len(*c) }
func (c *cursors) Less(i, j int) bool { return (*c)[i].key.Compare((*c)[j].key) < 0 }
func (c *cursors) Swap(i, j int)      { (*c)[i], (*c)[j] = (*c)[j], (*c)[i] }
func (c *cursors) Push(x any)         { *c = append(*c, x.(*cursor)) }

func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
