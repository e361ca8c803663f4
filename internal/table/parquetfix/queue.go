package parquetfix

import "github.com/apache/arrow/go/v17/parquet/file"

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
