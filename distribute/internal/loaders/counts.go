package loaders

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// counts is the little that is kept of each stats file.
type counts struct {
	rows, successes, samples int32
	positions                int32 // of grouped rows
	kind                     int32 // the place of its layout; img2dataset's shards have the zero one
	captionsFile             bool
	byImg2dataset            bool
	removed                  map[string]int // rows by cause, or nil
	// content changes with the shard's files.
	content uint64
}

// Stats reads a stats file, and remembers it.
func (k *Keeper) Stats(ctx context.Context, id, shardDigits int) (writer.Stats, error) {
	k.begin(ctx)
	stats, err := k.Dataset.Stats(ctx, id, shardDigits)
	if err == nil {
		k.remember(id, stats)
	}
	return stats, err
}

// AllStats reads every stats file, and remembers them.
func (k *Keeper) AllStats(ctx context.Context, each func(writer.ShardName, writer.Stats, error)) error {
	k.begin(ctx)
	return k.Dataset.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, err error) {
		if err == nil {
			k.remember(name.ID, stats)
		}
		each(name, stats, err)
	})
}

// Rows counts those of some shards, or is 0 unless all of their stats files were read.
func (k *Keeper) Rows(shards shardset.Set) (rows int64) {
	for id := range shards.All() {
		c, _, known := k.recall(id)
		if !known {
			return 0
		}
		rows += int64(c.rows)
	}
	return rows
}

// Outdate forgets those of some shards, which a pass may have rewritten.
func (k *Keeper) Outdate(shards shardset.Set) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.known, func(id int, _ counts) bool { return shards.Contains(id) })
}

func (k *Keeper) remember(id int, stats writer.Stats) {
	content := fmt.Sprint(id, stats.Count, stats.Successes, stats.Files)
	if stats.FormatVersion == 0 { // which has no checksums
		content += fmt.Sprint(stats.EndTime)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	kind := slices.Index(k.kinds, stats.Layout)
	if kind < 0 {
		kind = len(k.kinds)
		k.kinds = append(k.kinds, stats.Layout)
	}
	k.known[id] = counts{
		rows: int32(stats.Count), successes: int32(stats.Successes),
		samples: int32(cmp.Or(stats.Samples, stats.Successes)), positions: int32(stats.Positions),
		kind: int32(kind), captionsFile: stats.CaptionsFile, content: xxh3.HashString(content),
		byImg2dataset: shardfile.ByImg2dataset(stats), removed: removedRows(stats),
	}
}

func removedRows(stats writer.Stats) (removed map[string]int) {
	for cause, rows := range stats.StatusDict {
		if !row.IsRemoved(cause) {
			continue
		}
		if removed == nil {
			removed = map[string]int{}
		}
		removed[cause] = rows
	}
	return removed
}

func (k *Keeper) recall(id int) (counts, shardfile.Layout, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, ok := k.known[id]
	if !ok {
		return c, shardfile.Layout{}, false
	}
	return c, k.kinds[c.kind], true
}
