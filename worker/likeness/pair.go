package likeness

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// A pair is two pictures that are compared at one size.
type pair struct{ a, b frame }

// A frame is the part of a picture that is compared.
type frame struct {
	*picture
	part image.Rectangle
}

// pairsOf returns the ways in which two pictures may be copies: none if their shapes differ, unless any will do.
func pairsOf(a, b *picture, anyShape bool) (pairs []pair) {
	contents := pair{frame{a, a.content}, frame{b, b.content}}
	if anyShape || contents.isOneShape() {
		pairs = append(pairs, contents)
	}
	wholes := pair{frame{a, a.pixels.Rect}, frame{b, b.pixels.Rect}}
	if !contents.isOneShape() && wholes.isOneShape() { // a plain margin may pass for a border in only one
		pairs = append(pairs, wholes)
	}
	return pairs
}

// isOneShape allows for rounding.
func (p pair) isOneShape() bool {
	x, y := p.a.size(), p.b.size()
	skew := x.X*y.Y - x.Y*y.X
	return max(skew, -skew) <= x.X+x.Y+y.X+y.Y
}

// size undoes an enlargement by the download, and keeps within the picture's most.
func (f frame) size() image.Point {
	by := min(f.reduction, 1, float64(f.most)/float64(max(f.part.Dx(), f.part.Dy())))
	return image.Pt(int(math.Ceil(float64(f.part.Dx())*by)), int(math.Ceil(float64(f.part.Dy())*by)))
}

func (f frame) originalWidth() float32 { return float32(f.reduction * float64(f.part.Dx())) }

func (f frame) at(size image.Point) *image.RGBA { return scaled(f.pixels, f.part, size) }

// sizes returns those of the smaller and of the larger picture.
func (p pair) sizes() (small, large image.Point) {
	small, large = p.a.size(), p.b.size()
	if small.X*small.Y > large.X*large.Y {
		return large, small
	}
	return small, large
}

// advantage is above 0 if a is the better of two copies, below if b is, and 0 if
// their pixels do not tell.
func (p pair) advantage() float32 {
	_, size := p.sizes()
	a, b := luma(p.a.at(size)).bands(3), luma(p.b.at(size)).bands(3)
	return lead(p.a, p.b, a, b) - lead(p.b, p.a, b, a)
}

// lead says by how much a picture is clearly better than a copy, or is 0.
//
// Its gain in a band is how strongly it has the copy's detail. Noise and JPEG's blocks
// are not in the copy, so they add nothing.
func lead(own, other frame, ownBands, otherBands []plane) float32 {
	const (
		faint = 0.2 // a band of less energy tells nothing
		// The gains by which a picture is sharper: the first will do against one of its
		// size, or with far less fine detail.
		slightly, clearly = 1.03, 1.1
		// A picture of up to this size holds nearly all of a larger one's finest detail
		// only if that is an enlargement.
		smaller, nearlyAll = 0.75, 0.83
	)
	var gains [3]float32
	for i, band := range otherBands {
		gains[i] = band.dot(ownBands[i]) / (band.dot(band) + faint)
	}
	isSmaller := float32(own.size().X) <= smaller*float32(other.size().X)
	finest := (gains[0] + gains[1]) / 2
	hasMore := ownBands[0].dot(ownBands[0]) > 2*otherBands[0].dot(otherBands[0])+faint
	switch {
	case own.original == other.original || hasMore:
		return max(gains[0], gains[1], gains[2], slightly) - slightly
	case isSmaller && finest > nearlyAll:
		return finest - nearlyAll
	}
	// Each resize leaves its own mark on the first band.
	return max(gains[1], gains[2], clearly) - clearly
}

// A limit is on a difference, in levels. Its second part allows for the originals' lossy
// encoding, and shrinks as they are reduced.
type limit struct{ always, encoding float32 }

var (
	typicalLumaLimit = limit{4, 8}
	fineLumaLimit    = limit{16, 18}
	broadLumaLimit   = limit{3, 4.5}
	fineChromaLimit  = limit{6, 16}
	broadChromaLimit = limit{2.5, 3.5}
)

