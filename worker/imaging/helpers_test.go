package imaging

import (
	"bytes"
	"flag"
	"image"
	"image/color"
	_ "image/jpeg"
	"testing"
)

func defaults() Options {
	return Options{
		Size: 256, Mode: "border", Upscale: "lanczos", Downscale: "area", Orient: true,
		BorderColor: color.RGBA{255, 255, 255, 255}, Format: "jpg", Quality: 95, MaxPixels: 100e6,
	}
}

func processor(t testing.TB, changes ...func(*Options)) *Processor {
	t.Helper()
	o := defaults()
	for _, change := range changes {
		change(&o)
	}
	p, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func process(t testing.TB, src []byte, changes ...func(*Options)) (Picture, error) {
	t.Helper()
	return processor(t, changes...).Process(t.Context(), nil, src, nil)
}

func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func sizeOf(t testing.TB, file []byte) image.Point {
	t.Helper()
	c, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return image.Pt(c.Width, c.Height)
}

// seedRapid makes a property test repeatable, unless a seed was asked for.
func seedRapid(t testing.TB) {
	if f := flag.Lookup("rapid.seed"); f.Value.String() == "0" {
		if err := f.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
}
