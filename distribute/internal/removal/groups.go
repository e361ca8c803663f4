package removal

import (
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// Of grouped rows a search finds whole samples, and a sample stays or goes as one.

// samplesOf yields the runs of rows with one key.
func samplesOf(rows []search.Row) iter.Seq[[]search.Row] {
	return func(yield func([]search.Row) bool) {
		for start, end := 0, 1; start < len(rows); end++ {
			if end < len(rows) && rows[end].Key == rows[start].Key {
				continue
			}
			if !yield(rows[start:end]) {
				return
			}
			start = end
		}
	}
}

// addSamples has each sample stand as one picture, which equals another only if all
// their rows do. So a logo that many share is no reason for any to go.
func (c *copies) addSamples(shard int, rows []search.Row, sound bool) error {
	isPicture := func(r search.Row) bool { return r.Was == search.Stored && !r.Recorded }
	for sample := range samplesOf(rows) {
		first := slices.IndexFunc(sample, isPicture)
		if first < 0 || sample[first].Hash == "" {
			continue
		}
		sum := sha256.New()
		for _, r := range sample {
			if r.Hash == "" { // a gap, which a retry may fill
				fmt.Fprintln(sum, r.Position, r.URL)
			} else {
				fmt.Fprintln(sum, r.Position, r.Hash)
			}
		}
		whole := pictureOf(shard, sample[first], sound)
		whole.hash = fmt.Sprintf("%x", sum.Sum(nil))
		whole.url = 0 // which other samples may need
		if err := c.add(whole); err != nil {
			return err
		}
	}
	return nil
}

// wholeSamples adds to a shard's changes the other rows of their samples.
func (s *decision) wholeSamples(shard int, changes []change) (whole []change, err error) {
	if !s.grouped.Contains(shard) {
		return changes, nil
	}
	found, err := s.rows.shard(shard).load()
	if err != nil {
		return nil, err
	}
	byRow := map[int]change{}
	for _, c := range slices.Backward(changes) {
		byRow[c.place.number()] = c
	}
	for sample := range samplesOf(found.Rows) {
		if !slices.ContainsFunc(sample, func(r search.Row) bool { return byRow[r.Number].cause != "" }) {
			continue
		}
		counted := false
		for _, r := range sample {
			c, changes := byRow[r.Number]
			if !changes && r.Was == search.RemovedBefore && !s.lists.Scrub {
				continue
			}
			if !changes {
				c = change{place: placeOf(shard, r.Number), cause: s.lists.CauseText(row.CauseRemovedSample), was: r.Was}
			}
			c.counted = counted
			counted = counted || c.was == search.Stored
			whole = append(whole, c)
		}
	}
	return whole, nil
}
