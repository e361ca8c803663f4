package similar

import (
	"context"
	"encoding/binary"
	"math/bits"
)

const (
	// maxDistance is the most bits in which near hashes differ.
	maxDistance = 4
	// A phash has 32 bits set, and fewer than minBits only where many frequencies
	// are missing, as in a plain colour or a gradient.
	minBits = 24
	// bandCount is the number of bands, each of which can be searched on its own.
	bandCount = 1<<(maxDistance+1) - 1
	// BandsAtOnce bounds the scratch space of a process, since each band sorts all the hashes.
	BandsAtOnce = 4
)

// A phash is kept without its top bit, which every picture has set.
type phash uint64

const phashBits = 63

func phashOf(hash uint64) phash { return phash(hash) & (1<<phashBits - 1) }

func (h phash) distance(other phash) int { return bits.OnesCount64(uint64(h ^ other)) }

func (h phash) isNear(other phash) bool { return h.distance(other) <= maxDistance }

// bandMasks each choose 32 or 33 bits, such that near hashes are equal in at least one band.
//
// Bands and bits are labelled with the nonzero vectors of five bits, and a band has the bits
// whose label's dot product with its own is odd. Any four vectors of five dimensions are all
// orthogonal to some other, so for any four bits there is a band that has none of them.
var bandMasks = func() (masks [bandCount]phash) {
	for band := range masks {
		for bit := range phashBits {
			product := bits.OnesCount(uint((band + 1) & (bit%bandCount + 1)))
			masks[band] |= phash(product%2) << bit
		}
	}
	return masks
}()

// key is the same for hashes that are equal in a band. Its top bits are evenly spread.
func (h phash) key(band int) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint64(h&bandMasks[band]) * goldenRatio
}

// firstBand returns the first in which two near hashes are equal.
func (h phash) firstBand(other phash) (band int) {
	for (h^other)&bandMasks[band] != 0 {
		band++
	}
	return band
}

const (
	hashBytes  = 8
	entryBytes = hashBytes + 4
)

// A list is distinct hashes in memory or in a file. A hash's rank is its place there.
type list struct {
	count int
	read  func(ctx context.Context, offset int64, into []byte) error
}

type entry struct {
	hash phash
	rank uint32
}

func listOf(data []byte) list {
	return list{len(data) / hashBytes, func(ctx context.Context, offset int64, into []byte) error {
		copy(into, data[offset:])
		return ctx.Err()
	}}
}

// each visits the hashes in order.
func (l list) each(ctx context.Context, visit func(entry) error) error {
	const perRead = 1 << 19
	room := make([]byte, min(l.count, perRead)*hashBytes)
	for start := 0; start < l.count; start += perRead {
		count := min(l.count-start, perRead)
		if err := l.read(ctx, int64(start)*hashBytes, room[:count*hashBytes]); err != nil {
			return err
		}
		for i := range count {
			hash := phash(binary.LittleEndian.Uint64(room[i*hashBytes:]))
			if err := visit(entry{hash, uint32(start + i)}); err != nil {
				return err
			}
		}
	}
	return nil
}
