package prepare

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// groupFields are the names that the JSON of a grouped sample takes for itself.
func (l *List) groupFields() []string {
	if !l.config.GroupRows {
		return nil
	}
	return []string{row.PicturesField, row.FirstRowField}
}

// isOwn reports whether a column may differ among the pictures of one row of the list.
func (l *List) isOwn(c *listColumn) bool {
	for _, j := range l.joined {
		if c.side == &j.side {
			fallsBackToOwn := c.own != nil && l.isOwn(c.own)
			return fallsBackToOwn || l.isOwn(j.listKey)
		}
	}
	if l.datasets != nil {
		name := l.index.Canonical(l.reading.Columns[c.from-firstReadCell].Name)
		return name == row.URLColumn || name == export.PositionColumn || slices.Contains(l.datasets.Own, name)
	}
	if l.regroups() {
		name := l.index.Canonical(c.wanted.Name)
		return !row.IsShared(name, slices.Index(l.header, name), slices.Index(l.header, row.PositionColumn))
	}
	if c.from < firstReadCell {
		return c.from == positionCell
	}
	return c.role == roleURL || l.listOf[c.from-firstReadCell] != nil
}

// planGroups arranges the saved columns as row.IsShared wants them, and sees to it that they end in a key.
func (l *List) planGroups(additional []*listColumn) error {
	if !l.flattens() && l.datasets == nil && !l.regroups() {
		return nil // checkGroups refuses it, unless it turns out to hold lists
	}
	saved := l.columns.saved
	rank := func(c *listColumn) int {
		switch {
		case c.name == row.PositionsColumn, c.name == row.PositionColumn:
			return 1
		case l.isOwn(c):
			return 2
		}
		return 0
	}
	first := slices.Index(saved, additional[0])
	slices.SortStableFunc(saved[first:][:len(additional)], func(a, b *listColumn) int { return rank(a) - rank(b) })
	for _, c := range saved {
		isOnce := c.role == roleCaption || c.role == roleKey
		if isOnce && l.isOwn(c) {
			return fmt.Errorf("%s %s differs among the pictures of a row, and --group_rows has one for each sample; keep it with %s instead", c.wanted.Flag, c.wanted.Name, additionalFlag)
		}
		if slices.Contains(l.groupFields(), c.name) {
			return fmt.Errorf("%s cannot hold %q, which --group_rows uses in each sample's JSON; rename it, as in '%[2]s as list_%[2]s'", additionalFlag, c.name)
		}
	}
	for _, j := range l.joined {
		if l.isOwn(j.listKey) && !l.config.JoinKeepAll {
			return fmt.Errorf("--join_on %s differs among the pictures of a row, so the join could drop a part of a sample; give --join_keep_all, and drop samples with --where", j.listKey.wanted.Name)
		}
	}
	l.columns.sample = &listColumn{role: roleJoinKey, side: &l.side, from: sourceRowCell}
	if l.datasets != nil {
		l.columns.sample.wanted = table.Column{Name: export.SampleColumn, Flag: originFlag}
		l.take(l.columns.sample)
	}
	if l.regroups() {
		l.columns.sample.from = l.savedAs(roleKey).from
	}
	l.columns.forJoins = append(l.columns.forJoins, l.columns.sample)
	if l.savedAs(roleKey) == nil {
		l.columns.saved = append(saved, &listColumn{name: row.KeyColumn, role: roleKey, side: &l.side, from: sourceRowCell})
	}
	return nil
}

// checkGroups comes once the columns are settled.
func (l *List) checkGroups() error {
	switch {
	case !l.config.GroupRows:
		return nil
	case l.columns.sample == nil:
		return errors.New("--group_rows needs several URLs in a row, and this list has one; name a column of lists with --url_col, or several as in --url_col left,right, or part a text's URLs with --split_urls always")
	}
	err := shardfile.FormatOf(l.config.OutputFormat).CheckGroups()
	if err != nil && l.datasets != nil && l.datasets.Export.HasFiles {
		return fmt.Errorf("%w, or pick one picture of each sample, as with --image_col jpg", err)
	}
	return err
}

