package prepare

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// marks is what the steps after --where know of a packed row, which ends in them.
type marks struct {
	rank     choose.Rank // for --top
	group    uint64      // the hash that settles its split
	identity uint64      // the hash that settles its luck
}

const marksSize = 3 * 8

func (m marks) appendTo(packed []byte) []byte {
	for _, word := range [...]uint64{uint64(m.rank), m.group, m.identity} {
		packed = binary.LittleEndian.AppendUint64(packed, word)
	}
	return packed
}

func marksOf(packed []byte) marks {
	words := packed[len(packed)-marksSize:]
	return marks{choose.Rank(binary.LittleEndian.Uint64(words)), binary.LittleEndian.Uint64(words[8:]), binary.LittleEndian.Uint64(words[16:])}
}

// marks returns those of the row that the builders hold.
func (c *chooser) marks(identitySeed uint64) marks {
	m := marks{rank: c.rank(), group: c.group()}
	if c.identity != nil || c.gatherer != nil {
		c.key = c.pack(c.key[:0], c.identity)
		m.identity = xxh3.HashSeed(c.key, identitySeed+c.generation)
	}
	return m
}

// planScore finds the column of --by.
func (l *List) planScore() error {
	if l.config.By == "" {
		return nil
	}
	score, err := l.chooseBy(strings.TrimPrefix(l.config.By, "-"), "--by", roleTested)
	l.columns.score = []*listColumn{score}
	return err
}

// checkScore comes once the column has its type.
func (l *List) checkScore() error {
	for _, c := range l.columns.score {
		if !column.IsNumber(c.typ.ID()) {
			return fmt.Errorf("--by needs a column of numbers, and %q has other values%s", c.name, adviceOnText(l.columns.score))
		}
	}
	return nil
}

func (c *chooser) rank() choose.Rank {
	if c.score == nil {
		return choose.Unranked
	}
	score, isNumber := column.AsFloat(c.builders[c.score[0]].Value(0))
	if !isNumber {
		return choose.Unranked
	}
	if strings.HasPrefix(c.list.config.By, "-") {
		score = -score
	}
	return choose.RankOf(score)
}

// planSides lists the column of --split_by, and then what names a row itself. That is its key,
// less the prefix that an export's further source would change, or else its URL, since a
// download's computed keys come only after the split.
func (l *List) planSides() error {
	c := l.config
	if c.OnlySplit == "" {
		return nil
	}
	addOwn := func(column *listColumn) {
		l.columns.sides = append(l.columns.sides, &listColumn{name: column.name, role: roleCompared, wanted: column.wanted, side: column.side, from: column.from})
	}
	switch {
	case c.SplitBy == config.SplitBySimilar && l.datasets == nil:
		return errors.New("--split_by similar needs the pictures; download without --split, and then split that with export")
	case c.SplitBy == config.SplitBySimilar:
		addOwn(l.unasked("", export.SimilarColumn))
	case c.SplitBy != "":
		by, err := l.chooseBy(c.SplitBy, "--split_by", roleCompared)
		if err != nil {
			return err
		}
		l.columns.sides = append(l.columns.sides, by)
	}
	switch {
	case c.KeyCol != "":
		addOwn(l.savedAs(roleKey))
	case l.datasets != nil:
		addOwn(l.unasked(row.KeyColumn, row.KeyColumn))
	}
	addOwn(l.savedAs(roleURL))
	return nil
}

func (c *chooser) group() uint64 {
	for _, place := range c.sides {
		c.key = c.builders[place].Pack(c.key[:0], 0)
		text, _ := column.UnpackText(c.key)
		text = bytes.TrimSpace(text)
		switch {
		case column.IsUnknown(text):
		case c.columns[place].name == row.KeyColumn: // a picture keeps its side when its path becomes a key
			c.plainKey = row.PlainKey(c.plainKey, text)
			return xxh3.Hash(c.plainKey)
		default:
			return xxh3.Hash(text)
		}
	}
	return 0
}
