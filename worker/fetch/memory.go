package fetch

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

const (
	// budgetPerCore is a few tenths of a second of work, which evens out arrivals.
	budgetPerCore = 16 << 20
	// budgets is how many budgets the large bodies may take, from their first byte until their release.
	budgets = 3
	// A buffer above smallBuffer needs room before it is allocated. Smaller ones
	// are bounded by the number of requests.
	smallBuffer = 256 << 10
	leastBuffer = 4 << 10
	// A buffer above hugeBuffer goes back to the system at once. Pooled or left to
	// the collector, a few endless bodies would triple the process's memory.
	hugeBuffer = 8 << 20
	// mostOnDisk is the bytes of bodies in temporary files at which no new request starts.
	mostOnDisk = 1 << 30
)

// Response is a downloaded picture, or whatever else the URL held that is no web page.
type Response struct {
	// Body is decompressed, and valid until Release.
	Body []byte
	// Refusal is set if a Screen refused the body. Body is then only its start.
	Refusal error
	// Length is that of the whole body, or -1 for a refused one whose server did not say.
	Length int64
	// These are those of the last response, and empty for a local file.
	FinalURL    string
	Status      int
	ContentType string
	// Redirects has the URLs that were asked after the first.
	Redirects []string

	memory *memory
	buffer *[]byte
	room   int64 // in memory.large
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
	m.large.Release(r.room)
	if m.wanted.Load() && m.wanted.Swap(false) {
		m.freed()
	}
}

// memory pools the buffers of bodies and keeps their sum within a budget.
type memory struct {
	budget int64
	cores  int
	freed  func() // called after a Release, if wanted was set

	held, responses atomic.Int64 // the bytes and the number of unreleased responses
	average         atomic.Int64 // of recent bodies
	wanted          atomic.Bool
	pools           [2 * 64]sync.Pool // by sizeClass

	large  *semaphore.Weighted // bytes
	onDisk atomic.Int64
}

// newMemory takes at most the given bytes for bodies, unless that is 0.
func newMemory(cores int, most int64) *memory {
	m := &memory{budget: budgetPerCore * int64(max(cores, 2)), cores: cores}
	if most > 0 {
		m.budget = min(m.budget, most/(budgets+1)) // one more for the small buffers
	}
	m.large = semaphore.NewWeighted(budgets * m.budget)
	m.average.Store(policy.TypicalBody)
	return m
}

// requests returns how many may be open. Each counts for a quarter of a body, since
// most of them are still waiting and they end at different times. However large the
// bodies, each core may have one.
func (m *memory) requests() int {
	if m.onDisk.Load() > mostOnDisk {
		return 0
	}
	fitting := (m.budget-m.held.Load())*4/max(m.average.Load(), 1) + 1
	return int(max(fitting, int64(m.cores)+1-m.responses.Load(), 0))
}

func (m *memory) nearlySpent() bool { return m.held.Load() > m.budget/2 }

// roomFor returns what a buffer takes of large. One of any size fits, alone.
func (m *memory) roomFor(size int64) int64 {
	if size <= smallBuffer {
		return 0
	}
	return min(size, budgets*m.budget)
}

// sizeClass rounds a size up to a power of two, or to one and a half times one.
// A huge one is never pooled, and stays as it is.
func sizeClass(size int64) (class int, rounded int64) {
	if size > hugeBuffer {
		return 0, size
	}
	power := bits.Len64(uint64(max(size, leastBuffer) - 1))
	rounded = 3 << (power - 2)
	if size <= rounded {
		return 2*power - 1, rounded
	}
	return 2 * power, 1 << power
}

func (m *memory) buffer(size int64) *[]byte {
	class, size := sizeClass(size)
	if buffer, ok := m.pools[class].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, size))
}

func (m *memory) recycle(buffer *[]byte) {
	if len(*buffer) > hugeBuffer {
		_ = unix.Madvise(*buffer, unix.MADV_DONTNEED) // failing that, the collector frees it
		return
	}
	class, _ := sizeClass(int64(len(*buffer)))
	m.pools[class].Put(buffer)
}
