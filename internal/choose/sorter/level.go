package sorter

import (
	"bufio"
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
