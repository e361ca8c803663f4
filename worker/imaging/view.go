package imaging

import (
	"context"
	"errors"
	"image"
	"image/color"
	"math"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// cheapDetail is what a viewer gets at least, where no result sets the scale of a
// decode. Less would save little.
const cheapDetail = 256

// colorDetail is the same for chroma, if the viewer looks at it.
const colorDetail = 64

// A Viewer looks at the pixels of a picture that is being processed.
type Viewer struct {
	// See is called once if all of the picture decodes. Neither the view nor what it
	// returns may be changed, or be touched after the call, when its memory is gone.
	See func(View)
	// Detail is how many samples a reduced JPEG must keep along its shorter side. If
	// the result is made from fewer, the file is decoded twice.
	Detail int
	// Colors says that See calls View.Colors.
	Colors bool
}

// A View is a whole picture, whatever its colour profile: on white, upright if Options.Orient says
// so, and before any crop, blur or border. It is meant for a few copies of up to
// 512 by 512 pixels, which the memory budget allows for.
type View struct {
	workspace   *workspace
	picture     raster.Image // as stored
	orientation raster.Orientation
}

// Size returns the picture's own, however it was decoded.
func (v View) Size() image.Point {
	if v.orientation.Swap {
		return image.Pt(v.picture.H, v.picture.W)
	}
	return image.Pt(v.picture.W, v.picture.H)
}

// Unturned returns the view of the pixels as the file stores them, and whether that
// is another one.
func (v View) Unturned() (View, bool) {
	turned := v.orientation != raster.Orientation{}
	v.orientation = raster.Orientation{}
	return v, turned
}

// Crop returns the view of a part, which must lie within the picture and not be
// empty. In a reduced JPEG its edges move to the nearest sample.
func (v View) Crop(r image.Rectangle) View {
	m := &v.picture
	if v.orientation.Swap {
		r = image.Rect(r.Min.Y, r.Min.X, r.Max.Y, r.Max.X)
	}
	if v.orientation.FlipX {
		r.Min.X, r.Max.X = m.W-r.Max.X, m.W-r.Min.X
	}
	if v.orientation.FlipY {
		r.Min.Y, r.Max.Y = m.H-r.Max.Y, m.H-r.Min.Y
	}
	m.W, m.H = r.Dx(), r.Dy()
	for i := range m.Model.Channels() {
		p := m.Planes[i]
		left := min(int(math.Round(float64(r.Min.X)/p.StepX)), p.W-1)
		top := min(int(math.Round(float64(r.Min.Y)/p.StepY)), p.H-1)
		m.Planes[i] = p.Sub(image.Rect(left, top,
			min(left+int(math.Ceil(float64(m.W)/p.StepX)), p.W), min(top+int(math.Ceil(float64(m.H)/p.StepY)), p.H)))
	}
	return v
}

// Averaged returns the luma at a size, each pixel the mean of the area under it.
func (v View) Averaged(w, h int) *image.Gray { return v.resized(w, h, raster.Area) }

// Sampled returns the luma at a size, each pixel the one at its top left corner.
func (v View) Sampled(w, h int) *image.Gray { return v.resized(w, h, raster.Nearest) }

// Bands returns of Unturned's Averaged only the first so many rows of each period, for that much less work.
func (v View) Bands(w, h, rows, period int) *image.Gray {
	m := v.withoutChroma()
	out, steps := v.workspace.place(m, scaling(m, w, h), raster.Area, color.RGBA{})
	for i := range steps {
		steps[i].Thin(v.workspace.arena, rows, period)
	}
	v.workspace.resample(steps)
	return v.luma(out.Part(image.Rect(0, 0, w, steps[0].Dst.H)), raster.Orientation{})
}

func (v View) resized(w, h int, f raster.Filter) *image.Gray {
	if v.orientation.Swap {
		w, h = h, w
	}
	m := v.withoutChroma()
	if w != m.W || h != m.H || !m.FullSize() {
		m = v.workspace.resize(m, scaling(m, w, h), f)
	}
	return v.luma(m, v.orientation)
}

// withoutChroma is grey or RGB.
func (v View) withoutChroma() *raster.Image {
	if v.picture.Model == raster.YCbCr {
		v.picture.Model = raster.Gray
	}
	return &v.picture
}

func (v View) luma(m *raster.Image, o raster.Orientation) *image.Gray {
	arena := v.workspace.arena
	return v.workspace.inModel(m, raster.Gray).Upright(arena, o).Std(arena).(*image.Gray)
}

// Colors fills a slice with those of points that lie evenly over the picture. They are on
// no grid, with which a pattern could line up.
func (v View) Colors(colors []color.RGBA) {
	const goldenStep = 0x9e3779b9 // of 1<<32
	m := &v.picture
	planes := m.Planes[:m.Model.Channels()]
	down := uint32(math.MaxUint32 / len(colors))
	for i := range colors {
		x, y := uint64(uint32(i)*goldenStep), uint64(uint32(i)*down+down/2)
		var at [3]byte
		for c := range planes {
			p := &planes[c]
			at[c] = p.Pix[int(y*uint64(p.H)>>32)*p.Stride+int(x*uint64(p.W)>>32)]
		}
		switch m.Model {
		case raster.Gray:
			at[1], at[2] = at[0], at[0]
		case raster.YCbCr:
			at[0], at[1], at[2] = color.YCbCrToRGB(at[0], at[1], at[2])
		}
		colors[i] = color.RGBA{R: at[0], G: at[1], B: at[2], A: math.MaxUint8}
	}
}

// viewShrink returns by how much a JPEG file may be reduced and keep some detail.
func (t *task) viewShrink(detail int) int {
	by := 1
	for by < 8 && min(t.w, t.h) >= 2*by*detail {
		by *= 2
	}
	return by
}

// runViewed is run for a task with a viewer. One decode serves both, unless that
// would be too coarse for the viewer, or too large, or is of inks, or could change the result.
func (t *task) runViewed(ctx context.Context) (Picture, error) {
	tooCoarse := t.jpeg != nil && Tuned && t.shrink(0, 1, 1) > t.viewShrink(t.viewer.Detail)
	tooLarge := t.tooLargeToShow() && t.layout.shrinks()
	if !tooCoarse && !tooLarge && !t.needsInks() {
		pic, err := t.attempt(ctx, t.first())
		if !errors.Is(err, native.ErrIrregular) { // which may be so only outside the crop
			return pic, err
		}
	}
	if err := t.onlyView(ctx); err != nil {
		return Picture{}, err
	}
	t.viewer = Viewer{}
	return t.run(ctx)
}

// keepUnchecked is the task of Options.DisableReencoding, which decodes only for a viewer.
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

// onlyView decodes the file for the viewer alone. It is no error if that is broken.
func (t task) onlyView(ctx context.Context) error {
	t.viewOnly = true
	_, err := t.run(ctx)
	return unlessBroken(err)
}

// unlessBroken returns an error only if it is no fault of the file.
func unlessBroken(err error) error {
	if _, broken := errors.AsType[rowError](err); broken && !errors.Is(err, ErrNoMemory) {
		return nil
	}
	return err
}
