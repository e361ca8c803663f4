package parquetfix

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
)

// bytesAhead bounds the pages that a file's columns decompress ahead, so memory does not
// grow with the cores. It holds the URLs of a row group from DuckDB, which are one page.
const bytesAhead = 16 << 20

// A pageQueue passes on the pages of one column, a row group at a time. Each stays valid
// until recycle. Meanwhile another core may fetch the next, even of the next row group.
type pageQueue struct {
	file.PageReader // the methods that Arrow's column reader does not use

	fetcher *fetcher
	coming  chan fetchedPage // nil unless the fetcher has gone ahead
	booked  int              // of bytesAhead, for that

	group   int
	page    file.Page
	ended   bool
	failure error // why it has ended, if Arrow panicked
	spent   [][]byte
}

// begin turns to a row group.
func (q *pageQueue) begin(group int) error {
	q.group = group
	q.page, q.ended, q.failure = nil, false, nil
	if q.coming != nil {
		if q.peek().group == group {
			return nil
		}
		q.take()
	}
	if err := q.fetcher.seek(group); err != nil {
		return err
	}
	q.fetchAhead(0)
	return nil
}

func (q *pageQueue) Page() file.Page { return q.page }

// Err leaves it to the count of rows to show that a column has ended early.
func (q *pageQueue) Err() error { return nil }

func (q *pageQueue) Next() bool {
	if q.ended {
		return false
	}
	if _, holdsRows := q.page.(file.DataPage); holdsRows { // a dictionary is in use to the end
		q.spent = append(q.spent, q.page.Data())
	}
	q.page = nil
	if q.coming == nil {
		q.coming = make(chan fetchedPage, 1)
		q.coming <- q.fetcher.fetch(false)
	}
	if q.peek().group == q.group {
		next := q.take()
		q.page, q.failure = next.page, next.failure
	}
	q.ended = q.page == nil
	if !q.ended {
		q.fetchAhead(len(q.page.Data()))
	}
	return !q.ended
}

// fetchAhead takes the size that the page is likely to have.
func (q *pageQueue) fetchAhead(size int) {
	f := q.fetcher.file
	if !f.ReadAhead || f.booked+size > bytesAhead {
		return
	}
	q.booked = size
	f.booked += size
	coming := make(chan fetchedPage, 1)
	q.coming = coming
	f.fetching.Go(func() { coming <- q.fetcher.fetch(true) })
}

// peek waits for the page that is coming, and leaves it there.
func (q *pageQueue) peek() fetchedPage {
	next := <-q.coming
	q.coming <- next
	return next
}

func (q *pageQueue) take() fetchedPage {
	next := <-q.coming
	q.fetcher.file.booked -= q.booked
	q.coming, q.booked = nil, 0
	return next
}

// recycle gives up the pages before the current one.
func (q *pageQueue) recycle() {
	for _, data := range q.spent {
		q.fetcher.spare.put(data)
	}
	q.spent = nil
}

// A fetcher decompresses the pages of a flat column, with the same memory for all row groups.
type fetcher struct {
	file     *File
	leaf     int
	nullable bool
	spare    sparePages

	group   int
	pages   file.PageReader
	largest int64 // of the chunks so far
}

type fetchedPage struct {
	group   int
	page    file.Page // nil at the end of the group, or at a damaged page
	failure error
}

func (f *fetcher) seek(group int) error {
	chunk := f.file.ParquetReader().MetaData().RowGroups[group].Columns[f.leaf].MetaData
	start := chunkStart(chunk.DataPageOffset, chunk.GetDictionaryPageOffset())
	props := parquet.ReaderProperties{BufferedStreamEnabled: true}
	props.BufferSize = bufferSize(chunk.TotalCompressedSize, f.file.ParquetReader())
	stream, err := props.GetStream(f.file.watched, start, chunk.TotalCompressedSize)
	if err != nil {
		return err
	}
	f.group = group
	if f.pages == nil || chunk.TotalCompressedSize > f.largest { // the old one would double its buffer
		f.largest = chunk.TotalCompressedSize
		f.pages, err = file.NewPageReader(stream, chunk.NumValues, compress.Compression(chunk.Codec), f.spare, nil)
		return err
	}
	f.pages.Reset(stream, chunk.NumValues, compress.Compression(chunk.Codec), nil)
	return f.pages.Err()
}

