package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A Stream walks a document of any size, holding one value at a time. The end
// of the input is io.EOF between top-level values and ErrShort elsewhere.
type Stream struct {
	in       io.Reader
	maxValue int
	data     []byte
	at       int
	lines    int   // line ends before data[counted]
	counted  int   // never past at
	failed   error // why the input gives no more
	open     []container
}

type container struct {
	closer  byte
	started bool
}

// NewStream reads from in, and refuses to hold more than maxValue bytes.
func NewStream(in io.Reader, maxValue int) *Stream {
	return &Stream{in: in, maxValue: maxValue}
}

// Line returns the number of the line that the stream has come to.
func (s *Stream) Line() int {
	s.lines += bytes.Count(s.data[s.counted:s.at], []byte("\n"))
	s.counted = s.at
	return s.lines + 1
}

// fill reads more, and reports whether there was any.
func (s *Stream) fill() bool {
	const chunk = 64 << 10
	if s.failed != nil {
		return false
	}
	s.Line()
	s.data, s.at, s.counted = append(s.data[:0], s.data[s.at:]...), 0, 0
	held, least := len(s.data), 1
	if held > chunk {
		least = held / 2 // or a long value is scanned again for each small read
	}
	s.data = slices.Grow(s.data, max(chunk, held))
	var n int
	for n < least && s.failed == nil {
		var more int
		more, s.failed = s.in.Read(s.data[held+n : cap(s.data)])
		n += more
	}
	s.data = s.data[:held+n]
	return n > 0
}

// Peek returns the next byte that is not space.
func (s *Stream) Peek() (byte, error) {
	for {
		s.at = skipSpace(s.data, s.at)
		if s.at < len(s.data) {
			return s.data[s.at], nil
		}
		if s.fill() {
			continue
		}
		if errors.Is(s.failed, io.EOF) && len(s.open) > 0 {
			return 0, ErrShort
		}
		return 0, s.failed
	}
}

// Value returns the next value whole. It is valid until the next call.
func (s *Stream) Value() ([]byte, error) {
	first, err := s.Peek()
	for err == nil {
		var end int
		end, err = skipValue(s.data, s.at, len(s.open))
		mayGoOn := err == nil && end == len(s.data) && first != '"' && !opens(first)
		unsure := mayGoOn || errors.Is(err, ErrShort)
		if unsure && len(s.data)-s.at > s.maxValue {
			return nil, fmt.Errorf("a JSON value is longer than the limit of %d MiB", s.maxValue>>20)
		}
		end -= s.at
		if unsure && s.fill() {
			err = nil
			continue
		}
		if unsure && !errors.Is(s.failed, io.EOF) {
			return nil, s.failed
		}
		s.at += end
		if err == nil {
			return s.data[s.at-end : s.at], nil
		}
	}
	return nil, err
}

func (s *Stream) take(want byte) error {
	c, err := s.Peek()
	if err != nil {
		return err
	}
	if c != want {
		return unexpected(c)
	}
	s.at++
	return nil
}

// Enter steps into the array or object that comes next.
func (s *Stream) Enter() error {
	c, err := s.Peek()
	switch {
	case err != nil:
		return err
	case !opens(c):
		return unexpected(c)
	case len(s.open) == maxDepth:
		return ErrDeep
	}
	s.at++
	s.open = append(s.open, container{closer: closerOf(c)})
	return nil
}

// Next moves to the next item of the container last entered, and returns its
// name if it has one. Without more items it steps out of the container.
func (s *Stream) Next() (name string, more bool, err error) {
	inner := &s.open[len(s.open)-1]
	c, err := s.Peek()
	if err == nil && c != inner.closer && inner.started {
		err = s.take(',')
		if err == nil {
			c, err = s.Peek() // a comma after the last item does no harm
		}
	}
	if err != nil {
		return "", false, err
	}
	if c == inner.closer {
		s.at++
		s.open = s.open[:len(s.open)-1]
		return "", false, nil
	}
	inner.started = true
	if inner.closer == ']' {
		return "", true, nil
	}
	if c != '"' {
		return "", false, unexpected(c)
	}
	quoted, err := s.Value()
	if err != nil {
		return "", false, err
	}
	name = string(Unquote(quoted))
	return name, true, s.take(':')
}

// Skip passes the next value, however long.
func (s *Stream) Skip() error {
	if c, err := s.Peek(); err != nil || !opens(c) {
		_, err = s.Value()
		return err
	}
	if err := s.Enter(); err != nil {
		return err
	}
	return s.Leave()
}

// Leave passes the items left in the container last entered.
func (s *Stream) Leave() error {
	for {
		if _, more, err := s.Next(); err != nil || !more {
			return err
		}
		if err := s.Skip(); err != nil {
			return err
		}
	}
}