// With --group_rows, what follows --where in the chooser, and the splitter too, sees a whole
// sample as one row. That is packed as the number of its pictures, and then for each picture
// and saved column the length of the packed value and the value, or 0 to repeat the last.

// A grouper is the chooser's step that packs the samples. It stands for the joins in the counts.
type grouper struct {
	c       *chooser
	sample  builders // the one that tells samples apart
	samples int64    // that have come

	// Of the open sample:
	id               []byte
	pictures         uint64
	values           []byte
	last             [][]byte // for each saved column
	trailer          trailer
	compared         []byte // for --unique
	dropped, unknown bool

	scratch []byte
}

// test comes first for each row. A sample stays if --where keeps all of its rows.
func (g *grouper) test() (bool, error) {
	g.scratch = g.sample.pack(g.scratch[:0])
	if !bytes.Equal(g.scratch, g.id) {
		if err := g.Finish(); err != nil {
			return false, err
		}
		g.id = append(g.id[:0], g.scratch...)
		g.samples++
	}
	if g.dropped {
		return false, nil
	}
	keep, err := g.c.testRow()
	g.dropped = !keep
	return keep, err
}

// add takes the row that the builders hold.
func (g *grouper) add() {
	c := g.c
	next := c.trailer(g.trailer.identity)
	if g.pictures > 0 { // a sample is as good as its worst row, and on the side of its first
		next.rank, next.group = max(next.rank, g.trailer.rank), g.trailer.group
	}
	g.trailer = next
	g.pack()
	key := c.comparedKey()
	g.unknown = g.unknown || key == nil
	if !bytes.HasSuffix(g.compared, key) { // so a column of the sample counts once
		g.compared = append(g.compared, key...)
	}
}

func (g *grouper) pack() {
	for n, b := range g.c.saved {
		g.scratch = b.values.Pack(g.scratch[:0], 0)
		if g.pictures > 0 && bytes.Equal(g.scratch, g.last[n]) {
			g.values = append(g.values, 0)
			continue
		}
		g.last[n] = append(g.last[n][:0], g.scratch...)
		g.values = append(binary.AppendUvarint(g.values, uint64(len(g.scratch))), g.scratch...)
	}
	g.pictures++
}

// Finish passes on the open sample.
func (g *grouper) Finish() (err error) {
	c := g.c
	if g.pictures > 0 && !g.dropped {
		c.packed = append(binary.AppendUvarint(c.packed[:0], g.pictures), g.values...)
		c.packed = g.trailer.appendTo(c.packed)
		if g.unknown {
			g.compared = nil
		}
		err = c.send(g.compared)
	}
	g.pictures, g.trailer = 0, trailer{}
	g.values, g.compared = g.values[:0], g.compared[:0]
	g.dropped, g.unknown = false, false
	return err
}

func (g *grouper) Dropped() int64            { return g.c.rows - g.samples }
func (g *grouper) Progress() (float64, bool) { return 0, false }

func picturesIn(sample []byte) int64 {
	count, _ := binary.Uvarint(sample)
	return int64(count)
}

// addSample takes what a grouper has packed.
func (m *shardMaker) addSample(packed []byte) error {
	pictures, size := binary.Uvarint(packed)
	packed = packed[size:]
	values := make([][]byte, len(m.columns))
	var key []byte
	for range pictures {
		for i, b := range m.builders {
			length, size := binary.Uvarint(packed)
			if length > 0 {
				values[i] = packed[size:][:length]
			}
			packed = packed[size+int(length):]
			if b.role != roleKey {
				b.values.Unpack(values[i])
				continue
			}
			if key == nil {
				text, _ := column.UnpackText(values[i])
				key = slices.Clone(m.makeKey(b, text))
			}
			b.values.AppendString(key)
		}
		if err := m.endRow(); err != nil {
			return err
		}
	}
	return nil
}
