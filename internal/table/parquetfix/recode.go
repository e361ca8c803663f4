package parquetfix

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

const (
	plain             parquet.Encoding = 0
	deltaBinaryPacked parquet.Encoding = 5
	byteStreamSplit   parquet.Encoding = 9
)

// faultyEncoding names the encoding of a chunk that Arrow v17 lacks or, for
// 64-bit deltas, fails on unless a page is read in one go. It is "" for none.
func faultyEncoding(chunk *metadata.ColumnChunkMetaData) string {
	switch {
	case slices.Contains(chunk.Encodings(), byteStreamSplit):
		return "BYTE_STREAM_SPLIT"
	case slices.Contains(chunk.Encodings(), deltaBinaryPacked) && chunk.Type() == parquet.Types.Int64:
		return "DELTA_BINARY_PACKED"
	}
	return ""
}

// canRecode reports whether Arrow holds a field's values just as Parquet does.
func canRecode(typ arrow.DataType) bool {
	return slices.Contains([]arrow.Type{
		arrow.FLOAT32, arrow.FLOAT64, arrow.INT32, arrow.INT64, arrow.UINT32, arrow.UINT64, arrow.TIMESTAMP, arrow.TIME64,
	}, typ.ID())
}

// recodedColumn reads a flat column of numbers whose pages Arrow cannot decode.
func recodedColumn(reader *file.Reader, field pqarrow.SchemaField, group int) (func(int64, []bool) (arrow.Array, error), error) {
	pages, err := reader.RowGroup(group).GetColumnPageReader(field.ColIndex)
	if err != nil {
		return nil, err
	}
	typ, described := field.Field.Type, reader.MetaData().Schema.Column(field.ColIndex)
	records := file.NewRecordReader(described, field.LevelInfo, typ, memory.DefaultAllocator, reader.BufferPool())
	records.SetPageReader(plainPages{pages, typ.(arrow.FixedWidthDataType).Bytes(), described.MaxDefinitionLevel() > 0})
	return func(rows int64, _ []bool) (arrow.Array, error) {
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

// plainPages passes pages on in the PLAIN encoding. It panics on damage, as
// Arrow's own decoders do.
type plainPages struct {
	file.PageReader
	width    int
	nullable bool
}

func (p plainPages) Page() file.Page {
	page := p.PageReader.Page()
	if page == nil {
		return nil
	}
	encoding := parquet.Encoding(page.Encoding())
	hasLongDeltas := encoding == deltaBinaryPacked && p.width == 8
	if encoding != byteStreamSplit && !hasLongDeltas {
		return page
	}
	levels := 0
	if v2, ok := page.(*file.DataPageV2); ok {
		levels = int(v2.DefinitionLevelByteLen() + v2.RepetitionLevelByteLen())
	} else if p.nullable {
		levels = 4 + int(binary.LittleEndian.Uint32(page.Data()))
	}
	out, values := slices.Clone(page.Data()[:levels]), page.Data()[levels:]
	if encoding == byteStreamSplit {
		return pageLike(page, appendUnsplit(out, values, p.width), plain)
	}
	return pageLike(page, appendSums(out, values, int(page.NumValues())), plain)
}

// appendUnsplit gathers each value's bytes from as many streams.
func appendUnsplit(out, streams []byte, width int) []byte {
	count := len(streams) / width
	for i := range count {
		for stream := range width {
			out = append(out, streams[stream*count+i])
		}
	}
	return out
}

var errDeltas = errors.New("a page of deltas is cut off or damaged")

// appendSums decodes DELTA_BINARY_PACKED data of at most so many 64-bit values.
// It panics with errDeltas, as a page reader has no other way to fail.
func appendSums(out, data []byte, most int) []byte {
	if len(data) == 0 {
		return out
	}
	varint := func() uint64 {
		value, n := binary.Uvarint(data)
		if n <= 0 {
			panic(errDeltas)
		}
		data = data[n:]
		return value
	}
	zigzag := func() uint64 { v := varint(); return v>>1 ^ -(v & 1) }
	blockSize, miniblocks, left, value := varint(), varint(), varint(), zigzag()
	if miniblocks == 0 || blockSize < miniblocks || left > uint64(most) {
		panic(errDeltas)
	}
	if left == 0 {
		return out
	}
	out = binary.LittleEndian.AppendUint64(out, value)
	for left--; left > 0; {
		least, each := zigzag(), blockSize/miniblocks
		if miniblocks > uint64(len(data)) {
			panic(errDeltas)
		}
		widths := data[:miniblocks]
		data = data[miniblocks:]
		for _, width := range widths {
			count := min(each, left)
			if width > 64 || count*uint64(width) > 8*uint64(len(data)) {
				panic(errDeltas)
			}
			for i := range count {
				value += least + bitsAt(data, i*uint64(width), uint64(width))
				out = binary.LittleEndian.AppendUint64(out, value)
			}
			left -= count
			if left == 0 {
				break
			}
			data = data[each*uint64(width)/8:]
		}
	}
	return out
}

// bitsAt returns a run of bits, which are packed from the lowest up.
func bitsAt(data []byte, at, width uint64) (bits uint64) {
	for got := uint64(0); got < width; got += 8 - (at+got)%8 {
		bits |= uint64(data[(at+got)/8]>>((at+got)%8)) << got
	}
	return bits & (1<<width - 1)
}
