// Package cursor reads the metadata of a done shard cell by cell, and tests conditions on it.
package cursor

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A Cursor stands on one row of a shard's metadata at a time.
type Cursor struct {
	// These are those of a writer.Stored.
	Layout    shardfile.Layout
	Schema    *arrow.Schema
	Records   iter.Seq2[arrow.Record, error]
	OutcomeOf func(number int) (row.Outcome, error)

	// Number and Outcome are those of the row.
	Number  int
	Outcome row.Outcome
	record  arrow.Record
	at      int // in record
}

// Rows moves the cursor through the shard, and yields each row's number.
func (c *Cursor) Rows() iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		number := 0
		for record, err := range c.Records {
			if err != nil {
				yield(number, err)
				return
			}
			c.record = record
			for i := range int(record.NumRows()) {
				c.at, c.Number = i, number
				c.Outcome, err = c.OutcomeOf(number)
				if !yield(number, err) || err != nil {
					return
				}
				number++
			}
		}
	}
}

// IsOurs reports whether a column was filled by a worker, and not taken from a list.
func (c *Cursor) IsOurs(name string) bool {
	return slices.ContainsFunc(shardfile.OutcomeColumns(c.Layout), func(column row.Column) bool { return column.Name == name })
}

// Names lists all columns but the picture.
func (c *Cursor) Names() (names []string) {
	for _, field := range c.Schema.Fields() {
		names = append(names, field.Name)
	}
	for _, column := range shardfile.OutcomeColumns(c.Layout) {
		if !slices.Contains(names, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// Cell returns what reads a column of the row that the cursor is on, as column.Builder.Value
// does, or nil if the shard has no such column.
func (c *Cursor) Cell(name string) (func() any, arrow.DataType) {
	if places := c.Schema.FieldIndices(name); len(places) > 0 {
		return c.leadingCell(places[0])
	}
	for _, ours := range shardfile.OutcomeColumns(c.Layout) {
		if ours.Name == name {
			return func() any { return ours.Value(&c.Outcome) }, column.ValueType(coltype.Of(ours.Type))
		}
	}
	return nil, nil
}

func (c *Cursor) leadingCell(place int) (func() any, arrow.DataType) {
	typ, err := coltype.InPlan(c.Schema.Field(place).Type)
	if err != nil {
		typ = arrow.BinaryTypes.String
	}
	typ = column.ValueType(typ)
	builder := column.NewBuilder(typ)
	return func() any {
		builder.Reset()
		builder.Append(column.Cell{Values: c.record.Column(place), Row: c.at})
		return builder.Value(0)
	}, typ
}

// Compile returns what reports whether the row that the cursor is on meets all conditions.
func (c *Cursor) Compile(conditions ...string) (func() (bool, error), error) {
	condition, err := where.Parse(func(name string) bool { return table.Has(c.Names(), name) }, conditions...)
	if err != nil {
		return nil, err
	}
	var cells []func() any
	var types []arrow.DataType
	for _, name := range condition.Columns {
		read, typ := c.Cell(table.Canonical(c.Names(), name))
		if read == nil {
			return nil, fmt.Errorf("there is no column %q, but only %s", name, strings.Join(c.Names(), ", "))
		}
		cells = append(cells, read)
		types = append(types, typ)
	}
	filter, err := condition.Compile(types)
	if err != nil {
		return nil, err
	}
	value := func(column int) any { return cells[column]() }
	return func() (bool, error) { return filter.Keeps(value) }, nil
}
