package similar

import (
	"context"
	"math/bits"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// maxIndexed bounds the index, at about 450 bytes a leader.
const maxIndexed = 400_000

// An election takes the hashes in order, and makes each a leader unless it is near an earlier one.
type election struct {
	ctx    context.Context
	hashes list
	links  *sorter.Sorter // as later, earlier and distance
	// offers has the leaders that a hash may follow, as its rank, their distance and their rank.
	offers *sorter.Sorter

	crowded, follows bitset // by rank
	crowdSize        int
	crowdLeaders     *index
	maxIndexed       int
}

type bitset []uint64

func newBitset(size int) bitset       { return make(bitset, size/64+1) }
func (s bitset) has(rank uint32) bool { return s[rank/64]>>(rank%64)&1 == 1 }
func (s bitset) add(rank uint32)      { s[rank/64] |= 1 << (rank % 64) }

// take comes for all links, in any order, before run.
func (e *election) take(l link) error {
	switch {
	case e.crowded.has(l.later) && e.crowded.has(l.earlier): // the index will bring them together
	case l.later == l.earlier:
		e.crowded.add(l.later)
		e.crowdSize++
	default:
		return e.links.Add(sorter.Key{uint64(l.later), uint64(l.earlier), uint64(l.distance)}, nil)
	}
	return nil
}

// run fills offers.
func (e *election) run() error {
	defer e.links.Close() //nolint:errcheck // only scratch
	e.crowdLeaders = newIndex(min(e.crowdSize, e.maxIndexed))
	records := e.links.Sorted()
	more := records.Next()
	var links []link
	err := e.hashes.each(e.ctx, func(own entry) error {
		links = links[:0]
		for ; more && records.Key[0] == uint64(own.rank); more = records.Next() {
			links = append(links, link{own.rank, uint32(records.Key[1]), uint8(records.Key[2])})
		}
		return e.decide(own, links)
	})
	if err != nil {
		return err
	}
	if err := records.Err(); err != nil {
		return err
	}
	return e.offerCrowdLeaders()
}

// decide takes a hash with its links to earlier ones.
func (e *election) decide(own entry, links []link) error {
	for _, l := range links {
		if !e.follows.has(l.earlier) {
			if err := e.offer(own.rank, l.earlier, int(l.distance)); err != nil {
				return err
			}
		}
	}
	if e.follows.has(own.rank) {
		return nil
	}
	if e.crowded.has(own.rank) {
		if _, distance := e.crowdLeaders.nearest(own.hash, maxDistance); distance != noDistance {
			e.follows.add(own.rank)
			return nil
		}
		e.crowdLeaders.add(own)
	}
	for _, l := range links { // it leads, and may be nearer to these than their earlier leaders
		if err := e.offer(l.earlier, own.rank, int(l.distance)); err != nil {
			return err
		}
	}
	if len(e.crowdLeaders.ranks) >= e.maxIndexed {
		return e.offerCrowdLeaders()
	}
	return nil
}

// offerCrowdLeaders offers each hash in a crowd the nearest leader of the index, and empties that.
func (e *election) offerCrowdLeaders() error {
	if len(e.crowdLeaders.ranks) == 0 {
		return nil
	}
	defer e.crowdLeaders.empty()
	return e.hashes.each(e.ctx, func(own entry) error {
		if !e.crowded.has(own.rank) {
			return nil
		}
		leader, distance := e.crowdLeaders.nearest(own.hash, surelyNearest)
		if distance == noDistance || leader == own.rank {
			return e.ctx.Err()
		}
		return e.offer(own.rank, leader, distance)
	})
}

func (e *election) offer(follower, leader uint32, distance int) error {
	e.follows.add(follower)
	if err := e.offers.Add(sorter.Key{uint64(follower), uint64(distance), uint64(leader)}, nil); err != nil {
		return err
	}
	return offerItself(e.offers, leader)
}

// offerItself has a hash lead a group, unless it follows another.
func offerItself(offers *sorter.Sorter, rank uint32) error {
	return offers.Add(sorter.Key{uint64(rank), noDistance, uint64(rank)}, nil)
}

// An index holds the leaders in crowds, in a hash table for each band. They are far apart,
// so they are far fewer than the crowds.
type index struct {
	width   int // of a bucket's number within its band
	buckets [][]phash
	ranks   map[phash]uint32
}

// newIndex suits up to so many leaders.
func newIndex(room int) *index {
	width := bits.Len(uint(room) / 8)
	return &index{width, make([][]phash, bandCount<<width), map[phash]uint32{}}
}

func (x *index) bucket(hash phash, band int) *[]phash {
	return &x.buckets[band<<x.width|int(hash.key(band)>>(64-x.width))]
}

func (x *index) empty() {
	clear(x.buckets)
	clear(x.ranks)
}

func (x *index) add(leader entry) {
	x.ranks[leader.hash] = leader.rank
	for band := range bandCount {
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
func (x *index) nearest(hash phash, enough int) (rank uint32, least int) {
	least = noDistance
	for band := range bandCount {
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
