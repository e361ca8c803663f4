package likeness

import (
	"image"
	"math/rand/v2"
	"testing"

	"golang.org/x/image/draw"
)

func TestScalingIsCatmullRom(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	m := image.NewRGBA(image.Rect(0, 0, 300, 200))
	for i := range m.Pix {
		m.Pix[i] = 255 * uint8(r.IntN(2)) // which overshoots the most
		if i%4 == 3 {
			m.Pix[i] = 255
		}
	}
	for range 60 {
		side := func(most int) int { return 1 + r.IntN(1+r.IntN(most)) }
		part := image.Rect(0, 0, side(250), side(150)).Add(image.Pt(r.IntN(50), r.IntN(50)))
		want := image.NewRGBA(image.Rect(0, 0, side(250), side(150)))
		draw.CatmullRom.Scale(want, want.Rect, m, part, draw.Src, nil)
		for i, level := range scaled(m, part, want.Rect.Max).Pix {
			if off := int(level) - int(want.Pix[i]); max(off, -off) > 2 {
				t.Fatalf("%v to %v: byte %d is %d, want %d", part, want.Rect.Max, i, level, want.Pix[i])
			}
		}
	}
}
