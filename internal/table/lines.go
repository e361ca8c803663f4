package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// lines reads a text line by line, and can look ahead.
type lines struct {
	in      *bufio.Reader
	end     byte
	number  int      // of the first line that has not been dropped
	waiting [][]byte // lines read and not dropped
	spare   []byte
	unended bool  // the last of the file's lines has been read, and has no line end
	stopped error // why no more can be read
}

func newLines(in io.Reader, end byte) *lines {
	return &lines{in: bufio.NewReaderSize(in, 64<<10), end: end, number: 1}
}

// peek returns a line, counted from the first that has not been dropped. It is
// not nil, has no line end, and is valid until it is dropped.
func (l *lines) peek(n int) ([]byte, error) {
	for n >= len(l.waiting) && l.stopped == nil {
		l.stopped = l.read()
	}
	if n >= len(l.waiting) {
		return nil, l.stopped
	}
	return l.waiting[n], nil
}

func (l *lines) read() (err error) {
	line := l.spare[:0]
	for l.spare, err = nil, bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = l.in.ReadSlice(l.end)
		line = append(line, part...)
		if len(line) > MaxLine {
			return fmt.Errorf("line %d is longer than the limit of %d MiB; check the file and --input_format", l.number+len(l.waiting), MaxLine>>20)
		}
	}
	isLastLine := errors.Is(err, io.EOF) && len(line) > 0
	if err != nil && !isLastLine {
		return err
	}
	l.unended = err != nil
	end := len(line)
	for end > 0 && endsLine(line[end-1]) {
		end--
	}
	start := 0
	if end > 0 && line[0] == '\n' { // the rest of a CRLF among lone CRs
		start++
	}
	l.waiting = append(l.waiting, bytes.TrimPrefix(line[start:end], []byte(bom))) // as where cat has joined files
	return err
}

// endsLine counts Ctrl-Z, with which DOS ends a file.
func endsLine(c byte) bool { return c == '\n' || c == '\r' || c == 0x1a }

// drop forgets the first n lines, which must have been peeked at.
func (l *lines) drop(n int) {
	l.spare, l.number = l.waiting[0], l.number+n
	if n == len(l.waiting) {
		l.waiting = l.waiting[:0]
	} else {
		l.waiting = l.waiting[n:]
	}
}

// cutShort reports whether the file ends within its next n lines, in mid-line.
func (l *lines) cutShort(n int) bool { return l.unended && n == len(l.waiting) }
