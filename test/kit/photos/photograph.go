package photos

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg" // most photographs are
	"math/rand/v2"
	"os"
)

// photograph holds a source at 1/1, 1/2, 1/3 and so on, each made when first used.
type photograph struct{ scales [16]*image.RGBA }

func load(path string) (*photograph, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	full := image.NewRGBA(image.Rectangle{Max: m.Bounds().Size()})
	draw.Draw(full, full.Rect, m, m.Bounds().Min, draw.Src)
	p := new(photograph)
	p.scales[0] = full
	return p, nil
}

// reduced returns the photograph averaged over squares of by pixels a side.
func (p *photograph) reduced(by int) *image.RGBA {
	if p.scales[by-1] != nil {
		return p.scales[by-1]
	}
	full := p.scales[0]
	m := image.NewRGBA(image.Rectangle{Max: full.Rect.Max.Div(by)})
	sums := make([]int, m.Stride)
	for y := range m.Rect.Dy() {
		clear(sums)
		for row := range by {
			for i, v := range full.Pix[(y*by+row)*full.Stride:][:by*m.Stride] {
				sums[i/4/by*4+i%4] += int(v)
			}
		}
		for i, sum := range sums {
			m.Pix[y*m.Stride+i] = byte((sum + by*by/2) / (by * by))
		}
	}
	p.scales[by-1] = m
	return m
}

// cut returns a view of most of the photograph. One that is larger than the
// photograph is tiled with its mirror images: enlarging would leave it smoother
// than any real picture. A detailed view holds the photograph several times, as a
// wallpaper is smoother than the web's pictures.
func (p *photograph) cut(rng *rand.Rand, w, h int, detailed bool) *image.RGBA {
	size := p.scales[0].Rect.Max
	if detailed {
		size = size.Mul(3)
	}
	src := p.reduced(max(1, min(size.X/w, size.Y/h, len(p.scales))))
	size = src.Rect.Max
	start := func(have, want int) int {
		if have < want {
			return rng.IntN(2 * have)
		}
		return rng.IntN(have - want + 1)
	}
	mirror := func(at, n int) int { return min(at%(2*n), 2*n-1-at%(2*n)) }
	left, top := start(size.X, w)+size.X*rng.IntN(2), start(size.Y, h)
	m := image.NewRGBA(image.Rect(0, 0, w, h))
	for y := range h {
		for x := range w {
			m.SetRGBA(x, y, src.RGBAAt(mirror(left+x, size.X), mirror(top+y, size.Y)))
		}
	}
	return m
}
