package parquetfix

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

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
	buffer := thrift.NewTMemoryBuffer()
	_, _ = buffer.Write(data) // a buffer takes everything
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
