package imaging

import (
	"cmp"
	"image"
	"math"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

type side int

const (
	noSide side = iota
	shorterSide
	longerSide
)

// mode is a resize mode: the side that is brought to the frame, and whether the other one
// is then cropped or padded to it. With buckets, each picture has a frame of its own.
type mode struct {
	fit            side
	fills, buckets bool
}

// layout says where a picture's pixels go.
type layout struct{ x, y raster.Span }

// scaling is the layout that only resizes a picture.
func scaling(m *raster.Image, w, h int) layout {
	return layout{raster.Whole(m.W, w), raster.Whole(m.H, h)}
}

// layoutOf lays out an upright picture. It reports false if that is too small for any bucket.
func (p *Processor) layoutOf(w, h int) (layout, bool) {
	o := &p.options
	frame := image.Pt(o.Size, cmp.Or(o.Height, o.Size))
	if !p.mode.buckets {
		return p.mode.layout(w, h, frame, o.OnlyIfBigger), true
	}
	if o.Height == 0 {
		frame = nearestBucket(w, h, o.Size, o.BucketStep)
	}
	if frame.X == 0 || frame.X > w || frame.Y > h {
		return layout{}, false
	}
	return p.mode.layout(w, h, frame, false), true
}

// nearestBucket scales a picture down to the area of a square, and rounds each side up or down
// to a multiple of step. Of the shapes that fit the area and the picture it returns the one that
// crops least, and then the largest. It is zero if there is none.
func nearestBucket(w, h, side, step int) (best image.Point) {
	area := side * side
	scale := min(float64(side)/math.Sqrt(float64(w)*float64(h)), 1)
	below := func(n int) int { return min(max(int(float64(n)*scale), step), area/step) / step * step }
	bestShare := 0.0
	for _, more := range []image.Point{{0, 0}, {step, 0}, {0, step}, {step, step}} {
		shape := image.Pt(below(w), below(h)).Add(more)
		if shape.X > w || shape.Y > h || shape.X*shape.Y > area {
			continue
		}
		wide, tall := float64(shape.X*h), float64(shape.Y*w)
		share := min(wide, tall) / max(wide, tall) // of the picture that stays
		if share >= bestShare {
			best, bestShare = shape, share
		}
	}
	return best
}

// layout places a picture of w by h pixels.
func (m mode) layout(w, h int, frame image.Point, onlyIfBigger bool) layout {
	// The scale is rounded first, as in img2dataset: that decides near halves.
	across, down := float64(frame.X)/float64(w), float64(frame.Y)/float64(h)
	scale := max(across, down)
	if m.fit == longerSide {
		scale = min(across, down)
	}
	staysSmall := onlyIfBigger && scale >= 1
	if m.fit == noSide || staysSmall {
		return layout{raster.Whole(w, w), raster.Whole(h, h)}
	}
	span := func(n, size int) raster.Span {
		s := raster.Whole(n, max(1, int(math.RoundToEven(float64(n)*scale))))
		if m.fills {
			s.Len, s.Canvas = min(s.Scaled, size), size
			s.Skip, s.Pad = (s.Scaled-s.Len)/2, (size-s.Len)/2
		}
		return s
	}
	return layout{span(w, frame.X), span(h, frame.Y)}
}

func (l layout) unchanged() bool {
	return l.x == raster.Whole(l.x.Source, l.x.Source) && l.y == raster.Whole(l.y.Source, l.y.Source)
}

func (l layout) bordered() bool { return l.x.Len < l.x.Canvas || l.y.Len < l.y.Canvas }

// reduction returns the source pixels per output pixel, on the axis with fewer.
func (l layout) reduction() float64 {
	return min(float64(l.x.Source)/float64(l.x.Scaled), float64(l.y.Source)/float64(l.y.Scaled))
}

func (l layout) shrinks() bool { return l.x.Scaled < l.x.Source || l.y.Scaled < l.y.Source }

// split returns the layout as two steps: the resize and crop of the picture as
// it is stored, and the border around the upright result.
func (l layout) split(o raster.Orientation) (resize, border layout) {
	resize, border = l, l
	for _, s := range []*raster.Span{&border.x, &border.y} {
		s.Source, s.Scaled, s.Skip = s.Len, s.Len, 0
	}
	if o.Swap {
		resize.x, resize.y = l.y, l.x
	}
	stored := func(s raster.Span, flipped bool) raster.Span {
		s.Pad, s.Canvas = 0, s.Len
		if flipped {
			s.Skip = s.Scaled - s.Len - s.Skip
		}
		return s
	}
	return layout{stored(resize.x, o.FlipX), stored(resize.y, o.FlipY)}, border
}

// A Transform t takes the point x, y to t[0]*x + t[1]*y + t[2], t[3]*x + t[4]*y + t[5].
// Points are in pixels from a picture's top left corner, so its first pixel's centre is 0.5, 0.5.
type Transform [6]float64

// Then returns the transform that does t and then next.
func (t Transform) Then(next Transform) (both Transform) {
	for i := range both {
		from, column := next[i/3*3:], i%3
		// The conversions keep arm64 from fusing the steps, and adding 0 turns -0 into 0.
		both[i] = float64(from[0]*t[column]) + float64(from[1]*t[3+column]) + 0
		if column == 2 {
			both[i] += from[2]
		}
	}
	return both
}

// turnOf is what an orientation does to a picture that is stored as w by h.
func turnOf(o raster.Orientation, w, h int) Transform {
	t := Transform{1, 0, 0, 0, 1, 0}
	if o.FlipX {
		t[0], t[2] = -1, float64(w)
	}
	if o.FlipY {
		t[4], t[5] = -1, float64(h)
	}
	if o.Swap {
		t = t.Then(Transform{0, 1, 0, 1, 0, 0})
	}
	return t
}

func (l layout) transform() Transform {
	return Transform{
		float64(l.x.Scaled) / float64(l.x.Source), 0, float64(l.x.Pad - l.x.Skip),
		0, float64(l.y.Scaled) / float64(l.y.Source), float64(l.y.Pad - l.y.Skip),
	}
}
