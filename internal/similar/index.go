package similar

import "math/bits"

// An index holds the leaders in crowds, in a hash table for each band. They are far apart,
// so they are far fewer than the crowds.
type index struct {
	width   int // of a bucket's number within its band
	buckets [][]look
	ranks   map[look]uint32
}

// newIndex suits up to so many leaders.
func newIndex(room int) *index {
	width := bits.Len(uint(room) / 8)
	return &index{width, make([][]look, Bands<<width), map[look]uint32{}}
}

func (x *index) bucket(hash look, band int) *[]look {
	return &x.buckets[band<<x.width|int(hash.key(band)>>(64-x.width))]
}

func (x *index) empty() {
	clear(x.buckets)
	clear(x.ranks)
}

func (x *index) add(leader entry) {
	x.ranks[leader.hash] = leader.rank
	for band := range Bands {
		bucket := x.bucket(leader.hash, band)
		*bucket = append(*bucket, leader.hash)
	}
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
		for _, leader := range *x.bucket(hash, band) {
			distance := hash.distance(leader)
			if distance > min(least, maxDistance) {
				continue
			}
			if distance < least || x.ranks[leader] < rank {
				rank, least = x.ranks[leader], distance
			}
			if least <= enough {
				return rank, least
			}
		}
	}
	return rank, least
}
