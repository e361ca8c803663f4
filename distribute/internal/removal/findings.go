package removal

import (
	"cmp"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// Counts says how many rows go.
type Counts struct {
	// Samples had a picture. FailedRows had none, and will not be tried again.
	Samples    int64 `json:"samples"`
	FailedRows int64 `json:"failed_rows"`
	// Scrubbed were removed earlier, and are now blanked.
	Scrubbed int64 `json:"scrubbed"`
	// Causes counts the rows of all three.
	Causes map[string]int64 `json:"causes"`
}

// A Gap names Shards, as a range, that may still hold a row that should go.
type Gap struct {
	Shards string `json:"shards"`
	Reason string `json:"reason"`
}

// Moved is the reason for a shard that cannot be rewritten without its pictures.
const Moved = "moved away, with rows to remove; bring the pictures back"

// Findings is what was decided.
type Findings struct {
	// Rewrite is the shards whose metadata has to change, and whose pictures are there.
	Rewrite shardset.Set
	// Rows counts the rows that were read.
	Rows int64
	// Unmatched is the files that name none of those.
	Unmatched []search.Unmatched

	tallies map[int]*Counts // of the changed shards
	gaps    map[string]shardset.Set

	changed, moved, damaged shardset.Set
}

func (f *Findings) count(c change) {
	shard := c.place.shard()
	if f.tallies[shard] == nil {
		f.tallies[shard] = &Counts{Causes: map[string]int64{}}
		f.changed.Add(shard)
	}
	tally := f.tallies[shard]
	tally.Causes[c.cause]++
	switch c.was {
	case search.Stored:
		if !c.counted {
			tally.Samples++
		}
	case search.Failed:
		tally.FailedRows++
	case search.RemovedBefore:
		tally.Scrubbed++
	}
}

// Add adds other counts to c.
func (c *Counts) Add(other Counts) {
	c.Samples += other.Samples
	c.FailedRows += other.FailedRows
	c.Scrubbed += other.Scrubbed
	for cause, rows := range other.Causes {
		c.Causes[cause] += rows
	}
}

// Counts adds up the shards in Rewrite.
func (f *Findings) Counts() Counts {
	sum := Counts{Causes: map[string]int64{}}
	for shard := range f.Rewrite.All() {
		sum.Add(*f.tallies[shard])
	}
	return sum
}

// Lagging returns the shards that have to change, and are not in Rewrite.
func (f *Findings) Lagging() shardset.Set {
	return f.changed.Without(f.Rewrite)
}

// GiveUp takes a shard out of Rewrite.
func (f *Findings) GiveUp(shard int, reason string) {
	f.Rewrite.Remove(shard)
	f.addGap(shard, reason)
}

func (f *Findings) addGap(shard int, reason string) {
	shards := f.gaps[reason]
	shards.Add(shard)
	f.gaps[reason] = shards
}

// Gaps lists them by their first shards.
func (f *Findings) Gaps() []Gap {
	gaps := []Gap{}
	for reason, shards := range f.gaps {
		if !shards.Empty() {
			gaps = append(gaps, Gap{Shards: shards.String(), Reason: reason})
		}
	}
	first := func(g Gap) int {
		shard, _ := f.gaps[g.Reason].Next(0)
		return shard
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(first(a), first(b)), cmp.Compare(a.Reason, b.Reason)) })
	return gaps
}
