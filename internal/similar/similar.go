// Package similar finds the pictures whose hashes are near, and has a Judge say which
// of them are copies.
//
// This is leader clustering. Pictures are taken from the largest to the smallest, and each
// becomes a leader unless its phash is near that of an earlier one. The others join their
// nearest leader's group.
//
// The distinct hashes are put in a list in that order. Each band of their bits links those
// that are near and equal in the band, and an election follows the links. All but two
// bits of a hash wait in sorters.
package similar

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/bits"
	"path"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// maxPictures bounds the memory, and keeps ranks within 32 bits.
const maxPictures = 2_000_000_000

// Check refuses a number of pictures that Add would, so that a caller who knows it
// need not read them first.
func Check(pictures int64) error {
	if pictures > maxPictures {
		return fmt.Errorf("similar pictures can be sought among at most %d billion; use --duplicates exact, or export the dataset in parts", maxPictures/1_000_000_000)
	}
	return nil
}

// A Finder is not safe for concurrent use.
type Finder struct {
	ctx     context.Context
	space   *sorter.Space
	workers *Workers

	maxSlice, maxIndexed int

	byHash *sorter.Sorter // as hash, smallness and id
	count  int64
}

// New returns a Finder, whose scratch files are closed with the space. Without
// workers it holds the distinct hashes in memory, and searches them itself.
func New(ctx context.Context, space *sorter.Space, workers *Workers) *Finder {
	return &Finder{ctx: ctx, space: space, workers: workers, maxSlice: maxSlice, maxIndexed: maxIndexed, byHash: space.New(ctx)}
}

// Add takes a picture by its hash, its area and a unique id. One with no hash, or
// a featureless one, is like no other.
func (f *Finder) Add(hash string, area int64, id uint64) error {
	if hash == "" {
		return nil
	}
	value, err := strconv.ParseUint(hash, 16, 64)
	if err != nil || len(hash) != 16 {
		return fmt.Errorf("the %s column holds %.40q, which is not 16 hex digits", row.PHashColumn, hash)
	}
	if bits.OnesCount64(value) < minBits {
		return nil
	}
	return f.add(phashOf(value), area, id)
}

// AddSteady takes a picture for FindRepeats by its perceptual.Steady hashes, which lie far apart.
// Equal pictures are all added as the first of them.
func (f *Finder) AddSteady(hashes []uint64, area int64, id uint64) error {
	for _, hash := range hashes {
		if err := f.add(phashOf(hash), area, id); err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) add(hash phash, area int64, id uint64) error {
	f.count++
	if err := Check(f.count); err != nil {
		return err
	}
	smallness := uint64(math.MaxInt64 - max(area, 0))
	return f.byHash.Add(sorter.Key{uint64(hash), smallness, id}, nil)
}

// Finish calls drop, from this goroutine and in no useful order, for each picture that
// the judge takes for a copy, with the one that stays in its place. Only pictures whose
// hash is near another's come before the judge.
func (f *Finder) Finish(judge Judge, drop func(id, kept uint64) error) error {
	r := &ranking{pictures: f.space.New(f.ctx), offers: f.space.New(f.ctx)}
	if err := r.sort(f.byHash, f.space.New(f.ctx)); err != nil {
		return err
	}
	e := &election{
		ctx: f.ctx, links: f.space.New(f.ctx), offers: r.offers,
		crowded: newBitset(r.hashes), follows: newBitset(r.hashes), maxIndexed: f.maxIndexed,
	}
	search := f.searchAlone
	if f.workers != nil && r.hashes >= f.workers.MinHashes {
		search = f.searchShared
	}
	if err := search(r, e); err != nil {
		return err
	}
	if err := e.run(); err != nil {
		return err
	}
	members := f.space.New(f.ctx)
	if err := r.gather(members); err != nil {
		return err
	}
	runtime.GC() // the judge's garbage would otherwise pile up as high as the search's memory was
	return judgeGroups(f.ctx, members, judge, drop)
}

// searchAlone gives an election its hashes and their links.
func (f *Finder) searchAlone(r *ranking, e *election) error {
	data := bytes.NewBuffer(make([]byte, 0, r.hashes*hashBytes))
	if err := r.writeList(data); err != nil {
		return err
	}
	e.hashes = listOf(data.Bytes())
	var mu sync.Mutex
	threads, ctx := errgroup.WithContext(f.ctx)
	threads.SetLimit(min(runtime.GOMAXPROCS(0), BandsAtOnce))
	for number := range bandCount {
		threads.Go(func() error {
			b := band{number: number, dir: f.space.Dir, maxSlice: f.maxSlice}
			return b.search(ctx, e.hashes, func(l link) error {
				mu.Lock()
				defer mu.Unlock()
				return e.take(l)
			})
		})
	}
	return threads.Wait()
}

// searchShared does the same through the workers.
func (f *Finder) searchShared(r *ranking, e *election) (err error) {
	folder := path.Join(f.workers.Folder, fmt.Sprintf("bands-%016x", r.digest.Sum64()))
	if err := storage.Write(f.ctx, f.workers.Store, hashesName(folder), folder, r.writeList); err != nil {
		return err
	}
	e.hashes, err = openList(f.ctx, f.workers.Store, folder)
	if err != nil {
		return err
	}
	return f.workers.search(f.ctx, folder, e.hashes, e.take)
}
