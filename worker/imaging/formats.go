package imaging

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/bmp"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/gif"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// header is what is known of a file before any pixel is decoded.
type header struct {
	w, h        int // as stored
	orientation raster.Orientation
	codedPixels int64 // how many the decoder makes room for, if more than w by h
	// quick is tried first, if there is one. It may leave the file to general, with
	// native.ErrIrregular.
	quick, general *decoder
	byRows         bool // they go through decodeRows
	jpeg           *jpegfile.Header
	// sound reports whether Pillow takes the file's structure and shows it as stored, so
	// that its bytes may be kept. It is set for the formats that are also written.
	sound func() bool
	// profile returns the ICC profile, which counts only if it is for so many channels.
	// It is nil for a format that has none.
	profile  func() []byte
	channels int
}

// decoder is one way to read a file. Its memory includes the planes.
type decoder struct {
	memory func(*task) footprint
	decode func(*task) (*raster.Image, error)
}

// fixedDecoder takes the same memory whatever the task.
func fixedDecoder(memory footprint, decode func(*task) (*raster.Image, error)) *decoder {
	return &decoder{func(*task) footprint { return memory }, decode}
}

// first returns the decoder to try first.
func (h *header) first() *decoder { return cmp.Or(h.quick, h.general) }

// detect returns a file's extension. It goes by content alone: names and
// content types often lie.
func detect(src []byte) string {
	switch {
	case hasAt(src, 0, "\xff\xd8\xff"):
		return "jpg"
	case hasAt(src, 0, container.PNGSignature):
		return "png"
	case hasAt(src, 0, "RIFF") && hasAt(src, 8, "WEBP"):
		return "webp"
	case hasAt(src, 0, "GIF87a", "GIF89a"):
		return "gif"
	case container.IsAVIF(src):
		return "avif"
	case hasAt(src, 0, "BM") && hasAt(src, 15, "\x00\x00\x00"):
		return "bmp"
	case hasAt(src, 0, "II*\x00", "MM\x00*"):
		return "tiff"
	}
	return ""
}

var openers = map[string]func(src []byte) (header, error){
	"jpg": openJPEG, "png": openPNG, "webp": openWebP, "gif": openGIF, "avif": openAVIF, "bmp": openBMP, "tiff": openTIFF,
}

func open(extension string, src []byte) (header, error) {
	if extension == "" {
		return header{}, undetected(src)
	}
	return openers[extension](src)
}

// unread is the error for a sound kind of picture that we have no decoder for.
func unread(format string) error { return rowError(row.UnreadFormat(format)) }

// undetected returns the error for a file that detect does not know. It looks no further
// than signatureBytes.
func undetected(src []byte) error {
	switch {
	case hasAt(src, 0, "\xff\x4f\xff\x51") || hasAt(src, 4, "jP  \r\n"):
		return unread("JPEG 2000")
	case hasAt(src, 0, "\xff\x0a") || hasAt(src, 4, "JXL \r\n"):
		return unread("JPEG XL")
	case hasAt(src, 0, "II\xbc"):
		return unread("JPEG XR")
	case hasAt(src, 0, "II+\x00", "MM\x00+"):
		return unread("BigTIFF")
	case hasAt(src, 4, "ftyphei", "ftyphev", "ftypmif1", "ftypmsf1"):
		return unread("HEIC")
	case hasAt(src, 0, "\x00\x00\x01\x00") && hasAt(src, 5, "\x00") && !hasAt(src, 4, "\x00"): // and up to 255 icons
		return unread("ICO")
	case hasAt(src, 0, "8BPS"):
		return unread("PSD")
	case hasAt(src, 0, "%PDF-"):
		return unread("PDF")
	case isSVG(src[:min(len(src), signatureBytes)]):
		return unread("SVG")
	}
	return errDecode
}

func isSVG(start []byte) bool {
	start = bytes.ToLower(bytes.TrimLeft(start, "\ufeff \t\r\n"))
	names := func(root string) bool {
		return bytes.Contains(start, []byte("<"+root)) || bytes.Contains(start, []byte("<!doctype "+root))
	}
	return hasAt(start, 0, "<") && names("svg") && !names("html")
}

// hasAt reports whether any of the magics stands at an offset.
func hasAt(src []byte, offset int, magics ...string) bool {
	return slices.ContainsFunc(magics, func(magic string) bool {
		return len(src) >= offset+len(magic) && string(src[offset:offset+len(magic)]) == magic
	})
}

// EXIF returns a file's EXIF data as a JSON object of strings, with the keys and
// values that Python's exifread gives. It is "{}" if there is none to be read.
// No input is known to make it panic, and it recovers from nothing.
func EXIF(src []byte) string {
	// A broken picture may still have its EXIF data, so errors do not matter.
	var data []byte
	switch detect(src) {
	case "jpg":
		h, _ := jpegfile.ReadHeader(src)
		data = h.EXIF
	case "png":
		f, _ := container.ReadPNG(src)
		data = f.EXIF
	case "webp":
		f, _ := container.ReadWebP(src)
		data = f.EXIF
	case "avif":
		data = container.ReadAVIF(src).EXIF
	case "tiff":
		data = src
	}
	return exif.JSON(data)
}

func orientation(data []byte) raster.Orientation {
	return raster.EXIFOrientation(exif.Number(data, exif.Orientation))
}

func openGIF(src []byte) (header, error) {
	f, err := gif.Read(src)
	if err != nil {
		return header{}, err
	}
	decode := func(t *task) (*raster.Image, error) { return f.Decode(t.arena) }
	return header{w: f.W, h: f.H, general: fixedDecoder(footprint{direct: 3*padded(f.W, f.H) + int64(len(src))}, decode)}, nil
}

func openBMP(src []byte) (header, error) {
	f, err := bmp.Read(src)
	if err != nil {
		return header{}, err
	}
	decode := func(t *task) (*raster.Image, error) { return f.Decode(t.arena) }
	return header{w: f.W, h: f.H, general: fixedDecoder(footprint{direct: 3 * padded(f.W, f.H)}, decode)}, nil
}
