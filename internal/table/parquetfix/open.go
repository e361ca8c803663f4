// Package parquetfix opens Parquet files in the way that steers Arrow v17
// around its faults.
//
// Arrow's own readers panic on some pages and end a column early, with no error,
// on others. Read through OpenColumn, or recover and hold the rows read against
// the footer's count.
package parquetfix

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

const (
	// batchRows is the default of the reader's Props.BatchSize.
	batchRows = 1024
	// bufferBytes is read at a time from each column: enough that a request to
	// an object store is worth its latency.
	bufferBytes = 1 << 20
	// allBuffers bounds those of a file with very many columns.
	allBuffers = 256 << 20
)

// Open reads the footer of f, which stays the caller's to close. Columns are
// streamed page by page, and have their plain Parquet types: no dictionary,
// large, view or fixed-size list types, and UTC for any time zone.
func Open(f storage.File) (reader *pqarrow.FileReader, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			reader, err = nil, fmt.Errorf("parquet: unreadable footer: %v", cause)
		}
	}()
	props := parquet.NewReaderProperties(memory.DefaultAllocator)
	props.BufferedStreamEnabled = true // or a whole column chunk is held
	raw, err := newReader(f, props)
	if err != nil {
		return nil, err
	}
	props.BufferSize = bufferSize(largestChunk(raw.MetaData()), raw)
	useOurLZ4(raw.MetaData())
	// Arrow would restore the writer's own types from this key, and fails on
	// several of them.
	footer := raw.MetaData().FileMetaData
	for i, pair := range footer.KeyValueMetadata {
		if pair.Key == "ARROW:schema" {
			footer.KeyValueMetadata = slices.Delete(footer.KeyValueMetadata, i, i+1)
			break
		}
	}
	return pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{BatchSize: batchRows}, memory.DefaultAllocator)
}

func largestChunk(footer *metadata.FileMetaData) (size int64) {
	for _, group := range footer.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData != nil {
				size = max(size, chunk.MetaData.TotalCompressedSize)
			}
		}
	}
	return size
}

// bufferSize is for a column of at most so many bytes.
func bufferSize(most int64, reader *file.Reader) int64 {
	share := allBuffers / int64(max(reader.MetaData().Schema.NumColumns(), 1))
	return max(min(bufferBytes, most, share), parquet.DefaultBufSize)
}

// newReader mends the footer only if Arrow panics on it, as that takes three times as long.
func newReader(f storage.File, props *parquet.ReaderProperties) (raw *file.Reader, err error) {
	defer func() {
		if recover() == nil {
			return
		}
		var footer *metadata.FileMetaData
		footer, err = readFooter(f)
		if err == nil {
			raw, err = file.NewParquetReader(f, file.WithReadProps(props), file.WithMetadata(footer))
		}
	}()
	return file.NewParquetReader(f, file.WithReadProps(props))
}

// readFooter reads a file's footer. A logical type that is newer than Arrow makes
// Arrow panic, so such a column is left with its physical type, as Parquet asks.
func readFooter(f storage.File) (*metadata.FileMetaData, error) {
	var end [8]byte
	if _, err := io.ReadFull(io.NewSectionReader(f, max(f.Size()-8, 0), 8), end[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(end[:]))
	if size > f.Size()-8 {
		return nil, errors.New("parquet: the footer is longer than the file")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(f, f.Size()-8-size, size), data); err != nil {
		return nil, err
	}
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	protocol := thrift.NewTCompactProtocolConf(buffer, nil)
	footer := newLike(metadata.FileMetaData{}.FileMetaData)
	if err := footer.Read(context.Background(), protocol); err != nil {
		return nil, err
	}
	for _, element := range footer.Schema {
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() == 0 {
			element.LogicalType = nil
		}
	}
	footer.ColumnOrders = nil // they may be newer too, and only serve statistics
	buffer.Reset()
	if err := footer.Write(context.Background(), protocol); err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(buffer.Bytes(), nil)
}

// newLike makes a value of a type that Arrow keeps in an internal package.
func newLike[T any](*T) *T { return new(T) }
