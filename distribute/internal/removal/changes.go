package removal

import (
	"cmp"
	"iter"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// A place is a row's shard and number in one. Places sort as the rows of the list do.
type place uint64

// rowBits holds the rows of any shard.
const rowBits = 30

func placeOf(shard, number int) place { return place(shard)<<rowBits | place(number) }

func (p place) shard() int  { return int(p >> rowBits) }
func (p place) number() int { return int(p & (1<<rowBits - 1)) }

// A change is a row whose metadata does not yet say what it should.
type change struct {
	place place
	cause string
	was   search.State
	// recorded changes are left over from an earlier removal.
	recorded bool
	// counted says that an earlier change was of a picture of the same sample.
	counted bool
	// These are of a duplicate: its URL, and the copy that stays.
	url     removed.URL
	hasCopy bool
	kept    place
}

// changes takes them in any order, and in bounded memory.
type changes struct {
	sorter *sorter.Sorter
	packed []byte
}

func (c *changes) add(ch change) error {
	c.packed = append(c.packed[:0], byte(ch.was), flag(ch.recorded), flag(ch.hasCopy))
	c.packed = append(c.packed, ch.cause...)
	return c.sorter.Add(sorter.Key{uint64(ch.place), uint64(ch.kept), uint64(ch.url)}, c.packed)
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// eachShard counts the changes, and visits those of each shard in order.
func (s *decision) eachShard(visit func(shard int, changes []change) error) error {
	sorted := s.changes.sorter.Sorted()
	for more := sorted.Next(); more; {
		shard := place(sorted.Key[0]).shard()
		var changes []change
		for ; more && place(sorted.Key[0]).shard() == shard; more = sorted.Next() {
			key, value := sorted.Key, sorted.Value
			changes = append(changes, change{
				place: place(key[0]), kept: place(key[1]), url: removed.URL(key[2]),
				was: search.State(value[0]), recorded: value[1] == 1, hasCopy: value[2] == 1, cause: string(value[3:]),
			})
		}
		changes, err := s.wholeSamples(shard, changes)
		if err := cmp.Or(sorted.Err(), err); err != nil {
			return err
		}
		for _, c := range changes {
			s.found.count(c)
		}
		if err := visit(shard, changes); err != nil {
			return err
		}
	}
	return sorted.Err()
}

// wholeSamples adds to a shard's changes the other rows of their samples, since a sample
// stays or goes as one. Of grouped rows a search finds whole samples.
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
