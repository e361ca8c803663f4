// Package jpegfile reads the markers of a JPEG file. Parsing stays here, in Go,
// so that the C code that decodes scans is handed only checked values.
package jpegfile

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// MaxScans bounds the scans of a progressive file. Encoders write about ten,
// and each one costs a pass over the picture however few bytes it has.
const MaxScans = 100

const (
	markerSOF0  = 0xc0
	markerSOF2  = 0xc2
	markerDHT   = 0xc4
	markerJPG   = 0xc8
	markerDAC   = 0xcc
	markerSOF15 = 0xcf
	markerRST0  = 0xd0
	markerSOI   = 0xd8
	markerEOI   = 0xd9
	markerSOS   = 0xda
	markerDQT   = 0xdb
	markerDRI   = 0xdd
	markerAPP0  = 0xe0
	markerAPP1  = 0xe1
	markerAPP2  = 0xe2
	markerAPP13 = 0xed
	markerAPP14 = 0xee
	markerAPP15 = 0xef
	markerCOM   = 0xfe
)

var errHeader = errors.New("jpeg: no valid frame header")

// Component is one channel of a frame.
type Component struct {
	ID    byte
	H, V  int // blocks in each unit of an interleaved scan
	table byte
}

// Header is what a file says before its first scan.
type Header struct {
	W, H        int
	Components  []Component
	MaxH, MaxV  int
	Progressive bool
	// Buffered says that decoding holds every coefficient at once.
	Buffered bool
	// EXIF is the TIFF structure of the EXIF segment, if there is one.
	EXIF []byte
	// Plain says that the file is grey or YCbCr in 8-bit Huffman coding.
	Plain bool
}

// Steps returns the pixels that a component's sample stands for, across and down.
func (h *Header) Steps(c Component) (x, y float64) {
	return float64(h.MaxH) / float64(c.H), float64(h.MaxV) / float64(c.V)
}

// segments walks over a file's markers.
type segments struct{ rest []byte }

// next returns the next marker with its content, or 0 at the end of the data.
// Like libjpeg it passes over stray bytes.
func (s *segments) next() (marker byte, body []byte) {
	for {
		at := bytes.IndexByte(s.rest, 0xff)
		if at < 0 || at+1 == len(s.rest) {
			return 0, nil
		}
		marker, s.rest = s.rest[at+1], s.rest[at+1:]
		isRestart := marker&^7 == markerRST0
		switch {
		case marker == markerEOI:
			return marker, nil
		case marker <= 1 || marker == 0xff || marker == markerSOI || isRestart:
			continue
		case len(s.rest) < 3:
			return 0, nil
		}
		end := 1 + max(2, int(binary.BigEndian.Uint16(s.rest[1:])))
		if end > len(s.rest) {
			return 0, nil
		}
		body, s.rest = s.rest[3:end], s.rest[end:]
		return marker, body
	}
}

func isFrame(marker byte) bool {
	return marker >= markerSOF0 && marker <= markerSOF15 && marker != markerDHT && marker != markerJPG && marker != markerDAC
}

// ReadHeader reads up to the first scan. With an error it still returns any
// EXIF data that came before the fault.
func ReadHeader(src []byte) (Header, error) {
	var h Header
	jfif, adobe := false, -1
	for s := (segments{src}); ; {
		switch marker, body := s.next(); {
		case marker == 0 || marker == markerEOI:
			return h, errHeader
		case marker == markerAPP0 && bytes.HasPrefix(body, []byte("JFIF\x00")):
			jfif = true
		case marker == markerAPP1 && h.EXIF == nil && len(body) > 6 && string(body[:5]) == "Exif\x00":
			h.EXIF = body[6:]
		case marker == markerAPP14 && len(body) >= 12 && string(body[:5]) == "Adobe":
			adobe = int(body[11])
		case isFrame(marker):
			if h.Components != nil || !h.readFrame(marker, body) {
				return h, errHeader
			}
		case marker == markerSOS:
			if h.Components == nil || len(body) == 0 {
				return h, errHeader
			}
			h.Buffered = h.Progressive || int(body[0]) < len(h.Components)
			h.Plain = h.Plain && isGrayOrYCbCr(h.Components, jfif, adobe)
			return h, nil
		}
	}
}

// isGrayOrYCbCr guesses as libjpeg does. adobe is the transform that Adobe's segment names, or -1.
func isGrayOrYCbCr(c []Component, jfif bool, adobe int) bool {
	if len(c) != 3 {
		return len(c) == 1
	}
	namedRGB := adobe < 0 && c[0].ID == 'R' && c[1].ID == 'G' && c[2].ID == 'B'
	isRGB := adobe == 0 || namedRGB
	return jfif || !isRGB
}

func (h *Header) readFrame(marker byte, body []byte) bool {
	if len(body) < 9 || body[5] > 4 || len(body) != 6+3*int(body[5]) {
		return false
	}
	h.H, h.W = int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	h.Progressive = marker&3 == 2
	h.Plain = marker <= markerSOF2 && body[0] == 8
	h.Components = make([]Component, body[5])
	for i := range h.Components {
		spec := body[6+3*i:]
		c := Component{ID: spec[0], H: int(spec[1] >> 4), V: int(spec[1] & 15), table: spec[2]}
		if c.H < 1 || c.H > 4 || c.V < 1 || c.V > 4 || c.table > 3 {
			return false
		}
		if len(h.Components) == 1 {
			c.H, c.V = 1, 1 // a lone component is never interleaved
		}
		h.Components[i], h.MaxH, h.MaxV = c, max(h.MaxH, c.H), max(h.MaxV, c.V)
	}
	return h.W > 0 && h.H > 0
}

// CountScans stops at one more than MaxScans. end is the place of the file's end marker,
// or -1 if it did not reach one.
func CountScans(src []byte) (scans, end int) {
	for s := (segments{src}); scans <= MaxScans; {
		switch marker, _ := s.next(); marker {
		case 0:
			return scans, -1
		case markerEOI:
			return scans, len(src) - len(s.rest) - 1
		case markerSOS:
			scans++
		}
	}
	return scans, -1
}

// Sound reports whether a reader that goes on past the last pixel, as Pillow
// does, reaches the end marker and meets nothing on the way that it refuses, or
// that has it turn the picture.
func (h *Header) Sound(src []byte) bool {
	s := segments{src}
	const mostNotes = 1024 // which bounds the memory of judging them
	scanned, notes := false, 0
	for {
		marker, _ := s.next()
		switch {
		case marker == markerEOI:
			return notes <= mostNotes && metadataSound(src)
		case marker == markerCOM, marker >= markerAPP0 && marker <= markerAPP15:
			notes++
		case scanned && !h.Buffered: // the one scan was all
			return false
		case marker == markerSOS:
			scanned = true
		case marker == markerDHT, marker == markerDAC, marker == markerDQT, marker == markerDRI:
		case scanned || !isFrame(marker):
			return false
		}
	}
}
