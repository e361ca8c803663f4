// Package loaders keeps the two files at the top of a dataset that training
// libraries read: the card README.md for Hugging Face's datasets, and sizes.json
// for open_clip. It replaces or deletes only files that it wrote itself.
package loaders

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"unique"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A Keeper is a job.Ledger that remembers the stats files read through it, so
// that a run need not read them again at its end.
type Keeper struct {
	*writer.Dataset
	job *job.State
	// before is what the two files held when the Keeper began to remember.
	before files
	begun  sync.Once

	mu    sync.Mutex
	known map[int]counts
}

// NewKeeper reads nothing.
func NewKeeper(dataset *writer.Dataset, state *job.State) *Keeper {
	return &Keeper{Dataset: dataset, job: state, known: map[int]counts{}}
}

// begin comes before any stats file is read.
func (k *Keeper) begin(ctx context.Context) {
	k.begun.Do(func() {
		k.before, _ = readFiles(ctx, k.job.Store()) // Update reads them again, and tells
	})
}

// An Index is what Update found, and wrote.
type Index struct {
	Shards  int
	Samples int64
	// Empty shards have no sample, and Unreadable ones nothing to count them by.
	Empty, Unreadable shardset.Set
	// Indexed says that sizes.json is current.
	Indexed bool
	// Strangers names the files that were left as they are, not being ours.
	Strangers []string
}

// Update writes the card, and brings sizes.json up to date if that is there or
// if index is set.
func (k *Keeper) Update(ctx context.Context, index bool) (Index, error) {
	k.begin(ctx)
	defer k.Outdate(shardset.From(0))
	store := k.job.Store()
	for tries := 3; ; tries-- {
		inv, err := k.takeInventory(ctx)
		if err != nil {
			return Index{}, err
		}
		now, err := readFiles(ctx, store)
		if err != nil {
			return Index{}, err
		}
		if now.equal(k.before) || tries == 1 {
			return now.replace(ctx, store, inv, index)
		}
		// Another run has ended meanwhile, and may have rewritten any shard.
		k.before = now
		k.Outdate(shardset.From(0))
	}
}

// counts is the little that is kept of each stats file.
type counts struct {
	rows, successes, samples int32
	positions                int32                           // of grouped rows
	layout                   unique.Handle[shardfile.Layout] // img2dataset's shards have the zero Layout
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
		c, known := k.recall(id)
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
	k.known[id] = counts{
		rows: int32(stats.Count), successes: int32(stats.Successes),
		samples: int32(cmp.Or(stats.Samples, stats.Successes)), positions: int32(stats.Positions),
		layout: unique.Make(stats.Layout), captionsFile: stats.CaptionsFile, content: xxh3.HashString(content),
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

func (k *Keeper) recall(id int) (counts, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, ok := k.known[id]
	return c, ok
}
