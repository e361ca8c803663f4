package storage

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// ErrChanged is the cause when a file on a server is replaced while it is read.
var ErrChanged = errors.New("the file changed while it was being read")

// errNoSuchRange is how servers answer a range of an empty file.
var errNoSuchRange = errors.New("the server refused a range")

// A span is a part of a file. The zero span is all of it.
type span struct{ offset, length int64 }

func (s span) header() string { return fmt.Sprintf("bytes=%d-%d", s.offset, s.offset+s.length-1) }

// A getter makes one request for a span, and may answer with the whole file.
type getter func(ctx context.Context, part span) (*reply, error)

type reply struct {
	body    io.ReadCloser
	partial bool
	offset  int64 // of the body's first byte
	version
}

// A version tells one content of a file from another, as far as a server lets us.
type version struct {
	size           int64 // -1 if unknown
	etag, modified string
}

func (v version) differs(other version) bool {
	if v.size >= 0 && other.size >= 0 && v.size != other.size {
		return true
	}
	if v.etag != "" && other.etag != "" {
		return v.etag != other.etag
	}
	return v.modified != "" && other.modified != "" && v.modified != other.modified
}

func newReply(body io.ReadCloser, header http.Header, length int64) *reply {
	r := &reply{body: body, version: version{length, strings.TrimPrefix(header.Get("ETag"), "W/"), header.Get("Last-Modified")}}
	var last int64
	// A total of "*" stops the scan after two numbers.
	switch n, _ := fmt.Sscanf(header.Get("Content-Range"), "bytes %d-%d/%d", &r.offset, &last, &r.size); n {
	case 2:
		r.partial, r.size = true, -1
	case 3:
		r.partial = true
	}
	return r
}

func (r *reply) startsKnownSize() bool { return r.offset == 0 && r.size >= 0 }

func (r *reply) close() { _ = r.body.Close() } // nothing was written

// begin asks for the first bytes of a file. If the reply is partial, its size
// is known and the server can be asked for ranges.
func begin(ctx context.Context, get getter, length int64) (*reply, error) {
	first, err := get(ctx, span{0, length})
	if err == nil && first.partial && !first.startsKnownSize() {
		first.close()
		err = errNoSuchRange
	}
	if errors.Is(err, errNoSuchRange) {
		return get(ctx, span{})
	}
	return first, err
}

const (
	// headSize is fetched on opening, so a small file takes one request and is
	// read from one version, as on a disk.
	headSize = 256 << 10
	// maxCursors allows for a Parquet reader's columns.
	maxCursors = 32
	// usualReach is about what arrives in the time of a new request.
	usualReach = 256 << 10
)

// remoteFile is a File on a web server or in an object store.
type remoteFile struct {
	ctx      context.Context
	cancel   context.CancelFunc
	network  *network
	get      getter
	location string
	version
	ranged   bool
	reach    int64 // the most bytes that are read past to spare a request
	head     []byte
	position int64

	mu      sync.Mutex
	cursors []*cursor // at rest, the least recently used first
}

func openRemote(ctx context.Context, network *network, location string, get getter) (File, error) {
	f := &remoteFile{network: network, get: get, location: location, reach: usualReach}
	f.ctx, f.cancel = context.WithCancel(ctx)
	if err := network.retry(f.ctx, f.readHead); err != nil {
		f.cancel()
		return nil, Explain("read", location, err)
	}
	return f, nil
}

func (f *remoteFile) readHead() error {
	first, err := begin(f.ctx, f.get, headSize)
	if err != nil {
		return err
	}
	f.version, f.ranged = first.version, first.partial
	c := &cursor{file: f, body: first.body}
	f.head, err = io.ReadAll(io.LimitReader(readerFunc(c.readBody), headSize))
	if err != nil {
		c.hangUp()
		return err
	}
	if !f.ranged && len(f.head) < headSize {
		f.size = int64(len(f.head))
	}
	if f.ranged || f.size == int64(len(f.head)) {
		c.hangUp()
	} else {
		f.cursors = []*cursor{c}
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

func (f *remoteFile) Size() int64 { return f.size }

func (f *remoteFile) ModTime() time.Time {
	modified, _ := http.ParseTime(f.modified) // zero if the server does not tell
	return modified
}

func (f *remoteFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.position)
	f.position += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (f *remoteFile) Seek(offset int64, whence int) (int64, error) {
	switch {
	case whence == io.SeekCurrent:
		offset += f.position
	case whence == io.SeekEnd && f.size < 0:
		return 0, Explain("seek in", f.location, errors.New("the server does not tell its size; download the file first"))
	case whence == io.SeekEnd:
		offset += f.size
	}
	if offset < 0 {
		return 0, Explain("seek in", f.location, fs.ErrInvalid)
	}
	f.position = offset
	return offset, nil
}

func (f *remoteFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, Explain("read", f.location, fs.ErrInvalid)
	}
	if offset < int64(len(f.head)) {
		n = copy(p, f.head[offset:])
		offset += int64(n)
	}
	if n == len(p) {
		return n, nil
	}
	if f.size >= 0 && offset >= f.size {
		return n, io.EOF
	}
	c := f.take(offset)
	_, err = io.CopyN(io.Discard, c, offset-c.offset)
	for err == nil && n < len(p) {
		var more int
		more, err = c.Read(p[n:])
		n += more
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.hangUp()
		return n, Explain("read", f.location, err)
	}
	f.rest(c)
	return n, err
}

// take returns a cursor at or before offset. Reads that follow one another thus
// share a request, also when several such runs are interleaved.
func (f *remoteFile) take(offset int64) *cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	best := -1
	for i, c := range f.cursors {
		gap := offset - c.offset
		near := !f.ranged || gap <= f.reach
		nearest := best < 0 || c.offset > f.cursors[best].offset
		if gap >= 0 && near && nearest {
			best = i
		}
	}
	if best >= 0 {
		c := f.cursors[best]
		f.cursors = slices.Delete(f.cursors, best, best+1)
		if f.ranged && c.body == nil {
			c.offset = offset // only its window is of use
		}
		return c
	}
	if f.ranged {
		return &cursor{file: f, offset: offset}
	}
	return &cursor{file: f, offset: int64(len(f.head)), sum: crc32.ChecksumIEEE(f.head)}
}

func (f *remoteFile) rest(c *cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors = append(f.cursors, c)
	if len(f.cursors) > maxCursors {
		f.cursors[0].hangUp()
		f.cursors = slices.Delete(f.cursors, 0, 1)
	}
}

func (f *remoteFile) Close() error {
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.cursors {
		c.hangUp()
	}
	f.cursors = nil
	return nil
}
