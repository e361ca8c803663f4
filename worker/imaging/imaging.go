// Package imaging turns a downloaded picture into the one that a dataset holds:
// it decodes, filters, resizes, blurs and encodes. With the same build and
// libraries, the same bytes in give the same bytes out.
package imaging

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gen2brain/avif"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/profile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// Tuned is false in a build without cgo, which is several times slower.
const Tuned = native.Tuned

// Codecs names the codecs and vector instructions in use.
func Codecs() string {
	names := []string{native.Describe(), native.DescribeWebP(), describeAVIF()}
	if native.HasISAL {
		names = append(names, "ISA-L")
	}
	return strings.Join(names, ", ")
}

// Shortfall says what this build pays for the codecs that it lacks. It is empty if it has them all.
func Shortfall() string {
	const cure = "; scripts/demo makes the fast build"
	if !Tuned {
		return "this is the slow build, on Go's own codecs, which take several times the CPU" + cure
	}
	var costs []string
	if !native.HasISAL {
		costs = append(costs, "no ISA-L, so PNG takes twice the CPU")
	}
	if native.SlowWebP() {
		costs = append(costs, "no libwebp, so WebP takes several times the CPU")
	}
	if !native.HasAV1 && avif.Dynamic() != nil {
		costs = append(costs, "no dav1d, so AVIF takes over 10 times the CPU and memory")
	}
	if costs == nil {
		return ""
	}
	return "this build has " + strings.Join(costs, ", and ") + cure
}

// rowError is the message that a dataset records. Scripts match on these.
type rowError string

func (e rowError) Error() string { return string(e) }

const (
	errDecode       rowError = row.CauseDecode
	errEncode       rowError = row.CauseEncode
	errSmall        rowError = row.CauseSmall
	errArea         rowError = row.CauseArea
	errAspect       rowError = row.CauseAspect
	errPixels       rowError = row.CausePixels
	errOutputPixels rowError = row.CauseOutputPixels
	errScans        rowError = row.CauseScans
)

// causeOf returns errDecode, unless a decoder's error is a message for the dataset.
func causeOf(err error) error {
	if cause, ok := errors.AsType[rowError](err); ok {
		return cause
	}
	return errDecode
}

// ErrNoMemory says that a picture needs more than Options.MaxMemory. It may pass
// with a higher limit.
var ErrNoMemory error = rowError(row.CauseNoMemory)

// Box is a region to blur: x_min, y_min, x_max and y_max, in fractions of the
// picture as it is stored, before it is turned upright.
type Box [4]float64

// Malformed reports whether a box fails its picture: better none than an unblurred one.
func (b Box) Malformed() bool { return row.BoxCause(b[:]) != "" }

// Picture is the result for one row.
type Picture struct {
	Data []byte
	// Extension is the true one of Data: jpg, png, webp, gif, avif, bmp or tiff,
	// or empty if it is none of them.
	Extension string
	// The sizes are those of the upright picture, and 0 if it was not looked at.
	Width, Height, OriginalWidth, OriginalHeight int
	// Turn takes a point of the file's pixels to the upright picture, and Fit on to the result.
	Turn, Fit Transform
}

// Processor applies one set of options. It is safe for concurrent use.
type Processor struct {
	options  Options
	mode     mode
	up, down raster.Filter
	maxSide  int

	budget     *budget
	workspaces sync.Pool
	profiles   profile.Cache
}

// New checks the options and returns their Processor.
func New(o Options) (*Processor, error) {
	p := &Processor{options: o, budget: newBudget(o.Threads, o.MaxMemory)}
	if err := p.parse(); err != nil {
		return nil, err
	}
	return p, nil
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
	t := &task{Processor: p, data: src, extension: detect(src), boxes: boxes, viewer: viewer}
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
		return t.runViewed(ctx, dst[:0])
	}
	return t.run(ctx, dst[:0])
}

// keepUnchecked decodes only for a viewer.
func (t *task) keepUnchecked(ctx context.Context) (Picture, error) {
	pic := Picture{Data: t.data, Extension: t.extension}
	if t.viewer.See == nil {
		return pic, nil
	}
	err := t.readHeader(ctx)
	if err == nil {
		err = t.plan()
	}
	if err == nil {
		err = t.onlyView(ctx)
	}
	if err := unlessBroken(err); err != nil {
		return Picture{}, err
	}
	return pic, nil
}

// readHeader sets the task's source.
func (t *task) readHeader(ctx context.Context) error {
	read := func() error {
		s, err := open(t.extension, t.data)
		if err != nil || s.w < 1 || s.h < 1 {
			return causeOf(err)
		}
		t.source = s
		return nil
	}
	if t.extension == "avif" {
		return t.budget.spend(ctx, avifFileFootprint(t.data), read)
	}
	return read()
}

// plan checks a picture by its header, before any pixel is decoded.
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
	if max(w, h) > maxPNGSide || t.tooManyPixels(w, h) || o.MaxPixels > 0 && t.pixels > o.MaxPixels {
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
	if w, h := t.layout.x.Canvas, t.layout.y.Canvas; max(w, h) > t.maxSide || t.tooManyPixels(w, h) {
		return errOutputPixels
	}
	t.keep = t.mayKeep()
	return nil
}

func (p *Processor) tooManyPixels(w, h int) bool {
	return p.options.MaxPixels > 0 && int64(w)*int64(h) > p.options.MaxPixels
}

// workspace is what one goroutine reuses from picture to picture.
type workspace struct {
	arena *raster.Arena
	codec *native.Codec
}

func (p *Processor) borrow() *workspace {
	w, ok := p.workspaces.Get().(*workspace)
	if !ok {
		w = &workspace{new(raster.Arena), native.NewCodec()}
		runtime.AddCleanup(w, func(w workspace) {
			w.arena.Close()
			w.codec.Close()
		}, *w)
	}
	return w
}

func (p *Processor) recycle(w *workspace) {
	w.arena.Reset()
	p.workspaces.Put(w)
}
