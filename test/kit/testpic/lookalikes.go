package testpic

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// Page returns a white picture.
func Page(w, h int) *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, w, h))
	Fill(m, m.Rect, color.White)
	return m
}

// Fill paints a rectangle.
func Fill(m *image.RGBA, r image.Rectangle, c color.Color) {
	draw.Draw(m, r, image.NewUniform(c), image.Point{}, draw.Src)
}

// Write draws lines of text, in a font of so many pixels, below and to the right of a point.
func Write(m *image.RGBA, at image.Point, size int, c color.Color, lines ...string) {
	mono, err := opentype.Parse(gomono.TTF)
	must(err)
	face, err := opentype.NewFace(mono, &opentype.FaceOptions{Size: float64(size), DPI: 72})
	must(err)
	for i, line := range lines {
		pen := font.Drawer{Dst: m, Src: image.NewUniform(c), Face: face, Dot: fixed.P(at.X, at.Y+size+i*size*3/2)}
		pen.DrawString(line)
	}
}

// Receipt returns one of a single layout. Only its last few prices depend on the seed.
func Receipt(seed uint64, few int) *image.RGBA {
	const items = 18
	shared, own := rand.New(rand.NewPCG(0, 1)), rand.New(rand.NewPCG(seed, 2))
	goods := []string{"MILK 1L", "RYE BREAD", "APPLES", "COFFEE BEANS", "SOAP", "OLIVE OIL", "TEA"}
	lines := []string{"--------------------------------"}
	for i := range items {
		name, cents := goods[shared.IntN(len(goods))], shared.IntN(9000)
		if i >= items-few {
			cents = own.IntN(9000)
		}
		lines = append(lines, fmt.Sprintf("%-26s %5.2f", name, 10+float64(cents)/100))
	}
	m := Page(480, 800)
	Fill(m, image.Rect(40, 30, 130, 110), color.Black)
	Write(m, image.Pt(150, 45), 36, color.Black, "CORNER SHOP")
	Write(m, image.Pt(40, 130), 20, color.Black, lines...)
	Fill(m, image.Rect(200, 730, 430, 770), color.Gray{60})
	return m
}

// Mug returns a shaded mug, so many pixels high, on a white square of 600.
func Mug(c color.RGBA, height int) *image.RGBA {
	m := Page(600, 600)
	for y := range 600 {
		for x := range 600 {
			u, v := float64(x-270)/float64(height), float64(y-320)/float64(height)
			handle := math.Hypot(u-0.4, v+0.05)
			inBody := math.Abs(u) < 0.4 && math.Abs(v-0.1*math.Cos(3*u)) < 0.5
			inHandle := u > 0.4 && handle > 0.2 && handle < 0.3
			if inBody || inHandle {
				shaded := rgb{int(c.R), int(c.G), int(c.B)}.mix(rgb{}, int(60*math.Abs(u+0.15)))
				m.SetRGBA(x, y, color.RGBA{uint8(shaded[0]), uint8(shaded[1]), uint8(shaded[2]), 255})
			}
		}
	}
	return m
}

// Scaled returns a picture at another size.
func Scaled(src image.Image, by float64) *image.RGBA {
	size := src.Bounds().Size()
	m := image.NewRGBA(image.Rect(0, 0, int(math.Round(float64(size.X)*by)), int(math.Round(float64(size.Y)*by))))
	draw.CatmullRom.Scale(m, m.Rect, src, src.Bounds(), draw.Src, nil)
	return m
}

// Blurred returns a picture under a Gaussian blur, whose sigma is in pixels.
func Blurred(src image.Image, sigma float64) *image.RGBA {
	gauss := draw.Kernel{Support: 3 * sigma, At: func(t float64) float64 { return math.Exp(-t * t / (2 * sigma * sigma)) }}
	m := image.NewRGBA(src.Bounds())
	gauss.Scale(m, m.Rect, src, m.Rect, draw.Src, nil)
	return m
}

// Noisy returns a picture with grain of this sigma, in levels.
func Noisy(src image.Image, sigma float64) *image.RGBA {
	m := image.NewRGBA(src.Bounds())
	draw.Draw(m, m.Rect, src, m.Rect.Min, draw.Src)
	rng := rand.New(rand.NewPCG(0, 3))
	for i := 0; i < len(m.Pix); i += 4 {
		grain := sigma * rng.NormFloat64()
		for k, v := range m.Pix[i : i+3] {
			m.Pix[i+k] = uint8(min(max(math.Round(float64(v)+grain), 0), 255))
		}
	}
	return m
}

// Hue returns one of ten colours that have the same luma.
func Hue(i int) color.RGBA {
	sin, cos := math.Sincos(float64(i) * math.Pi / 5)
	r, g, b := color.YCbCrToRGB(128, uint8(128+40*sin), uint8(128+40*cos))
	return color.RGBA{r, g, b, 255}
}

// Grey returns a picture's luma.
func Grey(src image.Image) *image.Gray {
	m := image.NewGray(src.Bounds())
	draw.Draw(m, m.Rect, src, m.Rect.Min, draw.Src)
	return m
}

// Captioned returns a picture with a line of white text, which has a black shadow.
func Captioned(src image.Image, text string) *image.RGBA {
	m := Scaled(src, 1)
	size := max(m.Rect.Dx()/20, 8)
	Write(m, image.Pt(size+1, size+1), size, color.Black, text)
	Write(m, image.Pt(size, size), size, color.White, text)
	return m
}
