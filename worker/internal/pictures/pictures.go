// Package pictures reads the pictures of an export's sources, in any order.
//
// A shard has one checksum, for a whole file. So the first worker that needs a
// source's shard reads it through, checks it, and saves an index of each picture's
// place and checksum. From then on every worker reads by offset, and holds each
// picture against the index.
package pictures

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// ParallelReads hides the round trips of a file server or an object store.
const ParallelReads = 32

// Sources are the datasets of one export. They are safe for concurrent use.
type Sources struct {
	datasets []func() (dataset, error) // each opens when it is first needed, as not all are datasets
	output   storage.Store             // that holds the indexes
	scans    *semaphore.Weighted
	indexing singleflight.Group
}

// A dataset is one of the sources.
type dataset struct {
	*writer.Dataset
	store storage.Store
}

// Open contacts nothing. Up to scans shards are read through at once.
func Open(ctx context.Context, locations []string, s3Endpoint string, output storage.Store, scans int) *Sources {
	s := &Sources{output: output, scans: semaphore.NewWeighted(int64(scans))}
	for _, location := range locations {
		s.datasets = append(s.datasets, sync.OnceValues(func() (dataset, error) {
			store, err := storage.Open(ctx, location, storage.Options{S3Endpoint: s3Endpoint})
			if err != nil {
				return dataset{}, err
			}
			shards, err := writer.Open(ctx, location, s3Endpoint)
			return dataset{shards, store}, err
		}))
	}
	return s
}

// A List names the pictures of one new shard, in order.
type List struct {
	sources *Sources
	shards  []*wantedShard
	byName  map[string]*wantedShard
	length  int
}

type wantedShard struct {
	export.Shard
	dataset
	rows []wantedRow
}

// A wantedRow is a row of a source's shard, and its position in the List.
type wantedRow struct{ row, position int32 }

// NewList returns an empty List.
func (s *Sources) NewList() *List { return &List{sources: s, byName: map[string]*wantedShard{}} }

// Add takes the values of a plan's export.ShardColumn and export.RowColumn.
func (l *List) Add(name string, row int) error {
	shard := l.byName[name]
	if shard == nil {
		parsed, err := export.ParseShard(name)
		if err != nil {
			return err
		}
		if parsed.Dataset >= len(l.sources.datasets) {
			return fmt.Errorf("the plan has %d sources, and a row of source %d", len(l.sources.datasets), parsed.Dataset)
		}
		dataset, err := l.sources.datasets[parsed.Dataset]()
		if err != nil {
			return err
		}
		shard = &wantedShard{Shard: parsed, dataset: dataset}
		l.byName[parsed.String()] = shard
		l.shards = append(l.shards, shard)
	}
	shard.rows = append(shard.rows, wantedRow{int32(row), int32(l.length)})
	l.length++
	return nil
}

// Skip passes a position whose picture lies in no dataset.
func (l *List) Skip() { l.length++ }

// eachShard starts anywhere, so that workers who need the same shards index different ones.
func (l *List) eachShard(ctx context.Context, visit func(context.Context, *wantedShard) error) error {
	order := rand.Perm(len(l.shards))
	return inParallel(ctx, len(order), func(ctx context.Context, i int) error { return visit(ctx, l.shards[order[i]]) })
}

// inParallel calls do for each number below count, until one fails.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(count, ParallelReads) {
		group.Go(func() error {
			for {
				i := int(taken.Add(1)) - 1
				if i >= count {
					return nil
				}
				if err := do(ctx, i); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// Check fails unless the list's shards are still as they were planned. Call it last
// before a commit, so that nothing is exported which was removed meanwhile.
func (l *List) Check(ctx context.Context) error {
	// A removal leaves its marks first, then its pass, and then new shards. So looking
	// in this order misses none that began before.
	removals := map[int]*removed.Record{}
	for _, s := range l.shards {
		if removals[s.Shard.Dataset] != nil {
			continue
		}
		record, err := removed.Open(ctx, s.store)
		if err != nil {
			return err
		}
		removals[s.Shard.Dataset] = record
		if err := export.CheckSettled(ctx, job.New(s.store)); err != nil {
			return err
		}
	}
	return l.eachShard(ctx, func(ctx context.Context, s *wantedShard) error {
		if err := s.checkState(ctx); err != nil {
			return err
		}
		// A removal may have been stopped before it could rewrite the shard.
		marks, err := removals[s.Shard.Dataset].Marks(ctx, s.Name.ID)
		if slices.ContainsFunc(s.rows, func(wanted wantedRow) bool { return marks[int(wanted.row)] != "" }) {
			return fmt.Errorf("shard %d of %s still holds a sample that was removed; run that remove again, and then export with --incremental_mode overwrite", s.Name.ID, s.Location())
		}
		return err
	})
}

func (s *wantedShard) checkState(ctx context.Context) error {
	stats, err := s.Stats(ctx, s.Name.ID, s.Name.Digits)
	if err != nil {
		return s.explain(err)
	}
	if export.StateOf(stats) != s.State {
		return export.Changed(s.Location(), s.Name)
	}
	return nil
}

// blame tells a shard that was rewritten under us from one that is damaged or gone.
func (s *wantedShard) blame(ctx context.Context, err error) error {
	if changed := s.checkState(ctx); changed != nil {
		return changed
	}
	return s.explain(err)
}

// explain adds the way out to an error from reading the shard.
func (s *wantedShard) explain(err error) error {
	if errors.Is(err, writer.ErrDataMissing) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; shard %d of %s was there when the export was planned, so move it back and run the export again", err, s.Name.ID, s.Location())
	}
	return export.Explain(err, s.Location())
}
