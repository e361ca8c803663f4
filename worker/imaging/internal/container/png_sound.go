package container

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/zlib"
)

// Pillow's limits: on one inflated profile or text, and on all text together.
const (
	maxInflatedChunk = 1 << 20
	maxText          = 64 << 20
)

// Sound reports whether a strict reader such as Pillow takes every chunk, those
// that a decoder passes over included. It does not look into the pixels.
func (p *PNG) Sound() bool {
	var previous string
	hasData := false
	textSize := 0
	for name, body := range pngChunks(p.chunks) {
		kind := string(name)
		repeatsHeader := kind == "IHDR" && previous != ""
		splitsData := kind == "IDAT" && hasData && previous != kind
		if repeatsHeader || splitsData || !checksumHolds(name, body) || !p.wellFormed(kind, body) {
			return false
		}
		text, ok := content(kind, body)
		textSize += len(text)
		if !ok || textSize > maxText {
			return false
		}
		hasData = hasData || kind == "IDAT"
		previous = kind
	}
	return p.ended
}

// wellFormed checks a chunk's name, and the length of those that Pillow parses.
func (p *PNG) wellFormed(name string, body []byte) bool {
	switch name {
	case "PLTE":
		return len(body) <= 3*256 && len(body)%3 == 0
	case "gAMA":
		return len(body) == 4
	case "cHRM":
		return len(body) == 32
	case "sRGB":
		return len(body) == 1
	case "pHYs":
		return len(body) == 9
	case "fcTL", "fdAT":
		return p.Animated
	}
	for _, c := range []byte(name) {
		if lower := c | 0x20; lower < 'a' || lower > 'z' {
			return false
		}
	}
	return true
}

// content returns a chunk's text or profile, inflated, and whether Pillow goes on after it.
func content(name string, body []byte) (text []byte, ok bool) {
	zero := []byte{0}
	_, rest, _ := bytes.Cut(body, zero) // after the keyword
	switch name {
	case "tEXt":
		return rest, true
	case "iCCP", "zTXt": // the method and the stream
		stream, deflated := bytes.CutPrefix(rest, zero)
		if !deflated {
			return nil, false
		}
		text = inflate(stream)
	case "iTXt": // a flag, the method, a language, a keyword and the text
		if len(rest) < 2 || rest[0] == 0 {
			return rest, true
		}
		_, rest, _ = bytes.Cut(rest[2:], zero)
		_, stream, _ := bytes.Cut(rest, zero)
		text = inflate(stream)
	}
	return text, len(text) <= maxInflatedChunk
}

// inflate stops just past maxInflatedChunk.
func inflate(stream []byte) []byte {
	z, err := zlib.NewReader(bytes.NewReader(stream))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(z, maxInflatedChunk+1)) // Pillow passes over a broken stream
	return text
}
