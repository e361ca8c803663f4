package imaging

import (
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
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
	f := footprint{direct: 2 << 20}.plus(d.memory(t))
	if t.viewer.See != nil {
		f = f.plus(t.viewFootprint())
	}
	if t.viewOnly {
		return f
	}
	return f.plus(t.resizeFootprint()).plus(t.encodeFootprint())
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
	changesModel := t.jpeg == nil || len(t.jpeg.Components) != 3 || !t.jpeg.Plain
	if !t.direct() || changesModel {
		resizes++
		perPixel += 6 // resized, and converted
	}
	if !t.upright() {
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
		direct, garbage := native.WebPEncoderBytes(!t.options.lossy())
		return footprint{(3 + direct) * pixels, garbage * pixels}
	case native.Tuned:
		return footprint{direct: 6 * pixels}
	}
	return footprint{4 * pixels, 8 * pixels}
}
