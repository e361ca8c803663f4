package imaging

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"slices"

	"golang.org/x/image/tiff"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/tiffband"
)

// Values of TIFF's Compression and Photometric tags.
const (
	tiffUncompressed = 1
	tiffGroup3       = 3
	tiffGroup4       = 4
	tiffOldJPEG      = 6
	tiffJPEG         = 7
	tiffBlackIsZero  = 1
)

func openTIFF(src []byte) (header, error) {
	if coding := exif.Number(src, exif.Compression); coding == tiffOldJPEG || coding == tiffJPEG {
		return header{}, unread("TIFF with JPEG compression")
	}
	src, opaque := withPaddingAsAlpha(src)
	c, err := tiff.DecodeConfig(bytes.NewReader(src))
	if err != nil {
		return header{}, tiffError(err)
	}
	bands, model := tiffband.Find(src, c.Width, c.Height), raster.ModelOf(c.ColorModel)
	h := header{w: c.Width, h: c.Height, orientation: orientation(src), byRows: true}
	h.profile, h.channels = func() []byte { return exif.Bytes(src, exif.Profile) }, model.Channels()
	memory := tiffFootprint(src, c, bands.Rows)
	if opaque {
		memory.garbage += int64(len(src))
	}
	withRows := func(t *task) footprint { return memory.plus(t.rowsFootprint(model)) }
	h.general = &decoder{withRows, func(t *task) (*raster.Image, error) {
		r := &tiffReader{bands: bands, opaque: opaque}
		return t.decodeRows(raster.Rows{Model: model, W: c.Width, H: c.Height, Read: r.read})
	}}
	return h, nil
}

// withPaddingAsAlpha copies a file whose fourth sample means nothing, which x/image
// refuses, and calls that premultiplied alpha.
func withPaddingAsAlpha(src []byte) (_ []byte, padded bool) {
	if !bytes.Equal(exif.Bytes(src, exif.ExtraSamples), []byte{0, 0}) {
		return src, false
	}
	src = bytes.Clone(src)
	meaning := exif.Bytes(src, exif.ExtraSamples)
	if src[0] == 'I' {
		meaning[0] = 1
	} else {
		meaning[1] = 1
	}
	return src, true
}

// makeOpaque overwrites what x/image took for alpha.
func makeOpaque(m image.Image) {
	switch m := m.(type) {
	case *image.RGBA:
		for pixel := range slices.Chunk(m.Pix, 4) {
			pixel[3] = 0xff
		}
	case *image.RGBA64:
		for pixel := range slices.Chunk(m.Pix, 8) {
			pixel[6], pixel[7] = 0xff, 0xff
		}
	}
}

func tiffError(err error) error {
	if _, ok := errors.AsType[tiff.UnsupportedError](err); ok {
		return unread("this kind of TIFF")
	}
	return err
}

// tiffReader decodes one band of a file at a time.
type tiffReader struct {
	bands  tiffband.Bands
	opaque bool // its alpha is padding
	file   []byte
	band   image.Image
	next   int // row of the picture
}

func (r *tiffReader) read(dst *raster.Image) error {
	for done := 0; done < dst.H; {
		skip := r.next % r.bands.Rows
		if skip == 0 {
			if err := r.decodeBand(); err != nil {
				return err
			}
		}
		rows := min(dst.H-done, r.band.Bounds().Dy()-skip)
		if rows < 1 || r.band.Bounds().Dx() != dst.W {
			return errDecode
		}
		dst.Part(image.Rect(0, done, dst.W, done+rows)).SetRows(r.band, skip)
		done += rows
		r.next += rows
	}
	return nil
}

func (r *tiffReader) decodeBand() (err error) {
	r.file, r.band = r.bands.File(r.file, r.next), nil
	r.band, err = tiff.Decode(bytes.NewReader(r.file))
	if err != nil {
		return tiffError(err)
	}
	if r.opaque {
		makeOpaque(r.band)
	}
	// x/image shows a fax's runs as white and black, even where the file says
	// that they mean the opposite.
	coding := exif.Number(r.file, exif.Compression)
	isFax := coding == tiffGroup3 || coding == tiffGroup4
	inverted := isFax && exif.Number(r.file, exif.Photometric) == tiffBlackIsZero
	if gray, ok := r.band.(*image.Gray); ok && inverted {
		for i, v := range gray.Pix {
			gray.Pix[i] = ^v
		}
	}
	return nil
}

// tiffFootprint follows x/image, which fills a whole band from one strip or
// tile at a time. It reads up to 8 bytes a pixel of each, whatever the depth,
// into a buffer that it grows by copying.
func tiffFootprint(src []byte, c image.Config, bandRows int) footprint {
	const (
		growth   = 4        // all the sizes that a buffer has had, over what it holds
		perBlock = 64 << 10 // a new decompressor
	)
	perPixel := int64(4)
	switch c.ColorModel {
	case color.GrayModel:
		perPixel = 1
	case color.Gray16Model:
		perPixel = 2
	case color.RGBA64Model, color.NRGBA64Model:
		perPixel = 8
	}
	pixels := padded(c.Width, bandRows)
	picture := perPixel * pixels

	w, h := c.Width, c.Height
	if tileWidth := exif.Number(src, exif.TileWidth); tileWidth > 0 {
		// The decoder refuses a tile that is far larger than the picture.
		w = min(tileWidth, w+1024)
		h = min(max(exif.Number(src, exif.TileLength), 1), h+1024)
	} else if rows := exif.Number(src, exif.RowsPerStrip); rows > 0 {
		h = min(rows, h)
	}
	block := int64(w) * int64(h)
	buffer, leftOver := 8*block, (pixels/block+1)*perBlock
	if exif.Number(src, exif.Compression) <= tiffUncompressed {
		buffer, leftOver = min(buffer, int64(len(src))), int64(len(src))
	}
	// The collector runs before what is left over outgrows what is in use.
	band := picture + growth*buffer + min(leftOver, picture)
	if bandRows < c.Height { // then there are earlier bands too, and a copy of the file
		return footprint{garbage: 2 * (band + int64(len(src)))}
	}
	return footprint{garbage: band}
}
