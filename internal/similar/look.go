package similar

import "math/bits"

const (
	// maxDistance is the most bits in which near hashes differ.
	maxDistance = 4
	// A phash has 32 bits set, and fewer than minBits only where many frequencies
	// are missing, as in a plain colour or a gradient.
	minBits = 24
	// Bands is the number of bands, each of which can be searched on its own.
	Bands = 1<<(maxDistance+1) - 1
	// BandsAtOnce bounds the scratch space of a process, since each band sorts all the hashes.
	BandsAtOnce = 4
)

// A look is a phash without its top bit, which every picture has set.
type look uint64

const lookBits = 63

func lookOf(hash uint64) look { return look(hash) & (1<<lookBits - 1) }

func (l look) distance(other look) int { return bits.OnesCount64(uint64(l ^ other)) }

func (l look) isNear(other look) bool { return l.distance(other) <= maxDistance }

// bandMasks each choose 32 or 33 bits, such that near hashes are equal in at least one band.
//
// Bands and bits are labelled with the nonzero vectors of five bits, and a band has the bits
// whose label's dot product with its own is odd. Any four vectors of five dimensions are all
// orthogonal to some other, so for any four bits there is a band that has none of them.
var bandMasks = func() (masks [Bands]look) {
	for band := range masks {
		for bit := range lookBits {
			product := bits.OnesCount(uint((band + 1) & (bit%Bands + 1)))
			masks[band] |= look(product%2) << bit
		}
	}
	return masks
}()

// key is the same for hashes that are equal in a band. Its top bits are evenly spread.
func (l look) key(band int) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint64(l&bandMasks[band]) * goldenRatio
}

// firstBand returns the first in which two near hashes are equal.
func (l look) firstBand(other look) (band int) {
	for (l^other)&bandMasks[band] != 0 {
		band++
	}
	return band
}
