package writer

import (
	"bytes"
	"io"

	"github.com/apache/arrow/go/v17/parquet/compress"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
)

// A Place is where the bytes of a picture lie, in one piece. File is a name within
// the dataset. It is empty if they lie nowhere, as in a compressed Parquet file.
type Place struct {
	File   string
	Offset int64
}

// EachPicture visits the picture of each successful row, in order, and then checks
// the shard as Read does with images. So nothing that it showed is to be trusted
// unless it returns nil. A picture is valid only during its visit.
func (s *Stored) EachPicture(visit func(row int, picture []byte, place Place) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.dataset.checkMetadataDigest(s.ctx, s.name, s.Stats); err != nil {
		return err
	}
	if err := s.closeSamples(); err != nil { // so that they are counted from the first
		return err
	}
	var chunk pictureChunk
	return s.eachSample(func(row int, sample *storedSample) (err error) {
		place := sample.place
		if s.Layout.Format == parquetFormat && s.order == nil {
			place, err = chunk.find(s, row, sample.picture)
		}
		if err != nil {
			return err
		}
		return visit(row, sample.picture, place)
	})
}

// CheckMetadata holds the Parquet file against the stats file. It reads no picture
// that lies elsewhere.
func (s *Stored) CheckMetadata() error {
	if _, recorded := s.Stats.Files[s.file.name]; recorded {
		return s.dataset.checkMetadataDigest(s.ctx, s.name, s.Stats)
	}
	counted, err := s.checkRows()
	if err != nil {
		return err
	}
	return s.checkStats(counted)
}

// successKey returns a row's key, and whether it is a success.
func (s *Stored) successKey(index int) (string, bool, error) {
	v, err := s.value(index, s.file.column(row.StatusColumn))
	if err != nil {
		return "", false, err
	}
	status := row.ParseStatus(v.text())
	if !row.Valid(status) {
		_, _, err := s.metadata(index) // for its error
		return "", false, err
	}
	v, err = s.value(index, s.file.column(row.KeyColumn))
	return v.text(), status == Success, err
}

// A pictureChunk is the raw bytes of one row group's pictures. Where those are not
// compressed, they follow one another with only lengths and pages' headers between.
type pictureChunk struct {
	endRow int
	buffer []byte
	rest   []byte // after the last picture found
	offset int64  // of rest
}

func (c *pictureChunk) find(s *Stored, row int, picture []byte) (Place, error) {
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
