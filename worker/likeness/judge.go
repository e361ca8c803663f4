// Package likeness looks at stored pictures: it hashes those whose metadata lacks a hash,
// judges which of those with near hashes are copies, and finds those that look like a reference.
//
// It is not for users of the library. It lies outside internal only because package
// distribute needs it, and its names may change in any release.
package likeness

import (
	"cmp"
	"context"
	"image"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/perceptual"
)

const (
	// maxSide is the size to which larger pictures are reduced before they are compared.
	maxSide = 1024
	// Those that are only counted are read at up to repeatSide, and compared at half of that.
	// Placeholders come by the thousand, and their rescalings differ in the finest detail.
	repeatSide = 256
)

// A Judge compares stored pictures. It is safe for concurrent use.
type Judge struct {
	read func(id uint64) (row.Outcome, error)
	// The two give a PNG file, of at most maxSide and repeatSide.
	fine, coarse *imaging.Processor
	// slots bounds the pictures in work, over all groups.
	slots chan struct{}
}

// NewJudge returns a Judge for the pictures of a dataset with these options. It calls
// read from many goroutines. An outcome with no Image neither goes nor displaces another.
func NewJudge(c config.Config, read func(id uint64) (row.Outcome, error)) (*Judge, error) {
	threads := runtime.GOMAXPROCS(0)
	within := func(side int) (*imaging.Processor, error) {
		return imaging.New(imaging.Options{
			Mode: "keep_ratio_largest", Size: side, OnlyIfBigger: true, Upscale: "area", Downscale: "area", Format: "png",
			Orient: c.EXIFOrientation, MaxPixels: c.MaxPixels, Threads: threads,
		})
	}
	fine, fineErr := within(maxSide)
	coarse, coarseErr := within(repeatSide)
	return &Judge{read, fine, coarse, make(chan struct{}, max(threads, 4))}, cmp.Or(fineErr, coarseErr)
}

// Keepers returns, for each picture of a group, the one that stays in its place: itself,
// or one that it was compared with. Of copies the sharpest stays, and then the first.
func (j *Judge) Keepers(ctx context.Context, ids []uint64) ([]uint64, error) {
	g, err := j.newGroup(ctx, ids, false)
	if err != nil {
		return nil, err
	}
	err = g.decide(ctx)
	return g.keepers, err
}

// each does a task for 0 to count-1, on all cores.
func (j *Judge) each(ctx context.Context, count int, task func(i int) error) error {
	tasks, running := errgroup.WithContext(ctx)
	for i := 0; i < count && running.Err() == nil; i++ {
		j.slots <- struct{}{}
		tasks.Go(func() error {
			defer func() { <-j.slots }()
			return task(i)
		})
	}
	if err := tasks.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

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
	if err := g.decide(ctx); err != nil {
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