// fetch returns the next page, which with goesOn may be the first of the next row group.
func (f *fetcher) fetch(goesOn bool) (next fetchedPage) {
	next.group = f.group
	defer func() {
		if cause := recover(); cause != nil {
			next.failure = fmt.Errorf("%v", cause)
		}
	}()
	found := f.pages.Next()
	for found && isEmpty(f.pages.Page()) {
		found = f.pages.Next()
	}
	if !found {
		// A row group that cannot be begun is tried again, and reported, in its turn.
		if goesOn && f.group+1 < f.file.ParquetReader().NumRowGroups() && f.seek(f.group+1) == nil {
			return f.fetch(false)
		}
		return next
	}
	page := f.pages.Page()
	if !f.nullable || hasAllLevels(page) {
		// Arrow empties its own when it reads the next.
		next.page = pageLike(page, page.Data(), parquet.Encoding(page.Encoding()))
	}
	return next
}

// isEmpty tells a page that Arrow would take for the column's end.
func isEmpty(page file.Page) bool {
	_, holdsRows := page.(file.DataPage)
	return holdsRows && page.NumValues() == 0
}

// pageLike returns a page with the header of another.
func pageLike(page file.Page, data []byte, encoding parquet.Encoding) file.Page {
	buffer := memory.NewBufferBytes(data)
	switch page := page.(type) {
	case *file.DataPageV1:
		return file.NewDataPageV1(buffer, page.NumValues(), encoding, page.DefinitionLevelEncoding(), page.RepetitionLevelEncoding(), page.UncompressedSize())
	case *file.DataPageV2:
		return file.NewDataPageV2(buffer, page.NumValues(), page.NumNulls(), page.NumRows(), encoding,
			page.DefinitionLevelByteLen(), page.RepetitionLevelByteLen(), page.UncompressedSize(), false)
	}
	return file.NewDictionaryPage(buffer, page.NumValues(), encoding)
}

// hasAllLevels reports whether a page of a flat column says of each of its rows whether
// it is null. ReadBatch never returns from one that does not.
func hasAllLevels(page file.Page) bool {
	var start, length int
	switch page := page.(type) {
	case *file.DataPageV1:
		if page.DefinitionLevelEncoding() != parquet.Encodings.RLE {
			return true // Arrow checks their length
		}
		start, length = 4, int(int32(binary.LittleEndian.Uint32(page.Data())))
	case *file.DataPageV2:
		start, length = int(page.RepetitionLevelByteLen()), int(page.DefinitionLevelByteLen())
	default:
		return true
	}
	if length < 0 || start+length > len(page.Data()) {
		return false
	}
	runs := page.Data()[start:][:length]
	for left := int(page.NumValues()); left > 0; {
		header, n := binary.Uvarint(runs)
		count, size := int(int32(header>>1)), 1 // a level that repeats
		if header&1 == 1 {                      // so many bytes, with a level in each bit
			size = min(count, (left+7)/8)
			count = int(int32(count) * 8)
		}
		isRun := n > 0 && n <= binary.MaxVarintLen32 && count > 0 && size > 0
		if !isRun || n+size > len(runs) {
			return false
		}
		runs = runs[n+size:]
		left -= count
	}
	return true
}

// sparePages is an allocator that uses pages again, which saves clearing and collecting
// as much memory as the whole list takes.
type sparePages chan []byte

func (s sparePages) put(data []byte) {
	if len(data) > bytesAhead {
		return
	}
	select {
	case s <- data:
	default:
	}
}

func (s sparePages) Allocate(size int) []byte {
	select {
	case data := <-s:
		if size <= cap(data) {
			return data[:size]
		}
	default:
	}
	return make([]byte, size, size+min(size, bytesAhead)/16) // a column's pages differ a little
}

func (s sparePages) Reallocate(size int, data []byte) []byte {
	return memory.DefaultAllocator.Reallocate(size, data)
}

// Free does nothing, as Arrow frees a page that is still in use.
func (s sparePages) Free([]byte) {}
