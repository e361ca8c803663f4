//go:build dav1d

package native

/*
#cgo LDFLAGS: -ldav1d
#include <dav1d/dav1d.h>
int decode_av1(Dav1dPicture *out, const uint8_t *stream, size_t size, unsigned most_pixels);
*/
import "C"

import (
	"image"
	"unsafe"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// HasAV1 says that dav1d is linked in.
const HasAV1 = true

// DescribeAV1 names the AV1 decoder in use.
func DescribeAV1() string { return "dav1d " + C.GoString(C.dav1d_version()) }

// lumaShares has the matrices of ITU-T H.273 that are plain YCbCr, by their numbers.
var lumaShares = map[int]raster.LumaShares{
	1: {Red: 0.2126, Blue: 0.0722},
	2: raster.JPEGLuma, // unspecified
	4: {Red: 0.30, Blue: 0.11},
	5: raster.JPEGLuma,
	6: raster.JPEGLuma,
	7: {Red: 0.212, Blue: 0.087},
	9: {Red: 0.2627, Blue: 0.0593},
}

// DecodeAVIF returns ErrIrregular if the frames are not what the boxes promise, or have
// a rare kind of colours.
func (c *Codec) DecodeAVIF(a *raster.Arena, still *container.Still) (*raster.Image, error) {
	m, err := c.decodeGrid(a, still.Color, still.Signal, false)
	if err != nil || still.Alpha == nil {
		return m, err
	}
	alpha, err := c.decodeGrid(a, still.Alpha, nil, true)
	if err != nil {
		return nil, err
	}
	return m.Flatten(a, alpha.Planes[0], still.Premultiplied), nil
}

// decodeGrid goes by the frames' own signal if it is given none.
func (c *Codec) decodeGrid(a *raster.Arena, g *container.Grid, signal *container.Signal, onlyLuma bool) (*raster.Image, error) {
	var m *raster.Image
	picture := &zeroed[C.Dav1dPicture](a, 1)[0]
	defer C.dav1d_picture_unref(picture)
	for i, stream := range g.Tiles {
		C.dav1d_picture_unref(picture)
		if C.decode_av1(picture, cBytes(stream), C.size_t(len(stream)), C.uint(g.Tile.X*g.Tile.Y)) == 0 {
			return nil, errDecode
		}
		tile, video, ok := planesOf(picture, signal, onlyLuma)
		if !ok || image.Pt(tile.W, tile.H) != g.Tile {
			return nil, ErrIrregular
		}
		if m == nil {
			m = tile.Like(a, g.Size.X, g.Size.Y)
		}
		if !m.SampledLike(tile) {
			return nil, ErrIrregular
		}
		c.Mix(video.Mixes(m.Part(g.Place(i)), tile))
	}
	return m, nil
}

// planesOf returns a picture in dav1d's memory, and what its samples mean.
func planesOf(p *C.Dav1dPicture, signal *container.Signal, onlyLuma bool) (*raster.Image, raster.Video, bool) {
	if signal == nil {
		signal = &container.Signal{Matrix: int(p.seq_hdr.mtrx), FullRange: p.seq_hdr.color_range != 0}
	}
	m := &raster.Image{Model: raster.YCbCr, W: int(p.p.w), H: int(p.p.h)}
	luma, known := lumaShares[signal.Matrix]
	order, chroma := [3]int{0, 1, 2}, image.Pt(1, 1)
	switch layout := p.p.layout; {
	case onlyLuma || layout == C.DAV1D_PIXEL_LAYOUT_I400:
		m.Model, known = raster.Gray, true
	case layout == C.DAV1D_PIXEL_LAYOUT_I420:
		chroma = image.Pt(2, 2)
	case layout == C.DAV1D_PIXEL_LAYOUT_I422:
		chroma = image.Pt(2, 1)
	case signal.Matrix == C.DAV1D_MC_IDENTITY:
		m.Model, known = raster.RGB, true
		order = [3]int{2, 0, 1} // green comes first
	}
	for i, from := range order[:m.Model.Channels()] {
		step, stride := image.Pt(1, 1), int(p.stride[0])
		if from > 0 {
			step, stride = chroma, int(p.stride[1])
		}
		w, h := arith.DivideUp(m.W, step.X), arith.DivideUp(m.H, step.Y)
		m.Planes[i] = raster.Plane{
			Pix: unsafe.Slice((*byte)(p.data[from]), stride*h), Stride: stride, W: w, H: h,
			StepX: float64(step.X), StepY: float64(step.Y),
		}
	}
	return m, raster.Video{Depth: int(p.p.bpc), Limited: !signal.FullRange, Luma: luma}, known
}
