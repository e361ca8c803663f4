package imaging

import (
	"bytes"
	"image"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

func TestWrongOptionsNameTheFlag(t *testing.T) {
	for want, change := range map[string]func(*Options){
		`--resize_mode "fit" is not one of border, `: func(o *Options) { o.Mode = "fit" },
		"--upscale_interpolation":                    func(o *Options) { o.Upscale = "" },
		"--downscale_interpolation":                  func(o *Options) { o.Downscale = "box" },
		"--encode_format":                            func(o *Options) { o.Format = "gif" },
		"--encode_quality is the compression level":  func(o *Options) { o.Format = "png" },
		"--encode_quality is 0 to 100":               func(o *Options) { o.Quality = 101 },
		"--image_size 0":                             func(o *Options) { o.Size = 0 },
		"--image_size 20000":                         func(o *Options) { o.Size, o.Format, o.MaxPixels = 20000, "webp", 0 },
		"--max_pixels":                               func(o *Options) { o.MaxPixels = 1000 },
	} {
		o := defaults()
		change(&o)
		if _, err := New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilters(t *testing.T) {
	src := testpic.JPEG(1, 120, 40)
	if _, err := process(t, src, func(o *Options) { o.MinSize, o.MaxArea, o.MaxAspectRatio = 40, 4800, 3 }); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for want, change := range map[string]func(*Options){
		"image too small":        func(o *Options) { o.MinSize = 41 },
		"image area too large":   func(o *Options) { o.MaxArea = 4799 },
		"aspect ratio too large": func(o *Options) { o.MaxAspectRatio = 2.9 },
	} {
		_, err := process(t, src, change)
		wantError(t, err, want)
	}
	for _, src := range []string{"", "<html>not found</html>"} {
		_, err := process(t, []byte(src))
		wantError(t, err, "Image decoding error")
	}
}

func TestWhenBytesAreKept(t *testing.T) {
	small, clearPNG := testpic.JPEG(1, 100, 80), encodePixels(t, image.NewNRGBA(image.Rect(0, 0, 9, 9)))
	for name, c := range map[string]struct {
		src    []byte
		format string
		boxes  []Box
		kept   bool
	}{
		"small":          {small, "jpg", nil, true},
		"small PNG":      {testpic.PNG(1, 9, 9), "png", nil, true},
		"large":          {testpic.JPEG(1, 300, 80), "jpg", nil, false},
		"another format": {small, "png", nil, false},
		"boxes":          {small, "jpg", []Box{{0, 0, 1, 1}}, false},
		"alpha":          {clearPNG, "png", nil, false},
		"sideways":       {withEXIF(small, tiffOf(entry{0x112, 3, 1, "\x06\x00"})), "jpg", nil, false},
	} {
		p := processor(t, func(o *Options) { o.SkipReencode, o.OnlyIfBigger, o.Format, o.Quality = true, true, c.format, 9 })
		pic, err := p.Process(t.Context(), nil, c.src, c.boxes)
		if err != nil || bytes.Equal(pic.Data, c.src) != c.kept || image.Pt(pic.Width, pic.Height) != sizeOf(t, pic.Data) {
			t.Errorf("%s: kept should be %v; %dx%d, %v", name, c.kept, pic.Width, pic.Height, err)
		}
	}
	for src, extension := range map[string]string{string(clearPNG[:20]): "png", "anything": ""} {
		pic, err := process(t, []byte(src), func(o *Options) { o.DisableReencoding = true })
		if err != nil || string(pic.Data) != src || pic.Extension != extension || pic.Width+pic.OriginalHeight != 0 {
			t.Errorf("with no reencoding: %+v, %v", pic, err)
		}
	}
}

// A result must not depend on what a reused workspace held before.
func TestResultsAreRepeatable(t *testing.T) {
	seedRapid(t)
	filters := rapid.SampledFrom([]string{"area", "area", "nearest", "linear", "cubic", "lanczos"})
	rapid.Check(t, func(rt *rapid.T) {
		draw := rapid.SampledFrom([]func(uint64, int, int) []byte{testpic.JPEG, testpic.PNG}).Draw(rt, "format")
		src := draw(1, rapid.IntRange(1, 150).Draw(rt, "w"), rapid.IntRange(1, 150).Draw(rt, "h"))
		p := processor(t, func(o *Options) {
			o.Size, o.Upscale, o.Downscale = rapid.IntRange(1, 40).Draw(rt, "size"), filters.Draw(rt, "up"), filters.Draw(rt, "down")
			o.Mode = rapid.SampledFrom([]string{"border", "center_crop", "keep_ratio", "keep_ratio_largest", "no"}).Draw(rt, "mode")
		})
		first, err := p.Process(t.Context(), nil, src, nil)
		if err != nil {
			rt.Fatal(err)
		}
		used := p.borrow()
		copy(used.arena.Bytes(1<<20), bytes.Repeat([]byte{0xa5, 0x7f, 0xc3}, 1<<19))
		p.recycle(used)
		if second, _ := p.Process(t.Context(), []byte("old"), src, nil); !bytes.Equal(first.Data, second.Data) {
			rt.Fatal("two runs differ")
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	p := processor(t)
	var group sync.WaitGroup
	for seed := range 8 {
		src := testpic.JPEG(uint64(seed), 100+60*seed, 150)
		want, _ := p.Process(t.Context(), nil, src, nil)
		group.Go(func() {
			for range 10 {
				if got, err := p.Process(t.Context(), nil, src, nil); err != nil || !bytes.Equal(got.Data, want.Data) {
					t.Errorf("picture %d came out differently: %v", seed, err)
				}
			}
		})
	}
	group.Wait()
}

// These codecs are shared libraries or WebAssembly, with state of their own.
func TestConcurrentWebPAndAVIF(t *testing.T) {
	dir, _ := python(t, `save_avif("a.avif", photo); photo.save("a.webp")`)
	p := processor(t, func(o *Options) { o.Size, o.Format = 32, "webp" })
	var group sync.WaitGroup
	for _, name := range []string{"a.avif", "a.webp"} {
		src := readFile(t, filepath.Join(dir, name))
		want, _ := p.Process(t.Context(), nil, src, nil)
		for range 4 {
			group.Go(func() {
				if got, err := p.Process(t.Context(), nil, src, nil); err != nil || !bytes.Equal(got.Data, want.Data) {
					t.Errorf("%s came out differently: %v", name, err)
				}
			})
		}
	}
	group.Wait()
}
