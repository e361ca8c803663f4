package removal

import (
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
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

// eachShard visits those of each shard in order.
func (c *changes) eachShard(visit func(shard int, changes []change) error) error {
	var held []change
	sorted := c.sorter.Sorted()
	for sorted.Next() {
		key, value := sorted.Key, sorted.Value
		next := change{
			place: place(key[0]), kept: place(key[1]), url: removed.URL(key[2]),
			was: search.State(value[0]), recorded: value[1] == 1, hasCopy: value[2] == 1, cause: string(value[3:]),
		}
		if len(held) > 0 && held[0].place.shard() != next.place.shard() {
			if err := visit(held[0].place.shard(), held); err != nil {
				return err
			}
			held = held[:0]
		}
		held = append(held, next)
	}
	if err := sorted.Err(); err != nil || len(held) == 0 {
		return err
	}
	return visit(held[0].place.shard(), held)
}
