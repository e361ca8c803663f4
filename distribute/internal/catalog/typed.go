package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/place"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// The places of the columns that every source has.
const placeAt, keyAt = 0, 1

// listTypedTables needs no records: Parquet and Arrow state their types, and give any column by itself.
func (l *lister) listTypedTables(ctx context.Context, files []*tableFile) (*Source, error) {
	c, hash := newColumns(), xxh3.New()
	var rows int64
	for _, f := range files {
		if f.Form != column.Typed {
			return nil, fmt.Errorf("%s is text, and other tables beside it are not; give a glob for each kind", l.folder.Location(f.Name))
		}
		if err := l.stateTypes(ctx, f, c); err != nil {
			return nil, l.blame(f.Name, err)
		}
		rows += f.Rows
		fmt.Fprintln(hash, f.File)
	}
	s := c.describe()
	s.Rows, s.Fingerprint = rows, hash.Sum64()
	s.Read = func(ctx context.Context, wanted []bool, batch func([]arrow.Array, int) error) error {
		r := &typedReader{lister: l, columns: c, wanted: wanted, send: batch}
		for _, f := range files {
			if err := r.read(ctx, f); err != nil {
				return err
			}
		}
		return nil
	}
	return s, nil
}

// describeSome describes a file by some of its columns, without that of the pictures.
func (l *lister) describeSome(ctx context.Context, f *tableFile, names []string) (*table.Table, error) {
	options := place.TableOptions(l.config)
	options.Columns = nil
	return table.Describe(ctx, table.FileIn{Folder: l.folder, Path: f.Name}, withColumns(options, names))
}

func (l *lister) stateTypes(ctx context.Context, f *tableFile, c *columns) error {
	t, err := l.describeSome(ctx, f, f.names)
	if err != nil {
		return err
	}
	for i, name := range f.names {
		typ, err := coltype.InPlan(t.Types[i])
		if err != nil {
			typ = t.Types[i] // which is refused only if it is to be saved
		}
		if t.Types[i].ID() == arrow.NULL {
			c.all[c.find(columnName(name))].isNews = true
			continue
		}
		c.state(columnName(name), typ)
	}
	return nil
}

// A typedReader makes one pass over such tables.
type typedReader struct {
	*lister
	columns *columns
	wanted  []bool
	send    func([]arrow.Array, int) error
	number  int64 // of the next row, among those of all files
}

func (r *typedReader) read(ctx context.Context, f *tableFile) error {
	names := slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return !r.wanted[r.columns.find(columnName(name))] })
	first := r.number
	var stopped error
	take := func(batch table.Batch) error {
		arrays := make([]arrow.Array, len(r.wanted))
		for i, values := range batch.Columns {
			arrays[r.columns.find(columnName(names[i]))] = values
		}
		places, keys := column.NewBuilder(arrow.BinaryTypes.String), column.NewBuilder(arrow.BinaryTypes.String)
		for at := range batch.Len {
			places.AppendString(place.Place{File: f.File, At: r.number - first}.Append(nil))
			key, _ := column.Cell{Values: arrays[keyAt], Row: at}.Text()
			if len(key) == 0 {
				key = []byte(numberKey(r.number))
			}
			keys.AppendString(key)
			r.number++
		}
		arrays[placeAt], arrays[keyAt] = places.Array(), keys.Array()
		stopped = r.send(arrays, batch.Len)
		return stopped
	}
	t, err := r.describeSome(ctx, f, names)
	if err == nil {
		err = t.Read(ctx, table.Pass{Batch: take})
	}
	if stopped != nil {
		return stopped
	}
	return r.blame(f.Name, err)
}
