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

// A Screen is shown ever longer starts of a large body, until it passes or refuses it.
// The length is that of the whole, or -1 if the server does not say. The same body is
// always shown the same starts, however it arrives. A Screen must not block.
type Screen func(start []byte, length int64) (passed bool, refusal error)

const (
	// believedLength is as far as a Content-Length is believed before bytes arrive.
	believedLength = 1 << 20
	// firstLook holds most headers, and is more than sniffBytes, so that a refused
	// body is still told from a web page.
	firstLook = 1 << 10
	// worthSaving is the least that a connection is given up for: several times what
	// a new one costs, with what is already on its way when we hang up.
	worthSaving = 64 << 10
)

// A reader is one body on its way into memory.
type reader struct {
	body          io.Reader
	length, limit int64 // the length is -1 if unknown
	// tempDir takes a body for which there is no room. Servers drop a client that does not
	// read, so it cannot wait. A local file can, and has none.
	tempDir   string
	uncounted func(wait func(context.Context)) // runs each wait for room
	screen    Screen                           // nil once there is nothing more to show

	memory   *memory
	buffer   *[]byte
	filled   int64
	room     int64 // in memory.large
	nextLook int64 // the length of the start that the screen sees next
	refusal  error // of the screen
}

// read returns a whole body, or the start of one that the screen refuses.
func (m *memory) read(r reader) (*Response, error) {
	if r.length > r.limit {
		return nil, wire.ErrTooLarge
	}
	r.memory, r.nextLook = m, firstLook
	if r.length < 0 { // only reading it shows that it is large
		r.nextLook = worthSaving
	}
	err := r.fill()
	if err != nil {
		r.free()
		return nil, err
	}
	m.responses.Add(1)
	m.held.Add(int64(len(*r.buffer)))
	m.average.Add((r.filled - m.average.Load()) / 32)
	response := &Response{Body: (*r.buffer)[:r.filled:r.filled], Refusal: r.refusal, Length: r.filled, memory: m, buffer: r.buffer, room: r.room}
	if response.Refusal != nil {
		response.Length = r.length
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
			err = cmp.Or(r.show(), err)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// show has the screen look at what has arrived. It returns io.EOF if that is enough.
func (r *reader) show() error {
	for r.screen != nil && r.nextLook <= r.filled {
		passed := r.length >= 0 && r.length-r.nextLook < worthSaving
		if !passed {
			passed, r.refusal = r.screen((*r.buffer)[:r.nextLook], r.length)
		}
		if r.refusal != nil {
			return io.EOF
		}
		if passed {
			r.screen = nil
		}
		r.nextLook *= 4
	}
	return nil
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
