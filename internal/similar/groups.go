package similar

import (
	"context"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Judge says which pictures are copies. It takes the ids of pictures whose hashes are near, the
// larger area first and then the lower id. It returns for each the one that stays in its place,
// which is itself if it stays. It is called from many goroutines.
type Judge func(ctx context.Context, group []uint64) ([]uint64, error)

// maxGroup bounds what a judge must hold. A larger group is judged in parts, each of
// which keeps its own copy.
const maxGroup = 1 << 14

// judgeGroups has the groups judged, about maxGroup pictures at a time, and closes members.
func judgeGroups(ctx context.Context, members *sorter.Sorter, judge Judge, drop func(id, kept uint64) error) error {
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
			keepers[i], err = judge(ctx, group)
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

// A Tally says, of each picture of a group, whether it and those that look like it are more
// than most. Each stands for its count of equal ones. It is called from many goroutines.
type Tally func(ctx context.Context, ids []uint64, counts []int, most int) ([]bool, error)

// FindRepeats is Finish for the pictures that are there more than most times, at whatever sizes. It calls
// found for each id that is too frequent with the help of others, up to once for each of its hashes.
func (f *Finder) FindRepeats(tally Tally, most int, found func(id uint64) error) error {
	const none = math.MaxUint64
	keepRare := func(ctx context.Context, group []uint64) ([]uint64, error) {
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
		if len(group) <= most || len(ids) == 1 { // so most groups cost no pixel
			return group, nil
		}
		tooFrequent, err := tally(ctx, ids, counts, most)
		keepers := slices.Clone(group)
		for i, goes := range tooFrequent {
			if goes {
				keepers[firsts[i]] = none
			}
		}
		return keepers, err
	}
	return f.Finish(keepRare, func(id, _ uint64) error { return found(id) })
}
