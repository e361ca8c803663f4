package writer

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A row group ends at whichever comes first. They bound memory, and depend only
// on the rows, so that the file does not show how the input was batched.
const (
	groupRows  = 2048
	groupBytes = 8 << 20
)

// A parquetWriter writes a shard's metadata, and in the parquet format its pictures.
type parquetWriter struct {
	file   *stagedFile
	writer *pqarrow.FileWriter
	group  *array.RecordBuilder
	rows   int

	layout shardfile.Layout
	// sums has the pictures' checksums in hex. Those of samples that stay as they
	// are come from kept.
	sums []byte
	kept *footer
}

func createParquet(ctx context.Context, a *attempt, name string) (sampleWriter, error) {
	file, err := a.stage(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &parquetWriter{file: file, group: array.NewRecordBuilder(memory.DefaultAllocator, a.table.schema), layout: a.shard.Layout}
	if a.shard.Unchanged != nil {
		earlier, err := a.openParquet(ctx, name)
		if err != nil {
			return nil, a.missing(name, err)
		}
		defer earlier.Close() //nolint:errcheck // only read
		w.kept = new(earlier.footer)
	}
	w.writer, err = pqarrow.NewFileWriter(a.table.schema, file, writerProperties(a.shard.Layout), pqarrow.DefaultWriterProps())
	return w, w.explain(err)
}

func writerProperties(l shardfile.Layout) *parquet.WriterProperties {
	// Dictionaries and statistics cost more time than they save on URLs and captions.
	// A page can end only between batches, so those are small.
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false),
		parquet.WithStats(false), parquet.WithBatchSize(16),
	}
	if traits(l).InColumn {
		options = append(options, parquet.WithCompressionFor(l.EncodeFormat, compress.Codecs.Uncompressed))
	}
	return parquet.NewWriterProperties(options...)
}

func (w *parquetWriter) write(s *sample) error {
	for i := range s.cells {
		c, builder := &s.cells[i], w.group.Field(i)
		switch {
		case c.text != "":
			builder.(*array.StringBuilder).Append(c.text)
		case c.number == 0:
			c.value.copyTo(builder)
		default:
			if narrow, ok := builder.(*array.Int32Builder); ok {
				narrow.Append(int32(c.number))
			} else {
				builder.(*array.Int64Builder).Append(c.number)
			}
		}
	}
	if s.table.hasPicture {
		if err := appendPicture(w.group.Field(len(s.cells)).(*array.BinaryBuilder), s); err != nil {
			return err
		}
	}
	w.addSum(&s.outcome)
	w.rows++
	if w.rows < groupRows && recordBytes(w.group) < groupBytes {
		return nil
	}
	return w.flush()
}

func (w *parquetWriter) addSum(o *Outcome) {
	var sum [4]byte
	switch {
	case w.kept != nil:
		binary.BigEndian.PutUint32(sum[:], w.kept.pictureSum(len(w.sums)/sumDigits))
	case o.Status == Success:
		binary.BigEndian.PutUint32(sum[:], sumOf(o.Image))
	}
	w.sums = hex.AppendEncode(w.sums, sum[:])
}

func (w *parquetWriter) flush() error {
	w.rows = 0
	return w.explain(w.writer.Write(w.group.NewRecord()))
}

func (w *parquetWriter) seal() (part, error) {
	if w.rows > 0 {
		if err := w.flush(); err != nil {
			return part{}, err
		}
	}
	f := footer{layout: w.layout, pictures: string(w.sums), start: w.file.sum.digest()}
	if err := w.explain(f.write(w.writer.AppendKeyValueMetadata)); err != nil {
		return part{}, err
	}
	if err := w.explain(w.writer.Close()); err != nil {
		return part{}, err
	}
	return w.file.seal()
}

func (w *parquetWriter) explain(err error) error {
	if err != nil {
		return fmt.Errorf("cannot encode %s: %w", w.file.name, err)
	}
	return w.file.err
}

// recordBytes estimates the memory of the rows that a builder holds.
func recordBytes(record *array.RecordBuilder) int {
	bytes := 0
	for _, column := range record.Fields() {
		bytes += columnBytes(column)
	}
	return bytes
}

// columnBytes counts what can grow without bound in a column of a storable type.
func columnBytes(column array.Builder) int {
	const element = 8 // a number or an offset
	switch b := column.(type) {
	case *array.StringBuilder:
		return b.DataLen()
	case *array.BinaryBuilder:
		return b.DataLen()
	case *array.FixedSizeBinaryBuilder:
		return b.Len() * b.Type().(*arrow.FixedSizeBinaryType).ByteWidth
	case *array.ListBuilder:
		return element*b.ValueBuilder().Len() + columnBytes(b.ValueBuilder())
	case *array.MapBuilder:
		return 2*element*b.KeyBuilder().Len() + columnBytes(b.KeyBuilder()) + columnBytes(b.ItemBuilder())
	case *array.StructBuilder:
		bytes := 0
		for i := range b.NumField() {
			bytes += columnBytes(b.FieldBuilder(i))
		}
		return bytes
	}
	return 0
}
