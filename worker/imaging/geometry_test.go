package imaging

import (
	"image"
	"testing"

	"pgregory.net/rapid"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

type size = image.Point

// The sizes that img2dataset 1.47.0 gives at --image_size 256.
var measuredSizes = []struct{ source, keepRatio, keepRatioLargest size }{
	{size{X: 500, Y: 375}, size{X: 341, Y: 256}, size{X: 256, Y: 192}},
	{size{X: 333, Y: 500}, size{X: 256, Y: 384}, size{X: 170, Y: 256}},
	{size{X: 123, Y: 456}, size{X: 256, Y: 949}, size{X: 69, Y: 256}},
	{size{X: 1000, Y: 3}, size{}, size{X: 256, Y: 1}}, // too wide for JPEG
	{size{X: 256, Y: 256}, size{X: 256, Y: 256}, size{X: 256, Y: 256}},
	{size{X: 255, Y: 100}, size{X: 653, Y: 256}, size{X: 256, Y: 100}},
	{size{X: 512, Y: 257}, size{X: 510, Y: 256}, size{X: 256, Y: 128}},
	{size{X: 640, Y: 427}, size{X: 384, Y: 256}, size{X: 256, Y: 171}},
	{size{X: 100, Y: 50}, size{X: 512, Y: 256}, size{X: 256, Y: 128}},
	{size{X: 513, Y: 1024}, size{X: 256, Y: 511}, size{X: 128, Y: 256}},
	{size{X: 512, Y: 5}, size{X: 26214, Y: 256}, size{X: 256, Y: 2}},
	{size{X: 512, Y: 7}, size{X: 18725, Y: 256}, size{X: 256, Y: 4}},
}

func TestSizesMatchImg2dataset(t *testing.T) {
	square := size{X: 256, Y: 256}
	for _, c := range measuredSizes {
		src := testpic.JPEG(1, c.source.X, c.source.Y)
		shorter, longer := min(c.source.X, c.source.Y), max(c.source.X, c.source.Y)
		for _, m := range []struct {
			name   string
			want   size
			fitted int
		}{
			{"no", c.source, 0}, {"border", square, longer}, {"center_crop", square, shorter},
			{"keep_ratio", c.keepRatio, shorter}, {"keep_ratio_largest", c.keepRatioLargest, longer},
		} {
			for _, onlyIfBigger := range []bool{false, true} {
				want := m.want
				if onlyIfBigger && m.fitted <= 256 {
					want = c.source
				}
				pic, err := process(t, src, func(o *Options) { o.Mode, o.OnlyIfBigger = m.name, onlyIfBigger })
				if want == (size{}) {
					wantError(t, err, "resized image too large")
					continue
				}
				if err != nil {
					t.Fatal(c.source, m.name, err)
				}
				got, original := image.Pt(pic.Width, pic.Height), image.Pt(pic.OriginalWidth, pic.OriginalHeight)
				if got != want || original != c.source || sizeOf(t, pic.Data) != want {
					t.Errorf("%v %s, only if bigger %v: %v from %v, want %v", c.source, m.name, onlyIfBigger, got, original, want)
				}
			}
		}
	}
}

func TestLayoutProperties(t *testing.T) {
	seedRapid(t)
	rapid.Check(t, func(t *rapid.T) {
		w, h := rapid.IntRange(1, 70000).Draw(t, "w"), rapid.IntRange(1, 70000).Draw(t, "h")
		target := rapid.IntRange(1, 2000).Draw(t, "size")
		m := mode{fit: rapid.SampledFrom([]side{shorterSide, longerSide}).Draw(t, "fit"), fills: rapid.Bool().Draw(t, "square")}
		l := m.layout(w, h, image.Pt(target, target), false)
		if turned := m.layout(h, w, image.Pt(target, target), false); turned.x != l.y || turned.y != l.x {
			t.Fatalf("width and height are treated differently: %v, %v", l, turned)
		}
		fitted, from := min(l.x.Scaled, l.y.Scaled), min(w, h)
		if m.fit == longerSide {
			fitted, from = max(l.x.Scaled, l.y.Scaled), max(w, h)
		}
		if off := l.x.Scaled*from - w*target; fitted != target || l.x.Scaled > 1 && 2*max(off, -off) > from {
			t.Fatalf("not the size, or not the nearest to the aspect ratio: %v", l)
		}
		x := l.x
		if cut, pad := x.Scaled-x.Len, x.Canvas-x.Len; x.Len < 1 || min(cut, pad) != 0 || x.Skip != cut/2 || x.Pad != pad/2 {
			t.Fatalf("not centred: %+v", x)
		}
		if m.fills && x.Canvas != target || !m.fills && x.Canvas != x.Scaled {
			t.Fatalf("wrong canvas: %+v", x)
		}
	})
}
