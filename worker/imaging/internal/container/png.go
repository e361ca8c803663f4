// Package container reads the chunks of PNG and WebP files and the boxes of AVIF
// files, without decoding any pixel.
package container

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
)

// PNGSignature starts every PNG file.
const PNGSignature = "\x89PNG\r\n\x1a\n"

var errBroken = errors.New("the file's structure is broken")

// PNG's colour types.
const (
	PNGGray       = 0
	PNGColor      = 2
	PNGPalette    = 3
	PNGGrayAlpha  = 4
	PNGColorAlpha = 6
)

// PNG is what a PNG file's chunks say.
type PNG struct {
	W, H, Depth, Color    int
	Interlaced, Animated  bool
	Palette, Transparency []byte
	EXIF                  []byte
	// DataSize is the size of the zlib stream.
	DataSize int

	chunks  []byte
	profile []byte // the iCCP chunk
	ended   bool   // IEND follows the last chunk
}

// pngChunks yields the name and the body of each whole chunk. The name's
// capacity covers the body and the checksum.
func pngChunks(rest []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, body []byte) bool) {
		for len(rest) >= 12 {
			end := 8 + int64(binary.BigEndian.Uint32(rest))
			if end+4 > int64(len(rest)) || string(rest[4:8]) == "IEND" || !yield(rest[4:8], rest[8:end]) {
				return
			}
			rest = rest[end+4:]
		}
	}
}

// ReadPNG reads a file that starts with PNGSignature.
func ReadPNG(src []byte) (*PNG, error) {
	p := &PNG{chunks: src[len(PNGSignature):]}
	rest := p.chunks
	for name, body := range pngChunks(p.chunks) {
		rest = rest[12+len(body):]
		if p.Depth == 0 {
			if string(name) != "IHDR" || len(body) != 13 || body[8] == 0 || body[10] != 0 || body[11] != 0 || body[12] > 1 {
				break
			}
			p.W, p.H = int(binary.BigEndian.Uint32(body)), int(binary.BigEndian.Uint32(body[4:]))
			p.Depth, p.Color, p.Interlaced = int(body[8]), int(body[9]), body[12] == 1
		}
		switch string(name) {
		case "PLTE":
			p.Palette = body
		case "tRNS":
			p.Transparency = body
		case "eXIf":
			p.EXIF = body
		case "iCCP":
			p.profile = body
		case "acTL":
			p.Animated = true
		case "IDAT":
			p.DataSize += len(body)
		}
	}
	p.ended = len(rest) >= 12 && string(rest[4:8]) == "IEND"
	if p.DataSize == 0 {
		return p, errBroken
	}
	return p, nil
}

// Profile returns the ICC profile, as far as it inflates.
func (p *PNG) Profile() []byte {
	if p.profile == nil {
		return nil
	}
	profile, _ := content("iCCP", p.profile)
	return profile
}

// Channels returns the number of samples in a pixel.
func (p *PNG) Channels() int {
	switch p.Color {
	case PNGGrayAlpha:
		return 2
	case PNGColor:
		return 3
	case PNGColorAlpha:
		return 4
	}
	return 1
}

// IsGray reports whether the picture is grey, with or without alpha.
func (p *PNG) IsGray() bool { return p.Color == PNGGray || p.Color == PNGGrayAlpha }

// OpaqueStill reports whether the file has no alpha and no further frames.
func (p *PNG) OpaqueStill() bool {
	return p.Color < PNGGrayAlpha && p.Transparency == nil && !p.Animated
}

// AppendData appends the zlib stream, and checks the chunks that make the
// picture against their checksums.
func (p *PNG) AppendData(dst []byte) ([]byte, error) {
	for name, body := range pngChunks(p.chunks) {
		switch string(name) {
		case "IDAT":
			dst = append(dst, body...)
			fallthrough
		case "IHDR", "PLTE":
			if !checksumHolds(name, body) {
				return nil, errBroken
			}
		}
	}
	return dst, nil
}

// checksumHolds checks a chunk that pngChunks yielded.
func checksumHolds(name, body []byte) bool {
	end := len(name) + len(body)
	return crc32.ChecksumIEEE(name[:end]) == binary.BigEndian.Uint32(name[end:end+4])
}

// AppendPNGChunk appends a chunk with its length and checksum.
func AppendPNGChunk(dst []byte, name string, body []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	start := len(dst)
	dst = append(append(dst, name...), body...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[start:]))
}
