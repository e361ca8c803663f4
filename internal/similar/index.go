package similar

import "math/bits"

// An index holds the leaders in crowds, in a chained hash table for each band. They are far
// apart, so they are far fewer than the crowds.
type index struct {
	width   int
	leaders []indexed
	// first, like indexed.next, holds a place in leaders plus one, or 0 at the end of a chain.
	first [][Bands]uint32
}

type indexed struct {
	entry
	next [Bands]uint32
}

func newIndex(room int) *index {
	width := bits.Len(uint(room) / 2)
	return &index{width, make([]indexed, 0, room), make([][Bands]uint32, 1<<width)}
}

func (x *index) chain(hash look, band int) *uint32 {
	return &x.first[hash.key(band)>>(64-x.width)][band]
}

func (x *index) isFull() bool { return len(x.leaders) == cap(x.leaders) }

func (x *index) empty() {
	x.leaders = x.leaders[:0]
	clear(x.first)
}

func (x *index) add(e entry) {
	leader := indexed{entry: e}
	for band := range Bands {
		first := x.chain(e.hash, band)
		leader.next[band] = *first
		*first = uint32(len(x.leaders) + 1)
	}
	x.leaders = append(x.leaders, leader)
}

const (
	// surelyNearest holds for one leader at most, since two would be near each other.
	surelyNearest = maxDistance / 2
	// noDistance comes after that of any near leader.
	noDistance = maxDistance + 1
)

// nearest returns the rank of the nearest leader, or of the first of several, but stops at
// any that is near enough. If none is near, least is noDistance.
func (x *index) nearest(hash look, enough int) (rank uint32, least int) {
	least = noDistance
	for band := range Bands {
		for at := *x.chain(hash, band); at > 0; at = x.leaders[at-1].next[band] {
			leader := x.leaders[at-1].entry
			distance := hash.distance(leader.hash)
			if distance <= enough {
				return leader.rank, distance
			}
			winsTie := distance == least && leader.rank < rank
			if distance < least || winsTie {
				rank, least = leader.rank, distance
			}
		}
	}
	return rank, least
}
