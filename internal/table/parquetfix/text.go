package parquetfix

import (
	"bytes"
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// longText is the size from which a value is built even if its row is not wanted,
// so that the caller's limits on cells and batches see it.
const longText = 4 << 10

// A textColumn reads a flat column of strings or bytes. It copies each wanted value
// once, where pqarrow copies all of them several times into a growing buffer.
type textColumn struct {
	typ      arrow.DataType
	nullable bool
	pages    *pageQueue
	reader   *file.ByteArrayColumnChunkReader

	levels []int16
	values []parquet.ByteArray // without the nulls; they lie in the pages
	built  [][]byte
}

// OpenColumn starts reading a field, and ends the reading of it in any other row group.
func (f *File) OpenColumn(ctx context.Context, field, group int) (*Column, error) {
	top := f.Manifest.Fields[field]
	if !f.isFlatText(top) {
		return OpenColumn(ctx, f.FileReader, field, group)
	}
	if _, err := check(f.FileReader, field, group); err != nil {
		return nil, err
	}
	footer := f.ParquetReader().MetaData()
	described := footer.Schema.Column(top.ColIndex)
	c := &textColumn{typ: top.Field.Type, nullable: described.MaxDefinitionLevel() > 0}
	if f.queues[field] == nil {
		f.queues[field] = &pageQueue{fetcher: &fetcher{file: f, leaf: top.ColIndex, nullable: c.nullable, spare: make(sparePages, 2)}}
	}
	c.pages = f.queues[field]
	c.reader = file.NewColumnReader(described, c.pages, memory.DefaultAllocator, f.ParquetReader().BufferPool()).(*file.ByteArrayColumnChunkReader)
	size := footer.RowGroups[group].Columns[top.ColIndex].MetaData.TotalUncompressedSize
	return &Column{Bytes: size, name: top.Field.Name, read: c.read}, c.pages.begin(group)
}

func (f *File) isFlatText(field pqarrow.SchemaField) bool {
	footer := f.ParquetReader().MetaData()
	if footer.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		return false // only Arrow knows where its chunks end
	}
	isText := field.Field.Type.ID() == arrow.STRING || field.Field.Type.ID() == arrow.BINARY
	return isText && footer.Schema.Column(field.ColIndex).PhysicalType() == parquet.Types.ByteArray
}

// read returns no array if the column ends early.
func (c *textColumn) read(rows int64, wanted []bool) (arrow.Array, error) {
	if c.reader.Err() != nil { // Arrow would go on with the page after the damaged one
		return nil, nil
	}
	if len(c.levels) < int(rows) {
		c.levels = make([]int16, rows)
		c.values = make([]parquet.ByteArray, rows)
	}
	found, _, err := c.reader.ReadBatch(rows, c.values, c.levels, nil)
	if err != nil {
		return nil, err
	}
	if found < rows {
		return nil, c.pages.failure
	}
	defer c.pages.recycle()
	return c.build(int(rows), wanted), nil
}

func (c *textColumn) build(rows int, wanted []bool) arrow.Array {
	valid := bytes.Repeat([]byte{0xff}, (rows+7)/8)
	offsets := make([]int32, rows+1)
	values, built := c.values, c.built[:0]
	size, nulls := 0, 0
	for row := range rows {
		if c.nullable && c.levels[row] != 1 {
			bitutil.ClearBit(valid, row)
			nulls++
		} else {
			value := values[0]
			values = values[1:]
			if wanted == nil || wanted[row] || len(value) >= longText {
				built = append(built, value)
				size += len(value)
			}
		}
		offsets[row+1] = int32(size)
	}
	c.built = built
	buffers := []*memory.Buffer{
		memory.NewBufferBytes(valid),
		memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets)),
		memory.NewBufferBytes(bytes.Join(built, nil)),
	}
	return array.MakeFromData(array.NewData(c.typ, rows, buffers, nil, nulls, 0))
}
