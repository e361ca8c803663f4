package imaging

import (
	"bytes"
	"image"
	"image/draw"
	"path/filepath"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// look returns how often ProcessWith calls see, after checking that looking changes
// nothing.
func look(t *testing.T, src []byte, boxes []Box, see func(View), changes ...func(*Options)) (shown int) {
	t.Helper()
	p := processor(t, changes...)
	got, err := p.ProcessWith(t.Context(), nil, src, boxes, Viewer{Detail: 100, See: func(v View) {
		shown++
		see(v)
	}})
	want, wantErr := p.Process(t.Context(), nil, src, boxes)
	if (err == nil) != (wantErr == nil) || !bytes.Equal(got.Data, want.Data) || got.Width != want.Width || got.Extension != want.Extension {
		t.Errorf("the result differs from that of Process: %v and %v", err, wantErr)
	}
	return shown
}

func toGray(m image.Image, part image.Rectangle) *image.Gray {
	out := image.NewGray(image.Rectangle{Max: part.Size()})
	draw.Draw(out, out.Rect, m, part.Min, draw.Src)
	return out
}

func wantView(t *testing.T, what string, v View, want image.Image, part image.Rectangle) {
	t.Helper()
	size := v.Size()
	if db := psnr(t, v.Averaged(size.X, size.Y), toGray(want, part)); db < 45 {
		t.Errorf("%s: %.1f dB from the decoded picture", what, db)
	}
}

func TestSeeGetsTheWholeUprightPicture(t *testing.T) {
	dir, _ := python(t, `
photo.save("baseline.jpg"); photo.save("progressive.jpg", progressive=True); photo.convert("CMYK").save("cmyk.jpg")
photo.convert("L").save("gray.png"); photo.save("a.webp")
for turn, kind in (6, "jpg"), (3, "png"), (8, "png"):
    exif = Image.Exif(); exif[0x112] = turn
    photo.save(f"turned{turn}.{kind}", exif=exif)
photo.putalpha(photo.convert("L")); photo.save("alpha.png")
`)
	for _, name := range namesIn(t, dir) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			src := readFile(t, name)
			want := pixels(t, src, lossless)
			stored := pixels(t, src, lossless, func(o *Options) { o.Orient = false })
			for what, change := range map[string]func(*Options){
				"a border":      func(*Options) {},
				"a small crop":  func(o *Options) { o.Mode, o.Size = "center_crop", 20 },
				"kept bytes":    func(o *Options) { o.Mode, o.SkipReencode = "no", true },
				"no reencoding": func(o *Options) { o.DisableReencoding, o.MinSize = true, 999 },
			} {
				see := func(v View) {
					part := image.Rect(3, 20, 90, 71)
					unturned, _ := v.Unturned()
					wantView(t, what, v, want, want.Bounds())
					wantView(t, what+", a part", v.Crop(part), want, part)
					wantView(t, what+", unturned", unturned, stored, stored.Bounds())
				}
				var boxes []Box
				if what == "a border" {
					boxes = []Box{{0, 0, 1, 1}}
				}
				if shown := look(t, src, boxes, see, change); shown != 1 {
					t.Errorf("with %s it was shown %d times", what, shown)
				}
			}
		})
	}
}

func TestSeeGetsAReducedJPEGWithEnoughDetail(t *testing.T) {
	src := testpic.JPEG(1, 800, 400)
	want := pixels(t, src, lossless, func(o *Options) { o.Mode, o.Size = "keep_ratio", 100 })
	for _, size := range []int{50, 10} { // which share the decode, and do not
		shown := look(t, src, nil, func(v View) {
			if db := psnr(t, v.Averaged(200, 100), toGray(want, want.Bounds())); db < 45 || v.Size() != image.Pt(800, 400) {
				t.Errorf("a picture of %v, %.1f dB from the resized one", v.Size(), db)
			}
		}, func(o *Options) { o.Mode, o.Size = "center_crop", size })
		if shown != 1 {
			t.Errorf("it was shown %d times", shown)
		}
	}
}

func TestSeeGetsNoBrokenPicture(t *testing.T) {
	tall := testpic.JPEG(1, 64, 640)
	for _, src := range [][]byte{tall[:len(tall)-99], append(bytes.Clone(tall[:len(tall)*4/5]), 0xff, 0xd9), []byte("<html>")} {
		for _, change := range []func(*Options){
			func(*Options) {},
			func(o *Options) { o.DisableReencoding = true },
			func(o *Options) { o.Mode = "center_crop" }, // which never reaches the fault
		} {
			if look(t, src, nil, func(View) {}, change) > 0 {
				t.Errorf("a file of %d bytes was shown", len(src))
			}
		}
	}
}

func TestPanicPassesThroughAndFreesTheBudget(t *testing.T) {
	p := processor(t, func(o *Options) { o.MaxMemory = 1 << 30 })
	defer func() {
		if got := recover(); got != "from see" {
			t.Errorf("recovered %v", got)
		}
		wantFreeBudget(t, p)
	}()
	_, err := p.ProcessWith(t.Context(), nil, grayPNG(t, 2000), nil, Viewer{See: func(View) { panic("from see") }})
	t.Errorf("it returned %v", err)
}
