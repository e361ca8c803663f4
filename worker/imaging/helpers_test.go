package imaging

import (
	"bytes"
	"flag"
	"image"
	"image/color"
	"image/draw"
	_ "image/jpeg"
	_ "image/png"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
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

// lossless makes the result the decoded pixels themselves.
func lossless(o *Options) { o.Mode, o.Format, o.Quality = "no", "png", 0 }

func decode(t testing.TB, file []byte) image.Image {
	t.Helper()
	m, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// pixels returns the decoded result of a picture that must succeed.
func pixels(t testing.TB, src []byte, changes ...func(*Options)) image.Image {
	t.Helper()
	pic, err := process(t, src, changes...)
	if err != nil {
		t.Fatal(err)
	}
	return decode(t, pic.Data)
}

// psnr compares two pictures in RGB. Equal ones give +Inf.
func psnr(t testing.TB, a, b image.Image) float64 {
	t.Helper()
	if a.Bounds() != b.Bounds() {
		t.Fatalf("sizes differ: %v and %v", a.Bounds(), b.Bounds())
	}
	p, q, sum := toRGBA(a).Pix, toRGBA(b).Pix, 0.0
	for i := range p {
		d := float64(p[i]) - float64(q[i])
		sum += d * d
	}
	return 10 * math.Log10(255*255*float64(len(p))*3/4/sum)
}

func toRGBA(m image.Image) *image.RGBA {
	out := image.NewRGBA(m.Bounds())
	draw.Draw(out, out.Rect, m, out.Rect.Min, draw.Src)
	return out
}

// python runs a script in a new folder that holds photo.png, and returns the
// folder and what the script printed.
func python(t testing.TB, script string) (dir, out string) {
	t.Helper()
	dir = t.TempDir()
	writeFile(t, filepath.Join(dir, "photo.png"), testpic.PNG(7, 203, 141))
	return dir, testenv.Python(t, `
import os, sys, cv2, numpy as np
from PIL import Image, ImageOps
os.chdir(sys.argv[1])
photo = Image.open("photo.png").convert("RGB")
def save_avif(name, m, exif=None):
    pixels = np.array(m)[:, :, [2, 1, 0, 3][:len(m.mode)]]
    if exif: cv2.imwriteWithMetadata(name, pixels, [cv2.IMAGE_METADATA_EXIF], [np.frombuffer(exif.tobytes()[6:], np.uint8)])
    else: cv2.imwrite(name, pixels)
`+script, dir)
}

func writeFile(t testing.TB, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(name, data, 0o666); err != nil {
		t.Fatal(err)
	}
}
