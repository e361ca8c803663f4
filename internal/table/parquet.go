package table

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/memlimit"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/parquetfix"
)

// A page is decompressed whole, so its size is checked first, but not in the first edition.
// maxPage holds the 1,024 rows that pyarrow puts in a page, at 256 KiB each.
const maxPage = 256 << 20

func (o Options) pageLimit() int64 {
	if o.FirstEdition {
		return math.MaxInt64
	}
	if o.Pictures {
		return max(maxPage, cmp.Or(o.Memory, memlimit.Detect())/8)
	}
	return maxPage
}

// typed returns the table of a file that has a schema, and the wanted columns' places.
func typed(fields []arrow.Field, options Options) (*Table, []int, error) {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	places, err := locate(names, options.Columns)
	t := &Table{Form: column.Typed, Names: names}
	if !options.FirstEdition && !options.Pictures {
		t.limited = options.Columns
	}
	for _, place := range places {
		t.Types = append(t.Types, fields[place].Type)
	}
	return t, places, err
}

// withParquet opens a file, reads its footer and hands it to use.
func withParquet(ctx context.Context, open opener, options Options, use func(*parquetfix.File) error) error {
	file, err := open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], max(0, file.Size()-4)); err != nil && file.Size() >= 4 && string(magic[:]) != "PAR1" {
		return err
	}
	if string(magic[:]) != "PAR1" || file.Size() < 12 {
		return errCutOff
	}
	return parquetfix.UseLimited(file, options.pageLimit(), use)
}

func describeParquet(ctx context.Context, in *input, options Options) (t *Table, err error) {
	open, isLocal := in.opener(), storage.IsLocal(in.file.Name())
	err = withParquet(ctx, open, options, func(reader *parquetfix.File) error {
		var fields []arrow.Field
		for _, field := range reader.Manifest.Fields {
			fields = append(fields, *field.Field)
		}
		var places []int
		t, places, err = typed(fields, options)
		if err != nil {
			return err
		}
		t.Rows, t.Exact = reader.ParquetReader().NumRows(), true
		t.Empty = t.Rows == 0
		if len(places) > 0 {
			t.Example = exampleOf(reader.FileReader, places[0])
		}
		t.read = func(ctx context.Context, pass Pass) error {
			return withParquet(ctx, open, options, func(reader *parquetfix.File) error {
				// A server sends the same bytes twice to readers that overtake each other.
				reader.ReadAhead = isLocal && !pass.Sample && pass.Skip == nil
				return readParquet(ctx, reader, places, t.Rows, pass)
			})
		}
		for _, place := range places {
			if err := parquetfix.Check(reader.FileReader, place); err != nil {
				return err
			}
		}
		return nil
	})
	return t, err
}

func readParquet(ctx context.Context, reader *parquetfix.File, places []int, rows int64, pass Pass) error {
	for group, footer := range reader.ParquetReader().MetaData().RowGroups {
		rows -= footer.NumRows
		isSkipped := pass.Skip != nil && pass.Skip(footer.NumRows)
		if footer.NumRows == 0 || isSkipped {
			continue
		}
		if err := readGroup(ctx, reader, group, footer.NumRows, places, pass); err != nil {
			return err
		}
	}
	if rows != 0 {
		return fmt.Errorf("its row groups and its footer disagree by %d rows; fetch or copy it again", rows)
	}
	return nil
}

func readGroup(ctx context.Context, reader *parquetfix.File, group int, rows int64, places []int, pass Pass) error {
	columns := map[int]*parquetfix.Column{}
	var groupBytes int64
	for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
		values, err := reader.OpenColumn(ctx, place, group)
		if err != nil {
			return err
		}
		columns[place] = values
		groupBytes += values.Bytes
	}
	// The footer knows of long rows further on, and only the rows themselves
	// show what a dictionary's values come to. So batches start small, and double.
	most, next := rowsThatFit(rows, groupBytes), int64(16)
	var prefilter *Prefilter // the first batch begins the columns in their own order, which a server needs
	for rows > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		count := min(rows, most, next)
		batch, err := readBatch(columns, places, int(count), prefilter)
		if err != nil {
			return err
		}
		rows -= count
		prefilter = pass.Prefilter
		next = min(2*count, rowsThatFit(count, batch.Bytes()))
		if err := pass.Batch(batch); err != nil {
			return err
		}
	}
	return nil
}

// rowsThatFit returns the length of a batch, where so many rows take so many bytes.
func rowsThatFit(rows, bytes int64) int64 {
	rowBytes := max(1, bytes/max(1, rows))
	return min(batchRows, max(1, batchBytes/rowBytes))
}

func readBatch(columns map[int]*parquetfix.Column, places []int, rows int, prefilter *Prefilter) (Batch, error) {
	batch := Batch{Len: rows, Columns: make([]arrow.Array, len(places))}
	read := func(i int) (err error) {
		first := slices.Index(places, places[i]) // it may be wanted twice
		if batch.Columns[first] == nil {
			batch.Columns[first], err = columns[places[i]].ReadWanted(rows, batch.Kept)
		}
		batch.Columns[i] = batch.Columns[first]
		return err
	}
	if prefilter != nil {
		var tested []arrow.Array
		for _, i := range prefilter.Columns {
			if err := read(i); err != nil {
				return Batch{}, err
			}
			tested = append(tested, batch.Columns[i])
		}
		batch.Kept = prefilter.Keeps(tested, rows)
	}
	for i := range places {
		if err := read(i); err != nil {
			return Batch{}, err
		}
	}
	return batch, nil
}

// exampleOf returns the least value of a column in the first row group, if the footer has it.
func exampleOf(reader *pqarrow.FileReader, place int) string {
	groups, field := reader.ParquetReader().MetaData().RowGroups, reader.Manifest.Fields[place]
	if len(groups) == 0 || !field.IsLeaf() || field.ColIndex >= len(groups[0].Columns) {
		return ""
	}
	chunk := groups[0].Columns[field.ColIndex].MetaData
	if chunk == nil || chunk.Statistics == nil {
		return ""
	}
	return string(chunk.Statistics.MinValue)
}
