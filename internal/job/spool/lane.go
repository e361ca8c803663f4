package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// A lane is one of the files that an attempt appends to, and a whole spool by itself.
// The kernel lets one thread write a file at a time, so many threads need several.
type lane struct {
	file  *os.File
	dirty atomic.Bool

	mu         sync.Mutex
	start, end int64 // of its records
}

// Lanes returns how many files a worker writes for a shard. Small shards need only one,
// since many of them are open at once.
func Lanes(threads, rows int) int {
	const threadsEach, leastRowsEach = 16, 2000
	return max(min(arith.DivideUp(threads, threadsEach), rows/leastRowsEach), 1)
}

// lanePath takes the path of an attempt's first lane.
func lanePath(first string, number int) string {
	if number == 0 {
		return first
	}
	return fmt.Sprintf("%s.%d%s", strings.TrimSuffix(first, spoolfile.Suffix), number, spoolfile.Suffix)
}

// openLane creates a lane, or goes on with one that was parked.
func openLane(path string, h spoolfile.Header) (*lane, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, storage.Explain("create", path, err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	l := &lane{file: file, start: h.Size(), end: max(size, h.Size())}
	if err != nil {
		return nil, errors.Join(l.explain(err), file.Close())
	}
	if size > 0 {
		return l, nil
	}
	if _, err := file.Write(h.Encode()); err != nil {
		defer l.removeIfEmpty()
		return nil, errors.Join(l.explain(err), file.Close())
	}
	return l, nil
}

func (l *lane) explain(err error) error { return storage.Explain("write", l.file.Name(), err) }

// append returns the offset of the record.
func (l *lane) append(record []byte) (int64, error) {
	// The lock spans the write: a kill must not leave a gap before whole records.
	l.mu.Lock()
	defer l.mu.Unlock()
	offset := l.end
	if _, err := l.file.WriteAt(record, offset); err != nil {
		return 0, l.explain(err)
	}
	l.end += int64(len(record))
	l.dirty.Store(true)
	return offset, nil
}

// writeSlots overwrites the slots from the given one on.
func (l *lane) writeSlots(first int, data []byte) error {
	_, err := l.file.WriteAt(data, int64(spoolfile.SlotsStart+first*spoolfile.SlotSize))
	return l.explain(err)
}

func (l *lane) sync() error {
	if !l.dirty.Swap(false) {
		return nil
	}
	return l.explain(l.file.Sync())
}

// removeIfEmpty follows the closing of the file, after which no record can come.
func (l *lane) removeIfEmpty() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end == l.start {
		_ = os.Remove(l.file.Name()) // an empty spool left behind does no harm
	}
}
