package writer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet/compress"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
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
	c.endRow = s.file.starts[group+1]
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

// columnIntact reports whether the pictures of the parquet format show no damage.
func (s *salvage) columnIntact() bool {
	intact := true
	err := s.stored.eachSample(func(index int, sample *storedSample) error {
		read := func() ([]byte, error) { return sample.picture, nil }
		intact = intact && s.looksRight(newCandidate(candidate{read: read}, sample.picture), s.sums.pictureSum(index))
		return nil
	})
	s.fail(storeError(err))
	return intact && err == nil
}

// searchColumn reads the pictures as any reader does, until that goes wrong in a row group.
func searchColumn(s *salvage, name string) error {
	if s.stored == nil {
		_, err := s.dataset.store.Stat(s.ctx, name)
		return err
	}
	if s.metadata == proven {
		s.found.proof = proven
	}
	var chunk pictureChunk
	for index, r := range s.rows[:min(s.Rows, s.stored.Rows)] {
		if index < chunk.endRow {
			continue
		}
		read := func() ([]byte, error) {
			picture, _ := s.cell(index, s.Layout.EncodeFormat).binary()
			return picture, s.err
		}
		picture, err := read()
		if err != nil {
			return err
		}
		want := s.sums.pictureSum(index)
		right := want == sumOf(picture)
		if s.sums.pictures == "" && s.metadata != proven {
			right = (len(picture) == 0) == (r.outcome.Error != "")
		}
		if !right && s.metadata != proven {
			err = s.searchChunk(&chunk, index)
		} else if len(picture) > 0 {
			s.found.add(candidate{key: r.key, extension: s.Layout.EncodeFormat, read: read}, picture)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// searchChunk looks at the bytes of a row group's pictures, since one wrong length hides
// from a reader all that follow.
func (s *salvage) searchChunk(chunk *pictureChunk, index int) error {
	file := s.stored.file
	refusal := s.refuse(file.name, fmt.Sprintf("the pictures from %q on cannot be told apart", s.rows[index].key))
	if !file.writtenByGo() {
		return refusal
	}
	if err := file.guard(func() error { return chunk.load(s.stored, index) }); err != nil || chunk.rest == nil {
		return cmp.Or(storeError(err), refusal)
	}
	data, offset, w := chunk.rest, chunk.offset, &window{file: file.watchedFile}
	add := func(key string, picture []byte) {
		read := w.reader(offset+int64(cap(data)-cap(picture)), int64(len(picture)))
		s.found.add(candidate{key: key, extension: s.Layout.EncodeFormat, guessed: true, read: read}, picture)
	}
	wanted := map[uint32]bool{}
	var keys []string // of the successful rows
	for i := file.starts[file.groupOf(index)]; i < min(chunk.endRow, s.Rows); i++ {
		wanted[s.sums.pictureSum(i)] = true
		if s.sums.pictures == "" && !row.Valid(s.rows[i].outcome.Status) {
			return refusal
		}
		if s.rows[i].outcome.Status == Success {
			keys = append(keys, s.rows[i].key)
		}
	}
	if s.sums.pictures != "" {
		for at := 0; at < len(data); at++ {
			if picture := valueBytes(data[at:]); picture != nil && wanted[sumOf(picture)] {
				add("", picture)
				at += len(picture)
			}
		}
		return nil
	}
	// Without checksums, only their order tells whose they are: from the start, and from the end.
	first, gap := followValues(data)
	var last [][]byte
	isCut := offset+int64(len(data)) == file.Size()
	for at := 1; at < len(gap) && last == nil && !isCut; at++ {
		if pictures, rest := followValues(gap[at:]); len(rest) == 0 {
			last, gap = pictures, gap[:at]
		}
	}
	lost := len(keys) - len(first) - len(last)
	largest := 0
	for _, picture := range slices.Concat(first, last) {
		largest = max(largest, len(picture))
	}
	endsInCut := isCut && len(gap) >= lengthBytes && !isZero(gap[:lengthBytes])
	hidesPictures := !endsInCut && lost > 2 && len(gap)-bytes.Count(gap, []byte{0}) > 2*largest
	if lost < 0 || hidesPictures {
		return refusal
	}
	for i, picture := range slices.Concat(first, make([][]byte, lost), last) {
		if picture != nil {
			add(keys[i], picture)
		}
	}
	return nil
}

const lengthBytes = 4

// valueBytes returns what follows a length, or nil if that cannot be one.
func valueBytes(data []byte) []byte {
	if len(data) < lengthBytes {
		return nil
	}
	size := int64(binary.LittleEndian.Uint32(data))
	if size == 0 || size > int64(len(data)-lengthBytes) {
		return nil
	}
	return data[lengthBytes:][:size]
}

// followValues goes from length to length, and over the pages' headers, as far as it can.
func followValues(data []byte) (values [][]byte, rest []byte) {
	for {
		p, isPage := parsePage(data)
		if isPage {
			data = data[p.header:] // the first value is then the page's map of nulls
		}
		value := valueBytes(data)
		if value == nil {
			return values, data
		}
		if !isPage {
			values = append(values, value)
		}
		data = data[lengthBytes+len(value):]
	}
}
