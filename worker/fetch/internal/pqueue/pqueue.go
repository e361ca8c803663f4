// Package pqueue is a priority queue from which any item can be taken.
package pqueue

import (
	"container/heap"
	"slices"
	"time"
)

// Never is the rank of an empty queue's first item.
const Never = 200 * 365 * 24 * time.Hour

// A Handle is embedded in an item, which can then be in one queue at a time.
type Handle struct {
	rank  time.Duration
	index int
}

// Rank returns what the item was added with.
func (h *Handle) Rank() time.Duration { return h.rank }

// Index returns where the item is in its queue.
func (h *Handle) Index() int { return h.index }

func (h *Handle) handle() *Handle { return h }

// An Item has a Handle.
type Item interface {
	Rank() time.Duration
	Index() int
	handle() *Handle
}

// A Queue has the item of the lowest rank at index 0, and the others in any order.
type Queue[T Item] []T

// Add puts an item in.
func (q *Queue[T]) Add(item T, rank time.Duration) {
	*item.handle() = Handle{rank, len(*q)}
	heap.Push((*asHeap[T])(q), item)
}

// Take takes the item at an index out.
func (q *Queue[T]) Take(index int) T { return heap.Remove((*asHeap[T])(q), index).(T) }

// First returns the lowest rank.
func (q Queue[T]) First() time.Duration {
	if len(q) == 0 {
		return Never
	}
	return q[0].Rank()
}

// Extract takes some items out.
func (q *Queue[T]) Extract(which func(T) bool) []T {
	taken := Extract((*[]T)(q), which)
	for i, item := range *q {
		item.handle().index = i
	}
	heap.Init((*asHeap[T])(q))
	return taken
}

// Extract takes some items out of a slice, and keeps the order of both parts.
func Extract[T any](from *[]T, which func(T) bool) (taken []T) {
	*from = slices.DeleteFunc(*from, func(item T) bool {
		take := which(item)
		if take {
			taken = append(taken, item)
		}
		return take
	})
	return taken
}

type asHeap[T Item] []T

func (h asHeap[T]) Len() int           { return len(h) }
func (h asHeap[T]) Less(i, j int) bool { return h[i].Rank() < h[j].Rank() }
func (h *asHeap[T]) Push(item any)     { *h = append(*h, item.(T)) }

func (h asHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].handle().index = i
	h[j].handle().index = j
}

func (h *asHeap[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
