package similar

import "math/bits"

const (
	// maxDistance is the most bits in which the hashes of similar pictures differ.
	// Simple pictures come that close by chance, and are held to simpleDistance.
	maxDistance    = 4
	simpleDistance = 2

	// A phash has 32 bits set, and fewer than minBits only where many frequencies
	// are missing, as in a plain colour or a gradient.
	minBits = 24
	// The bounds of intricacy. Under the first lies one photograph in a thousand,
	// and under the second one in three.
	minIntricacy  = 8
	fullIntricacy = 16
)

// A look is a phash as the index has it. Its bits are dealt out to the parts, so that
// each has its share of the low frequencies, in which pictures are most alike. The top
// bit, which every picture has set, marks a simple one instead.
type look uint64

const simple look = 1 << 63

// lookOf returns false for a hash that says too little about its picture.
func lookOf(hash uint64) (l look, ok bool) {
	score := intricacy(hash)
	if score < fullIntricacy {
		l = simple
	}
	for i := range partBits {
		three := look(hash >> (parts * i))
		l |= (three&1 | three>>1&1<<partBits | three>>2&1<<(2*partBits)) << i
	}
	return l, score >= minIntricacy && bits.OnesCount64(hash) >= minBits
}

// intricacy counts the bits by which a hash differs from that of any mere spot on a
// plain ground, such as a far bird or a word on a page. A spot's hash tells only its
// place: each of its 8 rows is one pattern, or that pattern's opposite.
func intricacy(hash uint64) int {
	least := 64
	for pattern := range uint8(128) {
		sum := 0
		for shift := 0; shift < 64; shift += 8 {
			differing := bits.OnesCount8(uint8(hash>>shift) ^ pattern)
			sum += min(differing, 8-differing)
		}
		least = min(least, sum)
	}
	return least
}

// distance returns the bits in which two hashes differ, and whether that is near.
func (l look) distance(other look) (distance int, near bool) {
	distance = bits.OnesCount64(uint64((l ^ other) &^ simple))
	if distance > maxDistance {
		return distance, false
	}
	return distance, distance <= simpleDistance || (l|other)&simple == 0
}

func (l look) isNear(other look) bool {
	_, near := l.distance(other)
	return near
}
