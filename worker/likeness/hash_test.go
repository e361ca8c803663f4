package likeness

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/png"
	"math/bits"
	"math/rand/v2"
	"strconv"
	"testing"

	"golang.org/x/image/draw"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

// clouds returns a file with something at every frequency of a phash.
func clouds(t *testing.T, size image.Point) []byte {
	seed, m := image.NewGray(image.Rect(0, 0, 9, 9)), image.NewRGBA(image.Rectangle{Max: size})
	_, _ = rand.NewChaCha8([32]byte{}).Read(seed.Pix)
	draw.ApproxBiLinear.Scale(m, m.Rect, seed, seed.Rect, draw.Src, nil)
	var file bytes.Buffer
	if err := png.Encode(&file, m); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func hashOf(t *testing.T, o row.Outcome) string {
	t.Helper()
	h, err := NewDecoder(config.Default())
	if err != nil {
		t.Fatal(err)
	}
	var hash string
	err = h.See(t.Context(), o.Image, func(view imaging.View) {
		hash = perceptual.PHash(WithoutBorder(view, o.OriginalWidth, o.OriginalHeight))
	})
	if err != nil {
		t.Fatal(err)
	}
	return hash
}

func stored(t testing.TB, src []byte, o imaging.Options) row.Outcome {
	t.Helper()
	o.Upscale, o.Downscale, o.Format, o.Quality = "lanczos", "area", cmp.Or(o.Format, "jpg"), cmp.Or(o.Quality, 75)
	p, err := imaging.New(o)
	if err != nil {
		t.Fatal(err)
	}
	pic, err := p.Process(t.Context(), nil, src, nil)
	if err != nil {
		t.Fatal(err)
	}
	return row.Outcome{Image: pic.Data, OriginalWidth: pic.OriginalWidth, OriginalHeight: pic.OriginalHeight}
}

func TestAStoredPictureHashesLikeItsOriginal(t *testing.T) {
	white := color.RGBA{255, 255, 255, 255}
	for _, size := range []image.Point{{200, 150}, {61, 200}, {200, 199}, {90, 90}} {
		src := clouds(t, size)
		want, _ := strconv.ParseUint(hashOf(t, row.Outcome{Image: src}), 16, 64)
		for _, o := range []imaging.Options{
			{Mode: "border", Size: 256, BorderColor: white}, {Mode: "border", Size: 100}, {Mode: "keep_ratio", Size: 64},
			{Mode: "border", Size: 256, OnlyIfBigger: true},
		} {
			got, err := strconv.ParseUint(hashOf(t, stored(t, src, o)), 16, 64)
			if err != nil || bits.OnesCount64(got^want) > 2 {
				t.Errorf("%v with %+v: %016x, and the original %016x", size, o, got, want)
			}
		}
	}
}

func TestACropHasNoBorderToCut(t *testing.T) {
	o := stored(t, clouds(t, image.Pt(200, 100)), imaging.Options{Mode: "center_crop", Size: 64})
	if got, want := hashOf(t, o), hashOf(t, row.Outcome{Image: o.Image}); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func TestWhatIsNoPictureHasNoHash(t *testing.T) {
	for _, data := range [][]byte{nil, []byte("<html>"), clouds(t, image.Pt(50, 50))[:200]} {
		if hash := hashOf(t, row.Outcome{Image: data}); hash != "" {
			t.Errorf("%d bytes have the hash %s", len(data), hash)
		}
	}
}
