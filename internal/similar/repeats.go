package similar

import (
	"context"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Counter finds the pictures that are there too often, at whatever sizes. It is not safe for concurrent use.
type Counter struct {
	finder *Finder
	most   int
}

// A Tally says, of each picture of a group, whether it and those that look like it are more
// than most. Each stands for its count of equal ones. It is called from many goroutines.
type Tally func(ctx context.Context, ids []uint64, counts []int, most int) ([]bool, error)

// NewCounter returns a Counter that allows most copies. Its scratch files are closed with the space.
func NewCounter(ctx context.Context, space *sorter.Space, workers *Workers, most int) *Counter {
	return &Counter{New(ctx, space, workers), most}
}

// Add takes a picture by its perceptual.Steady hashes, which lie far apart. Equal pictures are
// all added as the first of them.
func (c *Counter) Add(hashes []uint64, area int64, id uint64) error {
	for _, hash := range hashes {
		if err := c.finder.add(lookOf(hash), area, id); err != nil {
			return err
		}
	}
	return nil
}

// Finish calls found for each id that is too frequent with the help of others, up to once for each of its hashes.
func (c *Counter) Finish(tally Tally, found func(id uint64) error) error {
	return c.finder.Finish(repeatJudge{tally, c.most}, func(id, _ uint64) error { return found(id) })
}

// A repeatJudge keeps none of the pictures that are too frequent, and all others.
type repeatJudge struct {
	tally Tally
	most  int
}

func (j repeatJudge) Keepers(ctx context.Context, group []uint64) ([]uint64, error) {
	const none = math.MaxUint64
	var ids []uint64
	var counts, firsts []int
	for i, id := range group {
		if i == 0 || id != group[i-1] {
			ids = append(ids, id)
			counts = append(counts, 0)
			firsts = append(firsts, i)
		}
		counts[len(counts)-1]++
	}
	if len(group) <= j.most || len(ids) == 1 { // so most groups cost no pixel
		return group, nil
	}
	tooFrequent, err := j.tally(ctx, ids, counts, j.most)
	keepers := slices.Clone(group)
	for i, goes := range tooFrequent {
		if goes {
			keepers[firsts[i]] = none
		}
	}
	return keepers, err
}
