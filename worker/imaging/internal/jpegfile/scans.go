package jpegfile

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Padding is the number of zero bytes that follow a scan's data: more than one
// block can take, so that a decoder need check for the end only once a block.
const Padding = 512

// Huffman is a code as a file gives it: the number of codes of each length from
// 1 to 16, then the symbols. The lengths are checked to form a prefix code.
type Huffman []byte

// Scan is one pass over one or all components.
type Scan struct {
	Components []int // indexes into Header.Components
	DC, AC     [3]Huffman
	// First and Last are the band of coefficients, in zigzag order. Shift is the
	// lowest bit sent, and Refines says that the higher ones came before.
	First, Last, Shift int
	Refines            bool
	Restart            int // units between restart markers, or 0

	coded []byte
}

// Body is everything needed to decode a regular file.
type Body struct {
	Quant [3][64]uint16 // by component, in zigzag order
	Scans []Scan
}

// tables holds what the segments so far have defined.
type tables struct {
	huffman [2][4]Huffman
	quant   [4][]byte // 64 or 128 bytes
	restart int
}

// ReadBody lists the scans of a regular file: 8-bit grey or YCbCr, Huffman
// coded, with one baseline scan or a valid progression, and with an end. For
// any other it returns nil, and a general decoder must try.
func (h *Header) ReadBody(src []byte) *Body {
	baselineInParts := h.Buffered && !h.Progressive
	if !h.Plain || baselineInParts {
		return nil
	}
	var (
		t    tables
		b    Body
		sent progress
	)
	for s := (segments{src}); ; {
		switch marker, body := s.next(); marker {
		case 0:
			return nil
		case markerDHT:
			if !t.readHuffman(body) {
				return nil
			}
		case markerDQT:
			if len(b.Scans) > 0 || !t.readQuant(body) {
				return nil
			}
		case markerDRI:
			if len(body) != 2 {
				return nil
			}
			t.restart = int(binary.BigEndian.Uint16(body))
		case markerSOS:
			scan, ok := h.readScan(body, &t)
			end := scanEnd(s.rest)
			if !ok || end < 0 || len(b.Scans) == MaxScans || !sent.add(&scan) {
				return nil
			}
			scan.coded, s.rest = s.rest[:end], s.rest[end:]
			b.Scans = append(b.Scans, scan)
			if !h.Progressive {
				return h.finish(&b, &t)
			}
		case markerEOI:
			if len(b.Scans) == 0 {
				return nil
			}
			return h.finish(&b, &t)
		}
	}
}

func (h *Header) finish(b *Body, t *tables) *Body {
	for i, c := range h.Components {
		table := t.quant[c.table]
		if table == nil || !slices.ContainsFunc(b.Scans, func(s Scan) bool { return slices.Contains(s.Components, i) }) {
			return nil
		}
		for k := range 64 {
			if len(table) == 64 {
				b.Quant[i][k] = uint16(table[k])
			} else {
				b.Quant[i][k] = binary.BigEndian.Uint16(table[2*k:])
			}
		}
	}
	return b
}

func (t *tables) readQuant(body []byte) bool {
	for len(body) > 0 {
		wide, id := body[0]>>4, body[0]&15
		end := 1 + 64<<(wide&1)
		if wide > 1 || id > 3 || len(body) < end {
			return false
		}
		t.quant[id], body = body[1:end], body[end:]
	}
	return true
}

func (t *tables) readHuffman(body []byte) bool {
	for len(body) > 0 {
		class, id := body[0]>>4, body[0]&15
		if len(body) < 17 || class > 1 || id > 3 {
			return false
		}
		symbols, space := 0, 0
		for i, n := range body[1:17] {
			symbols += int(n)
			space += int(n) << (15 - i)
		}
		if symbols > 256 || space >= 1<<16 || len(body) < 17+symbols {
			return false
		}
		t.huffman[class][id], body = body[1:17+symbols], body[17+symbols:]
	}
	return true
}

func (h *Header) readScan(body []byte, t *tables) (s Scan, ok bool) {
	if len(body) < 6 || len(body) != 4+2*int(body[0]) || int(body[0]) > len(h.Components) {
		return s, false
	}
	n, tail := int(body[0]), body[len(body)-3:]
	s = Scan{Last: 63, Restart: t.restart}
	if h.Progressive {
		s.First, s.Last, s.Shift, s.Refines = int(tail[0]), int(tail[1]), int(tail[2]&15), tail[2]>>4 != 0
		isDC := s.First == 0 && s.Last == 0
		isAC := s.First > 0 && s.First <= s.Last && s.Last <= 63 && n == 1
		validBand := isDC || isAC
		skipsBits := s.Refines && int(tail[2]>>4) != s.Shift+1
		if !validBand || s.Shift > 13 || skipsBits {
			return s, false
		}
	}
	blocks, previous := 0, -1
	for i := range n {
		id, dc, ac := body[1+2*i], body[2+2*i]>>4, body[2+2*i]&15
		c := slices.IndexFunc(h.Components, func(c Component) bool { return c.ID == id })
		if c <= previous || dc > 3 || ac > 3 {
			return s, false
		}
		if s.First == 0 && !s.Refines {
			s.DC[i] = t.huffman[0][dc]
			if s.DC[i] == nil {
				return s, false
			}
		}
		if s.Last > 0 {
			s.AC[i] = t.huffman[1][ac]
			if s.AC[i] == nil {
				return s, false
			}
		}
		s.Components, previous = append(s.Components, c), c
		blocks += h.Components[c].H * h.Components[c].V
	}
	return s, n == 1 || blocks <= 10
}

// progress holds 1 + the lowest bit sent so far of each coefficient.
type progress [3][64]int8

// add reports whether a scan sends the bits that are due next.
func (p *progress) add(s *Scan) bool {
	var due int8
	if s.Refines {
		due = int8(s.Shift) + 2
	}
	for _, c := range s.Components {
		if s.First > 0 && p[c][0] == 0 {
			return false
		}
		for k := s.First; k <= s.Last; k++ {
			if p[c][k] != due {
				return false
			}
			p[c][k] = int8(s.Shift) + 1
		}
	}
	return true
}

// scanEnd returns the place of the marker that ends coded data, or -1 if there
// is none or the restart markers are out of order.
func scanEnd(data []byte) int {
	restarts := byte(0)
	for at := 0; ; at += 2 {
		skip := bytes.IndexByte(data[at:], 0xff)
		at += skip
		if skip < 0 || at+1 == len(data) {
			return -1
		}
		switch next := data[at+1]; {
		case next == 0:
		case next == markerRST0+restarts%8:
			restarts++
		case next&^7 == markerRST0:
			return -1
		default:
			return at
		}
	}
}

// Size returns the room that Unstuff needs.
func (s *Scan) Size() int { return len(s.coded) + Padding }

// Unstuff copies the scan's bits to dst without their stuffed bytes and restart
// markers, and returns them. Padding zeros follow in dst.
func (s *Scan) Unstuff(dst []byte) []byte {
	n := 0
	for rest := s.coded; ; {
		at := bytes.IndexByte(rest, 0xff)
		if at < 0 {
			n += copy(dst[n:], rest)
			clear(dst[n:][:Padding])
			return dst[:n]
		}
		n += copy(dst[n:], rest[:at+1])
		if rest[at+1] != 0 {
			n--
		}
		rest = rest[at+2:]
	}
}
