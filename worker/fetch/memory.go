package fetch

import (
	"context"
	"errors"
	"io"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
	"golang.org/x/sys/unix"
)

const (
	// budgetPerCore is a few tenths of a second of work, which evens out arrivals.
	budgetPerCore = 16 << 20
	// typicalBody is the mean of the web's pictures, until we know the list's own.
	typicalBody = 128 << 10
	// A buffer above smallBuffer waits for room before it is allocated. Smaller ones
	// are bounded by the number of requests.
	smallBuffer = 256 << 10
	// firstBuffer is as far as a Content-Length is believed before bytes arrive.
	firstBuffer = 1 << 20
	leastBuffer = 4 << 10
	// A buffer above hugeBuffer goes back to the system at once. Pooled or left to
	// the collector, a few endless bodies would triple the process's memory.
	hugeBuffer = 8 << 20
)

// Response is a downloaded picture, or whatever else the URL held.
type Response struct {
	// Body is decompressed, and valid until Release.
	Body []byte
	// These are those of the last response, and empty for a local file.
	FinalURL    string
	Status      int
	ContentType string

	memory *memory
	buffer *[]byte
}

// Release gives the body's memory back for reuse. New requests wait while too many
// bytes are unreleased. A second call does nothing.
func (r *Response) Release() {
	m, buffer := r.memory, r.buffer
	if buffer == nil {
		return
	}
	r.Body, r.buffer = nil, nil
	m.responses.Add(-1)
	m.held.Add(-int64(len(*buffer)))
	m.recycle(buffer)
	m.wakeReaders()
	if m.wanted.Load() && m.wanted.Swap(false) {
		m.freed()
	}
}

// memory pools the buffers of bodies and keeps their sum within a budget.
type memory struct {
	budget int64
	cores  int
	freed  func() // called after a Release, if admits said no since the last call

	held, responses atomic.Int64 // the bytes and the number of unreleased responses
	average         atomic.Int64 // of recent bodies
	wanted          atomic.Bool
	pools           [2 * 64]sync.Pool // by sizeClass

	waiting   atomic.Int64 // readers, for room
	mu        sync.Mutex
	changed   sync.Cond
	large     int64 // the bytes of large buffers that are being filled
	overdrawn bool  // one reader may go past the bound, so that some body always ends
}

func newMemory(cores int) *memory {
	m := &memory{budget: budgetPerCore * int64(max(cores, 2)), cores: cores}
	m.changed.L = &m.mu
	m.average.Store(typicalBody)
	return m
}

// admits reports whether another request may start. An open request counts for a
// quarter of a body, since most of them are still waiting and they end at
// different times. However large the bodies, each core may have one.
func (m *memory) admits(inFlight int) bool {
	fits := func() bool {
		return m.held.Load()+int64(inFlight)*m.average.Load()/4 < m.budget || int(m.responses.Load())+inFlight <= m.cores
	}
	if fits() {
		return true
	}
	m.wanted.Store(true)
	return fits() // a Release may have just missed the flag
}

func (m *memory) nearlySpent() bool { return m.held.Load() > m.budget/2 }

// sizeClass rounds a size up to a power of two, or to one and a half times one.
func sizeClass(size int64) (class int, rounded int64) {
	power := bits.Len64(uint64(max(size, leastBuffer) - 1))
	if rounded = 3 << (power - 2); size <= rounded {
		return 2*power - 1, rounded
	}
	return 2 * power, 1 << power
}

func (m *memory) recycle(buffer *[]byte) {
	if len(*buffer) > hugeBuffer {
		_ = unix.Madvise(*buffer, unix.MADV_DONTNEED) // failing that, the collector frees it
		return
	}
	class, _ := sizeClass(int64(len(*buffer)))
	m.pools[class].Put(buffer)
}

// reader is one body on its way into memory.
type reader struct {
	*memory
	uncounted func(wait func(context.Context))
	buffer    *[]byte
	filled    int
	reserved  int64 // its part of large
	overdraws bool
}

// read returns a whole body, whose length may be -1 for unknown. Any wait for
// room runs inside uncounted.
func (m *memory) read(body io.Reader, length, limit int64, uncounted func(wait func(context.Context))) (*Response, error) {
	if length > limit {
		return nil, wire.ErrTooLarge
	}
	r := reader{memory: m, uncounted: uncounted}
	defer r.unreserve()
	if err := r.fill(body, length, limit); err != nil {
		if r.buffer != nil {
			m.recycle(r.buffer)
		}
		return nil, err
	}
	m.responses.Add(1)
	m.held.Add(int64(len(*r.buffer)))
	m.average.Add((int64(r.filled) - m.average.Load()) / 32)
	return &Response{Body: (*r.buffer)[:r.filled:r.filled], memory: m, buffer: r.buffer}, nil
}

func (r *reader) fill(body io.Reader, length, limit int64) error {
	size := min(length, firstBuffer)
	if length < 0 {
		size = min(typicalBody, limit)
	}
	for err := r.grow(size); ; {
		if err != nil || int64(r.filled) == length {
			return err
		}
		var n int
		switch space := (*r.buffer)[r.filled:min(int64(len(*r.buffer)), limit)]; {
		case len(space) > 0:
			n, err = body.Read(space)
			r.filled += n
		case int64(r.filled) == limit:
			if n, err = body.Read(make([]byte, 1)); n > 0 {
				return wire.ErrTooLarge
			}
		case length > int64(r.filled):
			err = r.grow(min(8*int64(r.filled), length))
		default:
			err = r.grow(min(2*int64(r.filled), limit))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}

func (r *reader) grow(size int64) error {
	class, size := sizeClass(size)
	if size > smallBuffer {
		var err error
		r.uncounted(func(ctx context.Context) { err = r.reserve(ctx, size) })
		if err != nil {
			return err
		}
	}
	buffer, ok := r.pools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, size))
	}
	if r.buffer != nil {
		copy(*buffer, (*r.buffer)[:r.filled])
		r.recycle(r.buffer)
	}
	r.buffer = buffer
	return nil
}

// reserve waits until the reader may hold a buffer of the given size.
func (r *reader) reserve(ctx context.Context, size int64) error {
	m := r.memory
	defer context.AfterFunc(ctx, m.wakeReaders)()
	m.waiting.Add(1)
	defer m.waiting.Add(-1)
	m.mu.Lock()
	defer m.mu.Unlock()
	for !r.overdraws && m.large-r.reserved+size+m.held.Load() > 3*m.budget {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !m.overdrawn && m.held.Load() < m.budget:
			m.overdrawn, r.overdraws = true, true
		default:
			m.changed.Wait()
		}
	}
	m.large += size - r.reserved
	r.reserved = size
	return nil
}

func (r *reader) unreserve() {
	if r.reserved > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.large -= r.reserved
		r.overdrawn = r.overdrawn && !r.overdraws
		r.changed.Broadcast()
	}
}

func (m *memory) wakeReaders() {
	if m.waiting.Load() > 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.changed.Broadcast()
	}
}