// isOutlier reports whether the largest difference stands out from the typical and the
// high ones. Encoding and aliasing err wherever there is detail, but an edit in one place.
func isOutlier(peak, typical, high float32) bool {
	if peak > 3+4*typical {
		return true
	}
	return peak > 10+2*typical && peak > 1.6*high
}

// agrees reports whether the two differ, in colour and in detail, by no more than resizing,
// blur and lossy encoding explain.
func (p pair) agrees() bool {
	size, _ := p.sizes()
	reduction := max(min(p.a.originalWidth(), p.b.originalWidth())/float32(size.X), 1)
	within := func(difference float32, l limit) bool { return difference <= l.always+l.encoding/reduction }

	sharp, soft := channels(p.a.at(size)), channels(p.b.at(size))
	halfSharp, halfSoft := sharp[0].halved(), soft[0].halved()
	if halfSharp.contrast() < halfSoft.contrast() {
		sharp, soft, halfSharp, halfSoft = soft, sharp, halfSoft, halfSharp
	}

	effects := effectsOn(sharp[0])
	difference := soft[0].minus(sharp[0])
	fine, broad := fit(effects, difference).unexplained(effects, difference)
	detail := effects[1].peaks()
	peak, typical := slices.Max(fine), quantile(0.5, fine, detail)
	if !within(typical, typicalLumaLimit) || !within(peak, fineLumaLimit) || !within(slices.Max(broad), broadLumaLimit) {
		return false
	}
	if isOutlier(peak, typical, quantile(0.95, fine, detail)) {
		return false
	}

	// Luma alone says what was done, or a loss of colour would pass for blur.
	done := fit(effectsOn(halfSharp), halfSoft.minus(halfSharp))
	for c := 1; c < len(sharp); c++ {
		half := sharp[c].halved()
		fine, broad := done.unexplained(effectsOn(half), soft[c].halved().minus(half))
		if !within(slices.Max(fine), fineChromaLimit) || !within(slices.Max(broad), broadChromaLimit) {
			return false
		}
	}
	return true
}

// bandVariances are those of the blurs that take each band, in samples squared.
var bandVariances = [...]float32{0.5, 2, 8, 32}

// effectsOn returns what blur, and a frame that is off by a fraction of a pixel, may add to a plane.
func effectsOn(p plane) []plane { return append(p.bands(len(bandVariances)), p.slopes()...) }

// A mix has a weight for each effect.
type mix []float32

// fit returns the mix that comes nearest to a difference, by least squares.
func fit(effects []plane, difference plane) mix {
	const rounds, damping = 100, 0.01
	products := make([][]float32, len(effects))
	wanted, weights := make([]float32, len(effects)), make(mix, len(effects))
	for i, effect := range effects {
		wanted[i] = effect.dot(difference)
		for _, other := range effects[:i+1] {
			products[i] = append(products[i], effect.dot(other))
		}
	}
	for range rounds {
		for i := range weights {
			lacking := wanted[i] - damping*weights[i]
			for k, weight := range weights {
				lacking -= weight * products[max(i, k)][min(i, k)]
			}
			weights[i] += lacking / (products[i][i] + damping)
		}
	}
	return weights
}

// unexplained takes the mix from a difference. It returns the peaks of what is left, over
// about 2 samples and about 8.
func (m mix) unexplained(effects []plane, difference plane) (fine, broad []float32) {
	for i, effect := range effects {
		difference.subtract(effect, m[i])
	}
	// A blur treats the rim in its own way, and a border bleeds into it.
	var variance float32
	for i, v := range bandVariances {
		variance -= m[i] * v
	}
	rim := 1 + int(2*math.Sqrt(float64(max(variance, 0))))
	rim = min(rim, difference.X/16, difference.Y/16)
	left := difference.withoutRim(rim).smoothed(1)
	return left.peaks(), left.smoothed(2).smoothed(4).peaks()
}

// quantile returns the value below which a share of the weight lies.
func quantile(share float32, values, weights []float32) float32 {
	order := make([]int, len(values))
	var lacking float32
	for i := range order {
		order[i] = i
		lacking += share * weights[i]
	}
	slices.SortFunc(order, func(i, k int) int { return cmp.Compare(values[i], values[k]) })
	for _, i := range order {
		lacking -= weights[i]
		if lacking <= 0 {
			return values[i]
		}
	}
	return 0
}
