package similar

import (
	"iter"
	"math/bits"
	"runtime"
	"slices"
)

const (
	parts    = 3
	partBits = 21
	// Hashes within maxDistance are equal in the last part, or differ by at most a
	// bit in one of the others: anything else takes 2+2+1 bits.
	maxProbes = 2*(partBits+1) + 1
)

// An index holds each hash once for every part, in a bucket with those that share
// the part. It holds only the leaders' hashes, which are far apart, so a crowd
// does not make a bucket long.
type index struct {
	width   int // the bits of a part that choose its bucket; fewer for few hashes
	buckets []bucket
	hashes  []look
	ranks   []int32 // of the first part's hashes
}

type bucket struct{ start, end uint32 } // in hashes

func (x *index) bucketOf(hash look, part int) int {
	return part<<x.width | int(hash>>(part*partBits))&(1<<x.width-1)
}

// reset empties the index, and makes room for any of these pictures.
func (x *index) reset(pictures []picture) {
	x.width = min(bits.Len(uint(len(pictures))), partBits)
	x.buckets = make([]bucket, parts<<x.width)
	for _, p := range pictures {
		for part := range parts {
			x.buckets[x.bucketOf(p.hash, part)].end++
		}
	}
	var start uint32
	for i, counted := range x.buckets {
		x.buckets[i] = bucket{start, start}
		start += counted.end
	}
	x.hashes = make([]look, start+1) // every bucket has a first place
	x.ranks = make([]int32, len(pictures))
}

func (x *index) add(hash look, rank int) {
	x.ranks[x.buckets[x.bucketOf(hash, 0)].end] = int32(rank)
	for part := range parts {
		b := &x.buckets[x.bucketOf(hash, part)]
		x.hashes[b.end] = hash
		b.end++
	}
}

const (
	// nobody is the rank of no leader.
	nobody = -1
	// surelyNearest holds for one leader at most, since two would be near each other.
	surelyNearest = maxDistance / 2
)

// near yields the hashes within maxDistance, some more than once. It may be called by many
// goroutines, while none calls add.
func (x *index) near(hash look) iter.Seq[look] {
	return func(yield func(look) bool) {
		var room [maxProbes]bucket
		probes := append(room[:0], x.buckets[x.bucketOf(hash, parts-1)])
		for part := range parts - 1 {
			own := x.bucketOf(hash, part)
			for flipped := range x.width + 1 {
				probes = append(probes, x.buckets[own^1<<flipped>>1])
			}
		}
		// Reading ahead, with no branch between, has the cache misses overlap.
		var ahead look
		for _, b := range probes {
			ahead += x.hashes[b.start]
		}
		runtime.KeepAlive(ahead)
		for _, b := range probes {
			for _, other := range x.hashes[b.start:b.end] {
				if hash.isNear(other) && !yield(other) {
					return
				}
			}
		}
	}
}

// nearest returns the rank of the nearest leader, or of the first of several, but stops at
// any that is near enough.
func (x *index) nearest(hash look, enough int) int {
	leader, least := nobody, maxDistance
	for other := range x.near(hash) {
		distance := hash.distance(other)
		if distance > least {
			continue
		}
		rank := x.rankOf(other)
		if distance <= enough {
			return rank
		}
		if leader == nobody || distance < least || rank < leader {
			leader, least = rank, distance
		}
	}
	return leader
}

func (x *index) rankOf(leader look) int {
	b := x.buckets[x.bucketOf(leader, 0)]
	return int(x.ranks[b.start:][slices.Index(x.hashes[b.start:b.end], leader)])
}
