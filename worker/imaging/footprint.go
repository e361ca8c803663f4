package imaging

import (
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// footprint is an upper estimate of the memory that some work takes at its peak.
// BenchmarkMemory holds the estimates against the resident size.
type footprint struct {
	// direct is what arenas and C take, which is freed at once, and the result.
	direct int64
	// garbage is what is left on Go's heap, WebAssembly's memory included.
	garbage int64
}

func (f footprint) total() int64 { return f.direct + f.garbage }

func (f footprint) plus(g footprint) footprint {
	return footprint{f.direct + g.direct, f.garbage + g.garbage}
}

// padded counts the pixels of a picture with the room for whole JPEG blocks,
// which in a long thin one is most of the memory.
func padded(w, h int) int64 { return int64(w+16) * int64(h+16) }

// footprint estimates the whole task, with one of its decoders.
func (t *task) footprint(d *decoder) footprint {
	// Tables and buffers of a fixed size, and the ends of huge pages.
	f := footprint{direct: 2 << 20}.plus(d.memory)
	if t.jpeg != nil {
		f = f.plus(t.jpegFootprint(d == ownScans))
	}
	if t.png != nil {
		f = f.plus(t.pngFootprint())
	}
	if t.rowPlanes > 0 {
		f = f.plus(t.rowsFootprint())
	}
	if t.viewer.See != nil {
		f = f.plus(t.viewFootprint())
	}
	if t.viewOnly {
		return f
	}
	return f.plus(t.resizeFootprint()).plus(t.encodeFootprint())
}

func (t *task) jpegFootprint(ownScans bool) (f footprint) {
	h, pixels := t.jpeg, padded(t.w+16, t.h+16) // a unit is up to 32 pixels wide
	planes := int64(min(len(h.Components), 3))
	if t.needsInks() {
		planes++
	}
	for i, c := range h.Components {
		samples := pixels * int64(c.H*c.V) / int64(h.MaxH*h.MaxV)
		switch {
		case ownScans:
			stepX, stepY := h.Steps(c)
			by := t.shrink(i, stepX, stepY)
			f.direct += samples / int64(by*by)
			if h.Progressive && native.KeepsCoefficients(i, by) {
				f.direct += samples * 138 / 64 // a block's coefficients, and a bit for each
			} else if h.Progressive {
				f.direct += samples * 2 / 64
			}
		case native.Tuned && h.Buffered:
			f.direct += 2 * samples
		case h.Progressive:
			f.garbage += 4 * samples
		}
	}
	switch {
	case ownScans:
		f.direct += int64(len(t.data))
	case native.Tuned:
		by := int64(t.shrink(0, 1, 1))
		f.direct += planes*pixels/(by*by) + 256*int64(t.w) // and libjpeg's rows
	default:
		// image/jpeg makes planes, and of some files RGB or CMYK too. A file that
		// is short of data is copied and decoded a second time.
		f.garbage = 2 * (f.garbage + int64(len(h.Components)+4)*pixels)
		f.direct += planes*pixels + int64(len(t.data))
	}
	return f
}

func (t *task) pngFootprint() footprint {
	const rows = 8 // some copies of one
	return footprint{direct: int64(t.png.DataSize) + padded(t.w, rows)*int64(t.png.Channels()*t.png.Depth)/8}
}

func pngInGoFootprint(f *container.PNG) footprint {
	pixels := padded(f.W, f.H)
	// image/png has one sample a pixel or four, and holds interlaced passes apart.
	perPixel := int64(max(f.Depth/8, 1))
	if f.Channels() > 1 || f.Color == container.PNGGray && f.Transparency != nil {
		perPixel *= 4
	}
	if f.Interlaced {
		perPixel *= 2
	}
	return footprint{direct: 3 * pixels, garbage: perPixel * pixels}
}

func webpFootprint(f *container.WebP) footprint {
	pixels, file := padded(f.Frame.Dx(), f.Frame.Dy()), int64(f.StillSize())
	var frame footprint
	switch {
	case f.Lossless:
		frame = footprint{3 * pixels, 9 * pixels}
	case f.OpaqueLossy():
		frame = footprint{3 * pixels, 3 * pixels}
	default:
		frame = footprint{5 * pixels, 11 * pixels}
	}
	if f.Animated {
		frame.direct += 3 * padded(f.W, f.H)
	}
	return frame.plus(footprint{file, 3 * file})
}

// viewFootprint allows for three copies, each resized in RGB, made grey and turned.
func (t *task) viewFootprint() footprint {
	const copies, side = 3, 512
	return footprint{direct: copies * (5*padded(side, side) + perWeightedPixel*int64(t.w+t.h+2*side))}
}

// perWeightedPixel bounds the weights of a resize, for each pixel along a side
// that it reads or writes.
const perWeightedPixel = 128

func (t *task) resizeFootprint() footprint {
	w, h := t.layout.x.Canvas, t.layout.y.Canvas
	resizes, perPixel := int64(1), int64(0)
	changesModel := t.jpeg == nil || len(t.jpeg.Components) != 3 || !t.jpeg.Plain()
	if !t.direct() || changesModel {
		resizes++
		perPixel += 6 // resized, and converted
	}
	if t.orientation != (raster.Orientation{}) {
		perPixel += 3
	}
	if t.transform != nil {
		resizes++
		perPixel += 3 // RGB on the way, or black ink
	}
	if len(t.boxes) > 0 {
		resizes += 10
		perPixel += 11 // two masks, and two steps of blurring them and each plane
	}
	return footprint{direct: perPixel*padded(w, h) + resizes*perWeightedPixel*int64(t.w+t.h+w+h)}
}

// encodeFootprint reckons with noise, which compresses worst. It counts the
// encoder's input, its work and the result.
func (t *task) encodeFootprint() footprint {
	pixels := padded(t.layout.x.Canvas, t.layout.y.Canvas)
	switch {
	case t.options.Format == "png":
		return footprint{direct: 9 * pixels}
	case t.options.Format == "webp":
		direct, garbage := native.WebPEncoderBytes(t.options.Quality)
		return footprint{(3 + direct) * pixels, garbage * pixels}
	case native.Tuned:
		return footprint{direct: 6 * pixels}
	}
	return footprint{4 * pixels, 8 * pixels}
}
