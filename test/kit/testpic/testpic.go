// Package testpic makes pictures in code, for tests and the demo. The same
// seed and size always give the same bytes, and different seeds different ones.
package testpic

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
)

// JPEG returns Image as a baseline JPEG file.
func JPEG(seed uint64, w, h int) []byte { return AsJPEG(Image(seed, w, h), 90) }

// PNG returns Image as an opaque PNG file.
func PNG(seed uint64, w, h int) []byte { return AsPNG(Image(seed, w, h)) }

// AsJPEG returns any picture as a baseline JPEG file.
func AsJPEG(m image.Image, quality int) []byte {
	var b bytes.Buffer
	must(jpeg.Encode(&b, m, &jpeg.Options{Quality: quality}))
	return b.Bytes()
}

// AsPNG returns any picture as a PNG file.
func AsPNG(m image.Image) []byte {
	var b bytes.Buffer
	must((&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&b, m))
	return b.Bytes()
}

// must panics on an error, which only a size that the format cannot hold causes.
func must(err error) {
	if err != nil {
		panic("testpic: " + err.Error())
	}
}

// Image returns a landscape: a sky with a sun behind ranges of hills. Like a
// photograph it has smooth areas, sharp edges and grain.
func Image(seed uint64, w, h int) *image.RGBA {
	rng := rand.New(rand.NewPCG(seed, 0x7e57))
	zenith, horizon := tone(rng, rgb{20, 50, 120}, 110), tone(rng, rgb{170, 140, 110}, 80)
	ground := tone(rng, rgb{10, 30, 10}, 90)
	sunX, sunY, sunR := rng.IntN(w+1), rng.IntN(h/3+1), min(w, h)/14+rng.IntN(min(w, h)/14+1)
	const ranges = 4
	var ridges [ranges][]int
	for i := range ridges {
		ridges[i] = ridge(rng, w, float64(h)*(0.4+0.14*float64(i)), float64(h)*0.16)
	}

	img := image.NewRGBA(image.Rect(0, 0, w, h))
	for y := range h {
		sky := zenith.mix(horizon, min(y*400/h, 256))
		for x := range w {
			c, grain := sky, 2
			if dx, dy := x-sunX, y-sunY; dx*dx+dy*dy < sunR*sunR {
				c = rgb{250, 240, 200}
			}
			for i := ranges - 1; i >= 0; i-- {
				if depth := y - ridges[i][x]; depth >= 0 {
					c, grain = horizon.mix(ground, min(70+50*i+depth*120/h, 256)), 4+4*i
					break
				}
			}
			noise := int(rng.Uint32()&255)*grain>>7 - grain
			px := img.Pix[y*img.Stride+4*x:][:4]
			for i, v := range c {
				px[i] = uint8(min(max(v+noise, 0), 255))
			}
			px[3] = 255
		}
	}
	return img
}

type rgb [3]int

// mix moves c toward d by part/256.
func (c rgb) mix(d rgb, part int) rgb {
	for i := range c {
		c[i] += (d[i] - c[i]) * part >> 8
	}
	return c
}

func tone(rng *rand.Rand, base rgb, spread int) rgb {
	for i := range base {
		base[i] += rng.IntN(spread)
	}
	return base
}

// ridge returns the height of a skyline at each of w columns, by midpoint
// displacement around level.
func ridge(rng *rand.Rand, w int, level, swing float64) []int {
	heights := make([]int, w+1)
	jitter := func(around, by int) int { return around + rng.IntN(2*by+1) - by }
	var split func(left, right, by int)
	split = func(left, right, by int) {
		if mid := (left + right) / 2; mid > left {
			heights[mid] = jitter((heights[left]+heights[right])/2, by)
			split(left, mid, by*11/20)
			split(mid, right, by*11/20)
		}
	}
	heights[0], heights[w] = jitter(int(level), int(swing)), jitter(int(level), int(swing))
	split(0, w, int(swing))
	return heights
}
