package writer

import (
	"math/bits"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A flip is a bit of a file that may have turned. The zero flip changes nothing.
type flip struct {
	offset int64
	mask   byte
}

// undo changes the bit if it is among the bytes that were read at an offset.
func (f flip) undo(data []byte, offset int64) {
	if at := f.offset - offset; at >= 0 && at < int64(len(data)) {
		data[at] ^= f.mask
	}
}

// flipsBetween returns each single bit that would turn one digest into the other.
// A CRC is linear, so the difference of the two is the CRC of the damage alone, and
// that is run backwards until a lone bit is left. Other damage points at some bit
// by chance, about once for each 512 MiB of the file.
func flipsBetween(found, want shardfile.Digest) (flips []flip) {
	a, _ := strconv.ParseUint(found.CRC32C, 16, 32) // ours
	b, err := strconv.ParseUint(want.CRC32C, 16, 32)
	if err != nil || found.Size != want.Size {
		return nil
	}
	var back [256]uint32
	for low, entry := range castagnoli() {
		back[entry>>24] = entry<<8 | uint32(low)
	}
	state := uint32(a ^ b)
	for offset := found.Size - 1; offset >= 0; offset-- {
		state = state<<8 ^ back[state>>24]
		if state < 256 && bits.OnesCount32(state) == 1 {
			flips = append(flips, flip{offset, byte(state)})
		}
	}
	return flips
}

// A proof says how far a file is what was written.
type proof int

const (
	unproven  proof = iota // there is no digest
	disproven              // the digest differs
	likely                 // it matches after a flip that nothing else bears out
	proven
)

// maxBlindFlip is the largest file in which a flip is believed on the digest's word
// alone. Damage of another kind then passes for one in 3% of cases, if it is not seen.
const maxBlindFlip = 16 << 20

// mend holds a file against its digest, and has it read with a flipped bit undone if
// that explains the difference. intact reads the file as it then is. guarded says
// that a wrong flip would spoil no picture unseen.
func (s *salvage) mend(file *watchedFile, intact, guarded func() bool) (proof, error) {
	found, err := s.dataset.measure(s.ctx, file.name)
	if err != nil || s.isRecorded(found) {
		return proven, err
	}
	want, recorded := s.digests[file.name]
	if !recorded {
		return unproven, nil
	}
	var fitting []flip
	for _, f := range flipsBetween(found, want) {
		file.flip = f
		if s.err == nil && intact() {
			fitting = append(fitting, f)
		}
	}
	file.flip = flip{}
	if len(fitting) != 1 {
		return disproven, s.err
	}
	result := likely
	switch {
	case guarded():
	case !intact():
		result = proven
	case file.Size() > maxBlindFlip:
		return disproven, s.err
	}
	file.flip = fitting[0]
	s.noteFlip(file.name, file.flip)
	return result, s.err
}

func (s *salvage) noteFlip(file string, f flip) {
	s.note("a flipped bit at byte %d of %s is mended", f.offset, file)
}
