package hashlist

import (
	"encoding/binary"
	"math/bits"
	"runtime"
)

const (
	pdqBits = 256
	// maxDistance is the threshold that PDQ's authors recommend.
	maxDistance = 31
	// roughDistance is beyond what was measured for the thinnest pictures. Strangers lie about 128 bits apart.
	roughDistance = 72

	partBits     = 16
	parts        = pdqBits / partBits
	pairDistance = maxDistance / (parts / 2)
)

type pdqHash [pdqBits / 64]uint64

func newPDQHash(digest []byte) (h pdqHash) {
	for i := range h {
		h[i] = binary.BigEndian.Uint64(digest[8*i:])
	}
	return h
}

func (h *pdqHash) distance(other *pdqHash) int {
	return bits.OnesCount64(h[0]^other[0]) + bits.OnesCount64(h[1]^other[1]) +
		bits.OnesCount64(h[2]^other[2]) + bits.OnesCount64(h[3]^other[3])
}

func (h *pdqHash) part(i int) int { return int(uint16(h[i/4] >> (i % 4 * partBits))) }

// A pdqIndex misses no hash within maxDistance. Such a one differs by at most 3 bits
// in one of its 8 pairs of parts, and by at most a bit in one part of that pair. So
// it is in one of 17 buckets of that part's table.
type pdqIndex struct {
	hashes []pdqHash
	tables []pdqTable
}

// A pdqTable lists the hashes whose part is v in places[starts[v]:starts[v+1]].
type pdqTable struct {
	starts   [1<<partBits + 1]uint32
	places   []uint32
	partners []uint16 // for each place the other part of the pair, which rules most out
}

// build must follow the last change to hashes.
func (x *pdqIndex) build() {
	if len(x.hashes) == 0 {
		return
	}
	x.tables = make([]pdqTable, parts)
	for part := range x.tables {
		t := &x.tables[part]
		for i := range x.hashes {
			t.starts[x.hashes[i].part(part)]++
		}
		for v := 1; v < len(t.starts); v++ {
			t.starts[v] += t.starts[v-1]
		}
		// Each bucket is filled from its end, which leaves its start behind.
		t.places = make([]uint32, len(x.hashes))
		t.partners = make([]uint16, len(x.hashes)+1) // every bucket has a first place
		for i := range x.hashes {
			v := x.hashes[i].part(part)
			t.starts[v]--
			t.places[t.starts[v]] = uint32(i)
			t.partners[t.starts[v]] = uint16(x.hashes[i].part(part ^ 1))
		}
	}
}

func (x *pdqIndex) has(hash pdqHash) bool {
	for part := range x.tables {
		t := &x.tables[part]
		// Reading ahead, with no branch between, has the cache misses overlap.
		var ahead uint16
		for flipped := range partBits + 1 {
			ahead += t.partners[t.starts[hash.part(part)^1<<flipped>>1]]
		}
		runtime.KeepAlive(ahead)
		partner := uint16(hash.part(part ^ 1))
		for flipped := range partBits + 1 {
			v := hash.part(part) ^ 1<<flipped>>1
			start := int(t.starts[v])
			for i, other := range t.partners[start:t.starts[v+1]] {
				if bits.OnesCount16(other^partner) <= pairDistance && x.hashes[t.places[start+i]].distance(&hash) <= maxDistance {
					return true
				}
			}
		}
	}
	return false
}
