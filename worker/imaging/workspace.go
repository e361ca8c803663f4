package imaging

import (
	"image/color"
	"runtime"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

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

// place returns a new picture with no subsampling, and the steps that draw m on it.
func (w *workspace) place(m *raster.Image, l layout, f raster.Filter, border color.RGBA) (*raster.Image, []raster.Resample) {
	out := raster.NewImage(w.arena, m.Model, l.x.Canvas, l.y.Canvas)
	return out, raster.Place(w.arena, out, m, l.x, l.y, f, m.Model.Samples(border))
}

func (w *workspace) resample(steps []raster.Resample) {
	_, _ = w.codec.Run(w.arena, native.Work{Resample: steps}) // only scans and encoding can fail
}

// resize returns a new picture with no subsampling. Any border is white.
func (w *workspace) resize(m *raster.Image, l layout, f raster.Filter) *raster.Image {
	out, steps := w.place(m, l, f, color.RGBA{255, 255, 255, 255})
	w.resample(steps)
	return out
}

func (w *workspace) inModel(m *raster.Image, model raster.Model) *raster.Image {
	if m.Model == model {
		return m
	}
	m, mixes := m.Convert(w.arena, model)
	w.codec.Mix(mixes)
	return m
}
