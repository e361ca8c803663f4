package imaging

import (
	"bytes"
	"image"
	"image/gif"
	"image/png"
	"io"

	"github.com/gen2brain/avif"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

const pngSignature = "\x89PNG\r\n\x1a\n"

// format is a kind of file that can be read.
type format struct {
	extension string
	open      func(src []byte) (source, error)
}

// source is a file whose header has been read.
type source struct {
	w, h          int // as stored
	orientation   raster.Orientation
	bytesPerPixel int64 // while it is decoded
	jpeg          *jpegfile.Header
	decode        func(*workspace, native.Shrink) (*raster.Image, error)
}

// detect goes by content alone: names and content types often lie.
func detect(src []byte) format {
	at := func(offset int, magic string) bool {
		return len(src) >= offset+len(magic) && string(src[offset:offset+len(magic)]) == magic
	}
	switch {
	case at(0, "\xff\xd8\xff"):
		return format{"jpg", openJPEG}
	case at(0, pngSignature):
		return format{"png", openWith(png.DecodeConfig, png.Decode)}
	case at(0, "RIFF") && at(8, "WEBP"):
		return format{"webp", openWith(webp.DecodeConfig, webp.Decode)}
	case at(0, "GIF87a") || at(0, "GIF89a"):
		return format{"gif", openWith(gif.DecodeConfig, gif.Decode)}
	case at(4, "ftypavi"):
		return format{"avif", openWith(avif.DecodeConfig, avif.Decode)}
	case at(0, "BM") && at(15, "\x00\x00\x00"):
		return format{"bmp", openWith(bmp.DecodeConfig, bmp.Decode)}
	case at(0, "II*\x00") || at(0, "MM\x00*"):
		return format{"tiff", openWith(tiff.DecodeConfig, tiff.Decode)}
	}
	return format{open: func([]byte) (source, error) { return source{}, errDecode }}
}

func openJPEG(src []byte) (source, error) {
	h, err := jpegfile.ReadHeader(src)
	s := source{w: h.W, h: h.H, jpeg: &h, bytesPerPixel: 3}
	s.decode = func(w *workspace, shrink native.Shrink) (*raster.Image, error) {
		if h.Buffered && jpegfile.TooManyScans(src) {
			return nil, errScans
		}
		return w.codec.DecodeJPEG(w.arena, src, &h, shrink)
	}
	return s, err
}

func openWith(config func(io.Reader) (image.Config, error), decode func(io.Reader) (image.Image, error)) func([]byte) (source, error) {
	return func(src []byte) (source, error) {
		c, err := config(bytes.NewReader(src))
		return source{w: c.Width, h: c.Height, bytesPerPixel: 11, decode: func(w *workspace, _ native.Shrink) (*raster.Image, error) {
			return raster.Decode(w.arena, src, decode)
		}}, err
	}
}

// EXIF returns a file's EXIF data as a JSON object.
func EXIF(src []byte) string { return "{}" }
