package likeness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"image/gif"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// inMode returns the default options, but for the resize mode.
func inMode(mode string) imaging.Options {
	return imaging.Options{Mode: mode, Size: 256, Quality: 95, BorderColor: color.RGBA{255, 255, 255, 255}}
}

func storedAll(t testing.TB, mode string, pictures ...image.Image) (outcomes []row.Outcome) {
	for _, m := range pictures {
		outcomes = append(outcomes, stored(t, testpic.AsJPEG(m, 90), inMode(mode)))
	}
	return outcomes
}

func judgeOf(t testing.TB, read func(id uint64) (row.Outcome, error)) *Judge {
	j, err := NewJudge(config.Default(), read)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func upTo(n int) []uint64 {
	ids := make([]uint64, n)
	for i := range ids {
		ids[i] = uint64(i)
	}
	return ids
}

// judged takes the outcomes for one group, whatever their hashes.
func judged(t testing.TB, outcomes ...row.Outcome) (keepers []uint64, reads int) {
	var count atomic.Int64
	keepers, err := judgeOf(t, func(id uint64) (row.Outcome, error) {
		count.Add(1)
		return outcomes[id], nil
	}).Keepers(t.Context(), upTo(len(outcomes)))
	if err != nil {
		t.Fatal(err)
	}
	return keepers, int(count.Load())
}

func expectKeepers(t *testing.T, outcomes []row.Outcome, want ...uint64) {
	t.Helper()
	if got, _ := judged(t, outcomes...); !slices.Equal(got, want) {
		t.Errorf("got the keepers %v; want %v", got, want)
	}
}

func chart(i int) image.Image {
	m := testpic.Page(640, 400)
	for bar, height := range []int{120, 300, 200 + 6*i, 90, 260} {
		testpic.Fill(m, image.Rect(60+110*bar, 360-height, 140+110*bar, 360), color.RGBA{40, 110, 200, 255})
	}
	return m
}

func screenshot(i int) image.Image {
	m := testpic.Page(1280, 720)
	testpic.Fill(m, image.Rect(0, 0, 240, 720), color.RGBA{40, 44, 60, 255})
	testpic.Write(m, image.Pt(280, 60), 16, color.Black, "Inbox", "Your parcel is on its way", fmt.Sprintf("Your code is %d", 1111*(i+1)))
	return m
}

func TestLookalikesAllStay(t *testing.T) {
	testenv.Slow(t)
	landscape := testpic.Image(1, 480, 360)
	for name, draw := range map[string]func(i int) image.Image{
		"receipts":                   func(i int) image.Image { return testpic.Receipt(uint64(i), 18) },
		"receipts but for one price": func(i int) image.Image { return testpic.Receipt(uint64(i), 1) },
		"blurred and sharp receipts": func(i int) image.Image { return testpic.Blurred(testpic.Receipt(uint64(i), 1), 0.3+float64(i)) },
		"mugs of equal luma":         func(i int) image.Image { return testpic.Mug(testpic.Hue(i), 350) },
		"small mugs":                 func(i int) image.Image { return testpic.Mug(testpic.Hue(i), 30) },
		"grey mugs": func(i int) image.Image {
			level := uint8(100 + 15*i)
			return testpic.Mug(color.RGBA{level, level, level, 255}, 100)
		},
		"labels": func(i int) image.Image {
			m := testpic.Mug(testpic.Hue(0), 350)
			testpic.Write(m, image.Pt(220, 320), 18, color.White, fmt.Sprintf("%d50 ml", i+1))
			return m
		},
		"colour and grey": func(i int) image.Image {
			return []image.Image{testpic.Grey(landscape), landscape, testpic.Mug(testpic.Hue(0), 40), testpic.Grey(testpic.Mug(testpic.Hue(0), 40))}[i]
		},
		"a word on a large page": func(i int) image.Image {
			m := testpic.Page(1400, 1400)
			testpic.Write(m, image.Pt(680, 700), 16, color.Black, []string{"cat", "dog", "owl", "hen"}[i])
			return m
		},
		"memes":       func(i int) image.Image { return testpic.Captioned(landscape, fmt.Sprintf("ME AT %d AM", i+1)) },
		"charts":      chart,
		"screenshots": screenshot,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pictures := []image.Image{draw(0), draw(1), draw(2), draw(3)}
			expectKeepers(t, storedAll(t, "border", pictures...), 0, 1, 2, 3)
			expectKeepers(t, storedAll(t, "no", pictures[:2]...), 0, 1)
		})
	}
}

func TestWritingAtTheSideOfACropIsNoBorder(t *testing.T) {
	var pictures []image.Image
	for _, price := range []string{"1.50", "7.25"} {
		m := testpic.Page(400, 800)
		testpic.Fill(m, image.Rect(150, 300, 250, 500), color.Black)
		testpic.Write(m, image.Pt(330, 400), 14, color.Black, price)
		pictures = append(pictures, m)
	}
	expectKeepers(t, storedAll(t, "center_crop", pictures...), 0, 1)
}

