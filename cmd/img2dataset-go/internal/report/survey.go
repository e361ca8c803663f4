package report

import (
	"context"
	"errors"
	"maps"
	"sort"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/message/webpage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const (
	// maxSurveyRows show shares to a tenth of a percent, and take seconds to read.
	maxSurveyRows = 250_000
	// maxShardRows spreads the survey over several shards, however large they are.
	maxShardRows = 50_000
	// A tar can only be read from its start. These bound how far: the contact
	// sheet over all shards together, and each repeated picture.
	sheetReach, repeatReach = 8000, 2000
	shownRepeats            = 12
)

// The lower bounds of the histograms' bins, after the first.
var (
	sideBounds   = []float64{64, 128, 256, 384, 512, 1024, 2048}
	aspectBounds = []float64{1 / 2.0, 1 / 1.4, 1 / 1.1, 1.1, 1.4, 1.7, 2}
)

// A survey is what the rows of some shards say.
type survey struct {
	dataset *writer.Dataset
	trouble *trouble
	// samples is the size of the sheet, or 0 if a selection fills it.
	samples int

	Shards, Rows, Successes int
	// MovedAway counts shards whose pictures or rows are not in the dataset.
	MovedAway      int
	hosts          map[string]*host
	sides, aspects []int
	hashes         map[string]repeat
	HashName       string
	Numbers        numbers
	buckets        map[string]int
	examples       examples

	Sheet, Repeats []*tile
}

type host struct {
	rows, failures int
	causes         map[string]int
}

// A repeat counts a picture, and knows the place that is cheapest to show.
type repeat struct {
	count, row int
	shard      writer.ShardName
}

func newSurvey(d *writer.Dataset, samples int, t *totals) *survey {
	return &survey{
		dataset: d, trouble: &t.Trouble, samples: samples, hosts: map[string]*host{}, hashes: map[string]repeat{},
		sides: make([]int, len(sideBounds)+1), aspects: make([]int, len(aspectBounds)+1),
		Numbers: numbers{LeftOut: map[string]bool{}}, buckets: map[string]int{}, examples: newExamples(t.shownCauses()),
	}
}

func (s *survey) run(ctx context.Context, shards []candidate) error {
	for i, shard := range shards {
		// What one shard lacks, the next makes up for.
		wanted := arith.DivideUp(s.samples*(i+1), len(shards)) - len(s.Sheet)
		reach := max(sheetReach/max(min(len(shards), s.samples), 1), 4*wanted)
		err := read(ctx, s.dataset, shard.name, func(stored *writer.Stored) error {
			tiles, err := s.scan(stored, shard.name, reach)
			if err != nil {
				return err
			}
			s.Shards++
			return s.addToSheet(stored, tiles, min(wanted, len(tiles)))
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, writer.ErrDataMissing):
			s.MovedAway++
		case err != nil:
			s.trouble.add(err)
		}
	}
	s.findRepeats(ctx)
	return ctx.Err()
}

// scan counts a shard's rows, and returns its successes among the first few.
func (s *survey) scan(stored *writer.Stored, name writer.ShardName, reach int) (tiles []*tile, err error) {
	rows := NewRows(stored)
	countNumbers := s.Numbers.watch(rows)
	for number, err := range rows.Rows() {
		if err != nil || number == maxShardRows {
			return tiles, err
		}
		s.countHost(rows.Host(), rows.Outcome)
		s.examples.add(rows)
		if rows.Outcome.Status != writer.Success {
			continue
		}
		s.countPicture(rows.Outcome, stored.Layout.Hash, repeat{row: number, shard: name})
		countNumbers()
		if number < reach {
			tiles = append(tiles, rows.tile(number))
		}
	}
	return tiles, nil
}

func (s *survey) countHost(name string, outcome writer.Outcome) {
	h := s.hosts[name]
	if h == nil {
		h = &host{}
		s.hosts[name] = h
	}
	s.Rows++
	h.rows++
	if outcome.Status == writer.Success {
		return
	}
	h.failures++
	if h.causes == nil {
		h.causes = map[string]int{}
	}
	const causesPerHost = 32 // a main cause shows among the first few
	if cause := shorten(outcome.Error); len(h.causes) < causesPerHost || h.causes[cause] > 0 {
		h.causes[cause]++
	}
}

func (s *survey) countPicture(outcome writer.Outcome, hashName string, place repeat) {
	s.Successes++
	if width, height := float64(outcome.OriginalWidth), float64(outcome.OriginalHeight); width > 0 && height > 0 {
		s.sides[binOf(sideBounds, min(width, height))]++
		s.aspects[binOf(aspectBounds, width/height)]++
	}
	if shape, ok := outcome.Columns[row.BucketColumn].(string); ok {
		s.buckets[shape]++
	}
	if outcome.Hash == "" {
		return
	}
	seen, known := s.hashes[outcome.Hash]
	if known && seen.row <= place.row {
		place = seen
	}
	place.count = seen.count + 1
	s.hashes[outcome.Hash], s.HashName = place, hashName
}

func binOf(bounds []float64, x float64) int {
	return sort.Search(len(bounds), func(i int) bool { return bounds[i] > x })
}

// addToSheet takes n of the tiles, evenly spaced.
func (s *survey) addToSheet(stored *writer.Stored, tiles []*tile, n int) error {
	for i := range n {
		t := tiles[i*len(tiles)/n]
		outcome, err := stored.OutcomeWithImage(t.row)
		if err != nil {
			return err
		}
		t.Picture = webpage.Thumbnail(outcome.Image)
		s.Sheet = append(s.Sheet, t)
	}
	return nil
}

func (s *survey) findRepeats(ctx context.Context) {
	maps.DeleteFunc(s.hashes, func(_ string, r repeat) bool { return r.count < 2 })
	hashes := ranked(s.hashes, func(r repeat) int { return r.count })
	for _, hash := range hashes[:min(len(hashes), shownRepeats)] {
		seen := s.hashes[hash]
		t := &tile{Hash: hash, Count: seen.count}
		s.Repeats = append(s.Repeats, t)
		if seen.row >= repeatReach {
			continue
		}
		// Without its picture the hash is still of use, and the scan has told why.
		_ = read(ctx, s.dataset, seen.shard, func(stored *writer.Stored) error {
			outcome, err := stored.OutcomeWithImage(seen.row)
			t.Picture, t.Size = webpage.Thumbnail(outcome.Image), webpage.Size(outcome)
			return err
		})
	}
}
