package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A selection is the rows of a whole dataset that meet some conditions.
type selection struct {
	Conditions []string
	// Rows were tested. Selected of them meet the conditions, and Pictures of those were saved.
	Rows, Selected, Pictures int
	// Untested are the shards that could not be read, or whose columns do not fit.
	Untested trouble

	samples int
	// reach is how many rows of a shard count as equally cheap to read.
	reach int

	mu         sync.Mutex
	picks      []pick
	tested     int // shards
	compileErr error
}

// A pick is a picture that may be shown. A tar is read from its start, so those of
// the lowest depth are, and among them those of the lowest random rank.
type pick struct {
	*tile
	shard writer.ShardName
	depth int
	rank  uint64
}

// selectRows tests every done shard, of which there are about so many.
func selectRows(ctx context.Context, d *writer.Dataset, conditions []string, samples, shards int) (*selection, error) {
	s := &selection{Conditions: conditions, samples: samples, reach: max(sheetReach/min(shards, samples), 1)}
	testers, testing := errgroup.WithContext(ctx)
	testers.SetLimit(min(2*runtime.GOMAXPROCS(0), 16))
	for name, err := range d.Done(testing) {
		if err != nil {
			return nil, cmp.Or(testers.Wait(), err)
		}
		testers.Go(func() error {
			err := read(testing, d, name, func(stored *writer.Stored) error { return s.test(stored, name) })
			return cmp.Or(s.noteUntested(err), testing.Err())
		})
	}
	if err := testers.Wait(); err != nil {
		return nil, err
	}
	if s.tested == 0 && s.compileErr != nil {
		return nil, fmt.Errorf("--where: %w", s.compileErr)
	}
	s.keepBest()
	return s, nil
}

// A rowError is a condition's failure on one row, which leaves its count in doubt.
type rowError struct{ error }

// noteUntested passes on only an error that must end the report.
func (s *selection) noteUntested(err error) error {
	if err == nil || errors.As(err, new(rowError)) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Untested.add(err)
	return nil
}

func (s *selection) test(stored *writer.Stored, name writer.ShardName) error {
	rows := NewRows(stored)
	meets, err := rows.Compile(s.Conditions...)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.compileErr = err
		return fmt.Errorf("shard %d: %w", name.ID, err)
	}
	hasData := stored.FindData() == nil
	var selected, pictures int
	for number, err := range rows.Rows() {
		if err != nil {
			return err
		}
		isSelected, err := meets()
		if err != nil {
			return rowError{fmt.Errorf("--where: in the row %s, %w", rows.key(), err)}
		}
		if !isSelected {
			continue
		}
		selected++
		if rows.Outcome.Status != writer.Success {
			continue
		}
		pictures++
		if hasData {
			rank := rand.NewPCG(uint64(name.ID), uint64(number)).Uint64()
			s.offer(pick{tile: rows.tile(number), shard: name, depth: number / s.reach, rank: rank})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tested++
	s.Rows += stored.Rows
	s.Selected += selected
	s.Pictures += pictures
	return nil
}

func (s *selection) offer(p pick) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picks = append(s.picks, p)
	if len(s.picks) > 2*s.samples {
		s.keepBest()
	}
}

func (s *selection) keepBest() {
	slices.SortFunc(s.picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.rank, b.rank)) })
	s.picks = s.picks[:min(len(s.picks), s.samples)]
}

// showSelected fills the sheet with the picks, in the order of the dataset.
func (s *survey) showSelected(ctx context.Context, picks []pick) {
	slices.SortFunc(picks, func(a, b pick) int { return cmp.Or(cmp.Compare(a.shard.ID, b.shard.ID), cmp.Compare(a.row, b.row)) })
	for len(picks) > 0 {
		shard := picks[0].shard
		var tiles []*tile
		for len(picks) > 0 && picks[0].shard == shard {
			tiles = append(tiles, picks[0].tile)
			picks = picks[1:]
		}
		err := read(ctx, s.dataset, shard, func(stored *writer.Stored) error { return s.addToSheet(stored, tiles, len(tiles)) })
		if err != nil {
			s.trouble.add(err)
		}
	}
}
