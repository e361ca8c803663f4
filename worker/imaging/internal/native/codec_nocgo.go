//go:build !cgo

package native

import (
	"bytes"
	"image"
	"image/jpeg"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Tuned says that this build has the C code.
const Tuned = false

// Describe names the JPEG library in use.
func Describe() string { return "Go's image/jpeg and image/png (the slow build)" }

// LimitFreeMemory does nothing without C.
func LimitFreeMemory() {}

// ReturnFreeMemory does nothing without C.
func ReturnFreeMemory() {}

// Codec has no state in this build.
type Codec struct{}

// NewCodec returns a Codec.
func NewCodec() *Codec { return &Codec{} }

// Close does nothing.
func (*Codec) Close() {}

// Scans is never made in this build.
type Scans struct{}

// Probe is never called in this build.
func (*Scans) Probe(float64) {}

// Spectra is never called in this build.
func (*Scans) Spectra() *[3]Spectrum { return nil }

// PlanJPEG leaves every file to DecodeJPEG.
func PlanJPEG(*raster.Arena, []byte, *jpegfile.Header, Shrink) (*raster.Image, *Scans) {
	return nil, nil
}

// Run does the work, and returns the JPEG file if it asks for one.
func (*Codec) Run(a *raster.Arena, work Work) ([]byte, error) {
	for i := range work.Resample {
		work.Resample[i].Run()
	}
	if work.Encode == nil {
		return nil, nil
	}
	var out bytes.Buffer
	if jpeg.Encode(&out, work.Encode.Std(a), &jpeg.Options{Quality: work.Quality}) != nil {
		return nil, errEncode
	}
	return out.Bytes(), nil
}

// Mix runs the mixes.
func (*Codec) Mix(mixes []raster.Mix) {
	for i := range mixes {
		mixes[i].Run()
	}
}

// DecodeJPEG decodes a JPEG file at its full size.
func (*Codec) DecodeJPEG(a *raster.Arena, src []byte, h *jpegfile.Header, _ Shrink, inks bool) (*raster.Image, error) {
	// The limits were checked on h, so the decoder must see the same frame.
	if c, err := jpeg.DecodeConfig(bytes.NewReader(src)); err != nil || c.Width != h.W || c.Height != h.H {
		return nil, errDecode
	}
	decoded, err := jpeg.Decode(bytes.NewReader(src))
	if _, end := jpegfile.CountScans(src); err != nil && end >= 0 {
		decoded, err = jpeg.Decode(bytes.NewReader(padLastScan(a, src[:end], h)))
	}
	if err != nil {
		return nil, err
	}
	if cmyk, ok := decoded.(*image.CMYK); ok && inks {
		return fromInks(a, cmyk), nil
	}
	return raster.FromStd(a, decoded), nil
}

func fromInks(a *raster.Arena, src *image.CMYK) *raster.Image {
	m := raster.NewImage(a, raster.RGB, src.Rect.Dx(), src.Rect.Dy())
	m.Black = raster.NewImage(a, raster.Gray, m.W, m.H)
	for i, p := range append(m.Planes[:], m.Black.Planes[0]) {
		for y := range m.H {
			for x := range m.W {
				p.Row(y)[x] = 255 - src.Pix[src.PixOffset(x, y)+i]
			}
		}
	}
	return m
}

// padLastScan ends a file whose last few bytes of data may be missing with zeros
// that stand in for them: enough for a few blocks.
func padLastScan(a *raster.Arena, src []byte, h *jpegfile.Header) []byte {
	zeros := 512
	if h.Progressive {
		zeros = 64 // a block takes few bits in one scan
	}
	const endMarker = "\xff\xd9"
	padded := append(a.Bytes(len(src) + zeros + len(endMarker))[:0], src...)
	padded = append(padded, make([]byte, zeros)...)
	return append(padded, endMarker...)
}

// PNGModel is never ok, since image/png decodes every file.
func PNGModel(*container.PNG) (_ raster.Model, ok bool) { return 0, false }

// PNGRows is never called in this build.
func (*Codec) PNGRows(*raster.Arena, *container.PNG, bool, bool) (raster.Rows, error) {
	return raster.Rows{}, errDecode
}
