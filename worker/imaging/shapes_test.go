package imaging

import (
	"image"
	"image/color"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestBuckets(t *testing.T) {
	for source, want := range map[size]size{
		{X: 4000, Y: 3000}: {X: 576, Y: 448},
		{X: 2000, Y: 3000}: {X: 384, Y: 576},
		{X: 1920, Y: 1080}: {X: 640, Y: 384},
		{X: 1000, Y: 999}:  {X: 512, Y: 512},
		{X: 500, Y: 375}:   {X: 448, Y: 320},
		{X: 64, Y: 64}:     {X: 64, Y: 64},
		{X: 30000, Y: 100}: {X: 4096, Y: 64},
		{X: 63, Y: 900}:    {},
	} {
		if got := nearestBucket(source.X, source.Y, 512, 64); got != want {
			t.Errorf("%v gets %v, want %v", source, got, want)
		}
	}
}

func TestEveryBucketKeepsItsBounds(t *testing.T) {
	seedRapid(t)
	rapid.Check(t, func(r *rapid.T) {
		step := rapid.SampledFrom([]int{1, 8, 14, 64}).Draw(r, "step")
		side := rapid.IntRange(step, 2048).Draw(r, "side")
		w, h := rapid.IntRange(step, 9000).Draw(r, "w"), rapid.IntRange(step, 9000).Draw(r, "h")
		l, fits := processor(t, func(o *Options) { o.Mode, o.Size, o.BucketStep = "bucket", side, step }).layoutOf(w, h)
		x, y := l.x.Canvas, l.y.Canvas
		enlarges := l.x.Scaled > w || l.y.Scaled > h
		if !fits || x%step != 0 || y%step != 0 || x*y > side*side || enlarges || l.bordered() {
			r.Fatalf("got %+v, %v", l, fits)
		}
		if (x+step)*(y+step) < min(side*side, w*h) {
			r.Fatalf("%dx%d is more than a step short", x, y)
		}
	})
}

func TestFixedShapes(t *testing.T) {
	src := testpic.JPEG(1, 300, 400)
	for mode, want := range map[string]size{
		"border": {X: 144, Y: 112}, "center_crop": {X: 144, Y: 112}, "bucket": {X: 144, Y: 112},
		"keep_ratio": {X: 144, Y: 192}, "keep_ratio_largest": {X: 84, Y: 112},
	} {
		pic, err := process(t, src, func(o *Options) { o.Mode, o.Size, o.Height = mode, 144, 112 })
		if err != nil || sizeOf(t, pic.Data) != want {
			t.Errorf("%s gives %dx%d and %v, want %v", mode, pic.Width, pic.Height, err, want)
		}
	}
	wide := func(o *Options) { o.Mode, o.Size, o.Height = "bucket", 384, 256 }
	_, err := process(t, src, wide)
	wantError(t, err, "image too small")
	if _, err := processor(t, wide).Screen(src); err != nil {
		t.Errorf("it would fit once turned, and its start is refused with %v", err)
	}
}

// turned returns a JPEG file with an EXIF orientation.
func turned(jpeg []byte, orientation int) []byte {
	return withEXIF(jpeg, tiffOf(entry{0x0112, 3, 1, string(rune(orientation))}))
}

func TestTheTransformFindsASpot(t *testing.T) {
	page := testpic.Page(420, 260)
	testpic.Fill(page, image.Rect(170, 100, 190, 120), color.Black)
	for orientation := 1; orientation <= 8; orientation++ {
		src := turned(testpic.AsJPEG(page, 95), orientation)
		for _, mode := range []string{"no", "border", "center_crop", "keep_ratio", "bucket"} {
			pic, err := process(t, src, func(o *Options) { o.Mode, o.Size, o.BucketStep = mode, 160+100*(orientation%2), 32 })
			if err != nil {
				t.Fatal(err)
			}
			m := pic.Turn.Then(pic.Fit)
			wantX, wantY := m[0]*180+m[1]*110+m[2], m[3]*180+m[4]*110+m[5]
			if x, y := darkCentre(decode(t, pic.Data)); math.Hypot(x-wantX, y-wantY) > 0.25 {
				t.Errorf("orientation %d, %s: the spot is at %.2f, %.2f, and %v gives %.2f, %.2f", orientation, mode, x, y, m, wantX, wantY)
			}
		}
	}
}

func darkCentre(m image.Image) (x, y float64) {
	grey, total := testpic.Grey(m), 0.0
	for i, level := range grey.Pix {
		if weight := float64(255 - level); weight > 16 {
			x += weight * (float64(i%grey.Stride) + 0.5)
			y += weight * (float64(i/grey.Stride) + 0.5)
			total += weight
		}
	}
	return x / total, y / total
}
