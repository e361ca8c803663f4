package wire

import (
	"bufio"
	"errors"
	"io"
	"net/http"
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
