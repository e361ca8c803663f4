package native

// #include "native.h"
import "C"

import (
	"bytes"
	"hash/adler32"
	"image"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// pngBand is how many bytes are inflated at a time: few enough to stay in the cache.
const pngBand = 96 << 10

// PNGRows begins on a file for which PNGModel is ok. Like libpng it ignores what the zlib stream
// has after the last row. With strict, it marks that row as Flawed if the stream has a wrong
// header or checksum. With quick, which needs HasISAL, reading may fail with ErrIrregular.
func (c *Codec) PNGRows(a *raster.Arena, f *container.PNG, strict, quick bool) (raster.Rows, error) {
	data, err := f.AppendData(a.Bytes(f.DataSize)[:0])
	if err != nil || !isZlib(data) {
		return raster.Rows{}, errDecode
	}
	var stream io.Reader
	if quick {
		stream = inflateQuickly(a, data[2:])
	} else {
		stream = flate.NewReader(bytes.NewReader(data[2:]))
	}
	checksum := adler32.New()
	if strict {
		stream = io.TeeReader(stream, checksum)
	}

	rowSize := arith.DivideUp(f.W*f.Channels()*f.Depth, 8)
	bandRows := arith.DivideUp(pngBand, 1+rowSize)
	band := a.Bytes(bandRows * (1 + rowSize))
	p := &zeroed[C.png](a, 1)[0]
	*p = C.png{
		filtered: cBytes(band), channels: C.int(f.Channels()), depth: C.int(f.Depth),
		row: cBytes(a.Bytes(rowSize)), above: cBytes(zeroed[byte](a, rowSize)), narrow: cBytes(a.Bytes(rowSize)), row_size: C.size_t(rowSize),
	}
	if f.Channels() == 1 {
		p.palette = cBytes(pngPalette(a, f))
	}
	model, _ := PNGModel(f)
	rowsLeft := f.H
	return raster.Rows{Model: model, W: f.W, H: f.H, Read: func(dst *raster.Image) error {
		for top := 0; top < dst.H; top += bandRows {
			rows := min(bandRows, dst.H-top)
			if _, err := io.ReadFull(stream, band[:rows*(1+rowSize)]); err != nil {
				return err
			}
			p.out, p.planes = cPlanes(dst.Part(image.Rect(0, top, dst.W, top+rows)))
			if C.unfilter_png(c.kernels, p) == 0 {
				return errDecode
			}
		}
		rowsLeft -= dst.H
		dst.Flattened = !f.OpaqueStill()
		dst.Flawed = strict && rowsLeft == 0 && !isSound(data, checksum.Sum(nil))
		return nil
	}}, nil
}

// isSound reports whether a zlib stream has a valid window and ends with a checksum.
func isSound(stream, checksum []byte) bool {
	const maxWindow = 7
	return stream[0]>>4 <= maxWindow && bytes.HasSuffix(stream, checksum)
}

// PNGModel returns what PNGRows makes of a file. The rare kinds are not ok, and are for
// DecodePNGInGo: interlaced, or with one transparent colour of more than a byte.
func PNGModel(f *container.PNG) (_ raster.Model, ok bool) {
	bytewise := f.Depth == 8 || f.Depth == 16
	switch {
	case f.Interlaced || f.Depth > 16 || f.Depth&(f.Depth-1) != 0:
	case f.Color == container.PNGGray:
		return raster.Gray, f.Depth <= 8 || f.Transparency == nil
	case f.Color == container.PNGPalette:
		return raster.RGB, f.Depth <= 8 && len(f.Palette) >= 3
	case f.Color == container.PNGGrayAlpha:
		return raster.Gray, bytewise
	case f.Color == container.PNGColor:
		return raster.RGB, bytewise && f.Transparency == nil
	case f.Color == container.PNGColorAlpha:
		return raster.RGB, bytewise
	}
	return 0, false
}

// isZlib reports whether data starts as deflate with no preset dictionary.
func isZlib(data []byte) bool {
	return len(data) > 2 && data[0]&15 == 8 && data[1]&0x20 == 0 && (int(data[0])<<8|int(data[1]))%31 == 0
}

// pngPalette returns what each value stands for in each plane, on white.
func pngPalette(a *raster.Arena, f *container.PNG) []byte {
	table := zeroed[byte](a, 3*256)
	if f.Color == container.PNGGray {
		top := 1<<min(f.Depth, 8) - 1
		for v := range top + 1 {
			table[v] = byte(v * 255 / top)
		}
		if len(f.Transparency) == 2 {
			table[f.Transparency[1]] = 255
		}
		return table
	}
	for i, v := range f.Palette[:min(len(f.Palette), 3*256)] {
		if i/3 < len(f.Transparency) {
			v = raster.OnWhite(v, f.Transparency[i/3])
		}
		table[i%3*256+i/3] = v
	}
	return table
}
