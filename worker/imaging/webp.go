package imaging

import (
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

func openWebP(src []byte) (header, error) {
	f, err := container.ReadWebP(src)
	h := header{w: f.W, h: f.H, orientation: orientation(f.EXIF)}
	h.sound = func() bool { return f.Sound }
	h.profile, h.channels = func() []byte { return f.Profile }, 3
	h.general = fixedDecoder(webpFootprint(f), func(t *task) (*raster.Image, error) { return t.decodeWebP(f) })
	return h, err
}

// decodeWebP puts the first frame of an animation in its place, on white.
func (t *task) decodeWebP(f *container.WebP) (*raster.Image, error) {
	m, err := t.codec.DecodeWebP(t.arena, f, t.needsDeblocking(f))
	if err != nil {
		return nil, err
	}
	if m.W != f.W || m.H != f.H {
		l := scaling(m, m.W, m.H)
		l.x.Pad, l.x.Canvas = f.Frame.Min.X, f.W
		l.y.Pad, l.y.Canvas = f.Frame.Min.Y, f.H
		m = t.resize(m, l, raster.Area)
		m.Flattened = true
	}
	m.Flattened = m.Flattened || f.Animated || f.MayHaveAlpha()
	return m, nil
}

// needsDeblocking reports whether the edges of a WebP file's blocks would show in the result, or to
// a viewer. They do not if it shrinks, and has enough bits for each pixel that is left.
func (t *task) needsDeblocking(f *container.WebP) bool {
	const leastReduction, leastBits = 1.5, 3
	if t.viewOnly || t.filter() != raster.Area {
		return true
	}
	by := min(t.layout.reduction(), float64(max(t.w, t.h))/cheapDetail)
	bits := 8 * float64(f.PixelBytes()) * by * by / float64(t.w*t.h)
	return by < leastReduction || bits < leastBits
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
