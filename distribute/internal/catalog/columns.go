package catalog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

const (
	// otherPrefix goes before the name of a cell whose row has an earlier one of that name.
	otherPrefix = "other_"
	// textColumn is the caption under the name that webdataset gives it.
	textColumn = "txt"
	// batchRows and batchBytes bound a batch of rows.
	batchRows, batchBytes = 1024, 1 << 20
)

// columns gathers the names and types of a source's columns.
type columns struct {
	all    []*gathered
	places map[string]int
}

type gathered struct {
	column.Guess
	name string
	// isNews says that it has a value which no other column of that row has.
	isNews bool
}

func newColumns() *columns {
	c := &columns{places: map[string]int{}}
	for _, name := range []string{export.PlaceColumn, row.KeyColumn, row.URLColumn} {
		c.state(name, arrow.BinaryTypes.String)
	}
	return c
}

// find returns a column's place, and adds one that is new.
func (c *columns) find(name string) int {
	at, known := c.places[name]
	if !known {
		at = len(c.all)
		c.places[name] = at
		c.all = append(c.all, &gathered{name: name})
	}
	return at
}

// state notes a column whose file tells its type, and returns its place.
func (c *columns) state(name string, typ arrow.DataType) int {
	at := c.find(name)
	c.all[at].State(typ)
	c.all[at].isNews = true
	return at
}

// describe returns a Source with the columns so far.
func (c *columns) describe() *Source {
	s := &Source{}
	var fields []arrow.Field
	for _, g := range c.all {
		fields = append(fields, arrow.Field{Name: g.name, Type: g.Type()})
		if !g.isNews {
			s.Repeating = append(s.Repeating, g.name)
		}
	}
	s.Schema = arrow.NewSchema(fields, nil)
	return s
}

// columnName is what a column of the user's is called among ours.
func columnName(given string) string {
	switch {
	case strings.EqualFold(given, row.URLColumn):
		return row.URLColumn
	case strings.HasPrefix(given, export.Prefix):
		return otherPrefix + given
	}
	return string(column.Mend([]byte(given), true))
}

// spread puts a record's cells in the order of the columns, of which it adds new ones.
func (c *columns) spread(r record, cells []column.Cell) []column.Cell {
	clear(cells)
	for name, cell := range r.cells() {
		at, known := c.places[string(name)]
		if !known {
			at = c.find(string(name))
		}
		isNews := string(name) != textColumn || !sameText(column.Cell{Raw: r.text(row.CaptionColumn)}, cell)
		for at < len(cells) && cells[at].Raw != nil {
			isNews = isNews && !sameText(cells[at], cell)
			at = c.find(otherPrefix + c.all[at].name)
		}
		cells = append(cells, make([]column.Cell, len(c.all)-len(cells))...)
		if len(cell.Raw) > 0 || cell.Form != column.JSON {
			cells[at] = cell
		}
		c.all[at].isNews = c.all[at].isNews || isNews
	}
	return cells
}

func sameText(a, b column.Cell) bool {
	if len(b.Raw) == 0 {
		return true
	}
	first, _ := a.Text()
	second, _ := b.Text()
	return bytes.Equal(bytes.TrimSpace(first), bytes.TrimSpace(second))
}

// sourceOf finds the columns of some records, and types that hold all their values.
func (l *lister) sourceOf(chunks []chunk) (*Source, error) {
	c, hash := newColumns(), xxh3.New()
	var cells []column.Cell
	var rows int64
	err := l.scratch.each(chunks, func(r record) error {
		rows++
		_, _ = hash.Write(r) // it cannot fail
		cells = c.spread(r, cells)
		for at, cell := range cells {
			if cell.Raw != nil && cell.Form == column.Typed {
				cell = column.Cell{Raw: anyText, Form: column.JSON}
			}
			c.all[at].See(cell)
		}
		if len(c.all) > table.MaxColumns {
			return fmt.Errorf("the metadata in %s has more than %d names, the limit for columns; put those that vary into one field", l.name, table.MaxColumns)
		}
		return nil
	})
	s := c.describe()
	s.Rows, s.Fingerprint = rows, hash.Sum64()
	s.Read = func(ctx context.Context, wanted []bool, batch func([]arrow.Array, int) error) error {
		return l.readRecords(ctx, c, chunks, newBatcher(s.Schema, wanted, batch))
	}
	return s, err
}

var anyText = []byte(`""`)

func (l *lister) readRecords(ctx context.Context, c *columns, chunks []chunk, out *batcher) error {
	var cells []column.Cell
	err := l.scratch.each(chunks, func(r record) error {
		cells = c.spread(r, cells)
		return cmp.Or(ctx.Err(), out.add(cells, len(r)))
	})
	if err != nil {
		return err
	}
	return out.flush()
}

// A batcher turns cells into Arrow's arrays.
type batcher struct {
	builders   []*column.Builder // nil where a column is not wanted
	send       func([]arrow.Array, int) error
	rows, size int
}

func newBatcher(schema *arrow.Schema, wanted []bool, send func([]arrow.Array, int) error) *batcher {
	b := &batcher{builders: make([]*column.Builder, len(wanted)), send: send}
	for i, field := range schema.Fields() {
		if wanted[i] {
			b.builders[i] = column.NewBuilder(field.Type)
			b.builders[i].Repair = func(text []byte) column.Mending { return column.MendingOf(text, column.Text, true) }
		}
	}
	return b
}

func (b *batcher) add(cells []column.Cell, size int) error {
	for i, builder := range b.builders {
		if builder != nil {
			builder.Append(cells[i]) // it fits, since its type was made to
		}
	}
	b.rows++
	b.size += size
	if b.rows < batchRows && b.size < batchBytes {
		return nil
	}
	return b.flush()
}

func (b *batcher) flush() error {
	arrays, rows := make([]arrow.Array, len(b.builders)), b.rows
	for i, builder := range b.builders {
		if builder != nil {
			arrays[i] = builder.Array()
			builder.Reset()
		}
	}
	b.rows, b.size = 0, 0
	if rows == 0 {
		return nil
	}
	return b.send(arrays, rows)
}
