package container

import (
	"encoding/binary"
	"image"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
)

// WebP is what a WebP file's chunks say.
type WebP struct {
	W, H int
	// Frame is where the first frame lies on the canvas.
	Frame    image.Rectangle
	Animated bool
	Lossless bool
	EXIF     []byte
	Profile  []byte
	// Sound says that the file is as long as it claims, ends with a whole chunk
	// and agrees with itself on the size. libwebp's demuxer refuses any other. It also
	// has no metadata at which Pillow stops, or by which it turns the picture.
	Sound bool

	alpha, pixels []byte // the first frame's chunks
	harmful       bool   // of the metadata
	cutName       string // the last chunk, if it is not whole
	cutBody       []byte
}

// ReadWebP reads a file that starts with a RIFF header. With an error it still
// returns any EXIF data.
func ReadWebP(src []byte) (*WebP, error) {
	w := new(WebP)
	claimed := max(12, 8+int64(binary.LittleEndian.Uint32(src[4:])))
	whole := w.readChunks(src[12:min(int64(len(src)), claimed)], false)
	size := frameSize(w.pixels, w.Lossless)
	w.Frame.Max = w.Frame.Min.Add(size)
	sizesAgree := w.W == 0 || size == image.Pt(w.W, w.H)
	w.Sound = whole && sizesAgree && claimed <= int64(len(src)) && !w.harmful
	if !w.Animated {
		w.W, w.H = size.X, size.Y
	}
	cutAnimation := w.Animated && !whole
	if w.Frame.Empty() || !w.Frame.In(image.Rect(0, 0, w.W, w.H)) || cutAnimation {
		return w, errBroken
	}
	return w, nil
}

// WebPSizeAtStart returns the size that ReadWebP gives for the whole file, or 0 if its
// start does not settle that.
func WebPSizeAtStart(start []byte) image.Point {
	w := new(WebP)
	w.readChunks(start[12:], false)
	cutInFirstFrame := w.pixels == nil && w.cutName == "ANMF"
	switch {
	case w.Animated || cutInFirstFrame:
		return image.Pt(w.W, w.H)
	case w.pixels == nil && isPixels(w.cutName):
		return frameSize(w.cutBody, w.cutName == "VP8L")
	}
	return frameSize(w.pixels, w.Lossless)
}

func isPixels(chunk string) bool { return chunk == "VP8 " || chunk == "VP8L" }

// frameSize reads the start of a frame's pixels, and returns 0 if that is too short.
func frameSize(pixels []byte, lossless bool) image.Point {
	le := binary.LittleEndian
	switch {
	case lossless && len(pixels) >= 5:
		packed := int(le.Uint32(pixels[1:]))
		return image.Pt(packed&0x3fff+1, packed>>14&0x3fff+1)
	case !lossless && len(pixels) >= 10:
		return image.Pt(int(le.Uint16(pixels[6:])&0x3fff), int(le.Uint16(pixels[8:])&0x3fff))
	}
	return image.Point{}
}

// readChunks reports whether the last chunk is whole.
func (w *WebP) readChunks(rest []byte, inFrame bool) bool {
	for len(rest) >= 8 {
		end := 8 + int64(binary.LittleEndian.Uint32(rest[4:]))
		if end > int64(len(rest)) {
			w.cutName, w.cutBody = string(rest[:4]), rest[8:]
			return false
		}
		switch name, body := string(rest[:4]), rest[8:end]; {
		case name == "EXIF":
			w.EXIF = body
			w.harmful = w.harmful || !harmlessEXIF(body)
		case name == "XMP ":
			w.harmful = w.harmful || exif.XMPTurns(body)
		case w.pixels != nil:
		case name == "ICCP":
			w.Profile = body
		case name == "VP8X" && len(body) >= 10:
			w.W, w.H = uint24(body[4:])+1, uint24(body[7:])+1
		case name == "ALPH":
			w.alpha = body
		case isPixels(name):
			w.pixels, w.Lossless = body, name == "VP8L"
		case name == "ANMF" && len(body) >= 16 && !inFrame:
			w.Animated, w.Frame.Min = true, image.Pt(2*uint24(body), 2*uint24(body[3:]))
			w.readChunks(body[16:], true)
		}
		rest = rest[min(end+end&1, int64(len(rest))):]
	}
	return true
}

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

// OpaqueLossy reports whether the first frame is VP8 with no alpha.
func (w *WebP) OpaqueLossy() bool { return !w.Lossless && w.alpha == nil }

// MayHaveAlpha reports whether the first frame claims to use alpha.
func (w *WebP) MayHaveAlpha() bool {
	if w.Lossless {
		return w.pixels[4]&0x10 != 0
	}
	return w.alpha != nil
}

// PixelBytes is the size of the first frame's colours, without alpha and metadata.
func (w *WebP) PixelBytes() int { return len(w.pixels) }

// StillSize is the most that AppendStill appends.
func (w *WebP) StillSize() int { return 64 + len(w.alpha) + len(w.pixels) }

// AppendStill appends the first frame as a file of its own, with nothing else
// for a decoder to disagree about.
func (w *WebP) AppendStill(dst []byte) []byte {
	chunk := func(name string, body []byte) {
		dst = binary.LittleEndian.AppendUint32(append(dst, name...), uint32(len(body)))
		dst = append(dst, body...)
		if len(body)%2 == 1 {
			dst = append(dst, 0)
		}
	}
	start := len(dst)
	dst = append(dst, "RIFF\x00\x00\x00\x00WEBP"...)
	switch x, y := w.Frame.Dx()-1, w.Frame.Dy()-1; {
	case w.Lossless:
		chunk("VP8L", w.pixels)
	case w.alpha != nil:
		const hasAlpha = 0x10
		chunk("VP8X", []byte{hasAlpha, 0, 0, 0, byte(x), byte(x >> 8), 0, byte(y), byte(y >> 8), 0})
		chunk("ALPH", w.alpha)
		fallthrough
	default:
		chunk("VP8 ", w.pixels)
	}
	binary.LittleEndian.PutUint32(dst[start+4:], uint32(len(dst)-start-8))
	return dst
}
