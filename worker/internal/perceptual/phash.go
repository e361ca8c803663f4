package perceptual

import (
	"fmt"
	"image"
	"math"
	"slices"
	"sync"
)

const (
	// imagehash resizes to phashSide with a Lanczos filter, and keeps the lowest
	// phashWaves of its cosine transform along each axis.
	phashSide  = 32
	phashWaves = 8
	// averagedSide is the size that we start from. An area filter gets there at a
	// sixth of the cost, and what it does to such low frequencies can be undone.
	averagedSide = 64
)

// PHash returns 16 hex digits: for each of 64 frequencies, whether it is above
// their median.
func PHash(p Picture) string {
	waves := wavesOf(p)
	sorted := waves
	slices.Sort(sorted[:])
	median := (sorted[len(sorted)/2-1] + sorted[len(sorted)/2]) / 2
	var hash uint64
	for _, wave := range waves {
		hash <<= 1
		if wave > median {
			hash |= 1
		}
	}
	return fmt.Sprintf("%016x", hash)
}

func wavesOf(p Picture) [phashWaves * phashWaves]int64 {
	size := p.Size()
	w, h := min(size.X, averagedSide), min(size.Y, averagedSide)
	return phashTransform(p.Averaged(w, h), wavesFor(size.X), wavesFor(size.Y))
}

// A basis holds each sample's weight in each frequency. It takes only the first half
// of the samples, since even frequencies mirror it and odd ones negate it too.
type basis [][phashWaves]int64

// basisOne is a weight of 1. Whole numbers leave a frequency that a picture lacks
// at exactly 0, as imagehash does.
const basisOne = 1 << 20

func phashTransform(m *image.Gray, across, down basis) (waves [phashWaves * phashWaves]int64) {
	w, h := m.Rect.Dx(), m.Rect.Dy()
	var columns [phashWaves][averagedSide]int64
	var line [averagedSide]int64
	for x := range w {
		for y := range h {
			line[y] = int64(m.Pix[y*m.Stride+x])
		}
		for k, wave := range down.apply(line[:h]) {
			columns[k][x] = wave
		}
	}
	for k := range columns {
		row := across.apply(columns[k][:w])
		copy(waves[k*phashWaves:], row[:])
	}
	return waves
}

func (b basis) apply(line []int64) [phashWaves]int64 {
	var w0, w1, w2, w3, w4, w5, w6, w7 int64 // in registers, as an array would not be
	level := line[0]
	for i := range b {
		weights := &b[i]
		first, last := line[i], line[len(line)-1-i]
		sum, difference := first+last-2*level, first-last
		w0 += weights[0] * (first + last)
		w1 += weights[1] * difference
		w2 += weights[2] * sum
		w3 += weights[3] * difference
		w4 += weights[4] * sum
		w5 += weights[5] * difference
		w6 += weights[6] * sum
		w7 += weights[7] * difference
	}
	return [...]int64{w0, w1, w2, w3, w4, w5, w6, w7}
}

// bases has one for each length up to averagedSide, and a last for all longer ones.
var bases = sync.OnceValue(func() []basis {
	all := make([]basis, averagedSide+2)
	for length := 1; length < len(all); length++ {
		all[length] = newBasis(min(length, averagedSide), length > averagedSide)
	}
	return all
})

func wavesFor(length int) basis { return bases()[min(length, averagedSide+1)] }

// newBasis joins the resize of n samples and the cosine transform into one step.
func newBasis(n int, averaged bool) basis {
	var weights [phashWaves][averagedSide]float64
	for to := range phashSide {
		shares := lanczosShares(n, to)
		for k := range phashWaves {
			wave := math.Cos(math.Pi * float64(k*(2*to+1)) / (2 * phashSide))
			for from, share := range shares {
				weights[k][from] += float64(share * wave)
			}
		}
	}
	b := make(basis, (n+1)/2)
	for k := range phashWaves {
		gain := float64(basisOne)
		if averaged {
			gain /= sinc(float64(k) / (2 * averagedSide))
		}
		for i := range b {
			weight := weights[k][i] * gain
			if 2*i+1 == n {
				weight /= 2 // the middle is its own mirror image
			}
			b[i][k] = int64(math.Round(weight))
		}
	}
	return b
}

// lanczosShares returns the share of each of n samples in one of phashSide.
func lanczosShares(n, to int) []float64 {
	const lobes = 3
	scale := float64(n) / phashSide
	centre := float64((float64(to) + 0.5) * scale)
	shares := make([]float64, n)
	total := 0.0
	for from := range shares {
		distance := (float64(from) + 0.5 - centre) / max(scale, 1)
		if math.Abs(distance) < lobes {
			shares[from] = sinc(distance) * sinc(distance/lobes)
			total += shares[from]
		}
	}
	for from := range shares {
		shares[from] /= total
	}
	return shares
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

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
