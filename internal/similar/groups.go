package similar

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Judge says which pictures are copies. It is called from many goroutines.
type Judge interface {
	// Keepers takes the ids of pictures whose hashes are near, the larger area first and
	// then the lower id. It returns for each the one that stays in its place, which is
	// itself if it stays.
	Keepers(ctx context.Context, group []uint64) ([]uint64, error)
}

// maxGroup bounds what a judge must hold. A larger group is judged in parts, each of
// which keeps its own copy.
const maxGroup = 1 << 14

// settle has the groups judged, about maxGroup pictures at a time, and closes members.
func settle(ctx context.Context, members *sorter.Sorter, judge Judge, drop func(id, kept uint64) error) error {
	defer members.Close() //nolint:errcheck // scratch files
	var groups [][]uint64
	var leader uint64
	held := 0
	records := members.Sorted()
	for records.Next() {
		begins := held == 0 || records.Key[0] != leader || len(groups[len(groups)-1]) == maxGroup
		if begins && held >= maxGroup {
			if err := judgeAll(ctx, groups, judge, drop); err != nil {
				return err
			}
			groups, held = nil, 0
		}
		if begins {
			groups, leader = append(groups, nil), records.Key[0]
		}
		last := &groups[len(groups)-1]
		*last = append(*last, records.Key[2])
		held++
	}
	if err := records.Err(); err != nil {
		return err
	}
	return judgeAll(ctx, groups, judge, drop)
}

func judgeAll(ctx context.Context, groups [][]uint64, judge Judge, drop func(id, kept uint64) error) error {
	keepers := make([][]uint64, len(groups))
	threads, ctx := errgroup.WithContext(ctx)
	threads.SetLimit(2 * runtime.GOMAXPROCS(0)) // some wait for a read
	for i, group := range groups {
		if len(group) == 1 { // a leader whose near hashes all had nearer ones
			keepers[i] = group
			continue
		}
		threads.Go(func() (err error) {
			keepers[i], err = judge.Keepers(ctx, group)
			return err
		})
	}
	if err := threads.Wait(); err != nil {
		return err
	}
	for i, group := range groups {
		for k, id := range group {
			if keepers[i][k] == id {
				continue
			}
			if err := drop(id, keepers[i][k]); err != nil {
				return err
			}
		}
	}
	return nil
}
