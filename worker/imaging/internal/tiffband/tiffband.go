// Package tiffband presents a TIFF file as several, each a band of its rows, to a decoder
// that only reads whole pictures.
package tiffband

import (
	"encoding/binary"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
)

const (
	bandPixels  = 1 << 20
	largestTile = 1024 // that a decoder takes in a picture smaller than it
	typeLong    = 4
)

// Bands are whole strips, or whole rows of tiles.
type Bands struct {
	// Rows is the height of each but the last. It is the picture's if there is only one.
	Rows int

	src               []byte
	order             binary.ByteOrder
	height            int
	blockRows, across int // of a strip or tile; how many lie side by side
	heightEntry       int
	lists             [2]exif.Place // the blocks' offsets, and their sizes
}

// Find takes a file whose header says that it has w by h pixels.
func Find(src []byte, w, h int) Bands {
	whole := Bands{Rows: h, src: src, height: h}
	b := whole
	b.order = binary.BigEndian
	if src[0] == 'I' {
		b.order = binary.LittleEndian
	}
	tags := [2]uint16{exif.StripOffsets, exif.StripSizes}
	b.blockRows, b.across = exif.Number(src, exif.RowsPerStrip), 1
	if tileWidth := exif.Number(src, exif.TileWidth); tileWidth > 0 {
		tags = [2]uint16{exif.TileOffsets, exif.TileSizes}
		b.blockRows, b.across = exif.Number(src, exif.TileLength), arith.DivideUp(w, tileWidth)
		if max(tileWidth, b.blockRows) > largestTile {
			return whole
		}
	}
	if b.blockRows < 1 || w < 1 {
		return whole
	}
	b.Rows = b.blockRows * max(1, bandPixels/w/b.blockRows)
	b.heightEntry = exif.Locate(src, exif.Height).Entry
	if b.Rows >= h || b.heightEntry == 0 {
		return whole
	}
	for i, tag := range tags {
		b.lists[i] = exif.Locate(src, tag)
		if b.lists[i].Count < b.across*arith.DivideUp(h, b.blockRows) {
			return whole
		}
	}
	return b
}

// File returns a file of the band that starts at a multiple of Rows. Unless it is nil,
// reuse is what an earlier call returned.
func (b *Bands) File(reuse []byte, top int) []byte {
	if b.Rows == b.height {
		return b.src
	}
	if reuse == nil {
		reuse = slices.Clone(b.src)
	}
	rows := min(b.Rows, b.height-top)
	b.order.PutUint16(reuse[b.heightEntry+2:], typeLong)
	b.order.PutUint32(reuse[b.heightEntry+4:], 1)
	b.order.PutUint32(reuse[b.heightEntry+8:], uint32(rows))
	first, count := top/b.blockRows*b.across, arith.DivideUp(rows, b.blockRows)*b.across
	for _, l := range b.lists {
		values := l.Values + first*l.Size
		b.order.PutUint32(reuse[l.Entry+4:], uint32(count))
		b.order.PutUint32(reuse[l.Entry+8:], uint32(values))
		if count*l.Size <= 4 { // then they stand in the entry itself
			copy(reuse[l.Entry+8:], b.src[values:][:count*l.Size])
		}
	}
	return reuse
}
