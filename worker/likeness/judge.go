// Package likeness looks at stored pictures: it hashes those whose metadata lacks a hash,
// judges which of those with near hashes are copies, and finds those that look like a reference.
package likeness

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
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
	err = g.settle(ctx)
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
