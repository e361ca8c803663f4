package parquetfix

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// canUnsplit reports whether Arrow holds a type's values just as Parquet does.
func canUnsplit(typ arrow.DataType) bool {
	id := typ.ID()
	return id == arrow.FLOAT32 || id == arrow.FLOAT64 || id == arrow.INT32 || id == arrow.INT64
}

// splitColumn reads a flat column of numbers in BYTE_STREAM_SPLIT pages.
func splitColumn(reader *file.Reader, field pqarrow.SchemaField, group int) (func(int64) (arrow.Array, error), error) {
	pages, err := reader.RowGroup(group).GetColumnPageReader(field.ColIndex)
	if err != nil {
		return nil, err
	}
	typ, described := field.Field.Type, reader.MetaData().Schema.Column(field.ColIndex)
	records := file.NewRecordReader(described, field.LevelInfo, typ, memory.DefaultAllocator, reader.BufferPool())
	records.SetPageReader(unsplitPages{pages, typ.(arrow.FixedWidthDataType).Bytes(), described.MaxDefinitionLevel() > 0})
	return func(rows int64) (arrow.Array, error) {
		records.Reset()
		if err := records.Reserve(rows); err != nil {
			return nil, err
		}
		if _, err := records.ReadRecords(rows); err != nil {
			return nil, err
		}
		buffers := []*memory.Buffer{records.ReleaseValidBits(), records.ReleaseValues()}
		return array.MakeFromData(array.NewData(typ, records.ValuesWritten(), buffers, nil, int(records.NullCount()), 0)), nil
	}, nil
}

// unsplitPages passes pages on in the PLAIN encoding.
type unsplitPages struct {
	file.PageReader
	width    int
	nullable bool
}

func (u unsplitPages) Page() file.Page {
	const plain = parquet.Encoding(0)
	page := u.PageReader.Page()
	if page == nil || parquet.Encoding(page.Encoding()) != byteStreamSplit {
		return page
	}
	if v2, ok := page.(*file.DataPageV2); ok {
		return file.NewDataPageV2(u.unsplit(v2.Data(), int(v2.DefinitionLevelByteLen()+v2.RepetitionLevelByteLen())), v2.NumValues(),
			v2.NumNulls(), v2.NumRows(), plain, v2.DefinitionLevelByteLen(), v2.RepetitionLevelByteLen(), v2.UncompressedSize(), false)
	}
	v1, levels := page.(*file.DataPageV1), 0
	if u.nullable {
		levels = 4 + int(binary.LittleEndian.Uint32(v1.Data()))
	}
	return file.NewDataPageV1(u.unsplit(v1.Data(), levels), v1.NumValues(), plain,
		v1.DefinitionLevelEncoding(), v1.RepetitionLevelEncoding(), v1.UncompressedSize())
}

// unsplit gathers each value's bytes from the streams that follow the levels.
func (u unsplitPages) unsplit(page []byte, levels int) *memory.Buffer {
	joined := make([]byte, len(page))
	copy(joined, page[:levels])
	count := (len(page) - levels) / u.width
	for stream := range u.width {
		for i, b := range page[levels+stream*count:][:count] {
			joined[levels+i*u.width+stream] = b
		}
	}
	return memory.NewBufferBytes(joined)
}
