package container

import (
	"bytes"
	"encoding/hex"
	"io"

	"github.com/klauspost/compress/zlib"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
)

// Pillow's limits: on one inflated profile or text, and on all text together.
const (
	maxInflatedChunk = 1 << 20
	maxText          = 64 << 20
)

// Sound reports whether a strict reader such as Pillow takes every chunk, those
// that a decoder passes over included. None may have it turn the picture. It does not
// look into the pixels.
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
		if !ok || textSize > maxText || !harmless(kind, body, text) {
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

// harmless judges a chunk that may hold metadata, given its content.
func harmless(name string, body, text []byte) bool {
	if name != "tEXt" && name != "zTXt" && name != "iTXt" {
		return name != "eXIf" || harmlessEXIF(body)
	}
	keyword, _, _ := bytes.Cut(body, []byte{0})
	switch string(keyword) {
	case "XML:com.adobe.xmp":
		return !exif.XMPTurns(text)
	case "Raw profile type exif": // ImageMagick's: three lines, and then hex digits
		for range 3 {
			_, text, _ = bytes.Cut(text, []byte("\n"))
		}
		data, err := hex.AppendDecode(nil, bytes.ReplaceAll(text, []byte("\n"), nil))
		return err == nil && harmlessEXIF(data)
	case "exif", "xmp", "interlace", "bbox", "default_image", "transparency":
		return false // Pillow keeps its own notes under these names, among the texts
	}
	return true
}

func harmlessEXIF(data []byte) bool {
	ok, _ := exif.Harmless(data)
	return ok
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
		if len(rest) < 2 {
			return nil, true
		}
		_, text, _ = bytes.Cut(rest[2:], zero)
		_, text, _ = bytes.Cut(text, zero)
		if rest[0] == 0 {
			return text, true
		}
		text = inflate(text)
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
