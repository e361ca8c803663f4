package catalog

import (
	"cmp"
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

// listTypedTables needs no records: Parquet and Arrow state their types, and give any column by itself.
func (l *lister) listTypedTables(ctx context.Context, files []*tableFile) (*Listing, error) {
	c, hash := newColumns(), xxh3.New()
	var rows int64
	for _, f := range files {
		if f.Form != column.Typed {
			return nil, fmt.Errorf("%s is text, and other tables beside it are not; give a glob for each kind", l.folder.Location(f.Name))
		}
		if err := l.stateTypes(ctx, f, c); err != nil {
			return nil, l.blame(f.Name, err)
		}
		f.first = rows
		rows += f.Rows
		fmt.Fprintln(hash, f.File)
	}
	listing := c.listing(rows, hash.Sum64())
	listing.Read = func(ctx context.Context, wanted []bool, send func([]arrow.Array, int) error) error {
		for _, f := range files {
			if err := l.readTyped(ctx, f, c, wanted, send); err != nil {
				return err
			}
		}
		return nil
	}
	return listing, nil
}

// describeSome describes a file by some of its columns, without that of the pictures.
func (l *lister) describeSome(ctx context.Context, f *tableFile, names []string) (*table.Table, error) {
	options := place.TableOptions(l.config)
	options.Columns = nil
	return l.describe(ctx, f.Name, options, names)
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
			c.all[c.find(columnName(name))].isNeeded = true
			continue
		}
		c.state(columnName(name), typ)
	}
	return nil
}

func (l *lister) readTyped(ctx context.Context, f *tableFile, c *columns, wanted []bool, send func([]arrow.Array, int) error) error {
	names := slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return !wanted[c.find(columnName(name))] })
	t, err := l.describeSome(ctx, f, names)
	if err != nil {
		return l.blame(f.Name, err)
	}
	var number int64
	var sendErr error // which is no fault of the file
	err = t.Read(ctx, table.Pass{Batch: func(batch table.Batch) error {
		arrays := make([]arrow.Array, len(wanted))
		for i, values := range batch.Columns {
			arrays[c.find(columnName(names[i]))] = values
		}
		places, keys := column.NewBuilder(arrow.BinaryTypes.String), column.NewBuilder(arrow.BinaryTypes.String)
		for at := range batch.Len {
			places.AppendString(place.Place{File: f.File, At: number}.Append(nil))
			key, _ := column.Cell{Values: arrays[KeyAt], Row: at}.Text()
			if len(key) == 0 {
				key = []byte(numberKey(f.first + number))
			}
			keys.AppendString(key)
			number++
		}
		arrays[PlaceAt], arrays[KeyAt] = places.Array(), keys.Array()
		sendErr = send(arrays, batch.Len)
		return sendErr
	}})
	return cmp.Or(sendErr, l.blame(f.Name, err))
}
