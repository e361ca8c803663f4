package similar

import "math/bits"

const (
	// maxDistance is the most bits in which near hashes differ.
	maxDistance = 4
	// A phash has 32 bits set, and fewer than minBits only where many frequencies
	// are missing, as in a plain colour or a gradient.
	minBits = 24
)

// A look is a phash as the index has it. Its bits are dealt out to the parts, so that
// each has its share of the low frequencies, in which pictures are most alike. The top
// bit, which every picture has set, is left out.
type look uint64

// lookOf returns false for a hash that says too little about its picture.
func lookOf(hash uint64) (l look, ok bool) {
	for i := range partBits {
		three := look(hash >> (parts * i))
		l |= (three&1 | three>>1&1<<partBits | three>>2&1<<(2*partBits)) << i
	}
	return l, bits.OnesCount64(hash) >= minBits
}

func (l look) distance(other look) int { return bits.OnesCount64(uint64(l ^ other)) }

func (l look) isNear(other look) bool { return l.distance(other) <= maxDistance }
