package imaging

import (
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/jpegfile"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

var (
	// ownJPEG is our decoder, which works in one call with the resize.
	ownJPEG = &decoder{(*task).scansFootprint, (*task).planScans}
	// libraryJPEG is libjpeg, or image/jpeg without cgo.
	libraryJPEG = &decoder{(*task).libraryJPEGFootprint, (*task).decodeJPEG}
)

func openJPEG(src []byte) (header, error) {
	f, err := jpegfile.ReadHeader(src)
	h := header{w: f.W, h: f.H, orientation: orientation(f.EXIF), jpeg: &f, general: libraryJPEG}
	h.sound = func() bool { return f.Sound(src) }
	h.profile, h.channels = func() []byte { return jpegfile.Profile(src) }, len(f.Components)
	if Tuned && f.Plain {
		h.quick = ownJPEG
	}
	return h, err
}

// planScans returns planes that execute will fill. The scans also measure their spectra, unless
// those are known or do not matter.
func (t *task) planScans() (m *raster.Image, err error) {
	m, t.scans = native.PlanJPEG(t.arena, t.data, t.jpeg, t.shrink)
	if m == nil {
		return nil, native.ErrIrregular
	}
	if t.spectra == nil && !t.viewOnly && !t.keep {
		resize, _ := t.layout.split(t.orientation)
		t.scans.Probe(float64(resize.y.Skip+resize.y.Len) / float64(resize.y.Scaled))
	}
	return m, nil
}

func (t *task) decodeJPEG() (*raster.Image, error) {
	if scans, _ := jpegfile.CountScans(t.data); scans > jpegfile.MaxScans {
		return nil, errScans
	}
	return t.codec.DecodeJPEG(t.arena, t.data, t.jpeg, t.shrink, t.needsInks())
}

// needsInks reports whether CMYK is decoded as it is. No viewer can look at that.
func (t *task) needsInks() bool { return t.transform != nil && t.channels == 4 && !t.viewOnly }

// samples counts those of a component, in whole units, which are up to 32 pixels wide.
func (t *task) samples(c jpegfile.Component) int64 {
	return padded(t.w+16, t.h+16) * int64(c.H*c.V) / int64(t.jpeg.MaxH*t.jpeg.MaxV)
}

func (t *task) scansFootprint() footprint {
	size := int64(len(t.data))
	for i, c := range t.jpeg.Components {
		stepX, stepY := t.jpeg.Steps(c)
		samples, by := t.samples(c), t.shrink(i, stepX, stepY)
		size += samples / int64(by*by)
		if t.jpeg.Progressive && native.KeepsCoefficients(i, by) {
			size += samples * 138 / 64 // a block's coefficients, and a bit for each
		} else if t.jpeg.Progressive {
			size += samples * 2 / 64
		}
	}
	return footprint{direct: size}
}

func (t *task) libraryJPEGFootprint() footprint {
	pixels, planes := padded(t.w+16, t.h+16), int64(min(t.channels, 3))
	if t.needsInks() {
		planes++
	}
	buffered := Tuned && t.jpeg.Buffered
	var coefficients int64 // that are held at once
	if buffered || t.jpeg.Progressive {
		for _, c := range t.jpeg.Components {
			coefficients += t.samples(c)
		}
	}
	if Tuned {
		by := int64(t.shrink(0, 1, 1))
		return footprint{direct: 2*coefficients + planes*pixels/(by*by) + 256*int64(t.w)} // and libjpeg's rows
	}
	// image/jpeg makes planes, and of some files RGB or CMYK too. A file that
	// is short of data is copied and decoded a second time.
	return footprint{planes*pixels + int64(len(t.data)), 2 * (4*coefficients + int64(t.channels+4)*pixels)}
}
