package imaging

import (
	"bytes"
	"image"
	"image/color"

	"github.com/gen2brain/avif"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

func describeAVIF() string {
	switch {
	case native.HasAV1:
		return native.DescribeAV1()
	case avif.Dynamic() == nil:
		return "the system's libavif"
	}
	return "libavif in WebAssembly"
}

// openAVIF gives a regular file to dav1d, if that is linked in, and any other to libavif.
func openAVIF(src []byte) (_ header, err error) {
	f := container.ReadAVIF(src)
	h := header{codedPixels: f.CodedPixels, profile: func() []byte { return f.Profile }, channels: 3}
	c := image.Config{ColorModel: color.RGBA64Model} // unless libavif knows better
	if native.HasAV1 && f.Still != nil {
		c.Width, c.Height = f.Still.Color.Size.X, f.Still.Color.Size.Y
		decode := func(t *task) (*raster.Image, error) { return t.codec.DecodeAVIF(t.arena, f.Still) }
		h.quick = fixedDecoder(dav1dFootprint(f.Still), decode)
	} else {
		c, err = avif.DecodeConfig(bytes.NewReader(src))
	}
	h.w, h.h = c.Width, c.Height
	h.general = fixedDecoder(libavifFootprint(c, f).plus(avifFileFootprint(src)), (*task).decodeWithLibavif)
	// AVIF is turned by its own properties, and its EXIF orientation only repeats them.
	h.orientation = raster.EXIFOrientation([4]int{1, 8, 3, 6}[f.Turns])
	if h.orientation.Swap {
		f.MirrorX, f.MirrorY = f.MirrorY, f.MirrorX
	}
	h.orientation.FlipX, h.orientation.FlipY = h.orientation.FlipX != f.MirrorX, h.orientation.FlipY != f.MirrorY
	return h, err
}

// avifFileFootprint counts the copies that the decoder makes of a file, even to
// read its header.
func avifFileFootprint(src []byte) footprint { return footprint{garbage: 8 * int64(len(src))} }

// dav1dFootprint reckons with two bytes a sample, and with film grain, which is added to
// a copy of the frame.
func dav1dFootprint(s *container.Still) footprint {
	const decoder, unit = 4 << 20, 128
	samples := int64(3) // for two pixels
	fullInAlpha := s.Alpha != nil && s.Alpha.FullChroma
	if s.Color.FullChroma || fullInAlpha {
		samples = 6
	}
	frame := func(g *container.Grid) int64 { return (2*samples + 2) * int64(g.Tile.X+2*unit) * int64(g.Tile.Y+unit) }
	pixels := padded(s.Color.Size.X, s.Color.Size.Y)
	if s.Alpha == nil {
		return footprint{direct: decoder + frame(s.Color) + samples*pixels/2}
	}
	return footprint{direct: decoder + max(frame(s.Color), frame(s.Alpha)) + (samples/2+5)*pixels}
}

// libavifFootprint is mostly WebAssembly's memory, which grows by copying. Its
// figures are measured ones; the system's libavif takes less.
func libavifFootprint(c image.Config, f container.AVIF) footprint {
	const instance = 12 << 20
	perPixel := int64(90)
	if c.ColorModel == color.RGBA64Model {
		perPixel += 50
	}
	if f.Auxiliary {
		perPixel += 50
	}
	pixels := max(padded(c.Width, c.Height), f.CodedPixels)
	return footprint{direct: 3 * pixels, garbage: instance + perPixel*pixels}
}

// decodeWithLibavif fails where the bundled decoder, on a broken frame, reports success
// and returns memory that it never wrote: zeros, with traces of its own heap.
// Real pixels are premultiplied, so no colour is above its alpha.
func (t *task) decodeWithLibavif() (*raster.Image, error) {
	decoded, err := avif.Decode(bytes.NewReader(t.data))
	m, ok := decoded.(image.RGBA64Image)
	if err != nil || !ok {
		return nil, errDecode
	}
	const rounding = 0x101
	size, visible := m.Bounds().Size(), false
	for y := range size.Y {
		for x := range size.X {
			c := m.RGBA64At(x, y)
			if int(max(c.R, c.G, c.B)) > int(c.A)+rounding {
				return nil, errDecode
			}
			visible = visible || c.A > 0
		}
	}
	if !visible {
		return nil, errDecode
	}
	return raster.FromStd(t.arena, m), nil
}
