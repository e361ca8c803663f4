//go:build !cgo || !libwebp

package native

import (
	"bytes"
	"image"

	bundled "github.com/gen2brain/webp"
	"golang.org/x/image/webp"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// losslessEffort is what libwebp's simple interface, and so OpenCV, uses.
const losslessEffort = 70

// DescribeWebP names the WebP codec in use.
func DescribeWebP() string {
	if bundled.Dynamic() == nil {
		return "the system's libwebp"
	}
	return "Go's WebP decoder"
}

// SlowWebP reports whether there is no libwebp to decode with.
func SlowWebP() bool { return bundled.Dynamic() != nil }

// DecodeWebP decodes a file's first frame. It always deblocks.
func (c *Codec) DecodeWebP(a *raster.Arena, f *container.WebP, _ bool) (*raster.Image, error) {
	decode := webp.Decode
	if f.OpaqueLossy() && bundled.Dynamic() == nil {
		decode = bundled.Decode // the same samples, sooner
	}
	m, err := decode(bytes.NewReader(f.AppendStill(a.Bytes(f.StillSize())[:0])))
	if err != nil {
		return nil, err
	}
	planes, hasAlpha := m.(*image.NYCbCrA)
	if hasAlpha {
		m = &planes.YCbCr
	}
	out := raster.FromStd(a, m)
	if out.Model == raster.YCbCr {
		c.Mix(raster.Widening(out))
	}
	if !hasAlpha || f.OpaqueLossy() {
		return out, nil
	}
	return out.Flatten(a, raster.Plane{Pix: planes.A, Stride: planes.AStride, W: out.W, H: out.H}, false), nil
}

// WebPEncoderBytes returns the most that EncodeWebP takes for each pixel: in
// memory that is freed at once, and on Go's heap.
func WebPEncoderBytes(lossless bool) (direct, garbage int64) {
	inWebAssembly := bundled.Dynamic() != nil
	switch {
	case inWebAssembly && lossless:
		return 8, 220
	case inWebAssembly:
		return 6, 150
	case lossless:
		return 60, 8
	}
	return 44, 4
}

// EncodeWebP appends a 4:2:0 picture of limited range, or an RGB one without loss.
func EncodeWebP(a *raster.Arena, dst []byte, m *raster.Image, quality int) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	if m.Model == raster.RGB {
		err := bundled.Encode(out, m.Std(a), bundled.Options{Quality: losslessEffort, Method: bundled.DefaultMethod, Lossless: true})
		return out.Bytes(), err
	}
	err := bundled.Encode(out, withAlpha(m), bundled.Options{Quality: max(quality, 1), Method: bundled.DefaultMethod})
	return out.Bytes(), err
}

// withAlpha returns the only kind of picture whose planes the bundled encoder takes as they are.
func withAlpha(m *raster.Image) *image.NYCbCrA {
	out := image.NewNYCbCrA(image.Rect(0, 0, m.W, m.H), image.YCbCrSubsampleRatio420)
	for i, samples := range [][]byte{out.Y, out.Cb, out.Cr} {
		p := m.Planes[i]
		for y := range p.H {
			copy(samples[y*p.W:], p.Row(y))
		}
	}
	raster.Plane{Pix: out.A, Stride: m.W, W: m.W, H: m.H}.Fill(255)
	return out
}
