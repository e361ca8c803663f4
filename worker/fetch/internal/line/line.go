// Package line is a priority queue from which any item can be taken.
package line

import (
	"container/heap"
	"slices"
	"time"
)

// Never is the rank of an empty line's first item.
const Never = 200 * 365 * 24 * time.Hour

// A Ticket is embedded in an item, which can then be in one line at a time.
type Ticket struct {
	rank  time.Duration
	index int
}

// Rank returns what the item was added with.
func (t *Ticket) Rank() time.Duration { return t.rank }

// Index returns where the item is in its line.
func (t *Ticket) Index() int { return t.index }

func (t *Ticket) ticket() *Ticket { return t }

// An Item has a Ticket.
type Item interface {
	Rank() time.Duration
	Index() int
	ticket() *Ticket
}

// A Line has the item of the lowest rank at index 0, and the others in any order.
type Line[T Item] []T

// Add puts an item in.
func (l *Line[T]) Add(item T, rank time.Duration) {
	*item.ticket() = Ticket{rank, len(*l)}
	heap.Push((*asHeap[T])(l), item)
}

// Take takes the item at an index out.
func (l *Line[T]) Take(index int) T { return heap.Remove((*asHeap[T])(l), index).(T) }

// First returns the lowest rank.
func (l Line[T]) First() time.Duration {
	if len(l) == 0 {
		return Never
	}
	return l[0].Rank()
}

// Extract takes some items out.
func (l *Line[T]) Extract(which func(T) bool) []T {
	taken := Extract((*[]T)(l), which)
	for i, item := range *l {
		item.ticket().index = i
	}
	heap.Init((*asHeap[T])(l))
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
	h[i].ticket().index = i
	h[j].ticket().index = j
}

func (h *asHeap[T]) Pop() any {
	last := (*h)[len(*h)-1]
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return last
}
