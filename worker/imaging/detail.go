package imaging

import (
	"math"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/native"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// The samples per output sample that a scaled decode must leave to the area
// filter. With them most photographs keep to mostAliasing, and need no second decode.
// The eye and the encoder ask less of chroma.
const (
	lumaMargin   = 3.5
	chromaMargin = 1.4
)

// mostAliasing is what a scaled decode may add to each channel, as aliasing reckons it. Fine
// regular textures, such as cloth, exceed it: they fold into coarse patterns.
var mostAliasing = [3]float64{1.8, 6, 6}

// shrink is the task's native.Shrink.
func (t *task) shrink(channel int, stepX, stepY float64) int {
	most := 8
	if channel == 0 && t.viewer.See != nil {
		most = t.viewShrink(max(t.viewer.Detail, cheapDetail))
	}
	if channel > 0 && t.viewer.Colors {
		most = t.viewShrink(int(colorDetail * max(stepX, stepY)))
	}
	if t.viewOnly {
		return most
	}
	if t.keep {
		return min(most, 4) // it is only checked, and 8 would pass over progressive scans
	}
	if t.filter() != raster.Area {
		return 1 // the other filters pick samples, which must be the real ones
	}
	spare := t.reduction(channel, stepX, stepY) / lumaMargin
	if channel > 0 && t.options.lossy() {
		spare *= lumaMargin / chromaMargin
	}
	by := 1
	for by < 8 && float64(2*by) <= spare && t.mayReduce(channel, stepX, stepY, 2*by) {
		by *= 2
	}
	return by
}

// reduction returns a channel's samples in the file for each one in the result.
func (t *task) reduction(channel int, stepX, stepY float64) float64 {
	r := t.layout.reduction() / max(stepX, stepY)
	if channel > 0 && t.options.lossy() {
		r *= 2 // it ends at half the size
	}
	return r
}

// mayReduce reports whether a channel may be reduced by so much, as far as its spectrum is
// known.
func (t *task) mayReduce(channel int, stepX, stepY float64, by int) bool {
	return t.spectra == nil || aliasing(&t.spectra[channel], by, t.reduction(channel, stepX, stepY)) <= mostAliasing[channel]
}

// tooCoarse learns the spectra from scans that were decoded, and reports whether they
// must be decoded again, with less reduction.
func (t *task) tooCoarse(m *raster.Image, scans *native.Scans) bool {
	if t.spectra != nil || scans == nil {
		return false
	}
	t.spectra = scans.Spectra()
	for i, c := range t.jpeg.Components {
		stepX, stepY := t.jpeg.Steps(c)
		if by := int(m.Planes[i].StepX / stepX); by > 1 && !t.mayReduce(i, stepX, stepY, by) {
			return true
		}
	}
	return false
}

// aliasing estimates the mean square error of averaging over cells that are reduction
// samples wide, when only the means of by samples are known.
//
// A cell's sum is the difference of the running sum at its edges. For a wave of the DCT
// that swings by 1/(2 sin(w/2)), and it is guessed the worse the finer the wave is. A wave
// too fine for the means counts twice: it is missed, and a false one takes its place.
func aliasing(s *native.Spectrum, by int, reduction float64) float64 {
	kept, lost := [8]float64{1}, [8]float64{}
	for u := 1; u < 8; u++ {
		swing := runningSwing[u] / reduction
		fineness := float64(u*by) / 8 // 1 is the finest that the means can hold
		steep := fineness * fineness * fineness
		steep *= steep
		kept[u] = min(2*swing*swing, 1)
		lost[u] = kept[u] * 2 * steep / (1.8 + steep)
	}
	sum := 0.0
	for i, power := range s {
		sum += float64(power) * (lost[i/8]*kept[i%8] + kept[i/8]*lost[i%8])
	}
	return sum / 64
}

var runningSwing = func() (swing [8]float64) {
	for u := 1; u < 8; u++ {
		swing[u] = 1 / (2 * math.Sin(float64(u)*math.Pi/16))
	}
	return swing
}()
