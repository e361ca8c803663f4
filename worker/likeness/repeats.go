package likeness

import (
	"context"
	"image"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

// Steady returns two hashes, either of which nominates a picture for Tally, as one alone misses a copy
// now and then. They leave out the rim, into which a border bleeds. The second is inverted to keep them apart.
func Steady(content imaging.View) []uint64 {
	return []uint64{perceptual.Steady(zoomed(content, 0.9)), ^perceptual.Steady(zoomed(content, 0.7))}
}

// Tally is a similar.Tally. It counts the copies that Keepers finds, and stretched ones too.
func (j *Judge) Tally(ctx context.Context, ids []uint64, counts []int, most int) ([]bool, error) {
	g, err := j.newGroup(ctx, ids, true)
	if err != nil {
		return nil, err
	}
	members := slices.Clone(g.open)
	if err := g.settle(ctx); err != nil {
		return nil, err
	}
	totals := map[uint64]int{}
	for i, keeper := range g.keepers {
		totals[keeper] += counts[i]
	}
	tooFrequent := make([]bool, len(ids))
	for i, keeper := range g.keepers {
		tooFrequent[i] = totals[keeper] > most
	}
	for _, m := range members {
		if totals[m.id] <= most {
			continue
		}
		// A poor encoding harms lettering most, so a sign that is known to go is recognised more readily.
		leeway, isSign := leewayOf(m.thumb)
		for _, other := range members {
			if isSign && !tooFrequent[other.place] {
				tooFrequent[other.place] = isWithin(leeway, m.thumb, other.thumb)
			}
		}
	}
	return tooFrequent, nil
}

// leewayOf returns by how many levels a rough copy may differ from a small sign on a plain ground.
func leewayOf(thumb *image.RGBA) (leeway float32, isSign bool) {
	const noise, leastGround, shareOfContrast = 6, 0.85, 0.15
	levels := luma(thumb).pix
	slices.Sort(levels)
	ground := levels[len(levels)/2]
	from, _ := slices.BinarySearch(levels, ground-noise)
	to, _ := slices.BinarySearch(levels, ground+noise)
	contrast := max(ground-levels[0], levels[len(levels)-1]-ground)
	return 1 + shareOfContrast*contrast, float64(to-from) >= leastGround*float64(len(levels))
}

// isWithin smooths the difference, as colours bleed.
func isWithin(leeway float32, a, b *image.RGBA) bool {
	others := channels(b)
	for c, own := range channels(a) {
		if slices.Max(own.minus(others[c]).smoothed(1).peaks()) > leeway {
			return false
		}
	}
	return true
}
