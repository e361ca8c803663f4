package sorter

import (
	"bufio"
	"container/heap"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// headerBytes is a record's key and the length of its value.
const headerBytes = 3*8 + 4

// A level is a scratch file of runs, each of which is in order.
type level struct {
	file *os.File
	out  *bufio.Writer
	runs []run
	size int64
	last Key
}

type run struct{ start, end int64 }

func newLevel(dir string) (*level, error) {
	file, err := os.CreateTemp(dir, "img2dataset-go-sort-")
	if err != nil {
		return nil, scratchError(err)
	}
	_ = os.Remove(file.Name()) // at worst it stays until the folder is cleaned
	return &level{file: file, out: bufio.NewWriterSize(file, 1<<20)}, nil
}

func scratchError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting needs scratch space, but: %w; give --scratch_dir a folder with room", err)
}

// write starts a run, or lengthens the last if the records follow on from it.
func (l *level) write(records *Reader) error {
	var header [headerBytes]byte
	for records.Next() {
		if len(l.runs) == 0 || records.Key.Compare(l.last) < 0 {
			l.runs = append(l.runs, run{start: l.size})
		}
		for i, word := range records.Key {
			binary.LittleEndian.PutUint64(header[8*i:], word)
		}
		binary.LittleEndian.PutUint32(header[24:], uint32(len(records.Value)))
		_, _ = l.out.Write(header[:]) // an error stays until the next Write
		if _, err := l.out.Write(records.Value); err != nil {
			return scratchError(err)
		}
		l.size += int64(headerBytes + len(records.Value))
		l.runs[len(l.runs)-1].end = l.size
		l.last = records.Key
	}
	if err := records.Err(); err != nil {
		return err
	}
	return scratchError(l.out.Flush())
}

func (l *level) empty() error {
	l.runs = nil
	l.size = 0
	if err := l.file.Truncate(0); err != nil {
		return scratchError(err)
	}
	_, err := l.file.Seek(0, io.SeekStart)
	return scratchError(err)
}

// A cursor is a place in a run.
type cursor struct {
	in     *bufio.Reader
	left   int64
	header [headerBytes]byte
	key    Key
}

func (l *level) open(r run, bufferBytes int) *cursor {
	size := r.end - r.start
	return &cursor{in: bufio.NewReaderSize(io.NewSectionReader(l.file, r.start, size), bufferBytes), left: size}
}

// readKey must come before each readValue.
func (c *cursor) readKey() error {
	_, err := io.ReadFull(c.in, c.header[:])
	for i := range c.key {
		c.key[i] = binary.LittleEndian.Uint64(c.header[8*i:])
	}
	return scratchError(err)
}

func (c *cursor) readValue(into []byte) ([]byte, error) {
	size := int(binary.LittleEndian.Uint32(c.header[24:]))
	c.left -= int64(headerBytes + size)
	into = slices.Grow(into[:0], size)[:size]
	_, err := io.ReadFull(c.in, into)
	return into, scratchError(err)
}

// merge reads all the runs of some levels, through half of a sorter's memory.
func (s *Sorter) merge(levels ...*level) *Reader {
	runs := 0
	for _, level := range levels {
		runs += len(level.runs)
	}
	var open cursors
	for _, level := range levels {
		for _, run := range level.runs {
			c := level.open(run, s.space.memory()/2/runs)
			if err := c.readKey(); err != nil {
				return &Reader{err: err}
			}
			open = append(open, c)
		}
	}
	heap.Init(&open)
	return &Reader{ctx: s.ctx, next: open.next}
}

// cursors is a heap by key.
type cursors []*cursor

func (c *cursors) next(r *Reader) (more bool, err error) {
	if len(*c) == 0 {
		return false, nil
	}
	least := (*c)[0]
	r.Key = least.key
	r.Value, err = least.readValue(r.Value)
	if err != nil {
		return false, err
	}
	if least.left == 0 {
		heap.Pop(c)
		return true, nil
	}
	err = least.readKey()
	heap.Fix(c, 0)
	return true, err
}

func (c *cursors) Len() int           { return len(*c) }
func (c *cursors) Less(i, j int) bool { return (*c)[i].key.Compare((*c)[j].key) < 0 }
func (c *cursors) Swap(i, j int)      { (*c)[i], (*c)[j] = (*c)[j], (*c)[i] }
func (c *cursors) Push(x any)         { *c = append(*c, x.(*cursor)) }

func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
