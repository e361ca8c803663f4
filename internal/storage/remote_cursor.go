package storage

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"
)

// A cursor reads a remote file onward from an offset, over as many requests as
// it takes.
type cursor struct {
	file   *remoteFile
	body   io.ReadCloser // nil between requests
	offset int64
	window int64  // the length of the range last asked for
	sum    uint32 // of all before offset, kept only where there are no ranges

	// The time spent waiting since the pace was last checked, and what it brought.
	waited time.Duration
	got    int64
}

// Read returns at least one byte or an error.
func (c *cursor) Read(p []byte) (n int, err error) {
	size := c.file.size
	if size >= 0 && c.offset >= size {
		return 0, io.EOF
	}
	ended := false
	err = c.file.network.retry(c.file.ctx, func() error {
		if c.body == nil {
			if err := c.request(int64(len(p))); err != nil {
				return err
			}
		}
		var err error
		n, err = c.readBody(p)
		if err == nil {
			return nil
		}
		c.hangUp()
		ended = errors.Is(err, io.EOF) && size < 0
		resumable := n > 0 && isTransient(err)
		if ended || resumable {
			return nil // the next read asks anew
		}
		return err
	})
	if ended && err == nil {
		c.body = io.NopCloser(io.MultiReader()) // stays at the end without asking again
		return n, io.EOF
	}
	return n, err
}

// request opens a body at the cursor. Each asks for more than the last, so a
// lone read fetches little and a long run of reads needs few requests.
func (c *cursor) request(wanted int64) error {
	const least, growth, most = 64 << 10, 8, 256 << 20
	f := c.file
	var part span
	if f.ranged {
		c.window = max(wanted, least, min(c.window*growth, most))
		part = span{c.offset, min(c.window, f.size-c.offset)}
	}
	reply, err := f.get(f.ctx, part)
	if errors.Is(err, errNoSuchRange) {
		return ErrChanged // it shrank
	}
	if err != nil {
		return err
	}
	c.body = reply.body
	if err := c.catchUp(reply); err != nil {
		c.hangUp()
		return err
	}
	return nil
}

// catchUp checks that a reply is of the same file, and skips to the cursor.
func (c *cursor) catchUp(reply *reply) error {
	if c.file.differs(reply.version) {
		return ErrChanged
	}
	if reply.offset > c.offset {
		return fmt.Errorf("the server sent the bytes from %d when asked for those from %d", reply.offset, c.offset)
	}
	behind := cursor{file: c.file, body: c.body, offset: reply.offset}
	_, err := io.CopyN(io.Discard, readerFunc(behind.readBody), c.offset-reply.offset)
	otherBytes := err == nil && behind.sum != c.sum
	otherFile := otherBytes || errors.Is(err, io.EOF)
	if otherFile && !c.file.ranged {
		return ErrChanged
	}
	return err
}

// readBody reads the open body once.
func (c *cursor) readBody(p []byte) (int, error) {
	// Less than this in the time allowed for a stall is a drip, not a slow link.
	const leastBytes = 8 << 10
	start := time.Now()
	n, err := c.body.Read(p)
	c.offset += int64(n)
	if !c.file.ranged {
		c.sum = crc32.Update(c.sum, crc32.IEEETable, p[:n])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, transientError{err}
	}
	c.waited += time.Since(start)
	c.got += int64(n)
	if c.got >= leastBytes {
		c.waited, c.got = 0, 0
	}
	if c.waited > 2*c.file.network.stall {
		return n, fmt.Errorf("the server sent only %d bytes in %v", c.got, c.waited.Round(time.Second))
	}
	return n, err
}

func (c *cursor) hangUp() {
	if c.body != nil {
		_ = c.body.Close() // nothing was written
		c.body = nil
	}
}
