package raster

import (
	"encoding/binary"
	"math"
)

// mixOne is the weight that leaves a sample as it is.
const mixOne = 1 << 16

// Mix makes a plane as a weighted sum of others, ready to run. The vector versions
// give the same bytes as Run.
type Mix struct {
	Dst Plane
	// Src[0] has the grid of Dst, and may be Dst. The others may have half its samples
	// on either axis, and are not read if neither has a weight.
	Src     [3]Plane
	Weights [3]int32
	Bias    int32
	// Wide says that the sources have two bytes a sample, in the machine's order.
	Wide bool
}

// Shifts returns 1 for each axis on which the last two sources have half the samples.
func (m *Mix) Shifts() (x, y int) {
	return int(m.Src[1].StepX/m.Src[0].StepX) / 2, int(m.Src[1].StepY/m.Src[0].StepY) / 2
}

// Run makes the plane without vector instructions.
func (m *Mix) Run() {
	term := func(i, x, y int) int32 {
		p := &m.Src[i]
		switch {
		case m.Weights[i] == 0:
			return 0
		case m.Wide:
			return m.Weights[i] * int32(binary.NativeEndian.Uint16(p.Pix[y*p.Stride+2*x:]))
		}
		return m.Weights[i] * int32(p.Pix[y*p.Stride+x])
	}
	shiftX, shiftY := m.Shifts()
	for y := range m.Dst.H {
		row := m.Dst.Row(y)
		for x := range row {
			sum := m.Bias + term(0, x, y) + term(1, x>>shiftX, y>>shiftY) + term(2, x>>shiftX, y>>shiftY)
			row[x] = byte(min(max(sum>>16, 0), 255))
		}
	}
}

// Convert returns a picture with no subsampling in another model, which is complete
// once the mixes have run. It may share planes with m. Only RGB can become grey.
func (m *Image) Convert(a *Arena, to Model) (*Image, []Mix) {
	if m.Model == Gray {
		rest := m.Planes[0]
		if to == YCbCr {
			rest = NewPlane(a, m.W, m.H)
			rest.Fill(128)
		}
		return &Image{Model: to, W: m.W, H: m.H, Planes: [3]Plane{m.Planes[0], rest, rest}}, nil
	}
	// JFIF's equations.
	weights := [3][3]int32{{19595, 38470, 7471}, {-11056, -21712, 32768}, {32768, -27440, -5328}}
	biases := [3]int32{0, 128 * mixOne, 128 * mixOne}
	if to == RGB {
		weights = [3][3]int32{{mixOne, 0, 91881}, {mixOne, -22554, -46802}, {mixOne, 116130, 0}}
		for i, w := range weights {
			biases[i] = -128 * (w[1] + w[2])
		}
	}
	out := NewImage(a, to, m.W, m.H)
	mixes := make([]Mix, to.Channels())
	for i := range mixes {
		mixes[i] = Mix{Dst: out.Planes[i], Src: m.Planes, Weights: weights[i], Bias: biases[i] + mixOne/2}
	}
	return out, mixes
}

// Video says what the samples of a video codec mean.
type Video struct {
	Depth int // 8 to 12 bits
	// Limited says that, at 8 bits, luma runs from 16 to 235 and chroma from 16 to 240.
	Limited bool
	Luma    LumaShares
}

// LumaShares are the parts that red and blue have in luma.
type LumaShares struct{ Red, Blue float64 }

// JPEGLuma is that of BT.601.
var JPEGLuma = LumaShares{0.299, 0.114}

// Mixes fills dst from src, which has the same model and subsampling. Under JPEGLuma
// they may be one picture.
func (v Video) Mixes(dst, src *Image) []Mix {
	unit := float64(int(1) << (v.Depth - 8))
	black, neutral := 0.0, 128*unit
	lumaGain := 255 / (256*unit - 1)
	chromaGain := lumaGain
	if v.Limited {
		black = 16 * unit
		lumaGain, chromaGain = 255/(219*unit), 255/(224*unit)
	}
	mixes := make([]Mix, src.Model.Channels())
	for i := range mixes {
		gains, zeros, level := [3]float64{lumaGain}, [3]float64{black, neutral, neutral}, 0.0
		from := [3]Plane{src.Planes[i], src.Planes[i], src.Planes[i]}
		if src.Model == YCbCr {
			blue, red := v.Luma.inJPEG(i)
			switch i {
			case 0:
				from, gains = src.Planes, [3]float64{lumaGain, blue * chromaGain, red * chromaGain}
			case 1:
				from[2], gains = src.Planes[2], [3]float64{blue * chromaGain, 0, red * chromaGain}
			case 2:
				from[1], gains = src.Planes[1], [3]float64{red * chromaGain, blue * chromaGain, 0}
			}
			if i > 0 {
				zeros[0], level = neutral, 128
			}
		}
		mixes[i] = Mix{Dst: dst.Planes[i], Src: from, Bias: int32((level + 0.5) * mixOne), Wide: v.Depth > 8}
		for k, gain := range gains {
			mixes[i].Weights[k] = int32(math.Round(gain * mixOne))
			mixes[i].Bias -= mixes[i].Weights[k] * int32(zeros[k])
		}
	}
	return mixes
}

// Widening takes a YCbCr picture, in place, from the limited range of Video to JPEG's.
func Widening(m *Image) []Mix { return Video{Depth: 8, Limited: true, Luma: JPEGLuma}.Mixes(m, m) }

// Narrowing takes it the other way.
func Narrowing(m *Image) []Mix {
	mixes := make([]Mix, len(m.Planes))
	for i, p := range m.Planes {
		gain, from, to := 224.0/255, 128.0, 128.0
		if i == 0 {
			gain, from, to = 219.0/255, 0, 16
		}
		mixes[i] = Mix{Dst: p, Src: [3]Plane{p, p, p}, Weights: [3]int32{int32(gain * mixOne)}, Bias: int32((to + 0.5 - gain*from) * mixOne)}
	}
	return mixes
}

// inJPEG returns what a unit of blue and of red chroma adds to a channel of JPEG's YCbCr.
func (s LumaShares) inJPEG(channel int) (blue, red float64) {
	of := func(cb, cr float64) float64 {
		r, b := 2*(1-s.Red)*cr, 2*(1-s.Blue)*cb
		g := -(s.Red*r + s.Blue*b) / (1 - s.Red - s.Blue)
		j := JPEGLuma
		y := j.Red*r + (1-j.Red-j.Blue)*g + j.Blue*b
		return [3]float64{y, (b - y) / (2 * (1 - j.Blue)), (r - y) / (2 * (1 - j.Red))}[channel]
	}
	return of(1, 0), of(0, 1)
}
