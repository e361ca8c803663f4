package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// Where all of a list's columns are wanted, its files need not have the same ones.

// A NewColumnError means that a file has a column beyond Options.Known.
type NewColumnError struct {
	Name string
	Row  int // from 1
}

func (e *NewColumnError) Error() string {
	return fmt.Sprintf("row %d: the column %q is new, and the shards have no place for it", e.Row, e.Name)
}

// mayLack reports whether a file need not have a column.
func (o Options) mayLack(c Column) bool {
	return o.Known != nil && c.Flag == "--save_additional_columns" && o.Known.Has(c.Name)
}

// describeKnown is describe for a file that may lack some known columns, and must have no others.
func describeKnown(ctx context.Context, file File, options Options) (*Table, error) {
	t, err := describe(ctx, file, options)
	if missing, ok := errors.AsType[missingError](err); ok && options.Known != nil {
		index := NewIndex(missing.names)
		t, err = describeWithout(ctx, file, options, func(c Column) bool { return options.mayLack(c) && !index.Has(c.Name) })
	}
	if err != nil {
		return nil, err
	}
	read := t.read
	if at := slices.IndexFunc(t.Names, options.isNew); at >= 0 && !t.sparse {
		t.read = func(ctx context.Context, pass Pass) error {
			if pass.Sample {
				return read(ctx, pass)
			}
			return &NewColumnError{Name: t.Names[at], Row: 1}
		}
	}
	return t, nil
}

func (o Options) isNew(name string) bool { return o.Known != nil && name != "" && !o.Known.Has(name) }

// describeWithout has nulls stand in for the columns that the file lacks.
func describeWithout(ctx context.Context, file File, options Options, lacks func(Column) bool) (*Table, error) {
	wanted := options.Columns
	options.Columns = slices.DeleteFunc(slices.Clone(wanted), lacks)
	t, err := describe(ctx, file, options)
	if err != nil {
		return nil, err
	}
	var absent []int
	for i, c := range wanted {
		if lacks(c) {
			absent = append(absent, i)
		}
		if lacks(c) && t.Form == column.Typed {
			t.Types = slices.Insert[[]arrow.DataType](t.Types, i, arrow.Null)
		}
	}
	if t.limited != nil {
		t.limited = wanted
	}
	read := t.read
	t.read = func(ctx context.Context, pass Pass) error {
		take := pass.Batch
		pass.Batch = func(batch Batch) error {
			for _, i := range absent {
				batch.Columns = slices.Insert(batch.Columns, i, arrow.Array(array.NewNull(batch.Len)))
			}
			return take(batch)
		}
		return read(ctx, pass)
	}
	return t, nil
}
