package perceptual

import (
	"encoding/hex"
	"image"
	"math"
	"slices"
	"sync"
)

const (
	// A picture with a side over pdqLargest is first made a square of that size, and
	// one with a side under pdqSmallest has no hash.
	pdqLargest  = 512
	pdqSmallest = 5
	// It is blurred and sampled on a grid of pdqSide, of which the lowest pdqWaves
	// frequencies count, the constant one aside.
	pdqSide  = 64
	pdqWaves = 16
)

type grid [pdqSide][pdqSide]float64

// PDQ returns 64 hex digits, in the order of the reference implementation, and a
// quality from 0, for a featureless picture, to 100.
func PDQ(p Picture) (hash string, quality int) {
	var digest [pdqWaves * pdqWaves / 8]byte
	size := p.Size()
	if min(size.X, size.Y) < pdqSmallest {
		return hex.EncodeToString(digest[:]), 0
	}
	if max(size.X, size.Y) > pdqLargest {
		size = image.Pt(pdqLargest, pdqLargest)
	}
	var g grid
	g.fill(p.Sampled(size.X, size.Y))
	waves := g.transform()
	sorted := waves
	slices.Sort(sorted[:])
	median := sorted[len(sorted)/2-1]
	for i, wave := range waves {
		if wave > median {
			digest[len(digest)-1-i/8] |= 1 << (i % 8)
		}
	}
	return hex.EncodeToString(digest[:]), g.quality()
}

// A tent is the weights of the pixels, from first on, that make one point of the grid.
type tent struct {
	first   int
	weights []float64
}

// tents describes Jarosz's filter, a box filter applied twice, at the points of the
// grid alone. A box is half as wide as a cell, and is cut off at the picture's edge.
func tents(length int) (all [pdqSide]tent) {
	width := (length + 2*pdqSide - 1) / (2 * pdqSide)
	box := func(at int) (from, to int) {
		return max(at-(width-1)/2, 0), min(at+width/2+1, length)
	}
	room := make([]float64, pdqSide*2*width)
	for i := range all {
		from, to := box((2*i + 1) * length / (2 * pdqSide))
		first, _ := box(from)
		_, end := box(to - 1)
		weights := room[i*2*width:][:end-first]
		for at := from; at < to; at++ {
			innerFrom, innerTo := box(at)
			for pixel := innerFrom; pixel < innerTo; pixel++ {
				weights[pixel-first] += 1 / float64((to-from)*(innerTo-innerFrom))
			}
		}
		all[i] = tent{first, weights}
	}
	return all
}

func (g *grid) fill(m *image.Gray) {
	across := tents(m.Rect.Dx())
	var room [pdqLargest]float64
	line := room[:m.Rect.Dx()]
	for y, down := range tents(m.Rect.Dy()) {
		clear(line)
		for k, weight := range down.weights {
			for x, v := range m.Pix[(down.first+k)*m.Stride:][:len(line)] {
				line[x] += float64(weight * levels[v])
			}
		}
		for x, t := range across {
			g[y][x] = dot(t.weights, line[t.first:])
		}
	}
}

// levels is quicker than a conversion.
var levels = func() (all [256]float64) {
	for i := range all {
		all[i] = float64(i)
	}
	return all
}()

// quality sums the steps between neighbours, each in whole percent of white.
func (g *grid) quality() int {
	step := func(a, b float64) int { return int(math.Abs(a-b) * 100 / 255) }
	sum := 0
	for i := range pdqSide {
		for k := range pdqSide - 1 {
			sum += step(g[i][k], g[i][k+1]) + step(g[k][i], g[k+1][i])
		}
	}
	return min(sum/90, 100)
}

var pdqBasis = sync.OnceValue(func() *[pdqWaves][pdqSide]float64 {
	var b [pdqWaves][pdqSide]float64
	for k := range b {
		for i := range b[k] {
			b[k][i] = math.Cos(math.Pi * float64((k+1)*(2*i+1)) / (2 * pdqSide))
		}
	}
	return &b
})

// transform returns the frequencies, with the horizontal one counting fastest.
func (g *grid) transform() (waves [pdqWaves * pdqWaves]float64) {
	b := pdqBasis()
	for across := range b {
		var column [pdqSide]float64
		for y := range g {
			column[y] = dot(b[across][:], g[y][:])
		}
		for down := range b {
			waves[down*pdqWaves+across] = dot(b[down][:], column[:])
		}
	}
	return waves
}
