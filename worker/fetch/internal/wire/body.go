package wire

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// ErrEncoding says that a body is not compressed as its header claims.
var ErrEncoding = errors.New("invalid content encoding")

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
}

func newBody(r *bufio.Reader, head *Head, method string) body {
	switch {
	case method == http.MethodHead, head.Status == http.StatusNoContent, head.Status == http.StatusNotModified:
		head.Length = 0
	case head.chunked:
		head.Length = -1
		return body{r: r, chunks: httputil.NewChunkedReader(r), left: -1}
	case head.Length < 0:
		head.closes = true
	}
	if head.Length == 0 {
		return body{err: io.EOF}
	}
	return body{r: r, left: head.Length}
}

func (b *body) Read(p []byte) (n int, err error) {
	switch {
	case b.err != nil:
	case b.chunks != nil:
		n, b.err = b.chunks.Read(p)
	case b.left < 0:
		n, b.err = b.r.Read(p)
	default:
		n, b.err = b.r.Read(p[:min(int64(len(p)), b.left)])
		if b.left -= int64(n); b.left == 0 {
			b.err = io.EOF
		} else if errors.Is(b.err, io.EOF) {
			b.err = io.ErrUnexpectedEOF
		}
	}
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

// Body returns the response's body, decompressed, and its length or -1. We ask
// for no compression, but stores send what was uploaded.
func (s *Session) Body() (io.Reader, int64, error) {
	encoding := s.head.encoding
	if encoding != "gzip" && encoding != "x-gzip" && encoding != "deflate" {
		return &s.body, s.head.Length, nil // labels such as "UTF-8" and "none" are common
	}
	raw := bufio.NewReader(&s.body)
	magic, _ := raw.Peek(2) // the body keeps its error for the next read
	inflater := &inflater{body: &s.body}
	var err error
	switch {
	case string(magic) == "\x1f\x8b":
		inflater.r, err = gzip.NewReader(raw)
	case encoding != "deflate" || len(magic) < 2:
		return raw, s.head.Length, nil // mislabelled
	case magic[0]&0x0f == 8 && (int(magic[0])<<8|int(magic[1]))%31 == 0:
		inflater.r, err = zlib.NewReader(raw)
	default:
		inflater.r = flate.NewReader(raw)
	}
	return inflater, -1, inflater.blame(err)
}

type inflater struct {
	r    io.Reader
	body *body
}

func (f *inflater) Read(p []byte) (int, error) {
	n, err := f.r.Read(p)
	return n, f.blame(err)
}

// blame tells a broken connection from broken data.
func (f *inflater) blame(err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case f.body.err != nil && !errors.Is(f.body.err, io.EOF):
		return f.body.err
	}
	return ErrEncoding
}
