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
	all    []*columnInfo
	places map[string]int
}

type columnInfo struct {
	column.Guess
	name string
	// isNeeded says that it has a value which no other column of that row has.
	isNeeded bool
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
		c.all = append(c.all, &columnInfo{name: name})
	}
	return at
}

// state notes a column whose file tells its type, and returns its place.
func (c *columns) state(name string, typ arrow.DataType) int {
	at := c.find(name)
	c.all[at].State(typ)
	c.all[at].isNeeded = true
	return at
}

// listing returns one with the columns so far, which lacks its Read.
func (c *columns) listing(rows int64, fingerprint uint64) *Listing {
	listing := &Listing{Rows: rows, Fingerprint: fingerprint}
	var fields []arrow.Field
	for _, g := range c.all {
		fields = append(fields, arrow.Field{Name: g.name, Type: g.Type()})
		if !g.isNeeded {
			listing.Redundant = append(listing.Redundant, g.name)
		}
	}
	listing.Schema = arrow.NewSchema(fields, nil)
	return listing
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
		isNeeded := string(name) != textColumn || !sameText(column.Cell{Raw: r.text(row.CaptionColumn)}, cell)
		for at < len(cells) && cells[at].Raw != nil {
			isNeeded = isNeeded && !sameText(cells[at], cell)
			at = c.find(otherPrefix + c.all[at].name)
		}
		cells = append(cells, make([]column.Cell, len(c.all)-len(cells))...)
		if len(cell.Raw) > 0 || cell.Form != column.JSON {
			cells[at] = cell
		}
		c.all[at].isNeeded = c.all[at].isNeeded || isNeeded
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

// listingOf finds the columns of some records, and types that hold all their values.
func (l *lister) listingOf(all *records) (*Listing, error) {
	c, hash := newColumns(), xxh3.New()
	anyText := column.Cell{Raw: []byte(`""`), Form: column.JSON}
	var cells []column.Cell
	var rows int64
	err := all.each(func(r record) error {
		rows++
		_, _ = hash.Write(r) // it cannot fail
		cells = c.spread(r, cells)
		for at, cell := range cells {
			if cell.Raw != nil && cell.Form == column.Typed {
				cell = anyText
			}
			c.all[at].See(cell)
		}
		if len(c.all) > table.MaxColumns {
			return fmt.Errorf("the metadata in %s has more than %d names, the limit for columns; put those that vary into one field", l.name, table.MaxColumns)
		}
		return nil
	})
	listing := c.listing(rows, hash.Sum64())
	listing.Read = func(ctx context.Context, wanted []bool, send func([]arrow.Array, int) error) error {
		return c.read(ctx, all, wanted, send)
	}
	return listing, err
}

// read sends the wanted columns of some records, in batches.
func (c *columns) read(ctx context.Context, all *records, wanted []bool, send func([]arrow.Array, int) error) error {
	builders := make([]*column.Builder, len(wanted))
	for i, g := range c.all {
		if wanted[i] {
			builders[i] = column.NewBuilder(g.Type())
			builders[i].Repair = func(text []byte) column.Mending { return column.MendingOf(text, column.Text, true) }
		}
	}
	var rows, size int
	flush := func() error {
		arrays := make([]arrow.Array, len(builders))
		for i, builder := range builders {
			if builder != nil {
				arrays[i] = builder.Array()
				builder.Reset()
			}
		}
		err := send(arrays, rows)
		rows, size = 0, 0
		return err
	}
	var cells []column.Cell
	err := all.each(func(r record) error {
		cells = c.spread(r, cells)
		for i, builder := range builders {
			if builder != nil {
				builder.Append(cells[i]) // it fits, since its type was made to
			}
		}
		rows++
		size += len(r)
		if rows < batchRows && size < batchBytes {
			return ctx.Err()
		}
		return cmp.Or(ctx.Err(), flush())
	})
	if err != nil || rows == 0 {
		return err
	}
	return flush()
}
