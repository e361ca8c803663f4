package profile

import (
	"math"
	"sync"

	"github.com/kovidgoyal/imaging/prism/meta/icc"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging/internal/raster"
)

// light is linear sRGB, in which white is full. It is clipped last, since tables cannot
// follow the edge that clipping makes.
type light [3]int32

const full = 1<<14 - 1

// levels gives the sample of sRGB for each amount of light.
var levels = sync.OnceValue(func() *[full + 1]byte {
	var table [full + 1]byte
	for i := range table {
		table[i] = byte(255*icc.SRGBCurve().InverseTransform(float64(i)/full) + 0.5)
	}
	return &table
})

func clip(v int32) int32 { return min(max(v, 0), full) }

// A Transform converts pictures of one profile. It is safe for concurrent use.
type Transform struct {
	// Channels is 1 for grey, 3 for RGB and 4 for CMYK.
	Channels int
	// shares, if set, is what each sample adds to a pixel, for each channel.
	shares [][256]light
	// grid otherwise has steps+1 points along each channel, the last channel's side by side.
	grid  []light
	steps int
}

func newTransform(s *space) *Transform {
	t := &Transform{Channels: s.channels}
	if s.additive || s.channels == 1 {
		t.sampleShares(s)
	} else {
		t.sampleGrid(s)
	}
	return t
}

func (s *space) light(pixel samples) (l light) {
	const most = 16 // so that sums stay within their type
	for i, v := range s.linear(pixel) {
		if !math.IsNaN(v) {
			l[i] = int32(math.Round(full * min(max(v, -most), most)))
		}
	}
	return l
}

func (t *Transform) sampleShares(s *space) {
	t.shares = make([][256]light, s.channels)
	var counted light // black, once the first channel has brought it
	for channel := range t.shares {
		for sample := range 256 {
			var pixel samples
			pixel[channel] = float64(sample) / 255
			for i, v := range s.light(pixel) {
				t.shares[channel][sample][i] = v - counted[i]
			}
		}
		counted = t.shares[0][0]
	}
}

func (t *Transform) sampleGrid(s *space) {
	t.steps = 32
	if s.channels == maxChannels {
		t.steps = 16
	}
	side := t.steps + 1
	t.grid = make([]light, int(math.Pow(float64(side), float64(s.channels))))
	for i := range t.grid {
		var pixel samples
		for channel, rest := s.channels-1, i; channel >= 0; channel, rest = channel-1, rest/side {
			pixel[channel] = float64(rest%side) / float64(t.steps)
		}
		t.grid[i] = s.light(pixel)
	}
}

// Apply converts a grey or RGB picture with no subsampling, in place. For CMYK it takes
// the picture's Black too. A grey picture is left alone by a profile of colours.
func (t *Transform) Apply(m *raster.Image) {
	if t.Channels == 1 {
		t.applyGray(m)
		return
	}
	if m.Model != raster.RGB {
		return
	}
	for y := range m.H {
		rows := [maxChannels][]byte{m.Planes[0].Row(y), m.Planes[1].Row(y), m.Planes[2].Row(y)}
		if m.Black != nil {
			rows[3] = m.Black.Planes[0].Row(y)
		}
		t.applyColor(rows[:t.Channels])
	}
}

// applyGray takes every plane, as some decoders give grey as RGB.
func (t *Transform) applyGray(m *raster.Image) {
	var table [256]byte
	for sample, l := range &t.shares[0] {
		table[sample] = levels()[clip(l[1])]
	}
	for _, p := range m.Planes[:m.Model.Channels()] {
		for y := range p.H {
			row := p.Row(y)
			for x, v := range row {
				row[x] = table[v]
			}
		}
	}
}

// applyColor writes RGB over the first three of a row's channels.
func (t *Transform) applyColor(rows [][]byte) {
	level := levels()
	red, green, blue := rows[0], rows[1][:len(rows[0])], rows[2][:len(rows[0])]
	if t.shares == nil {
		for x := range red {
			l := t.interpolate(rows, x)
			red[x], green[x], blue[x] = level[clip(l[0])], level[clip(l[1])], level[clip(l[2])]
		}
		return
	}
	shares := (*[3][256]light)(t.shares)
	for x := range red {
		r, g, b := &shares[0][red[x]], &shares[1][green[x]], &shares[2][blue[x]]
		red[x] = level[clip(r[0]+g[0]+b[0])]
		green[x] = level[clip(r[1]+g[1]+b[1])]
		blue[x] = level[clip(r[2]+g[2]+b[2])]
	}
}

// interpolate goes from the dark corner of a pixel's cell to the light one, first along
// the channel in which the pixel lies furthest in.
func (t *Transform) interpolate(rows [][]byte, x int) light {
	const strideBits = 16
	var moves [maxChannels]int // how far in, of 255, above the stride; the largest first
	at, stride := 0, 1
	for channel := len(rows) - 1; channel >= 0; channel-- {
		place := int(rows[channel][x]) * t.steps
		cell := min(place/255, t.steps-1)
		at += cell * stride
		move := (place-255*cell)<<strideBits | stride
		for i, other := range moves {
			moves[i], move = max(move, other), min(move, other)
		}
		stride *= t.steps + 1
	}
	corner := &t.grid[at]
	r, g, b := 255*corner[0], 255*corner[1], 255*corner[2]
	for _, move := range moves {
		at += move & (1<<strideBits - 1)
		next, part := &t.grid[at], int32(move>>strideBits)
		r += part * (next[0] - corner[0])
		g += part * (next[1] - corner[1])
		b += part * (next[2] - corner[2])
		corner = next
	}
	return light{(r + 127) / 255, (g + 127) / 255, (b + 127) / 255}
}

// isSRGB reports whether the transform changes next to nothing. The many profiles that
// are meant as sRGB round its numbers in their own ways.
func (t *Transform) isSRGB() bool {
	const side, mostOnAverage = 16, 0.5
	if t.Channels == maxChannels {
		return false
	}
	var before [3][side * side * side]byte
	for i := range before[0] {
		before[0][i], before[1][i], before[2][i] = byte(i%side*17), byte(i/side%side*17), byte(i/side/side*17)
	}
	after := before
	m := &raster.Image{Model: raster.RGB, W: len(after[0]), H: 1}
	for i := range m.Planes {
		m.Planes[i] = raster.Plane{Pix: after[i][:], W: m.W, H: 1}
	}
	t.Apply(m)
	change := 0
	for i := range after {
		for x, v := range after[i] {
			change += int(max(v, before[i][x]) - min(v, before[i][x]))
		}
	}
	return float64(change) <= mostOnAverage*float64(3*m.W)
}
