// Package bmp decodes BMP files: palettes, bit fields and run-length coding,
// under every Windows and OS/2 header. x/image/bmp does not read run-length coding.
package bmp

import (
	"encoding/binary"
	"errors"
)

var errBroken = errors.New("bmp: the file is broken, or of a kind that is not read")

const (
	fileHeaderSize = 14
	coreHeaderSize = 12 // of OS/2 1.x, with 16-bit sizes
	infoHeaderSize = 40
	os2HeaderSize  = 64 // at most; what follows the first 40 bytes is not masks
	maxHeaderSize  = 124
)

// The ways in which pixels are coded.
const (
	codingPlain       = 0
	codingRuns8       = 1
	codingRuns4       = 2
	codingFields      = 3
	codingAlphaFields = 6
)

// File is a BMP file whose header has been read.
type File struct {
	W, H int

	topDown bool
	depth   int // bits a pixel
	coding  uint32
	masks   [4]uint32    // red, green, blue and alpha
	palette [3][256]byte // red, green and blue; a missing entry is black
	pixels  []byte
}

// Read reads a file's header and palette.
func Read(src []byte) (*File, error) {
	if len(src) < fileHeaderSize+coreHeaderSize {
		return nil, errBroken
	}
	le := binary.LittleEndian
	rest := src[fileHeaderSize:]
	size := int(le.Uint32(rest))
	if size < coreHeaderSize || size > min(maxHeaderSize, len(rest)) {
		return nil, errBroken
	}
	var header [maxHeaderSize]byte // the fields that a short header lacks are 0
	copy(header[:], rest[:size])

	f := new(File)
	entrySize := 4
	if size == coreHeaderSize {
		f.W = int(le.Uint16(header[4:]))
		f.H = int(le.Uint16(header[6:]))
		f.depth = int(le.Uint16(header[10:]))
		entrySize = 3
	} else {
		f.W = int(int32(le.Uint32(header[4:])))
		f.H = int(int32(le.Uint32(header[8:])))
		f.depth = int(le.Uint16(header[14:]))
		f.coding = le.Uint32(header[16:])
	}
	if f.H < 0 {
		f.H = -f.H
		f.topDown = true
	}
	if f.W < 1 || f.H < 1 || !f.readable(size) {
		return nil, errBroken
	}

	start := fileHeaderSize + f.readMasks(rest, size)
	if f.depth <= 8 {
		colours := int(le.Uint32(header[32:]))
		if colours == 0 {
			colours = 1 << f.depth
		}
		f.readPalette(src[start:], colours, entrySize)
		// Some writers leave the palette out of the offset of the pixels.
		if int(le.Uint32(src[10:])) <= start {
			start += colours * entrySize
		}
	}
	start = max(start, int(le.Uint32(src[10:])))
	f.pixels = src[min(start, len(src)):]
	return f, nil
}

// readable reports whether the coding is known and suits the depth.
func (f *File) readable(headerSize int) bool {
	direct := f.depth == 16 || f.depth == 24 || f.depth == 32
	switch f.coding {
	case codingPlain:
		return direct || f.depth == 1 || f.depth == 2 || f.depth == 4 || f.depth == 8
	case codingRuns8:
		return f.depth == 8
	case codingRuns4:
		return f.depth == 4
	case codingFields, codingAlphaFields:
		return direct && headerSize >= infoHeaderSize && headerSize != os2HeaderSize
	}
	return false
}

// readMasks sets the masks, and returns where the header ends with them. Alpha
// counts only in a file with bit fields: elsewhere those bits are padding.
func (f *File) readMasks(header []byte, size int) (end int) {
	count := 0
	switch {
	case f.coding == codingAlphaFields, f.coding == codingFields && size >= infoHeaderSize+16:
		count = 4
	case f.coding == codingFields:
		count = 3
	}
	for i := range count {
		at := infoHeaderSize + 4*i
		if at+4 <= len(header) {
			f.masks[i] = binary.LittleEndian.Uint32(header[at:])
			size = max(size, at+4)
		}
	}
	switch {
	case f.masks != [4]uint32{}:
	case f.depth == 16:
		f.masks = [4]uint32{0x7c00, 0x03e0, 0x001f}
	default:
		f.masks = [4]uint32{0xff0000, 0xff00, 0xff}
	}
	return size
}

func (f *File) readPalette(table []byte, colours, entrySize int) {
	for i := range min(colours, 256, len(table)/entrySize) {
		for channel := range 3 {
			f.palette[channel][i] = table[i*entrySize+2-channel]
		}
	}
}
