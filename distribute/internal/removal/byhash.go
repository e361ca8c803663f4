package removal

import (
	"context"
	"slices"
)

// byHash takes all pictures whose hashes are near for copies of the largest.
type byHash struct{}

func (byHash) Keepers(_ context.Context, group []uint64) ([]uint64, error) {
	return slices.Repeat(group[:1], len(group)), nil
}
