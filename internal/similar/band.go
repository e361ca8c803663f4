package similar

import (
	"context"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A band brings together the hashes that are equal in its bits. The sorter cuts the list
// into slices that fit the CPU's cache, and a counting sort cuts each slice into buckets.
type band struct {
	number int
	dir    string // for scratch files
	// maxSlice bounds the memory. Only a crowd makes a slice so large.
	maxSlice int

	sliceBits int
	starts    []uint32
	sorted    []entry
}

// eachBucket visits all sets of two or more hashes that are equal in the band, now and then
// with some others. A slice that is too large comes in pieces that are not whole.
func (b *band) eachBucket(ctx context.Context, hashes list, visit func(bucket []entry, whole bool) error) error {
	space := &sorter.Space{Dir: b.dir, Memory: 8 << 20} // several bands are searched at once
	defer space.Close()                                 //nolint:errcheck // only scratch
	batches := space.New(ctx)
	if err := b.cut(ctx, hashes, batches); err != nil {
		return err
	}
	records := batches.Sorted()
	var slice []entry
	for more := records.Next(); more; {
		number := records.Key[0]
		whole := true
		for ; more && records.Key[0] == number; more = records.Next() {
			if len(slice) >= b.maxSlice {
				if err := visit(slice, false); err != nil {
					return err
				}
				slice = slice[:0]
				whole = false
			}
			for data := range slices.Chunk(records.Value, entryBytes) {
				slice = append(slice, entry{phash(binary.LittleEndian.Uint64(data)), binary.LittleEndian.Uint32(data[hashBytes:])})
			}
		}
		if err := b.visitSlice(slice, whole, visit); err != nil {
			return err
		}
		slice = slice[:0]
	}
	return records.Err()
}

// cut sorts batches of one slice's hashes, which costs far less than sorting each hash.
func (b *band) cut(ctx context.Context, hashes list, into *sorter.Sorter) error {
	const (
		usualSlice   = 1 << 15
		maxSliceBits = 13
		batchBytes   = 96 * entryBytes
	)
	b.sliceBits = min(bits.Len(uint(hashes.count/usualSlice)), maxSliceBits)
	batches := make([][]byte, 1<<b.sliceBits)
	for slice := range batches {
		batches[slice] = make([]byte, 0, batchBytes)
	}
	flush := func(slice int) error {
		batch := batches[slice]
		batches[slice] = batch[:0]
		return into.Add(sorter.Key{uint64(slice)}, batch)
	}
	err := hashes.each(ctx, func(e entry) error {
		slice := int(e.hash.key(b.number) >> (64 - b.sliceBits))
		batch := binary.LittleEndian.AppendUint64(batches[slice], uint64(e.hash))
		batches[slice] = binary.LittleEndian.AppendUint32(batch, e.rank)
		if len(batches[slice]) < batchBytes {
			return nil
		}
		return flush(slice)
	})
	for slice := 0; slice < len(batches) && err == nil; slice++ {
		err = flush(slice)
	}
	return err
}

func (b *band) visitSlice(slice []entry, whole bool, visit func(bucket []entry, whole bool) error) error {
	if !whole {
		return visit(slice, false)
	}
	width := bits.Len(uint(len(slice))) + 1
	bucketOf := func(e entry) uint64 { return e.hash.key(b.number) << b.sliceBits >> (64 - width) }
	starts := append(b.starts[:0], make([]uint32, 1<<width)...)
	sorted := append(b.sorted[:0], slice...)
	b.starts, b.sorted = starts, sorted
	for _, e := range slice {
		starts[bucketOf(e)]++
	}
	var end uint32
	for i, count := range starts {
		end += count
		starts[i] = end
	}
	for _, e := range slice {
		start := &starts[bucketOf(e)]
		*start--
		sorted[*start] = e
	}
	for _, start := range slices.Backward(starts) {
		if end-start > 1 {
			if err := visit(sorted[start:end], true); err != nil {
				return err
			}
		}
		end = start
	}
	return nil
}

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
func appendNear(near []entry, hash phash, others []entry) []entry {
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
