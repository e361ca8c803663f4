package parquetfix

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/apache/thrift/lib/go/thrift"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A File is untrusted Parquet, for one goroutine.
type File struct {
	*pqarrow.FileReader
	// ReadAhead has each column of text decompressed a page ahead, on another core.
	ReadAhead bool

	watched  *pageWatch
	queues   map[int]*pageQueue // by field
	booked   int                // of bytesAhead
	fetching sync.WaitGroup
}

// UseLimited opens a file and hands it to use. A page that would
// take more than so many bytes is refused before it is decompressed.
func UseLimited(f storage.File, pageBytes int64, use func(*File) error) error {
	watched := &pageWatch{File: f, limit: pageBytes, chunks: map[int64]chunkAhead{}}
	reader, err := Open(watched)
	if err != nil {
		return err
	}
	for _, group := range reader.ParquetReader().MetaData().RowGroups {
		for _, chunk := range group.Columns {
			if chunk.MetaData == nil { // it is encrypted
				continue
			}
			start := chunkStart(chunk.MetaData.DataPageOffset, chunk.MetaData.GetDictionaryPageOffset())
			watched.chunks[start] = chunkAhead{chunk.MetaData.PathInSchema, start, start + chunk.MetaData.TotalCompressedSize}
		}
	}
	limited := &File{FileReader: reader, watched: watched, queues: map[int]*pageQueue{}}
	defer limited.fetching.Wait() // use may panic
	err = use(limited)
	limited.fetching.Wait()
	return cmp.Or(watched.refusal, err) // Arrow takes it for the column's end
}

// chunkStart takes the offsets of a chunk's first page of rows, and of its dictionary if it has one.
func chunkStart(rows, dictionary int64) int64 {
	if dictionary > 0 {
		return min(rows, dictionary)
	}
	return rows
}

// A pageWatch looks at the pages' headers as Arrow reads them, each chunk from its start
// to its end. Arrow has no limit of its own, and an allocator could only panic, in
// goroutines that nobody can recover.
type pageWatch struct {
	storage.File
	limit int64

	mu      sync.Mutex           // for the columns that read ahead
	chunks  map[int64]chunkAhead // by where the next read of each will start
	refusal error
}

// chunkAhead is what is left of a column in one row group.
type chunkAhead struct {
	path        []string
	header, end int64 // the offsets of its next header, and of its end
}

func (w *pageWatch) ReadAt(p []byte, offset int64) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.File.ReadAt(p, offset)
	chunk, watched := w.chunks[offset]
	if !watched {
		return n, err
	}
	end := offset + int64(n)
	for chunk.header < min(end, chunk.end) {
		plain, stored := w.pageAt(p[chunk.header-offset:n], chunk.header)
		if plain > w.limit {
			w.refusal = fmt.Errorf("a page of the column %q takes %d MiB, and the limit is %d MiB; leave out the column or its longest cells, or save the list in smaller pages (write_batch_size in pyarrow)",
				strings.Join(chunk.path, "."), plain>>20, w.limit>>20)
			return 0, w.refusal
		}
		if stored <= 0 {
			return n, err // Arrow will report the damage
		}
		chunk.header += stored
	}
	if end < chunk.end {
		w.chunks[end] = chunk
	}
	return n, err
}

// pageAt is pageSizes for a header of which only a start may have been read.
func (w *pageWatch) pageAt(start []byte, offset int64) (plain, stored int64) {
	const longestHeader = 64 << 10 // pyarrow keeps up to 8 KiB of statistics in one
	plain, stored = pageSizes(start)
	if stored > 0 {
		return plain, stored
	}
	header := make([]byte, longestHeader)
	n, _ := w.File.ReadAt(header, offset) // what is missing shows as damage
	return pageSizes(header[:n])
}

// pageSizes returns a page's size when decompressed, and in the file with its header.
// The second is 0 if data starts with no whole header.
func pageSizes(data []byte) (plain, stored int64) {
	const plainField, storedField = 2, 3 // of PageHeader in parquet.thrift
	ctx, rest := context.Background(), bytes.NewBuffer(data)
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: rest}, nil)
	for {
		_, typ, id, err := protocol.ReadFieldBegin(ctx)
		var size int32
		switch {
		case err != nil:
		case typ == thrift.STOP:
			return plain, stored + int64(len(data)-rest.Len())
		case id == plainField:
			size, err = protocol.ReadI32(ctx)
			plain = int64(size)
		case id == storedField:
			size, err = protocol.ReadI32(ctx)
			stored = int64(size)
		default:
			err = protocol.Skip(ctx, typ)
		}
		if err != nil {
			return plain, 0
		}
	}
}
