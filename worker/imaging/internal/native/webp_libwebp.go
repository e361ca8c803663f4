//go:build libwebp

package native

/*
#cgo LDFLAGS: -lwebp -lm
#include <webp/decode.h>
#include <webp/encode.h>
*/
import "C"

import (
	"fmt"
	"image"
	"unsafe"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// DescribeWebP names the WebP codec in use.
func DescribeWebP() string {
	v := int(C.WebPGetDecoderVersion())
	return fmt.Sprintf("libwebp %d.%d.%d", v>>16, v>>8&255, v&255)
}

// SlowWebP reports whether there is no libwebp to decode with.
func SlowWebP() bool { return false }

// DecodeWebP decodes a file's first frame. It saves a tenth if it need not deblock.
func (c *Codec) DecodeWebP(a *raster.Arena, f *container.WebP, deblock bool) (*raster.Image, error) {
	src, w, h := f.AppendStill(a.Bytes(f.StillSize())[:0]), f.Frame.Dx(), f.Frame.Dy()
	if f.Lossless {
		m := &image.NRGBA{Pix: a.Bytes(4 * w * h), Stride: 4 * w, Rect: image.Rect(0, 0, w, h)}
		if C.WebPDecodeRGBAInto(cBytes(src), C.size_t(len(src)), cBytes(m.Pix), C.size_t(len(m.Pix)), C.int(m.Stride)) == nil {
			return nil, errDecode
		}
		return raster.FromStd(a, m), nil
	}

	config := &zeroed[C.WebPDecoderConfig](a, 1)[0]
	if C.WebPInitDecoderConfig(config) == 0 {
		return nil, errDecode
	}
	config.output.colorspace, config.output.is_external_memory = C.MODE_YUV, 1
	config.options.bypass_filtering = cBool(!deblock)
	m, out := raster.New420(a, w, h), (*C.WebPYUVABuffer)(unsafe.Pointer(&config.output.u))
	lend := func(p raster.Plane) (*C.uint8_t, C.int, C.size_t) {
		return cBytes(p.Pix), C.int(p.Stride), C.size_t(len(p.Pix))
	}
	out.y, out.y_stride, out.y_size = lend(m.Planes[0])
	out.u, out.u_stride, out.u_size = lend(m.Planes[1])
	out.v, out.v_stride, out.v_size = lend(m.Planes[2])
	var alpha raster.Plane
	if !f.OpaqueLossy() {
		config.output.colorspace, alpha = C.MODE_YUVA, raster.NewPlane(a, w, h)
		out.a, out.a_stride, out.a_size = lend(alpha)
	}
	if C.WebPDecode(cBytes(src), C.size_t(len(src)), config) != C.VP8_STATUS_OK {
		return nil, errDecode
	}
	c.Mix(raster.Widening(m))
	if f.OpaqueLossy() {
		return m, nil
	}
	return m.Flatten(a, alpha, false), nil
}

// WebPEncoderBytes returns the most that EncodeWebP takes for each pixel: in
// memory that is freed at once, and on Go's heap.
func WebPEncoderBytes(lossless bool) (direct, garbage int64) {
	if lossless {
		return 64, 0
	}
	return 48, 0
}

// EncodeWebP appends a 4:2:0 picture of limited range, or an RGB one without loss.
func EncodeWebP(a *raster.Arena, dst []byte, m *raster.Image, quality int) ([]byte, error) {
	if m.Model == raster.RGB {
		return encodeLossless(a, dst, m)
	}
	var config C.WebPConfig
	picture := &zeroed[C.WebPPicture](a, 1)[0]
	if C.WebPConfigPreset(&config, C.WEBP_PRESET_DEFAULT, C.float(quality)) == 0 || C.WebPPictureInit(picture) == 0 {
		return nil, errEncode
	}
	if quality >= quickFrom && quality <= quickUpTo {
		config.method, config.sns_strength, config.filter_strength = quickMethod, quickShaping, quickFilter
	}
	picture.width, picture.height = C.int(m.W), C.int(m.H)
	picture.y, picture.y_stride = cBytes(m.Planes[0].Pix), C.int(m.Planes[0].Stride)
	picture.u, picture.v, picture.uv_stride = cBytes(m.Planes[1].Pix), cBytes(m.Planes[2].Pix), C.int(m.Planes[1].Stride)
	writer := &zeroed[C.WebPMemoryWriter](a, 1)[0]
	C.WebPMemoryWriterInit(writer)
	defer C.WebPMemoryWriterClear(writer)
	picture.writer, picture.custom_ptr = C.WebPWriterFunction(C.WebPMemoryWrite), unsafe.Pointer(writer)
	if C.WebPEncode(&config, picture) == 0 {
		return nil, errEncode
	}
	return append(dst, unsafe.Slice((*byte)(writer.mem), writer.size)...), nil
}

// Between these qualities libwebp's method 2 takes half the time of its usual method 4. With less
// noise shaping and a stronger filter, its files are under 5% larger at equal PSNR. Outside
// them they are not: at 100, by 40%.
const (
	quickFrom, quickUpTo                   = 75, 95
	quickMethod, quickShaping, quickFilter = 2, 20, 100
)

func encodeLossless(a *raster.Arena, dst []byte, m *raster.Image) ([]byte, error) {
	pixels := a.Bytes(3 * m.W * m.H)
	for y := range m.H {
		m.Interleave(pixels[3*m.W*y:], y, 3)
	}
	var out *C.uint8_t
	size := C.WebPEncodeLosslessRGB(cBytes(pixels), C.int(m.W), C.int(m.H), C.int(3*m.W), &out)
	defer C.WebPFree(unsafe.Pointer(out))
	if size == 0 {
		return nil, errEncode
	}
	return append(dst, unsafe.Slice((*byte)(out), size)...), nil
}
