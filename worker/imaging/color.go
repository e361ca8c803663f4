package imaging

import (
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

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

// needsInks reports whether CMYK is decoded as it is. No viewer can look at that.
func (t *task) needsInks() bool { return t.transform != nil && t.channels == 4 && !t.viewOnly }

// resizeToSRGB converts after the resize, which as a rule leaves far fewer pixels.
func (t *task) resizeToSRGB(m *raster.Image, scans *native.Scans, l layout) (*raster.Image, error) {
	out, err := t.resize(m, scans, l, t.filter())
	if err == nil && m.Black != nil {
		out.Black, err = t.resize(m.Black, nil, l, t.filter())
	}
	if err != nil || t.transform == nil {
		return out, err
	}
	if out.Model == raster.YCbCr {
		out = t.inModel(out, raster.RGB)
	}
	t.transform.Apply(out)
	return out, nil
}

func (w *workspace) inModel(m *raster.Image, model raster.Model) *raster.Image {
	if m.Model == model {
		return m
	}
	m, mixes := m.Convert(w.arena, model)
	w.codec.Mix(mixes)
	return m
}
