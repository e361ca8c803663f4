package policy

import (
	"container/heap"
	"slices"
)

// A ticket is the rank and the index of a row or a host in its line.
type ticket struct {
	rank  Time
	index int
}

func (t *ticket) own() *ticket { return t }

// A line is a heap, the lowest rank first.
type line[T interface{ own() *ticket }] []T

func (l line[T]) Len() int           { return len(l) }
func (l line[T]) Less(i, j int) bool { return l[i].own().rank < l[j].own().rank }
func (l *line[T]) Push(item any)     { *l = append(*l, item.(T)) }

func (l line[T]) Swap(i, j int) {
	l[i], l[j] = l[j], l[i]
	l[i].own().index = i
	l[j].own().index = j
}

func (l *line[T]) Pop() any {
	last := (*l)[len(*l)-1]
	*l = slices.Delete(*l, len(*l)-1, len(*l))
	return last
}

func (l *line[T]) add(item T, rank Time) {
	*item.own() = ticket{rank, len(*l)}
	heap.Push(l, item)
}

func (l *line[T]) take(index int) T { return heap.Remove(l, index).(T) }

// first returns the lowest rank.
func (l line[T]) first() Time {
	if len(l) == 0 {
		return never
	}
	return l[0].own().rank
}

func (l line[T]) due(now Time) bool { return l.first() <= now }

func (l *line[T]) extract(which func(T) bool) []T {
	taken := extract((*[]T)(l), which)
	for i, item := range *l {
		item.own().index = i
	}
	heap.Init(l)
	return taken
}

// extract takes some items out of a slice.
func extract[T any](from *[]T, which func(T) bool) (taken []T) {
	*from = slices.DeleteFunc(*from, func(item T) bool {
		take := which(item)
		if take {
			taken = append(taken, item)
		}
		return take
	})
	return taken
}

func all[T any](T) bool { return true }
