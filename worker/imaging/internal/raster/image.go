// Package raster holds pictures as planes of 8-bit samples, and the arithmetic
// on them that is the same in every build.
package raster

import (
	"image"
	"image/color"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// Model says what the planes of an Image mean.
type Model int

// The models. YCbCr has the full range of JPEG.
const (
	Gray Model = iota
	YCbCr
	RGB
)

// Channels returns the number of planes.
func (m Model) Channels() int {
	if m == Gray {
		return 1
	}
	return 3
}

// Plane is one channel of a picture. Its memory comes from an Arena.
type Plane struct {
	Pix          []byte
	Stride, W, H int
	// StepX and StepY are the picture's pixels per sample: above 1 for
	// subsampled chroma and after a scaled decode.
	StepX, StepY float64
}

// NewPlane returns a plane of unspecified content, with room for whole JPEG
// blocks.
func NewPlane(a *Arena, w, h int) Plane {
	stride := arith.RoundUp(w, 8)
	return Plane{Pix: a.Bytes(stride * arith.RoundUp(h, 8)), Stride: stride, W: w, H: h, StepX: 1, StepY: 1}
}

// Subsampled returns a plane with one sample for every stepX by stepY of w by h
// pixels.
func Subsampled(a *Arena, w, h, stepX, stepY int) Plane {
	p := NewPlane(a, arith.DivideUp(w, stepX), arith.DivideUp(h, stepY))
	p.StepX, p.StepY = float64(stepX), float64(stepY)
	return p
}

// Row returns the samples of row y.
func (p *Plane) Row(y int) []byte { return p.Pix[y*p.Stride:][:p.W] }

// Sub returns a part of the plane that shares its memory.
func (p Plane) Sub(r image.Rectangle) Plane {
	p.Pix, p.W, p.H = p.Pix[r.Min.Y*p.Stride+r.Min.X:], r.Dx(), r.Dy()
	return p
}

// Fill sets every sample.
func (p Plane) Fill(v byte) {
	first := p.Row(0)
	first[0] = v
	for n := 1; n < len(first); n *= 2 {
		copy(first[n:], first[:n])
	}
	for y := 1; y < p.H; y++ {
		copy(p.Row(y), first)
	}
}

// Image is an opaque picture of W by H pixels.
type Image struct {
	Model  Model
	W, H   int
	Planes [3]Plane
	// Black is set in a picture of inks. It is grey, the RGB planes are then cyan, magenta
	// and yellow, and in all four 255 is no ink.
	Black *Image
	// Flattened says that the file held more than this: alpha, or other frames.
	Flattened bool
	// Flawed says that the file has a fault at which a stricter decoder stops.
	Flawed bool
}

// NewImage returns a picture of unspecified content, with no subsampling.
func NewImage(a *Arena, model Model, w, h int) *Image {
	m := &Image{Model: model, W: w, H: h}
	for i := range model.Channels() {
		m.Planes[i] = NewPlane(a, w, h)
	}
	return m
}

// FullSize reports whether every plane has a sample for each pixel.
func (m *Image) FullSize() bool {
	for _, p := range m.Planes[:m.Model.Channels()] {
		if p.StepX != 1 || p.StepY != 1 {
			return false
		}
	}
	return true
}

// Like returns a picture of another size and unspecified content, with m's model and
// subsampling.
func (m *Image) Like(a *Arena, w, h int) *Image {
	out := &Image{Model: m.Model, W: w, H: h}
	for i, p := range m.Planes[:m.Model.Channels()] {
		out.Planes[i] = Subsampled(a, w, h, int(p.StepX), int(p.StepY))
	}
	return out
}

// SampledLike reports whether two pictures have the same model and subsampling.
func (m *Image) SampledLike(other *Image) bool {
	same := func(p, q Plane) bool { return p.StepX == q.StepX && p.StepY == q.StepY }
	n := m.Model.Channels()
	return m.Model == other.Model && slices.EqualFunc(m.Planes[:n], other.Planes[:n], same)
}

// Part returns some of the pixels as a picture that shares their memory. In a
// subsampled plane it has every sample that they touch.
func (m *Image) Part(r image.Rectangle) *Image {
	out := &Image{Model: m.Model, W: r.Dx(), H: r.Dy()}
	for i, p := range m.Planes[:m.Model.Channels()] {
		x, y := int(p.StepX), int(p.StepY)
		out.Planes[i] = p.Sub(image.Rect(r.Min.X/x, r.Min.Y/y, arith.DivideUp(r.Max.X, x), arith.DivideUp(r.Max.Y, y)))
	}
	return out
}

// New420 is NewImage for YCbCr with chroma at half the size.
func New420(a *Arena, w, h int) *Image {
	return &Image{Model: YCbCr, W: w, H: h, Planes: [3]Plane{
		NewPlane(a, w, h), Subsampled(a, w, h, 2, 2), Subsampled(a, w, h, 2, 2),
	}}
}

// Samples returns a colour as the samples of this model.
func (m Model) Samples(c color.RGBA) [3]byte {
	if m == RGB {
		return [3]byte{c.R, c.G, c.B}
	}
	y, cb, cr := color.RGBToYCbCr(c.R, c.G, c.B)
	return [3]byte{y, cb, cr}
}

// SetIndexed sets RGB pixels, from x, y on to the right, to their colours in a
// palette that has a table for each plane.
func (m *Image) SetIndexed(x, y int, indexes []byte, palette *[3][256]byte) {
	for i := range m.Planes {
		samples := m.Planes[i].Row(y)[x:][:len(indexes)]
		for k, index := range indexes {
			samples[k] = palette[i][index]
		}
	}
}

// Interleave writes row y of a picture with no subsampling to dst, a pixel
// every size bytes.
func (m *Image) Interleave(dst []byte, y, size int) {
	for i := range m.Model.Channels() {
		for x, v := range m.Planes[i].Row(y) {
			dst[x*size+i] = v
		}
	}
}
