package likeness

import (
	"image"

	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// A plane is one channel of a picture, in levels of 0 to 255, or a difference of such.
type plane struct {
	image.Point // its size
	pix         []float32
}

func newPlane(size image.Point) plane { return plane{size, make([]float32, size.X*size.Y)} }

func planeOf(m *image.Gray) plane {
	p := newPlane(m.Rect.Size())
	for y := range p.Y {
		for x, level := range m.Pix[y*m.Stride:][:p.X] {
			p.pix[y*p.X+x] = float32(level)
		}
	}
	return p
}

func luma(m *image.RGBA) plane {
	p := newPlane(m.Rect.Max)
	for i := range p.pix {
		rgb := m.Pix[4*i : 4*i+3]
		p.pix[i] = 0.299*float32(rgb[0]) + 0.587*float32(rgb[1]) + 0.114*float32(rgb[2])
	}
	return p
}

// channels returns luma, and the blue and the red chroma.
func channels(m *image.RGBA) [3]plane {
	levels, blue, red := luma(m), newPlane(m.Rect.Max), newPlane(m.Rect.Max)
	for i, level := range levels.pix {
		rgb := m.Pix[4*i : 4*i+3]
		blue.pix[i] = 0.564 * (float32(rgb[2]) - level)
		red.pix[i] = 0.713 * (float32(rgb[0]) - level)
	}
	return [3]plane{levels, blue, red}
}

// row repeats the first and the last one beyond the edge.
func (p plane) row(y int) []float32 { return p.pix[min(max(y, 0), p.Y-1)*p.X:][:p.X] }

// smoothed mixes each sample with those that lie a step away. Steps of 1, 2, 4 and so on,
// one after the other, are a blur that doubles in width each time.
func (p plane) smoothed(step int) plane {
	out := newPlane(p.Point)
	padded := make([]float32, p.X+2*step)
	for y := range p.Y {
		line := padded[step:][:p.X]
		above, here, below := p.row(y - step)[:len(line)], p.row(y)[:len(line)], p.row(y + step)[:len(line)]
		for x := range line {
			line[x] = above[x] + 2*here[x] + below[x]
		}
		for x := range step {
			padded[x], padded[step+p.X+x] = line[0], line[p.X-1]
		}
		left, right, to := padded[:len(line)], padded[2*step:][:len(line)], out.row(y)[:len(line)]
		for x := range line {
			to[x] = (left[x] + 2*line[x] + right[x]) / 16
		}
	}
	return out
}

// bands returns the detail that each of so many ever wider blurs takes, the finest first.
func (p plane) bands(count int) (bands []plane) {
	for i := range count {
		smooth := p.smoothed(1 << i)
		bands = append(bands, p.minus(smooth))
		p = smooth
	}
	return bands
}

// slopes returns what a plane gains when it is moved, and when it is stretched, along each axis.
func (p plane) slopes() []plane {
	moveX, moveY, stretchX, stretchY := newPlane(p.Point), newPlane(p.Point), newPlane(p.Point), newPlane(p.Point)
	for y := range p.Y {
		above, here, below := p.row(y-1), p.row(y), p.row(y+1)
		for x := range here {
			i := y*p.X + x
			moveX.pix[i] = (here[min(x+1, p.X-1)] - here[max(x-1, 0)]) / 2
			moveY.pix[i] = (below[x] - above[x]) / 2
			stretchX.pix[i] = moveX.pix[i] * float32(2*x-p.X) / float32(p.X)
			stretchY.pix[i] = moveY.pix[i] * float32(2*y-p.Y) / float32(p.Y)
		}
	}
	return []plane{moveX, moveY, stretchX, stretchY}
}

func (p plane) minus(other plane) plane {
	pix := make([]float32, len(p.pix))
	for i, v := range other.pix[:len(pix)] {
		pix[i] = p.pix[i] - v
	}
	return plane{p.Point, pix}
}

func (p plane) subtract(other plane, weight float32) {
	for i, v := range other.pix[:len(p.pix)] {
		p.pix[i] -= weight * v
	}
}

// dot returns the mean product.
func (p plane) dot(other plane) float32 {
	var sum float32
	for y := range p.Y {
		var a, b, c, d float32 // four sums, so that no addition waits for the last
		own, others := p.row(y), other.row(y)
		for ; len(own) >= 4 && len(others) >= 4; own, others = own[4:], others[4:] {
			a += own[0] * others[0]
			b += own[1] * others[1]
			c += own[2] * others[2]
			d += own[3] * others[3]
		}
		for x, v := range own {
			a += v * others[x]
		}
		sum += a + b + c + d
	}
	return sum / float32(len(p.pix))
}

// peaks returns the largest magnitude in each cell of 8 by 8 samples.
func (p plane) peaks() []float32 {
	const cell = 8
	across := arith.DivideUp(p.X, cell)
	peaks := make([]float32, across*arith.DivideUp(p.Y, cell))
	for y := range p.Y {
		cells := peaks[y/cell*across:]
		for x, v := range p.row(y) {
			if v*v > cells[x/cell]*cells[x/cell] {
				cells[x/cell] = max(v, -v)
			}
		}
	}
	return peaks
}

// halved returns the means of 2 by 2 samples.
func (p plane) halved() plane {
	out := newPlane(p.Add(image.Pt(1, 1)).Div(2))
	for y := range out.Y {
		upper, lower, to := p.row(2*y), p.row(2*y+1), out.row(y)
		for x := range to {
			left, right := 2*x, min(2*x+1, p.X-1)
			to[x] = (upper[left] + upper[right] + lower[left] + lower[right]) / 4
		}
	}
	return out
}

// contrast returns the energy of the finest band.
func (p plane) contrast() float32 {
	band := p.bands(1)[0]
	return band.dot(band)
}

// withoutRim sets so many samples along each edge to 0, in place.
func (p plane) withoutRim(width int) plane {
	clear(p.pix[:width*p.X])
	clear(p.pix[(p.Y-width)*p.X:])
	for y := range p.Y {
		clear(p.row(y)[:width])
		clear(p.row(y)[p.X-width:])
	}
	return p
}
