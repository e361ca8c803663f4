package native

/*
#cgo CFLAGS: -O3 -std=c11 -Wall
#cgo LDFLAGS: -ljpeg
#cgo darwin,arm64 CFLAGS: -I/opt/homebrew/include
#cgo darwin,arm64 LDFLAGS: -L/opt/homebrew/lib
#include "native.h"
*/
import "C"

import (
	"unsafe"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Tuned says that this build has the C code.
const Tuned = true

// Describe names the JPEG library and the instruction set in use.
func Describe() string {
	return C.GoString(C.codec_version()) + ", " + C.GoString(C.vector_kernels().name)
}

// LimitFreeMemory makes malloc, in the whole process, give large blocks back to
// the system as they are freed.
func LimitFreeMemory() { C.limit_free_memory() }

// ReturnFreeMemory makes malloc give back the small ones too, once.
func ReturnFreeMemory() { C.return_free_memory() }

// Codec holds state that is reused from picture to picture, by one goroutine at
// a time.
type Codec struct {
	state   *C.codec
	kernels *C.kernels
}

// NewCodec returns a Codec, which must be closed.
func NewCodec() *Codec { return &Codec{C.codec_new(), C.vector_kernels()} }

// Close frees the codec.
func (c *Codec) Close() { C.codec_free(c.state) }

// usePortable turns the vector instructions off, for tests, which cannot name C.
func (c *Codec) usePortable() { c.kernels = &C.portable_kernels }

// Run does the work, and returns the JPEG file if it asks for one.
func (c *Codec) Run(a *raster.Arena, work Work) ([]byte, error) {
	j := &zeroed[C.work](a, 1)[0]
	j.kernels, j.resample_count = c.kernels, C.int(len(work.Resample))
	for i, r := range work.Resample {
		j.resamples[i] = C.resample{
			src: cPlane(r.Src), dst: cPlane(r.Dst), x: cAxis(r.X), y: cAxis(r.Y),
			fill: C.int(r.Fill), copies: cBool(r.X.Copies && r.Y.Copies), row: (*C.int16_t)(&r.Row[0]),
		}
	}
	switch {
	case work.Scans == nil:
	case work.Whole:
		j.frame = work.Scans.whole()
	default:
		j.frame = work.Scans.cropped(work.Resample)
	}
	var out []byte
	if m := work.Encode; m != nil {
		// Noise at quality 100 takes under 3 bytes a pixel. The rest is for the header, and
		// for what the encoder cannot be sure of until it has written it.
		out = a.Bytes(4*(m.W+16)*(m.H+16) + 16<<10)
		j.encode, j.encode_count = cPlanes(m)
		j.quality, j.out, j.out_size = C.int(work.Quality), cBytes(out), C.size_t(len(out))
	}
	switch C.run_work(c.state, j) {
	case C.JOB_IRREGULAR:
		return nil, ErrIrregular
	case C.JOB_NOT_ENCODED:
		return nil, errEncode
	}
	return out[:j.out_size], nil
}

// Mix runs the mixes.
func (c *Codec) Mix(mixes []raster.Mix) {
	for _, m := range mixes {
		x, y := m.Shifts()
		job := C.mix{dst: cPlane(m.Dst), bias: C.int32_t(m.Bias), wide: cBool(m.Wide), shift_x: C.int(x), shift_y: C.int(y)}
		for i, p := range m.Src {
			job.src[i], job.weights[i] = cPlane(p), C.int32_t(m.Weights[i])
		}
		C.mix_plane(c.kernels, &job)
	}
}

// DecodeJPEG decodes any kind of JPEG file. With inks, which is only for a file of four
// components, the result has a Black.
func (c *Codec) DecodeJPEG(a *raster.Arena, src []byte, h *jpegfile.Header, shrink Shrink, inks bool) (*raster.Image, error) {
	m := &raster.Image{Model: raster.YCbCr, W: h.W, H: h.H}
	if len(h.Components) == 1 {
		m.Model = raster.Gray
	}
	by := shrink(0, 1, 1)
	for i := range m.Model.Channels() {
		m.Planes[i] = raster.Subsampled(a, h.W, h.H, by, by)
	}
	colors, count := cPlanes(m)
	planes := colors[:count]
	if inks {
		m.Black = &raster.Image{Model: raster.Gray, W: h.W, H: h.H}
		m.Black.Planes[0] = raster.Subsampled(a, h.W, h.H, by, by)
		planes = append(planes, cPlane(m.Black.Planes[0]))
	}
	var rgb C.int
	if C.decode_jpeg(c.state, cBytes(src), C.size_t(len(src)), C.int(by), &planes[0], C.int(len(planes)), cBytes(a.Bytes(4*h.W)), &rgb) == 0 {
		return nil, errDecode
	}
	if rgb != 0 {
		m.Model = raster.RGB
	}
	return m, nil
}

// zeroed returns n zero values. Memory from an arena must be cleared before Go
// stores a pointer in it: the collector looks at what a store replaces.
func zeroed[T any](a *raster.Arena, n int) []T {
	var v T
	b := a.Bytes(n * int(unsafe.Sizeof(v)))
	clear(b)
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

func cBytes(b []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(b)) }

func cPlane(p raster.Plane) C.plane {
	return C.plane{pix: cBytes(p.Pix), stride: C.ptrdiff_t(p.Stride), w: C.int(p.W), h: C.int(p.H)}
}

func cPlanes(m *raster.Image) (planes [3]C.plane, count C.int) {
	for i := range m.Model.Channels() {
		planes[i] = cPlane(m.Planes[i])
	}
	return planes, C.int(m.Model.Channels())
}

func cAxis(ax *raster.Axis) C.axis {
	return C.axis{
		taps: (*C.tap)(unsafe.Pointer(&ax.Taps[0])), weights: (*C.int16_t)(&ax.Weights[0]),
		width: C.int(ax.Width), lo: C.int(ax.Lo), hi: C.int(ax.Hi),
	}
}
