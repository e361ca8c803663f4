package perceptual

import "slices"

const (
	// steadyBits stand in for the frequencies that a picture lacks. They follow no pattern.
	steadyBits uint64 = 0xb5a3_96c9_4e1d_72c4
	// faintestWave is about a fifth of a level.
	faintestWave = 400 * basisOne * basisOne
)

// Steady returns a hash like a phash, which also holds still for a sign on a plain ground.
// Such a picture lacks most frequencies, and in a phash noise decides their bits.
func Steady(p Picture) uint64 {
	waves := wavesOf(p)
	var strengths [len(waves)]int64
	var mean int64
	for i := range waves {
		waves[i] *= int64(i/phashWaves + i%phashWaves) // which leaves a photograph's about equally strong
		strengths[i] = max(waves[i], -waves[i])
		mean += strengths[i] / int64(len(waves))
	}
	slices.Sort(strengths[:])
	// The more a few frequencies stand out, the stronger one must be to count.
	least := max(mean*3/4-strengths[len(strengths)/2], faintestWave)
	hash := steadyBits
	for i, wave := range waves {
		bit := uint64(1) << (len(waves) - 1 - i)
		switch {
		case wave > least:
			hash |= bit
		case wave < -least:
			hash &^= bit
		}
	}
	return hash
}
