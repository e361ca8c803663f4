package prepare

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// With --group_rows, what follows --where in the chooser, and the splitter too, sees a whole
// sample as one row. That is packed as the number of its pictures, and then for each picture
// and saved column the length of the packed value and the value, or 0 to repeat the last.

// A gatherer is the chooser's step that packs the samples. It stands for the joins in the counts.
type gatherer struct {
	c       *chooser
	place   int   // of the column that tells samples apart
	samples int64 // that have come

	// Of the open sample:
	id               []byte
	pictures         uint64
	values           []byte
	last             [][]byte // for each saved column
	marks            marks
	compared         []byte // for --unique
	dropped, unknown bool

	scratch []byte
}

// test comes first for each row. A sample stays if --where keeps all of its rows.
func (g *gatherer) test() (bool, error) {
	g.scratch = g.c.builders[g.place].Pack(g.scratch[:0], 0)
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
func (g *gatherer) add() {
	c := g.c
	next := c.marks(g.marks.identity)
	if g.pictures > 0 { // a sample is as good as its worst row, and on the side of its first
		next.rank, next.group = max(next.rank, g.marks.rank), g.marks.group
	}
	g.marks = next
	g.pack()
	key := c.comparedKey()
	g.unknown = g.unknown || key == nil
	if !bytes.HasSuffix(g.compared, key) { // so a column of the sample counts once
		g.compared = append(g.compared, key...)
	}
}

func (g *gatherer) pack() {
	for n, i := range g.c.saved {
		g.scratch = g.c.builders[i].Pack(g.scratch[:0], 0)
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
func (g *gatherer) Finish() (err error) {
	c := g.c
	if g.pictures > 0 && !g.dropped {
		c.packed = append(binary.AppendUvarint(c.packed[:0], g.pictures), g.values...)
		c.packed = g.marks.appendTo(c.packed)
		if g.unknown {
			g.compared = nil
		}
		err = c.send(g.compared)
	}
	g.pictures, g.marks = 0, marks{}
	g.values, g.compared = g.values[:0], g.compared[:0]
	g.dropped, g.unknown = false, false
	return err
}

func (g *gatherer) Dropped() int64            { return g.c.rows - g.samples }
func (g *gatherer) Progress() (float64, bool) { return 0, false }

func picturesIn(sample []byte) int64 {
	count, _ := binary.Uvarint(sample)
	return int64(count)
}

// addSample takes what a gatherer has packed.
func (m *shardMaker) addSample(packed []byte) error {
	pictures, size := binary.Uvarint(packed)
	packed = packed[size:]
	values := make([][]byte, len(m.columns))
	var key []byte
	for range pictures {
		for i, c := range m.columns {
			length, size := binary.Uvarint(packed)
			if length > 0 {
				values[i] = packed[size:][:length]
			}
			packed = packed[size+int(length):]
			if c.role != roleKey {
				m.builders[i].Unpack(values[i])
				continue
			}
			if key == nil {
				text, _ := column.UnpackText(values[i])
				key = slices.Clone(m.makeKey(c, text))
			}
			m.builders[i].AppendString(key)
		}
		if err := m.endRow(); err != nil {
			return err
		}
	}
	return nil
}
