package writer

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/arrow/go/v17/parquet/schema"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// readMetadata opens the Parquet file, and finds out whether it can be used as it is.
func (s *salvage) readMetadata() error {
	file, err := s.open(metadataName(s.name))
	if err != nil {
		return storeError(err)
	}
	s.file = file
	inColumn := func() bool { return s.stored == nil || traits(s.stored.Layout).InColumn } // or may be
	intact := func() bool {
		if !s.parse() {
			return false
		}
		return !inColumn() || s.columnIntact()
	}
	s.metadata, err = s.mend(file, intact, func() bool { return !inColumn() || s.sums.pictures != "" })
	if err != nil {
		return err
	}
	s.usable = s.parse()
	if s.err == nil && s.metadata == proven && s.stats.Pass > 0 && !s.fitsStats() {
		s.dropStats()
		s.usable = s.parse()
	}
	if !s.usable || s.metadata >= likely {
		return nil
	}
	// A digest that differs may itself be the damage, but only in a damaged stats file.
	err = s.stored.file.checkStart()
	unrefuted := s.metadata == unproven || s.stats.Pass == 0
	s.usable = err == nil && unrefuted
	if s.usable && s.sums.pictures == "" {
		s.note("%s could not be checked, for lack of a checksum", file.name)
	}
	return storeError(err)
}

// fitsStats finds damage in a stats file that has no checksum of its own.
func (s *salvage) fitsStats() bool {
	layout := s.stats.Layout
	if !s.usable || layout.ShardDigits != s.name.Digits {
		return false
	}
	if layout.RowsPerShard < s.stored.Rows && !layout.GroupRows {
		return false
	}
	copied, hasCopy := s.stored.file.imageLayout()
	_, err := newTable(s.stored.Schema, layout)
	leadersLead := s.stored.leading[len(s.stored.leading)-2] < s.stored.file.column(row.KeyColumn)
	copyDiffers := hasCopy && copied != layout
	return err == nil && leadersLead && !copyDiffers
}

// parse opens the Parquet file as far as it goes, and reports whether all its metadata can be read.
func (s *salvage) parse() bool {
	s.stored, s.sums = nil, footer{}
	parsed := &parquetFile{watchedFile: s.file}
	err := parsed.guard(parsed.readFooter)
	if err == nil {
		var stored *Stored
		stored, err = s.dataset.newStored(s.ctx, s.name, s.stats.Stats, parsed)
		s.fail(stored.closeSamples())
		s.sums = parsed.footer
		if stored.Schema != nil {
			s.stored = stored
		}
	}
	if err == nil {
		_, err = s.stored.checkRows()
	}
	s.fail(storeError(err))
	return err == nil
}

// cell reads a column of the Parquet file by name. It is null if that cannot be done.
func (s *salvage) cell(index int, name string) value {
	if s.err != nil || s.stored == nil || index >= s.stored.Rows {
		return value{}
	}
	chunk := [2]int{s.stored.file.groupOf(s.stored.position(index)), s.stored.file.column(name)}
	if chunk[1] < 0 || s.unreadable[chunk] {
		return value{}
	}
	v, err := s.stored.value(index, chunk[1])
	s.unreadable[chunk] = err != nil
	s.fail(storeError(err))
	return v
}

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
