package imaging

import (
	"context"
	"errors"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/profile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// task is the work on one picture. Its steps follow in their order: read the header, plan,
// decode, show, and then keep the file, or resize, convert, blur, turn, frame and encode.
type task struct {
	*Processor
	*workspace
	header
	data, dst []byte
	extension string
	boxes     []Box
	viewer    Viewer // until it has seen the picture
	viewOnly  bool   // there is no result
	layout    layout // of the upright picture
	keep      bool   // the file itself is the result, if it decodes and hides nothing
	// transform is set if the colours are to be converted.
	transform *profile.Transform
	// scans are those of a JPEG file whose planes are yet to be filled, by execute.
	scans *native.Scans
	// spectra are those of a JPEG file's channels, once it has been decoded.
	spectra *[3]native.Spectrum
}

// Process makes the dataset's picture from the file src. The result's Data is
// appended to dst[:0], or is src itself when the bytes are kept.
//
// Any error but the context's means that the row has failed, and its text is a
// short, stable message for the dataset.
func (p *Processor) Process(ctx context.Context, dst, src []byte, boxes []Box) (pic Picture, err error) {
	defer func() {
		if recover() != nil { // a decoder that trips over a file costs only that row
			pic, err = Picture{}, errDecode
		}
	}()
	return p.ProcessWith(ctx, dst, src, boxes, Viewer{})
}

// ProcessWith is Process for a caller that looks at the pixels, or that recovers
// from panics itself. A panic passes through, once the picture's memory is free.
//
// A viewer does not change the result, though it may need more memory. So with
// Options.DisableReencoding a file that is broken, or too large for
// Options.MaxPixels, is kept and not shown. The zero Viewer is none.
func (p *Processor) ProcessWith(ctx context.Context, dst, src []byte, boxes []Box, viewer Viewer) (Picture, error) {
	if err := ctx.Err(); err != nil {
		return Picture{}, err
	}
	t := &task{Processor: p, data: src, dst: dst[:0], extension: detect(src), boxes: boxes, viewer: viewer}
	if p.options.DisableReencoding {
		return t.keepUnchecked(ctx)
	}
	if at := slices.IndexFunc(boxes, Box.Malformed); at >= 0 {
		return Picture{}, rowError(row.BoxCause(boxes[at][:]))
	}
	if err := t.readHeader(ctx); err != nil {
		return Picture{}, err
	}
	if err := t.plan(); err != nil {
		return Picture{}, err
	}
	t.findTransform()
	if viewer.See != nil {
		return t.runViewed(ctx)
	}
	return t.run(ctx)
}

// readHeader does so within the budget for AVIF, whose decoder copies the file.
func (t *task) readHeader(ctx context.Context) error {
	read := func() (err error) {
		t.header, err = open(t.extension, t.data)
		if err != nil || t.w < 1 || t.h < 1 {
			return causeOf(err)
		}
		return nil
	}
	if t.extension == "avif" {
		return t.budget.spend(ctx, avifFileFootprint(t.data), read)
	}
	return read()
}

// plan checks a picture by its header and lays it out, before any pixel is decoded.
func (t *task) plan() error {
	w, h, o := t.w, t.h, &t.options
	if !o.Orient {
		t.orientation = raster.Orientation{}
	}
	if t.orientation.Swap {
		w, h = h, w
	}
	switch {
	case o.DisableReencoding: // which applies no filter
	case min(w, h) < o.MinSize:
		return errSmall
	case o.MaxArea > 0 && float64(w)*float64(h) > o.MaxArea:
		return errArea
	case o.MaxAspectRatio > 0 && float64(max(w, h))/float64(min(w, h)) > o.MaxAspectRatio:
		return errAspect
	}
	if max(w, h) > maxPNGSide || o.tooManyPixels(max(int64(w)*int64(h), t.codedPixels)) {
		return errPixels
	}
	if o.DisableReencoding {
		return nil
	}
	var fits bool
	t.layout, fits = t.layoutOf(w, h)
	if !fits {
		return errSmall
	}
	if w, h := t.layout.x.Canvas, t.layout.y.Canvas; max(w, h) > t.maxSide || o.tooManyPixels(int64(w)*int64(h)) {
		return errOutputPixels
	}
	t.keep = t.mayKeep()
	return nil
}

// mayKeep reports whether the options and the file's structure let its bytes be kept.
func (t *task) mayKeep() bool {
	if !t.layout.unchanged() || len(t.boxes) > 0 {
		return false
	}
	if t.options.KeepAny {
		return t.sound == nil || t.sound()
	}
	return t.options.SkipReencode && t.extension == t.options.Format && t.upright() && t.sound()
}

// findTransform passes over a profile of another kind than the picture, as browsers do.
func (t *task) findTransform() {
	if !t.options.ToSRGB || t.profile == nil {
		return
	}
	transform := t.profiles.Transform(t.profile())
	if transform != nil && transform.Channels == t.channels {
		t.transform = transform
	}
}

// run gives a file first to its quick decoder, which often needs far less memory.
func (t *task) run(ctx context.Context) (Picture, error) {
	pic, err := t.attempt(ctx, t.first())
	if errors.Is(err, native.ErrIrregular) {
		return t.attempt(ctx, t.general)
	}
	return pic, err
}

// attempt does the work on the pixels, within the budget. It decodes a JPEG file a second
// time if that proves too fine for its reduction.
func (t *task) attempt(ctx context.Context, d *decoder) (pic Picture, err error) {
	again := false
	err = t.budget.spend(ctx, t.footprint(d), func() error {
		t.workspace = t.borrow()
		defer t.recycle(t.workspace)
		m, err := d.decode(t)
		if errors.Is(err, native.ErrIrregular) {
			return err
		}
		if err != nil || m.W != t.w || m.H != t.h {
			return causeOf(err)
		}
		scans := t.scans
		pic, err = t.finish(m)
		again = err == nil && t.tooCoarse(m, scans)
		return err
	})
	if again {
		return t.attempt(ctx, d)
	}
	return pic, err
}

// finish shows the picture, and makes the result.
func (t *task) finish(m *raster.Image) (pic Picture, err error) {
	if t.viewer.See != nil {
		if _, err := t.execute(native.Work{Whole: true}); err != nil {
			return Picture{}, err
		}
		t.viewer.See(View{t.workspace, *m, t.orientation})
		t.viewer = Viewer{}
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
		_, err = t.execute(native.Work{}) // which checks the scans
	} else {
		pic.Data, err = t.render(m)
	}
	switch {
	case errors.Is(err, native.ErrIrregular):
		return Picture{}, err
	case err != nil:
		return Picture{}, errEncode
	}
	return pic, nil
}

// render converts the colours after the resize, which as a rule leaves far fewer pixels.
func (t *task) render(src *raster.Image) ([]byte, error) {
	model := t.outputModel(src.Model)
	if t.direct() && src.Model == model {
		return t.encodeLossy(src, t.layout, t.boxes)
	}
	resize, border := t.layout.split(t.orientation)
	m, steps := t.place(src, resize, t.filter(), t.options.BorderColor)
	if _, err := t.execute(native.Work{Resample: steps}); err != nil {
		return nil, err
	}
	if src.Black != nil {
		m.Black = t.resize(src.Black, resize, t.filter())
	}
	if t.transform != nil {
		if m.Model == raster.YCbCr {
			m = t.inModel(m, raster.RGB)
		}
		t.transform.Apply(m)
	}
	t.blur(m, resize, t.boxes)
	m = t.inModel(m.Upright(t.arena, t.orientation), model)
	if t.options.lossy() {
		return t.encodeLossy(m, border, nil)
	}
	m, steps = t.place(m, border, raster.Area, t.options.BorderColor)
	t.resample(steps)
	if t.options.Format == "png" {
		return encodePNG(t.arena, t.dst, m, t.options.Quality), nil
	}
	return native.EncodeWebP(t.arena, t.dst, m, t.options.Quality)
}

// encodeLossy resizes to 4:2:0, blurs and encodes. From JPEG to JPEG with no blur, that is one call into C.
func (t *task) encodeLossy(m *raster.Image, l layout, boxes []Box) ([]byte, error) {
	out := raster.New420(t.arena, l.x.Canvas, l.y.Canvas)
	out.Model = m.Model
	border := m.Model.Samples(t.options.BorderColor)
	work := native.Work{Resample: raster.Place(t.arena, out, m, l.x, l.y, t.filter(), border)}
	isWebP := t.options.Format == "webp"
	if len(boxes) > 0 || isWebP {
		if _, err := t.execute(work); err != nil {
			return nil, err
		}
		work = native.Work{}
		t.blur(out, l, boxes)
	}
	if isWebP {
		t.codec.Mix(raster.Narrowing(out))
		return native.EncodeWebP(t.arena, t.dst, out, t.options.Quality)
	}
	work.Encode, work.Quality = out, t.options.Quality
	file, err := t.execute(work)
	return append(t.dst, file...), err
}

// execute decodes the scans, if that is still to do, in one call with the work that reads their planes.
func (t *task) execute(work native.Work) ([]byte, error) {
	work.Scans, t.scans = t.scans, nil
	return t.codec.Run(t.arena, work)
}

// outputModel keeps grey grey, unless it gets a coloured border.
func (t *task) outputModel(from raster.Model) raster.Model {
	c := t.options.BorderColor
	isGray := c.R == c.G && c.G == c.B
	coloredBorder := t.layout.bordered() && !isGray
	switch {
	case from == raster.Gray && !coloredBorder && t.options.Format != "webp": // which has no grey
		return raster.Gray
	case t.options.lossy():
		return raster.YCbCr
	}
	return raster.RGB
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
