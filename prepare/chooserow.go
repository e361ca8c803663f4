package prepare

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// take converts no more of a row than --where needs, unless that keeps it.
func (c *chooser) take(cells []column.Cell) error {
	if !c.prefiltered {
		c.load(c.tested, cells)
		if keep, err := c.test(); !keep {
			return err
		}
	}
	c.load(c.untested, cells)
	return c.passOn()
}

// takeJoined takes the row that the last join has left in the builders.
func (c *chooser) takeJoined() error {
	if keep, err := c.test(); !keep {
		return err
	}
	return c.passOn()
}

func (c *chooser) test() (bool, error) {
	if c.grouper != nil {
		return c.grouper.test()
	}
	return c.testRow()
}

func (c *chooser) testRow() (bool, error) {
	if c.filter == nil {
		return true, nil
	}
	keep, err := c.filter.Keeps(c.testedValue)
	if err != nil {
		return false, listError{fmt.Errorf("--where: %w", err)} // a corrected one may take up the plan
	}
	if !keep {
		c.filtered++
	}
	return keep, nil
}

func (c *chooser) testedValue(i int) any { return c.tested[i].values.Value(0) }

func (c *chooser) passOn() error {
	if c.misfit != nil {
		return c.misfit
	}
	if c.grouper != nil {
		c.grouper.add()
		return nil
	}
	c.packed = c.trailer(0).appendTo(c.saved.pack(c.packed[:0]))
	return c.send(c.comparedKey())
}

// send passes on what is packed. It takes the key for --unique.
func (c *chooser) send(key []byte) error {
	if c.unique == nil {
		return c.next(c.packed)
	}
	return c.unique.Add(key, c.packed)
}

// comparedKey is nil if any of its values is unknown.
func (c *chooser) comparedKey() []byte {
	c.key = c.compared.pack(c.key[:0])
	for rest := c.key; len(rest) > 0 && !c.list.isFirstEdition(); {
		var text []byte
		text, rest = column.UnpackText(rest)
		if column.IsUnknown(text) {
			return nil
		}
	}
	return c.key
}

// A trailer is what the steps after --where know of a packed row, which ends in it.
type trailer struct {
	rank     choose.Rank // for --top
	group    uint64      // the hash that settles its split
	identity uint64      // the hash that settles its random ticket
}

const trailerSize = 3 * 8

func (m trailer) appendTo(packed []byte) []byte {
	for _, word := range [...]uint64{uint64(m.rank), m.group, m.identity} {
		packed = binary.LittleEndian.AppendUint64(packed, word)
	}
	return packed
}

func trailerOf(packed []byte) trailer {
	words := packed[len(packed)-trailerSize:]
	return trailer{choose.Rank(binary.LittleEndian.Uint64(words)), binary.LittleEndian.Uint64(words[8:]), binary.LittleEndian.Uint64(words[16:])}
}

// trailer returns that of the row that the builders hold.
func (c *chooser) trailer(identitySeed uint64) trailer {
	m := trailer{rank: c.rank(), group: c.group()}
	if c.identity != nil || c.grouper != nil {
		c.key = c.identity.pack(c.key[:0])
		m.identity = xxh3.HashSeed(c.key, identitySeed+c.generation)
	}
	return m
}

func (c *chooser) rank() choose.Rank {
	if c.score == nil {
		return choose.Unranked
	}
	score, isNumber := column.AsFloat(c.score[0].values.Value(0))
	if !isNumber {
		return choose.Unranked
	}
	if strings.HasPrefix(c.list.config.By, "-") {
		score = -score
	}
	return choose.RankOf(score)
}

func (c *chooser) group() uint64 {
	for _, b := range c.sides {
		c.key = b.values.Pack(c.key[:0], 0)
		text, _ := column.UnpackText(c.key)
		text = bytes.TrimSpace(text)
		switch {
		case column.IsUnknown(text):
		case b.name == row.KeyColumn: // a picture keeps its side when its path becomes a key
			c.plainKey = row.PlainKey(c.plainKey, text)
			return xxh3.Hash(c.plainKey)
		default:
			return xxh3.Hash(text)
		}
	}
	return 0
}
