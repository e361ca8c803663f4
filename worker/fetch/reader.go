package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// believedLength is as far as a Content-Length is believed before bytes arrive.
const believedLength = 1 << 20

// A source is a body to be read into memory.
type source struct {
	body          io.Reader
	length, limit int64 // the length is -1 if unknown
	// tempDir takes a body for which there is no room. Servers drop a client that does not
	// read, so it cannot wait. A local file can, and has none.
	tempDir   string
	uncounted func(wait func(context.Context)) // runs each wait for room
	screen    Screen
}

// reader is one body on its way into memory.
type reader struct {
	source
	screening screening
	memory    *memory
	buffer    *[]byte
	filled    int64
	room      int64 // in memory.large
}

// read returns a whole body, or the start of one that the screen refuses.
func (m *memory) read(s source) (*Response, error) {
	if s.length > s.limit {
		return nil, wire.ErrTooLarge
	}
	r := reader{source: s, memory: m, screening: newScreening(s.screen, s.length)}
	err := r.fill()
	if err != nil {
		r.free()
		return nil, err
	}
	m.responses.Add(1)
	m.held.Add(int64(len(*r.buffer)))
	m.average.Add((r.filled - m.average.Load()) / 32)
	response := &Response{Body: (*r.buffer)[:r.filled:r.filled], Refusal: r.screening.refusal, Length: r.filled, memory: m, buffer: r.buffer, room: r.room}
	if response.Refusal != nil {
		response.Length = s.length
	}
	return response, nil
}

func (r *reader) free() {
	if r.buffer != nil {
		r.memory.recycle(r.buffer)
	}
	r.memory.large.Release(r.room)
	r.buffer, r.room = nil, 0
}

func (r *reader) fill() error {
	first := r.length
	if first < 0 {
		first = min(policy.TypicalBody, r.limit)
	} else if first > believedLength {
		first = smallBuffer
	}
	err := r.grow(first)
	for err == nil && r.filled != r.length {
		err = r.step()
		if r.buffer != nil {
			err = cmp.Or(r.screening.show((*r.buffer)[:r.filled], r.length), err)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (r *reader) step() error {
	space := (*r.buffer)[r.filled:min(int64(len(*r.buffer)), r.limit)]
	switch {
	case len(space) > 0:
		n, err := r.body.Read(space)
		r.filled += int64(n)
		return err
	case r.filled == r.limit:
		n, err := r.body.Read(make([]byte, 1))
		if n > 0 {
			return wire.ErrTooLarge
		}
		return err
	case r.length > 0:
		return r.grow(r.length)
	}
	return r.grow(min(2*r.filled, r.limit))
}

func (r *reader) grow(size int64) error {
	_, size = sizeClass(size)
	more := r.memory.roomFor(size) - r.room
	switch {
	case more == 0 || r.memory.large.TryAcquire(more):
	case r.tempDir != "":
		return r.readThroughDisk()
	default:
		return r.readOnceThereIsRoom(r.length, r.body)
	}
	r.room += more
	r.moveTo(size)
	return nil
}

func (r *reader) moveTo(size int64) {
	buffer := r.memory.buffer(size)
	if r.buffer != nil {
		copy(*buffer, (*r.buffer)[:r.filled])
		r.memory.recycle(r.buffer)
	}
	r.buffer = buffer
}

// readOnceThereIsRoom reads up to a size, and returns io.EOF. The reader must hold no room,
// or else several could each wait for what the others have.
func (r *reader) readOnceThereIsRoom(size int64, rest io.Reader) (err error) {
	_, rounded := sizeClass(size)
	room := r.memory.roomFor(rounded)
	r.uncounted(func(ctx context.Context) { err = r.memory.large.Acquire(ctx, room) })
	if err != nil {
		return err
	}
	r.room = room
	r.moveTo(rounded)
	n, err := io.ReadFull(rest, (*r.buffer)[r.filled:size])
	r.filled += int64(n)
	return cmp.Or(err, io.EOF)
}

// readThroughDisk takes the rest of the body as fast as it comes, so that it is asked for only once.
func (r *reader) readThroughDisk() error {
	file, err := os.CreateTemp(r.tempDir, ".body-")
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // all that is wanted of it has been read
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	expected := max(r.length, r.filled)
	r.memory.onDisk.Add(expected)
	defer r.memory.onDisk.Add(-expected)
	if r.buffer != nil {
		_, err = file.Write((*r.buffer)[:r.filled])
	}
	start := r.filled
	r.free()
	r.filled = 0
	if err != nil {
		return err
	}
	// File.ReadFrom would report the body's errors as the file's.
	rest, err := io.Copy(struct{ io.Writer }{file}, io.LimitReader(r.body, r.limit+1-start))
	switch {
	case err != nil:
		return err
	case start+rest > r.limit:
		return wire.ErrTooLarge
	}
	return r.readOnceThereIsRoom(start+rest, io.NewSectionReader(file, 0, start+rest))
}
