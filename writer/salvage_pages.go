package writer

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// A page is one of a Parquet file of ours. Its size includes its header.
type page struct{ offset, header, size, values int64 }

// maxPageHeader is more than the header of such a page has.
const maxPageHeader = 40

// parsePage knows the one form of header that parquetWriter gives: three numbers between fixed bytes.
func parsePage(data []byte) (page, bool) {
	var numbers []int64
	rest := data
	for _, fixed := range []string{"\x15\x00\x15", "\x15", "\x2c\x15"} {
		after, found := bytes.CutPrefix(rest, []byte(fixed))
		number, size := binary.Varint(after)
		if !found || size <= 0 || number < 0 || number > 1<<31 {
			return page{}, false
		}
		numbers, rest = append(numbers, number), after[size:]
	}
	rest, found := bytes.CutPrefix(rest, []byte("\x15\x00\x15\x06\x15\x06\x1c\x00\x00\x00"))
	header := int64(len(data) - len(rest))
	return page{header: header, size: header + numbers[1], values: numbers[2]}, found
}

// readPages opens a file that has lost its footer, as far as its row groups can be told from its pages.
func (s *salvage) readPages() error {
	w := &window{file: s.file}
	var pages []page
	end := int64(len("PAR1"))
	for {
		p, found := parsePage(w.at(end, maxPageHeader))
		if !found {
			break
		}
		p.offset, p.size = end, min(p.size, s.file.Size()-end)
		pages, end = append(pages, p), end+p.size
	}
	left := s.file.Size() - end
	nothingFollows := left <= maxPageHeader
	if !nothingFollows && left <= maxGap {
		nothingFollows = isZero(w.at(end, maxGap))
	}
	if w.err != nil {
		return w.err
	}
	spareGroup := len(pages) > 0
	if s.Schema != nil {
		parsed := &parquetFile{watchedFile: s.file}
		err := parsed.guard(func() (err error) {
			spareGroup, err = parsed.makeFooter(pages, s.Salvaged)
			return err
		})
		if err == nil {
			s.stored, err = s.dataset.newStored(s.ctx, s.name, Stats{FormatVersion: formatVersion, Layout: s.Layout}, parsed)
		}
		if err != nil {
			return err
		}
	}
	complete := s.stored != nil && s.Rows > 0 && s.stored.Rows == s.Rows
	hasUnlisted := s.listed != nil && s.stored.Rows > s.Rows
	hasMore := spareGroup || hasUnlisted || !nothingFollows
	if s.stored != nil && s.listed == nil {
		s.Rows = max(s.Rows, s.stored.Rows)
	}
	if traits(s.Layout).InColumn && !complete && hasMore {
		return s.refuse(s.file.name, "its footer is lost, without which its pictures cannot be told apart")
	}
	return nil
}

// makeFooter reports whether enough pages for another row group are left over.
func (p *parquetFile) makeFooter(pages []page, shard *Salvaged) (spareGroup bool, err error) {
	t, err := newTable(shard.Schema, shard.Layout)
	if err != nil {
		return false, err
	}
	properties := writerProperties(shard.Layout)
	columns, err := pqarrow.ToParquet(t.schema, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return false, err
	}
	builder := metadata.NewFileMetadataBuilder(columns, properties, nil)
	for rows := int64(1); rows <= groupRows; rows++ {
		chunks, rest := cutGroup(pages, columns, rows)
		if chunks == nil {
			continue
		}
		group := builder.AppendRowGroup()
		group.SetNumRows(int(rows))
		for _, chunk := range chunks {
			if err := group.NextColumnChunk().Finish(chunk, false, false, metadata.EncodingStats{}, nil); err != nil {
				return false, err
			}
		}
		pages, rows = rest, 0
	}
	footer, err := builder.Finish()
	if err != nil {
		return false, err
	}
	raw, err := file.NewParquetReader(p.watchedFile, file.WithMetadata(footer))
	if err != nil {
		return false, err
	}
	p.reader, err = pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return false, err
	}
	return len(pages) >= columns.NumColumns(), p.describe()
}

// cutGroup takes a row group of so many rows off the pages, or returns nil. The last
// column may be cut short, and a list is taken to have one page.
func cutGroup(pages []page, columns *schema.Schema, rows int64) (chunks []metadata.ChunkMetaInfo, rest []page) {
	for i := range columns.NumColumns() {
		if len(pages) == 0 {
			return nil, nil
		}
		isList := columns.Column(i).MaxRepetitionLevel() > 0
		chunk := metadata.ChunkMetaInfo{DataPageOffset: pages[0].offset, IndexPageOffset: -1}
		for len(pages) > 0 && chunk.NumValues < rows {
			chunk.NumValues += pages[0].values
			chunk.CompressedSize += pages[0].size
			pages = pages[1:]
		}
		if chunk.NumValues > rows && !isList {
			return nil, nil
		}
		chunks = append(chunks, chunk)
	}
	return chunks, pages
}
