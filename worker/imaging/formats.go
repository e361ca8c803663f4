package imaging

import (
	"cmp"
	"image"
	"image/color"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/bmp"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/container"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/exif"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/gif"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// source is a file whose header has been read.
type source struct {
	w, h        int // as stored
	orientation raster.Orientation
	pixels      int64 // how many the decoder makes room for, if more than w by h
	// quick is tried first, if there is one. It may leave the file to general, with
	// native.ErrIrregular.
	quick, general *decoder
	jpeg           *jpegfile.Header
	png            *container.PNG // if our own decoder reads it
	// rowPlanes is the number of planes of a file that goes through decodeRows.
	rowPlanes int
	// sound reports whether Pillow takes the file's structure and shows it as stored, so
	// that its bytes may be kept. It is set for the formats that are also written.
	sound func() bool
	// profile returns the ICC profile, which counts only if it is for so many channels.
	// It is nil for a format that has none.
	profile  func() []byte
	channels int
}

// decoder is one way to read a file.
type decoder struct {
	// memory is what it takes, with its planes. What depends on the task is not counted
	// here: all of it for JPEG and our PNG decoder, and the planes of decodeRows.
	memory footprint
	run    func(*task) (*raster.Image, error)
}

// first returns the decoder to try first.
func (s *source) first() *decoder { return cmp.Or(s.quick, s.general) }

// detect returns a file's extension. It goes by content alone: names and
// content types often lie.
func detect(src []byte) string {
	at := func(offset int, magic string) bool { return hasAt(src, offset, magic) }
	switch {
	case at(0, "\xff\xd8\xff"):
		return "jpg"
	case at(0, container.PNGSignature):
		return "png"
	case at(0, "RIFF") && at(8, "WEBP"):
		return "webp"
	case at(0, "GIF87a") || at(0, "GIF89a"):
		return "gif"
	case container.IsAVIF(src):
		return "avif"
	case at(0, "BM") && at(15, "\x00\x00\x00"):
		return "bmp"
	case at(0, "II*\x00") || at(0, "MM\x00*"):
		return "tiff"
	}
	return ""
}

func open(extension string, src []byte) (source, error) {
	switch extension {
	case "jpg":
		return openJPEG(src)
	case "png":
		return openPNG(src)
	case "webp":
		return openWebP(src)
	case "gif":
		return openGIF(src)
	case "avif":
		return openAVIF(src)
	case "bmp":
		return openBMP(src)
	case "tiff":
		return openTIFF(src)
	}
	return source{}, undetected(src)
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

// ownScans is our JPEG decoder, which works in one call with the resize.
var ownScans = new(decoder)

func openJPEG(src []byte) (source, error) {
	h, err := jpegfile.ReadHeader(src)
	s := source{w: h.W, h: h.H, orientation: orientation(h.EXIF), jpeg: &h}
	s.sound = func() bool { return h.Sound(src) }
	s.profile, s.channels = func() []byte { return jpegfile.Profile(src) }, len(h.Components)
	s.general = &decoder{run: func(t *task) (*raster.Image, error) {
		if jpegfile.TooManyScans(src) {
			return nil, errScans
		}
		return t.codec.DecodeJPEG(t.arena, src, &h, t.shrink, t.needsInks())
	}}
	if Tuned && h.Plain() {
		s.quick = ownScans
	}
	return s, err
}

func openPNG(src []byte) (source, error) {
	f, err := container.ReadPNG(src)
	s := source{w: f.W, h: f.H, orientation: orientation(f.EXIF), sound: f.Sound, profile: f.Profile, channels: 3}
	if f.Color == container.PNGGray || f.Color == container.PNGGrayAlpha {
		s.channels = 1
	}
	model, byRows := native.PNGModel(f)
	if !byRows {
		s.general = &decoder{pngInGoFootprint(f), func(t *task) (*raster.Image, error) { return native.DecodePNGInGo(t.arena, src, f) }}
		return s, err
	}
	s.png, s.rowPlanes = f, model.Channels()
	s.general = pngByRows(f, false)
	if native.HasISAL {
		s.quick = pngByRows(f, true)
	}
	return s, err
}

func pngByRows(f *container.PNG, quick bool) *decoder {
	return &decoder{run: func(t *task) (*raster.Image, error) {
		rows, err := t.codec.PNGRows(t.arena, f, t.keep, quick)
		if err != nil {
			return nil, err
		}
		return t.decodeRows(rows)
	}}
}

func openWebP(src []byte) (source, error) {
	f, err := container.ReadWebP(src)
	s := source{w: f.W, h: f.H, orientation: orientation(f.EXIF)}
	s.sound = func() bool { return f.Sound }
	s.profile, s.channels = func() []byte { return f.Profile }, 3
	s.general = &decoder{webpFootprint(f), func(t *task) (*raster.Image, error) {
		m, err := t.codec.DecodeWebP(t.arena, f, t.needsDeblocking(f))
		if err != nil {
			return nil, err
		}
		m.Flattened = m.Flattened || f.Animated || f.MayHaveAlpha()
		return t.onCanvas(m, f.Frame.Min, f.W, f.H)
	}}
	return s, err
}

func openGIF(src []byte) (source, error) {
	f, err := gif.Read(src)
	if err != nil {
		return source{}, err
	}
	memory := footprint{direct: 3*padded(f.W, f.H) + int64(len(src))}
	return source{w: f.W, h: f.H, general: &decoder{memory, func(t *task) (*raster.Image, error) { return f.Decode(t.arena) }}}, nil
}

func openBMP(src []byte) (source, error) {
	f, err := bmp.Read(src)
	if err != nil {
		return source{}, err
	}
	memory := footprint{direct: 3 * padded(f.W, f.H)}
	return source{w: f.W, h: f.H, general: &decoder{memory, func(t *task) (*raster.Image, error) { return f.Decode(t.arena) }}}, nil
}

// onCanvas puts the first frame of an animation in its place, on white.
func (w *workspace) onCanvas(frame *raster.Image, at image.Point, width, height int) (*raster.Image, error) {
	if frame.W == width && frame.H == height {
		return frame, nil
	}
	x, y := raster.Whole(frame.W, frame.W), raster.Whole(frame.H, frame.H)
	x.Pad, x.Canvas, y.Pad, y.Canvas = at.X, width, at.Y, height
	m := raster.NewImage(w.arena, frame.Model, width, height)
	m.Flattened = true
	white := m.Model.Samples(color.RGBA{255, 255, 255, 255})
	_, err := w.codec.Run(w.arena, native.Work{Resample: raster.Place(w.arena, m, frame, x, y, raster.Area, white)})
	return m, err
}
