package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// An unwanted body is read to save its connection only if that is cheaper than
// a new one.
const (
	discardBytes = 32 << 10
	discardWait  = 50 * time.Millisecond
)

// body reads one response's bytes off a connection, and no more.
type body struct {
	r      *bufio.Reader
	chunks io.Reader // nil unless chunked
	left   int64     // -1 if the end is not known ahead
	err    error
	total  *atomic.Int64 // counts the bytes of all bodies
}

func newBody(r *bufio.Reader, head *Head, total *atomic.Int64) body {
	switch {
	case head.Status == http.StatusNoContent, head.Status == http.StatusNotModified:
		head.Length = 0
	case head.chunked:
		head.Length = -1
		return body{r: r, chunks: &chunks{r: r}, left: -1, total: total}
	case head.Length < 0:
		head.closes = true
	}
	if head.Length == 0 {
		return body{err: io.EOF}
	}
	return body{r: r, left: head.Length, total: total}
}

func (b *body) Read(p []byte) (n int, err error) {
	switch {
	case b.err != nil:
		return 0, b.err
	case b.chunks != nil:
		n, b.err = b.chunks.Read(p)
	case b.left < 0:
		n, b.err = b.r.Read(p)
	default:
		n, b.err = b.r.Read(p[:min(int64(len(p)), b.left)])
		b.left -= int64(n)
		if b.left == 0 {
			b.err = io.EOF
		} else if errors.Is(b.err, io.EOF) {
			b.err = io.ErrUnexpectedEOF
		}
	}
	b.total.Add(int64(n))
	return n, b.err
}

// discard reads what is left, and reports whether the next response may follow.
func (b *body) discard() bool {
	if _, err := io.CopyN(io.Discard, b, discardBytes); !errors.Is(err, io.EOF) {
		return false
	}
	if b.chunks == nil {
		return true
	}
	lines := lineReader{r: b.r, left: discardBytes}
	return new(Head).readFields(&lines) == nil
}

// maxChunkLine bounds a chunk's size line, with its extensions.
const maxChunkLine = 16 << 10

// chunks reads a chunked body up to its trailer. Like a browser, and unlike
// net/http, it takes spaces around a size, and lines that end in a bare LF.
type chunks struct {
	r     *bufio.Reader
	left  uint64 // of the current chunk
	begun bool
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.left == 0 {
		if err := c.next(); err != nil {
			return 0, err
		}
	}
	n, err := c.r.Read(p[:min(uint64(len(p)), c.left)])
	c.left -= uint64(n)
	return n, cutShort(err)
}

// next moves to the next chunk's data. After the last it returns io.EOF.
func (c *chunks) next() error {
	lines := lineReader{r: c.r, left: maxChunkLine}
	if c.begun {
		rest, err := lines.next()
		if err != nil {
			return cutShort(err)
		}
		if len(rest) > 0 {
			return errMalformed
		}
	}
	c.begun = true
	line, err := lines.next()
	if err != nil {
		return cutShort(err)
	}
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 16, 64)
	if err != nil {
		return errMalformed
	}
	if size == 0 {
		return io.EOF
	}
	c.left = size
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
