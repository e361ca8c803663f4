package search

import (
	"iter"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/column"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/row/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A cursor stands on one row of a shard's metadata at a time.
type cursor struct {
	stored  *writer.Stored
	outcome row.Outcome
	record  arrow.Record
	at      int // in record
}

// rows moves the cursor through the shard, and yields each row's number.
func (c *cursor) rows() iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		number := 0
		for record, err := range c.stored.Records {
			if err != nil {
				yield(number, err)
				return
			}
			c.record = record
			for i := range int(record.NumRows()) {
				c.at = i
				c.outcome, err = c.stored.Outcome(number)
				if !yield(number, err) || err != nil {
					return
				}
				number++
			}
		}
	}
}

// outcomeColumns lists the columns that follow the key.
func (c *cursor) outcomeColumns() []row.Column { return shardfile.OutcomeColumns(c.stored.Layout) }

// isOurs reports whether a column was filled by a worker, and not taken from a list.
func (c *cursor) isOurs(name string) bool {
	return slices.ContainsFunc(c.outcomeColumns(), func(column row.Column) bool { return column.Name == name })
}

func (c *cursor) names() (names []string) {
	for _, field := range c.stored.Schema.Fields() {
		names = append(names, field.Name)
	}
	for _, column := range c.outcomeColumns() {
		if !slices.Contains(names, column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

// A cell reads one column of the row that the cursor is on. It gives nil for a null.
type cell func() any

func (read cell) text() string {
	if read == nil {
		return ""
	}
	text, _ := read().(string)
	return text
}

func (read cell) number() int {
	if read == nil {
		return 0
	}
	number, _ := read().(int)
	return number
}

// cell returns nil if the shard has no such column.
func (c *cursor) cell(name string) (cell, arrow.DataType) {
	if places := c.stored.Schema.FieldIndices(name); len(places) > 0 {
		return c.leadingCell(places[0])
	}
	for _, ours := range c.outcomeColumns() {
		if ours.Name == name {
			return func() any { return ours.Value(&c.outcome) }, column.ValueType(coltype.Of(ours.Type))
		}
	}
	return nil, nil
}

func (c *cursor) leadingCell(place int) (cell, arrow.DataType) {
	typ, err := coltype.InPlan(c.stored.Schema.Field(place).Type)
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
