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
	tagHeight       = 0x0101
	tagStripOffsets = 0x0111
	tagStripSizes   = 0x0117
	tagTileOffsets  = 0x0144
	tagTileSizes    = 0x0145

	typeShort, typeLong = 3, 4
	entrySize           = 12
)

const (
	bandPixels  = 1 << 20
	largestTile = 1024 // that a decoder takes in a picture smaller than it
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
	lists             [2]list // the blocks' offsets, and their sizes
}

// A list is a field with a number for each block.
type list struct{ entry, values, size int }

// Find takes a file whose header says that it has w by h pixels.
func Find(src []byte, w, h int) Bands {
	whole := Bands{Rows: h, src: src, height: h}
	b := whole
	b.order = binary.BigEndian
	if src[0] == 'I' {
		b.order = binary.LittleEndian
	}
	tags := [2]uint16{tagStripOffsets, tagStripSizes}
	b.blockRows, b.across = exif.Number(src, exif.RowsPerStrip), 1
	if tileWidth := exif.Number(src, exif.TileWidth); tileWidth > 0 {
		tags = [2]uint16{tagTileOffsets, tagTileSizes}
		b.blockRows, b.across = exif.Number(src, exif.TileLength), arith.DivideUp(w, tileWidth)
		if max(tileWidth, b.blockRows) > largestTile {
			return whole
		}
	}
	if b.blockRows < 1 || w < 1 {
		return whole
	}
	b.Rows = b.blockRows * max(1, bandPixels/w/b.blockRows)
	b.heightEntry = b.entry(tagHeight)
	if b.Rows >= h || b.heightEntry == 0 {
		return whole
	}
	for i, tag := range tags {
		b.lists[i] = b.list(tag, b.across*arith.DivideUp(h, b.blockRows))
		if b.lists[i].size == 0 {
			return whole
		}
	}
	return b
}

// entry returns the place of a field of the first directory, or 0.
func (b *Bands) entry(tag uint16) int {
	directory := int(b.order.Uint32(b.src[4:]))
	if directory+2 > len(b.src) {
		return 0
	}
	for i := range int(b.order.Uint16(b.src[directory:])) {
		at := directory + 2 + entrySize*i
		if at+entrySize <= len(b.src) && b.order.Uint16(b.src[at:]) == tag {
			return at
		}
	}
	return 0
}

// list returns the zero list unless the file holds a number for each block.
func (b *Bands) list(tag uint16, blocks int) list {
	at := b.entry(tag)
	if at == 0 {
		return list{}
	}
	l := list{entry: at, values: int(b.order.Uint32(b.src[at+8:]))}
	l.size = map[uint16]int{typeShort: 2, typeLong: 4}[b.order.Uint16(b.src[at+2:])]
	count := int(b.order.Uint32(b.src[at+4:]))
	if count*l.size <= 4 {
		l.values = at + 8
	}
	if count < blocks || l.values+blocks*l.size > len(b.src) {
		return list{}
	}
	return l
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
		values := l.values + first*l.size
		b.order.PutUint32(reuse[l.entry+4:], uint32(count))
		b.order.PutUint32(reuse[l.entry+8:], uint32(values))
		if count*l.size <= 4 { // then they stand in the entry itself
			copy(reuse[l.entry+8:], b.src[values:][:count*l.size])
		}
	}
	return reuse
}
