package likeness

import (
	"image"
	"math/big"
	"math/bits"
	"slices"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/hashlist"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

func distance(a, b string) (differing int) {
	x, _ := new(big.Int).SetString(a, 16)
	y, _ := new(big.Int).SetString(b, 16)
	for _, word := range x.Xor(x, y).Bits() {
		differing += bits.OnesCount(uint(word))
	}
	return differing
}

// strips returns the middles of files, so many times as wide as high.
func strips(t *testing.T, files [][]byte, ratio float64) (thin [][]byte) {
	for _, file := range files {
		m := pixelsOf(t, file)
		size := m.Bounds().Size()
		height := min(int(float64(size.X)/ratio), size.Y)
		part := image.Rect(0, 0, size.X, height).Add(image.Pt(0, (size.Y-height)/2))
		thin = append(thin, testpic.AsJPEG(scaled(m, part, part.Size()), 90))
	}
	return thin
}

func TestStoredPhotographsMatchTheirPDQOrAreKnownNotTo(t *testing.T) {
	whole := originals(t)
	border := resized("border", 256, 95)
	for _, c := range []struct {
		name  string
		files [][]byte
		treat treatment
		// isPadded says that the mode may add a border, and isExact that every picture must match.
		isPadded, isExact bool
	}{
		{"border", whole, border, true, true},
		{"keep_ratio", whole, resized("keep_ratio", 256, 95), false, true},
		{"keep_ratio_largest", whole, resized("keep_ratio_largest", 256, 95), false, true},
		{"no", whole, resized("no", 256, 95), false, true},
		{"center_crop", whole, resized("center_crop", 256, 95), false, false},
		{"9:7", whole, toShape(9.0 / 7), false, false},
		{"border of 64", whole, resized("border", 64, 95), true, false},
		{"strips of 4:1", strips(t, whole, 4), border, true, false},
		{"strips of 15:1", strips(t, whole, 15), border, true, false},
	} {
		var matched, named, missed, worst int
		for _, file := range c.files {
			var listed string
			var quality int
			see(t, untouched(t, file), func(view imaging.View, _ image.Point) { listed, quality = perceptual.PDQ(view) })
			if quality < hashlist.MinQuality {
				continue
			}
			list := listOf(t, listed)
			see(t, c.treat(t, file), func(view imaging.View, original image.Point) {
				hashes := PDQs(view, original)
				if c.isPadded {
					view = WithoutBorder(view, original.X, original.Y)
				}
				loss := LossOf(view, original)
				isNamed := loss != NoLoss
				if loss == Rough {
					isNamed = slices.ContainsFunc(hashes, list.HasRoughly)
				}
				switch {
				case slices.ContainsFunc(hashes, func(hash string) bool { return list.Has(row.PDQColumn, hash) }):
					matched++
					worst = max(worst, min(distance(hashes[0], listed), distance(hashes[len(hashes)-1], listed)))
				case isNamed:
					named++
				default:
					missed++
				}
			})
		}
		t.Logf("%s: %d match, the worst by %d bits; %d others are named as unchecked, and %d missed", c.name, matched, worst, named, missed)
		if missed > 0 || matched+named == 0 {
			t.Errorf("%s: a picture would pass unseen, or none was tried", c.name)
		}
		if c.isExact && named > 0 {
			t.Errorf("%s: all should match", c.name)
		}
	}
}

func listOf(t *testing.T, hash string) *hashlist.List {
	list := hashlist.New()
	if err := list.Add(sidefile.Entry{Text: hash}); err != nil {
		t.Fatal(err)
	}
	list.Seal()
	return list
}
