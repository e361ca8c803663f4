package imaging

import (
	"image"
	"io"

	"github.com/gen2brain/avif"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

func describeAVIF() string {
	if avif.Dynamic() == nil {
		return "the system's libavif"
	}
	return "libavif in WebAssembly"
}

func openAVIF(src []byte) (source, error) {
	s, err := openWith(src, avif.DecodeConfig, decodeAVIF)
	f := container.ReadAVIF(src)
	s.pixels, s.bytesPerPixel = f.CodedPixels, 32
	// AVIF is turned by its own properties, and its EXIF orientation only repeats them.
	s.orientation = raster.EXIFOrientation([4]int{1, 8, 3, 6}[f.Turns])
	if s.orientation.Swap {
		f.MirrorX, f.MirrorY = f.MirrorY, f.MirrorX
	}
	s.orientation.FlipX, s.orientation.FlipY = s.orientation.FlipX != f.MirrorX, s.orientation.FlipY != f.MirrorY
	return s, err
}

// decodeAVIF fails where the bundled decoder, on a broken frame, reports success
// and returns memory that it never wrote: zeros, with traces of its own heap.
// Real pixels are premultiplied, so no colour is above its alpha.
func decodeAVIF(r io.Reader) (image.Image, error) {
	decoded, err := avif.Decode(r)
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
	return m, nil
}
