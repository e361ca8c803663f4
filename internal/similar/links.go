package similar

import "context"

const (
	// maxLinks is the most near hashes that one is linked to in a bucket. With more it is in a crowd.
	maxLinks = 8
	maxSlice = 1 << 20
)

// A link joins the ranks of two near hashes. One from a hash to itself says that it is in a crowd.
type link struct {
	later, earlier uint32
	distance       uint8
}

// search finds the links of a band. Over all bands, any two near hashes get one link, or else
// both are said to be in a crowd. So links grow with the hashes, though pairs may grow with their square.
func (b *band) search(ctx context.Context, hashes list, found func(link) error) error {
	near := make([]entry, 0, maxLinks+1)
	return b.eachBucket(ctx, hashes, func(bucket []entry, whole bool) error {
		linked := 0 // those before it have all their links, and need not be looked at again
		for i, e := range bucket {
			if i%1024 == 1023 && ctx.Err() != nil {
				return ctx.Err()
			}
			if whole {
				bucket[i], bucket[linked] = bucket[linked], e
				near = appendNear(near[:0], e.hash, bucket[linked+1:])
			}
			var err error
			if !whole || len(near) > maxLinks {
				err = found(link{later: e.rank, earlier: e.rank})
			} else {
				linked++
				err = b.link(e, near, found)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// appendNear stops once there are too many to link.
func appendNear(near []entry, hash look, others []entry) []entry {
	for _, other := range others {
		if !hash.isNear(other.hash) {
			continue
		}
		near = append(near, other)
		if len(near) > maxLinks {
			break
		}
	}
	return near
}

// link leaves out the pairs that another band comes to first.
func (b *band) link(e entry, near []entry, found func(link) error) error {
	for _, other := range near {
		if e.hash.firstBand(other.hash) != b.number {
			continue
		}
		err := found(link{max(e.rank, other.rank), min(e.rank, other.rank), uint8(e.hash.distance(other.hash))})
		if err != nil {
			return err
		}
	}
	return nil
}
