// Package profile converts pictures to sRGB by their ICC profiles. A library reads and
// evaluates a profile, which is too slow to do for each pixel, so it is sampled into tables.
package profile

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/kovidgoyal/imaging/colorconv"
	"github.com/kovidgoyal/imaging/prism/meta/icc"
)

// The library allocates what a profile claims, and inverts a curve in the square of its
// points. These limits leave room for the largest profiles of printing presses.
const (
	maxSize     = 4 << 20
	maxTags     = 256
	maxUsedTag  = 1 << 20
	maxPoints   = 4096
	maxChannels = 4
)

// usedTags are those that the library reads for the perceptual intent.
var usedTags = []string{"A2B0", "rXYZ", "gXYZ", "bXYZ", "rTRC", "gTRC", "bTRC", "kTRC"}

// samples are those of one pixel, from 0 for dark to 1 for light. So inks are inverted.
type samples = [maxChannels]float64

// A space gives the meaning of a picture's samples.
type space struct {
	channels int
	// additive says that each channel adds its light, whatever the others hold.
	additive bool
	// linear returns linear sRGB, not clipped.
	linear func(samples) [3]float64
}

// read returns nil for a profile that is broken or past the limits. It may panic, and so
// may the result. As littlecms does on the way to its own sRGB, it takes the perceptual
// intent and maps the darkest colour to black.
func read(data []byte) *space {
	if !withinLimits(data) {
		return nil
	}
	p, err := icc.DecodeProfile(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	channels := len(p.Header.DataColorSpace.BlackPoint())
	pipeline, err := p.CreateTransformerToPCS(icc.PerceptualRenderingIntent, channels, true)
	if err != nil {
		return nil
	}
	toSRGB := colorconv.NewStandardConvertColor()
	fromConnection := toSRGB.XYZToLinearRGB
	if p.Header.ProfileConnectionSpace == icc.ColorSpaceLab {
		fromConnection = toSRGB.LabToLinearRGB
	}
	in, out := make([]float64, maxChannels), make([]float64, maxChannels)
	light := func(pixel samples) (rgb [3]float64) {
		for i, v := range pixel {
			if p.Header.DataColorSpace == icc.ColorSpaceCMYK {
				v = 1 - v
			}
			in[i] = v
		}
		pipeline.TransformGeneral(out, in)
		rgb[0], rgb[1], rgb[2] = fromConnection(out[0], out[1], out[2])
		return rgb
	}

	const middleGray = 0.18
	black, white := luminance(light(samples{})), luminance(light(samples{1, 1, 1, 1}))
	if plausible := black < middleGray && white > middleGray; !plausible {
		return nil
	}
	black = max(black, 0)
	if p.Header.Version.Major >= 4 && !p.IsMatrixShaper() { // for whose tables the standard fixes it
		black = p.BlackPoint(icc.PerceptualRenderingIntent, nil).Y
	}
	return &space{channels, !p.TagTable.Has(icc.AToB0TagSignature), func(pixel samples) [3]float64 {
		rgb := light(pixel)
		for i, v := range rgb {
			rgb[i] = (v - black) / (1 - black)
		}
		return rgb
	}}
}

func luminance(rgb [3]float64) float64 { return 0.2225*rgb[0] + 0.7169*rgb[1] + 0.0606*rgb[2] }

// withinLimits panics where a profile points outside itself.
func withinLimits(data []byte) bool {
	const header, entrySize = 128, 12
	data = slices.Clip(data)
	tags := number(data[header:])
	if tags > maxTags {
		return false
	}
	for entry := range slices.Chunk(data[header+4:][:entrySize*tags], entrySize) {
		tag := slices.Clip(data[number(entry[4:]):][:number(entry[8:])])
		if slices.Contains(usedTags, string(entry[:4])) && !tagWithinLimits(tag) {
			return false
		}
	}
	return true
}

func tagWithinLimits(tag []byte) bool {
	if len(tag) > maxUsedTag {
		return false
	}
	for _, curve := range bytes.Split(tag, []byte("curv"))[1:] {
		if number(curve[4:]) > maxPoints {
			return false
		}
	}
	switch string(tag[:4]) {
	case "XYZ ", "curv", "para":
		return true
	case "mft1":
	case "mft2":
		if max(binary.BigEndian.Uint16(tag[48:]), binary.BigEndian.Uint16(tag[50:])) > maxPoints {
			return false
		}
	case "mAB ":
		if grid := number(tag[24:]); grid > 0 && tag[grid+16] == 0 { // the bytes of each value
			return false
		}
	default:
		return false
	}
	inputs, outputs := tag[8], tag[9]
	return inputs <= maxChannels && outputs == 3
}

func number(data []byte) int64 { return int64(binary.BigEndian.Uint32(data)) }
