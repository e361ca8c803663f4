package writer

import (
	"bytes"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet/compress"
)

// The parquet format needs no writer of its own, as the parquetWriter fills its column.
func init() { formats["parquet"] = format{open: openColumn, search: searchColumn} }

// maxParquetPicture keeps a page within the 32 bits that Parquet has for its size.
const maxParquetPicture = 1 << 30

func appendPicture(column *array.BinaryBuilder, s *sample) error {
	switch {
	case len(s.outcome.Image) > maxParquetPicture:
		return fmt.Errorf("picture %s is over 1 GiB, too large for --output_format parquet; lower --max_bytes", s.key)
	case s.outcome.Status == Success:
		column.Append(s.outcome.Image)
	default:
		column.AppendNull()
	}
	return nil
}

// A columnReader is a sampleReader for the parquet format.
type columnReader struct {
	shard *Stored
	chunk pictureChunk
}

func openColumn(s *Stored, _ string) (sampleReader, error) { return &columnReader{shard: s}, nil }

func (r *columnReader) find(row int, key string) (*storedSample, error) {
	s := r.shard
	if column := s.file.column(s.Layout.EncodeFormat); column >= 0 {
		v, err := s.value(row, column)
		if picture, ok := v.binary(); ok || err != nil {
			findPlace := func() (Place, error) { return r.chunk.find(s, row, picture) }
			return &storedSample{extension: s.Layout.EncodeFormat, picture: picture, hasMetadata: true, hasCaption: true, findPlace: findPlace}, err
		}
	}
	return nil, s.file.explain(fmt.Errorf("it lacks the picture of %q", key))
}

// audit has nothing to add to the checks of the Parquet file.
func (r *columnReader) audit(int) error { return nil }

func (r *columnReader) Close() error { return nil }

// A pictureChunk is the raw bytes of one row group's pictures. Where those are not
// compressed, they follow one another with only lengths and pages' headers between.
type pictureChunk struct {
	endRow int
	buffer []byte
	rest   []byte // after the last picture found
	offset int64  // of rest
}

func (c *pictureChunk) find(s *Stored, row int, picture []byte) (Place, error) {
	if s.order != nil { // the file's rows are not in ours
		return Place{}, nil
	}
	if row >= c.endRow {
		if err := c.load(s, row); err != nil {
			return Place{}, err
		}
	}
	at := bytes.Index(c.rest, picture)
	if at < 0 {
		return Place{}, nil
	}
	place := Place{File: s.file.name, Offset: c.offset + int64(at)}
	c.rest = c.rest[at+len(picture):]
	c.offset += int64(at + len(picture))
	return place, nil
}

func (c *pictureChunk) load(s *Stored, row int) error {
	group := s.file.groupOf(row)
	c.endRow = s.file.ends[group]
	c.rest = nil
	leaf := s.file.reader.Manifest.Fields[s.file.column(s.Layout.EncodeFormat)].ColIndex
	chunk, err := s.file.reader.ParquetReader().MetaData().RowGroup(group).ColumnChunk(leaf)
	if err != nil || chunk.Compression() != compress.Codecs.Uncompressed || chunk.HasDictionaryPage() {
		return s.file.explain(err)
	}
	c.offset = chunk.DataPageOffset()
	input := countingReader{position: c.offset, size: s.file.Size()}
	c.buffer, err = input.readInto(c.buffer, io.NewSectionReader(s.file, c.offset, s.file.Size()), chunk.TotalCompressedSize())
	c.rest = c.buffer
	return s.file.explain(err)
}
