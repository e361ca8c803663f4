package likeness

import (
	"image"
	"math"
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
