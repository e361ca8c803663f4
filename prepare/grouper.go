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
