package likeness

import (
	"image"
	"image/color"
	"math"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

func placeholders() map[string]*image.RGBA {
	words, ring, blank := testpic.Page(400, 300), testpic.Page(400, 400), testpic.Page(400, 300)
	testpic.Fill(words, words.Rect, color.Gray{204})
	testpic.Write(words, image.Pt(85, 140), 20, color.Gray{110}, "image not available")
	testpic.Fill(blank, blank.Rect, color.Gray{230})
	for y := range 400 {
		for x := range 400 {
			if radius := math.Hypot(float64(x)-199.5, float64(y)-199.5); radius > 42 && radius < 50 {
				ring.Set(x, y, color.RGBA{200, 30, 30, 255})
			}
		}
	}
	return map[string]*image.RGBA{"words": words, "ring": ring, "blank": blank}
}

// tooFrequent returns the places of the pictures that go as similar repeats. The first is there so many times.
func tooFrequent(t *testing.T, outcomes []row.Outcome, first, most int) (found []uint64) {
	space := &sorter.Space{Dir: t.TempDir()}
	defer space.Close() //nolint:errcheck // scratch
	counter := similar.New(t.Context(), space, nil)
	for _, id := range append(make([]uint64, first-1), upTo(len(outcomes))...) {
		see(t, outcomes[id], func(view imaging.View, original image.Point) {
			hashes := Steady(WithoutBorder(view, original.X, original.Y))
			if err := counter.AddSteady(hashes, int64(original.X*original.Y), id); err != nil {
				t.Error(err)
			}
		})
	}
	judge := judgeOf(t, func(id uint64) (row.Outcome, error) { return outcomes[id], nil })
	err := counter.FindRepeats(judge.Tally, most, func(id uint64) error {
		found = append(found, id)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestAPlaceholderIsCountedAtAnySize(t *testing.T) {
	for name, m := range placeholders() {
		var outcomes []row.Outcome
		for _, file := range [][]byte{
			testpic.AsPNG(testpic.Scaled(m, 0.41)), testpic.AsJPEG(testpic.Scaled(m, 0.25), 50), testpic.AsJPEG(testpic.Scaled(m, 2.5), 75),
			testpic.AsJPEG(scaled(m, m.Rect, image.Pt(320, 180)), 85),
		} {
			outcomes = append(outcomes, stored(t, file, inMode("border")))
		}
		if got := tooFrequent(t, outcomes, 3, 4); !slices.Equal(got, upTo(4)) {
			t.Errorf("%s: of six, with four allowed, only %v go", name, got)
		}
		if got := tooFrequent(t, outcomes, 3, 6); got != nil {
			t.Errorf("%s: of six, with six allowed, %v go", name, got)
		}
	}
}

func TestLookalikesAreNoRepeats(t *testing.T) {
	for name, draw := range map[string]func(i int) image.Image{
		"receipts": func(i int) image.Image { return testpic.Receipt(uint64(i), 1) },
		"mugs":     func(i int) image.Image { return testpic.Mug(testpic.Hue(i), 150) },
		"charts":   chart,
	} {
		if got := tooFrequent(t, storedAll(t, "border", draw(0), draw(1), draw(2)), 3, 2); !slices.Equal(got, upTo(1)) {
			t.Errorf("%s: %v go, and only the first is repeated", name, got)
		}
	}
}
