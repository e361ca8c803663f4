package imaging

import (
	"context"
	"errors"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/profile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// cheapDetail is what a viewer gets at least, where no result sets the scale of a
// decode. Less would save little.
const cheapDetail = 256

// colorDetail is the same for chroma, if the viewer looks at it.
const colorDetail = 64

// task is the work on one picture.
type task struct {
	*Processor
	*workspace
	source
	data      []byte
	extension string
	boxes     []Box
	viewer    Viewer // until it has seen the picture
	viewOnly  bool   // there is no result
	layout    layout // of the upright picture
	keep      bool   // the file itself is the result, if it decodes and hides nothing
	// transform is set if the colours are to be converted.
	transform *profile.Transform
	// spectra are those of a JPEG file's channels, once it has been decoded.
	spectra *[3]native.Spectrum
}

// run does the task within the budget. A file goes first to its quick decoder, which
// often needs far less memory.
func (t *task) run(ctx context.Context, dst []byte) (Picture, error) {
	pic, err := t.attempt(ctx, dst, t.first())
	if errors.Is(err, native.ErrIrregular) {
		return t.attempt(ctx, dst, t.general)
	}
	return pic, err
}

// attempt decodes a JPEG file a second time if it proves too fine for its reduction.
func (t *task) attempt(ctx context.Context, dst []byte, d *decoder) (pic Picture, err error) {
	again := false
	err = t.budget.spend(ctx, t.footprint(d), func() error {
		t.workspace = t.borrow()
		defer t.recycle(t.workspace)
		m, scans, err := t.begin(d)
		if err != nil {
			return err
		}
		pic, err = t.finish(dst, m, scans)
		again = err == nil && t.tooCoarse(scans)
		return err
	})
	if again {
		return t.attempt(ctx, dst, d)
	}
	return pic, err
}

// begin returns a picture that is decoded, or whose scans are yet to be.
func (t *task) begin(d *decoder) (*raster.Image, *native.Scans, error) {
	if d == ownScans {
		m, scans := native.PlanJPEG(t.arena, t.data, t.jpeg, t.shrink)
		if m == nil {
			return nil, nil, native.ErrIrregular
		}
		t.probe(scans)
		return m, scans, nil
	}
	m, err := d.run(t)
	if errors.Is(err, native.ErrIrregular) {
		return nil, nil, err
	}
	if err != nil || m.W != t.w || m.H != t.h {
		return nil, nil, causeOf(err)
	}
	return m, nil, nil
}

// mayKeep reports whether the options and the file's structure let its bytes be
// kept.
func (t *task) mayKeep() bool {
	if !t.layout.unchanged() || len(t.boxes) > 0 {
		return false
	}
	if t.options.KeepAny {
		return t.sound == nil || t.sound()
	}
	return t.options.SkipReencode && t.extension == t.options.Format && t.upright() && t.sound()
}

func (t *task) upright() bool { return t.orientation == raster.Orientation{} }

// direct reports whether YCbCr planes can be resized straight into the encoder's.
func (t *task) direct() bool { return t.options.lossy() && t.upright() && t.transform == nil }

func (t *task) filter() raster.Filter {
	if t.layout.shrinks() {
		return t.down
	}
	return t.up
}

// finish makes the result from a picture that is decoded, or whose scans are
// yet to be.
func (t *task) finish(dst []byte, m *raster.Image, scans *native.Scans) (pic Picture, err error) {
	if t.viewer.See != nil {
		if err := t.show(m, scans); err != nil {
			return Picture{}, err
		}
		scans = nil
	}
	if t.viewOnly {
		return Picture{}, nil
	}
	l := t.layout
	pic = Picture{
		Extension: t.options.Format,
		Width:     l.x.Canvas, Height: l.y.Canvas, OriginalWidth: l.x.Source, OriginalHeight: l.y.Source,
		Turn: turnOf(t.orientation, t.w, t.h), Fit: l.transform(),
	}
	mustFlatten := m.Flattened && !t.options.KeepAny
	if t.keep && !mustFlatten && !m.Flawed {
		pic.Data, pic.Extension = t.data, t.extension
		_, err = t.codec.Run(t.arena, native.Work{Scans: scans})
	} else {
		pic.Data, err = t.render(dst, m, scans)
	}
	if err != nil {
		return Picture{}, err
	}
	return pic, nil
}

func (t *task) render(dst []byte, m *raster.Image, scans *native.Scans) ([]byte, error) {
	model := t.outputModel(m.Model)
	if t.direct() && m.Model == model {
		return t.encodeLossy(dst, m, scans, t.layout, len(t.boxes) > 0)
	}
	resize, border := t.layout.split(t.orientation)
	m, err := t.resizeToSRGB(m, scans, resize)
	if err != nil {
		return nil, err
	}
	if err := t.blur(m, resize); err != nil {
		return nil, err
	}
	m = t.inModel(m.Upright(t.arena, t.orientation), model)
	if t.options.lossy() {
		return t.encodeLossy(dst, m, nil, border, false)
	}
	m, err = t.resize(m, nil, border, raster.Area)
	if err != nil {
		return nil, err
	}
	if t.options.Format == "png" {
		return encodePNG(t.arena, dst, m, t.options.Quality)
	}
	return t.encodeWebP(dst, m)
}

func (t *task) encodeWebP(dst []byte, m *raster.Image) ([]byte, error) {
	dst, err := native.EncodeWebP(t.arena, dst, m, t.options.Quality)
	if err != nil {
		return nil, errEncode
	}
	return dst, nil
}

// outputModel keeps grey grey, unless it gets a coloured border.
func (t *task) outputModel(from raster.Model) raster.Model {
	c := t.options.BorderColor
	switch staysGray := from == raster.Gray && (c.R == c.G && c.G == c.B || !t.layout.bordered()); {
	case staysGray && t.options.Format != "webp": // which has no grey
		return raster.Gray
	case t.options.lossy():
		return raster.YCbCr
	}
	return raster.RGB
}

func (t *task) place(dst, src *raster.Image, l layout, f raster.Filter) []raster.Resample {
	return raster.Place(t.arena, dst, src, l.x, l.y, f, src.Model.Samples(t.options.BorderColor))
}

// resize returns a new picture, with no subsampling.
func (t *task) resize(m *raster.Image, scans *native.Scans, l layout, f raster.Filter) (*raster.Image, error) {
	out := raster.NewImage(t.arena, m.Model, l.x.Canvas, l.y.Canvas)
	_, err := t.codec.Run(t.arena, native.Work{Scans: scans, Resample: t.place(out, m, l, f)})
	return out, err
}

// encodeLossy decodes any scans, resizes to 4:2:0 and encodes. A JPEG with no blur takes one call.
func (t *task) encodeLossy(dst []byte, m *raster.Image, scans *native.Scans, l layout, blurs bool) ([]byte, error) {
	out := raster.New420(t.arena, l.x.Canvas, l.y.Canvas)
	out.Model = m.Model
	work := native.Work{Scans: scans, Resample: t.place(out, m, l, t.filter())}
	isWebP := t.options.Format == "webp"
	if blurs || isWebP {
		if _, err := t.codec.Run(t.arena, work); err != nil {
			return nil, err
		}
		work = native.Work{}
	}
	if blurs {
		if err := t.blur(out, l); err != nil {
			return nil, err
		}
	}
	if isWebP {
		t.codec.Mix(raster.Narrowing(out))
		return t.encodeWebP(dst, out)
	}
	work.Encode, work.Quality = out, t.options.Quality
	file, err := t.codec.Run(t.arena, work)
	if err != nil && !errors.Is(err, native.ErrIrregular) {
		err = errEncode
	}
	return append(dst, file...), err
}
