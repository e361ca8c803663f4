package parquetfix

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// leaves returns the Parquet columns that hold a field.
func leaves(field pqarrow.SchemaField) (columns []int) {
	if len(field.Children) == 0 {
		return []int{field.ColIndex}
	}
	for _, child := range field.Children {
		columns = append(columns, leaves(child)...)
	}
	return columns
}

// Check refuses, by name, a top-level field that OpenColumn could not read.
func Check(reader *pqarrow.FileReader, field int) error {
	for group := range reader.ParquetReader().NumRowGroups() {
		if _, err := check(reader, field, group); err != nil {
			return err
		}
	}
	return nil
}

// check is Check for one row group. It also reports whether to use recodedColumn.
func check(reader *pqarrow.FileReader, field, group int) (recode bool, err error) {
	top := reader.Manifest.Fields[field]
	for _, leaf := range leaves(top) {
		chunk, err := reader.ParquetReader().MetaData().RowGroup(group).ColumnChunk(leaf)
		if err != nil {
			return false, err
		}
		if _, err := compress.GetCodec(chunk.Compression()); err != nil {
			return false, fmt.Errorf("column %q is compressed with %s, which cannot be read; save the list with zstd or snappy", top.Field.Name, chunk.Compression())
		}
		encoding := faultyEncoding(chunk)
		recode = encoding != ""
		if recode && !canRecode(top.Field.Type) {
			return false, fmt.Errorf("column %q has the %s encoding, which cannot be read for %s; save the list with the default encodings, or leave the column out", top.Field.Name, encoding, top.Field.Type)
		}
	}
	return recode, nil
}

// A Column reads one top-level field of one row group, and never ends early in
// silence.
type Column struct {
	// Bytes is the size of its pages, decompressed, as the footer gives it.
	Bytes int64

	name string
	read func(rows int64, wanted []bool) (arrow.Array, error)
}

// OpenColumn starts reading a field, by its place in the reader's Manifest.
func OpenColumn(ctx context.Context, reader *pqarrow.FileReader, field, group int) (*Column, error) {
	top := reader.Manifest.Fields[field]
	c := &Column{name: top.Field.Name}
	recode, err := check(reader, field, group)
	if err != nil {
		return nil, err
	}
	chunks := reader.ParquetReader().MetaData().RowGroups[group].Columns
	included := map[int]bool{}
	for _, leaf := range leaves(top) {
		c.Bytes += chunks[leaf].MetaData.TotalUncompressedSize
		included[leaf] = true
	}
	if recode {
		c.read, err = recodedColumn(reader.ParquetReader(), top, group)
		return c, err
	}
	values, err := reader.GetFieldReader(ctx, field, included, []int{group})
	c.read = func(rows int64, _ []bool) (arrow.Array, error) {
		chunks, err := values.NextBatch(rows)
		if err != nil || len(chunks.Chunks()) == 0 {
			return nil, err
		}
		return chunks.Chunk(0), nil
	}
	return c, err
}

// Read returns exactly so many values, which need no Release.
func (c *Column) Read(rows int) (arrow.Array, error) { return c.ReadWanted(rows, nil) }

// ReadWanted is Read, but may leave the text of a row empty if wanted is false for it.
func (c *Column) ReadWanted(rows int, wanted []bool) (values arrow.Array, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			values, err = nil, fmt.Errorf("column %q cannot be read (%w); if the file is damaged, fetch or copy it again", c.name, err)
		}
	}()
	values, err = c.read(int64(rows), wanted)
	isWhole := values != nil && values.Len() == rows
	if err == nil && !isWhole {
		err = errors.New("it ends before the rows that the footer counts")
	}
	return values, err
}