func TestTheSharpestCopyStays(t *testing.T) {
	sharp := testpic.Image(2, 480, 360)
	blurred := testpic.Blurred(sharp, 2)
	for name, worse := range map[string]image.Image{
		"blurred":             blurred,
		"slightly blurred":    testpic.Blurred(sharp, 0.8),
		"blurred, with noise": testpic.Noisy(blurred, 6),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, mode := range []string{"border", "no"} {
				both := storedAll(t, mode, worse, sharp)
				expectKeepers(t, both, 1, 1)
				expectKeepers(t, []row.Outcome{both[1], both[0]}, 0, 0)
			}
		})
	}
}

func TestAnEnlargedThumbnailDoesNotWinByItsArea(t *testing.T) {
	sharp := testpic.Image(2, 480, 360)
	enlarged := testpic.Scaled(testpic.Scaled(sharp, 0.3), 5)
	expectKeepers(t, storedAll(t, "border", enlarged, sharp), 1, 1)
	// At full size the thumbnail's jagged edges may pass for a difference, and both stay.
	if keepers, _ := judged(t, storedAll(t, "no", enlarged, sharp)...); keepers[1] != 1 {
		t.Error("the original went")
	}
}

func TestNoiseAndBlocksAreNoSharpness(t *testing.T) {
	m := testpic.Image(3, 320, 240)
	for _, mode := range []string{"border", "no"} {
		blocks := stored(t, testpic.AsJPEG(m, 30), inMode(mode))
		expectKeepers(t, append(storedAll(t, mode, m, testpic.Noisy(m, 6)), blocks), 0, 0, 0)
	}
}

func TestAnEnlargementGoesAndAReductionToo(t *testing.T) {
	m := testpic.Scaled(testpic.Receipt(1, 1), 0.3)
	for _, mode := range []string{"keep_ratio", "no"} {
		expectKeepers(t, storedAll(t, mode, testpic.Scaled(m, 3), m, testpic.Scaled(m, 0.6)), 1, 1, 1)
	}
}

// tag returns a small picture, to make crowds of.
func tag(number int) image.Image {
	m := testpic.Page(64, 32)
	testpic.Write(m, image.Pt(4, 4), 20, color.Black, fmt.Sprint(1000+number))
	return m
}

func TestACrowdCostsAFewReadsEachAndLosesItsCopies(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const count = 300
	var outcomes []row.Outcome
	for i := range count {
		outcomes = append(outcomes, stored(t, testpic.AsPNG(tag(i)), inMode("no")))
	}
	want := upTo(count)
	for i := 0; i < count; i += 10 {
		outcomes = append(outcomes, stored(t, testpic.AsJPEG(tag(i), 70), inMode("no")))
		want = append(want, uint64(i))
	}
	got, reads := judged(t, outcomes...)
	if !slices.Equal(got, want) || reads > 6*len(outcomes) {
		t.Errorf("%d reads gave the keepers %v", reads, got)
	}
}

func TestOfMoreCopiesThanAWindowOneStays(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	both := storedAll(t, "no", testpic.Blurred(tag(0), 0.8), tag(0))
	outcomes := append(slices.Repeat(both[:1], window+50), both[1])
	got, reads := judged(t, outcomes...)
	if !slices.Equal(slices.Compact(got), []uint64{window + 50}) || reads > 4*len(outcomes) {
		t.Errorf("%d reads gave the keepers %v", reads, slices.Compact(got))
	}
}

func TestWhatCannotBeSeenNeitherGoesNorDisplaces(t *testing.T) {
	sound := storedAll(t, "no", testpic.Image(1, 200, 100))[0]
	cut := row.Outcome{Image: sound.Image[:len(sound.Image)/2]}
	expectKeepers(t, []row.Outcome{{}, cut, sound, {}, cut, sound}, 0, 1, 2, 3, 4, 2)

	var animations []row.Outcome
	for i := range uint8(2) {
		first, second := image.NewPaletted(image.Rect(0, 0, 9, 9), palette.Plan9), image.NewPaletted(image.Rect(0, 0, 9, 9), palette.Plan9)
		second.Pix[0] = 255 * i
		var file bytes.Buffer
		if err := gif.EncodeAll(&file, &gif.GIF{Image: []*image.Paletted{first, second}, Delay: []int{5, 5}}); err != nil {
			t.Fatal(err)
		}
		animations = append(animations, row.Outcome{Image: file.Bytes()})
	}
	expectKeepers(t, animations, 0, 1)
}

func TestAnyShapeCanBeCompared(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {1, 900}, {3000, 2}, {7, 5}} {
		for _, mode := range []string{"border", "no"} {
			m := testpic.Page(size.X, size.Y)
			expectKeepers(t, storedAll(t, mode, m, m), 0, 0)
		}
	}
}

func TestAFailedReadOrAnEndedContextStopsTheJudge(t *testing.T) {
	broken := errors.New("the disk is broken")
	j := judgeOf(t, func(uint64) (row.Outcome, error) { return row.Outcome{}, broken })
	if _, err := j.Keepers(t.Context(), upTo(20)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if _, err := j.Keepers(ctx, upTo(2)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
