// Package loaders keeps the two files at the top of a dataset that training
// libraries read: the card README.md for Hugging Face's datasets, and sizes.json
// for open_clip. It replaces or deletes only files that it wrote itself.
package loaders

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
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
	kinds []shardfile.Layout // each once; counts point into it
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
		c, err := k.takeCensus(ctx)
		if err != nil {
			return Index{}, err
		}
		now, err := readFiles(ctx, store)
		if err != nil {
			return Index{}, err
		}
		if now.equal(k.before) || tries == 1 {
			return now.replace(ctx, store, c, index)
		}
		// Another run has ended meanwhile, and may have rewritten any shard.
		k.before = now
		k.Outdate(shardset.From(0))
	}
}

// IsIndexed reports whether a dataset has a sizes.json of ours.
func IsIndexed(ctx context.Context, store storage.Store) (bool, error) {
	sizes, err := readFile(ctx, store, SizesName)
	return isOurSizes(sizes.data), err
}

// Lags reports whether the card is missing, or a file of ours counts another number of shards.
func Lags(ctx context.Context, store storage.Store, shards int) (bool, error) {
	found, err := readFiles(ctx, store)
	cardLags := !found.card.exists || isOurCard(found.card.data) && !bytes.Contains(found.card.data, []byte(inShards(shards)))
	sizesLag := isOurSizes(found.sizes.data) && bytes.Count(found.sizes.data, []byte(":")) != shards
	return err == nil && (cardLags || sizesLag), err
}

// Remove deletes those of the two files that are ours.
func Remove(ctx context.Context, store storage.Store) error {
	found, err := readFiles(ctx, store)
	if err == nil && isOurSizes(found.sizes.data) {
		err = store.Remove(ctx, SizesName)
	}
	if err == nil && isOurCard(found.card.data) {
		err = store.Remove(ctx, CardName)
	}
	return err
}

type files struct{ card, sizes file }

func readFiles(ctx context.Context, store storage.Store) (files, error) {
	card, cardErr := readFile(ctx, store, CardName)
	sizes, sizesErr := readFile(ctx, store, SizesName)
	return files{card, sizes}, errors.Join(cardErr, sizesErr)
}

func (f files) equal(other files) bool {
	return bytes.Equal(f.card.data, other.card.data) && bytes.Equal(f.sizes.data, other.sizes.data)
}

// replace writes each file even if the other fails.
func (f files) replace(ctx context.Context, store storage.Store, c *census, index bool) (Index, error) {
	found := c.index()
	var sizesErr, cardErr error
	switch sizes := c.sizes(); {
	case isOurSizes(f.sizes.data), index && len(sizes) > 0 && (!f.sizes.exists || sizes.sameAs(f.sizes.data)):
		sizesErr = f.sizes.put(ctx, store, sizes.text())
		found.Indexed = sizesErr == nil
	case f.sizes.exists:
		found.Strangers = append(found.Strangers, SizesName)
	}
	switch {
	case len(c.groups) == 0: // there is nothing to load
	case !f.card.exists || isOurCard(f.card.data):
		cardErr = f.card.put(ctx, store, c.card())
	default:
		found.Strangers = append(found.Strangers, CardName)
	}
	return found, errors.Join(sizesErr, cardErr)
}
