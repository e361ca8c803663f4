// Package native holds the steps that take most of the time, in C: decoding and
// encoding JPEG, decoding PNG, WebP and AVIF, resizing and converting colours.
// Without cgo the same functions run on Go's codecs.
//
// Each is here for its speed. A JPEG is decoded and resized in half the time of libjpeg-turbo's
// decoder with our resizer, or an eighth of that with x/image/draw's, and encoded in two thirds.
// A PNG takes a quarter of image/png's time with ISA-L, and half without.
//
// Apart from the bytes of a file, C is given only memory from a raster.Arena.
package native

import (
	"errors"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

var (
	// ErrIrregular says that a file is not for our quick decoder of its format. The
	// general one knows more kinds, and which faults can be lived with.
	ErrIrregular = errors.New("irregular file")

	errDecode = errors.New("the picture is broken")
	errEncode = errors.New("the picture cannot be encoded")
)

// Work is what one call into C does to a picture. Each part is optional.
type Work struct {
	// Scans are decoded first: as far as Resample reads their planes, or Whole.
	Scans    *Scans
	Whole    bool
	Resample []raster.Resample
	// Encode is grey or 4:2:0, and becomes a JPEG file.
	Encode  *raster.Image
	Quality int
}

// Shrink returns by how much a decoder may reduce channel i of a picture whose
// samples stand for stepX by stepY pixels: 1, 2, 4 or 8.
type Shrink func(i int, stepX, stepY float64) int

// Spectrum is the mean square of each AC coefficient in a channel's blocks, by 8 times
// its frequency across plus that downward.
type Spectrum [64]float32

// KeepsCoefficients reports whether Scans hold all of a progressive channel's. Reduced by
// 8 it needs only the DC, but luma's first scans are read for their Spectrum.
func KeepsCoefficients(channel, by int) bool { return by < 8 || channel == 0 }
