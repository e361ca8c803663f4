package storage

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
)

// A list's file is opened several times: for its format, its footer, its
// fingerprint and its rows. What those readings share is fetched once.
const (
	// hubSmallFile is the size up to which a file is fetched whole.
	hubSmallFile = 1 << 20
	// hubEnd is fetched from each end of a larger one. It holds most footers.
	hubEnd = 128 << 10
	// hubKeptEnds bounds the files whose ends are in memory.
	hubKeptEnds = 32
	// hubKeptFiles bounds those whose signed address is: about what the Hub
	// resolves in one window of its rate limit.
	hubKeptFiles = 4096
	// hubReach is about what a CDN sends in the time that it takes to answer.
	hubReach = 1 << 20
)

// hubFiles remembers the files that were opened lately.
type hubFiles struct {
	mu    sync.Mutex
	files map[string]*hubFile // by resolve address
	ends  []*hubEnds          // the least recently opened first
}

// A hubFile is the way to a file's bytes.
type hubFile struct {
	client  *hubClient
	resolve string
	// signed is where resolve last led, or nil.
	signed atomic.Pointer[string]
	// gaveRange and gaveWhole say how ranges have been answered.
	gaveRange, gaveWhole atomic.Bool
}

// hubEnds holds the first and last bytes of a file, once they have been read.
type hubEnds struct {
	file       *hubFile
	mu         sync.Mutex
	head, tail []byte
}

func (h *hubFiles) open(ctx context.Context, client *hubClient, resolve, location string, size int64) File {
	ends := h.recall(client, resolve)
	file := ends.file
	remote := &remoteFile{network: client.network, get: file.get, location: location, reach: hubReach}
	remote.ctx, remote.cancel = context.WithCancel(ctx)
	remote.size = size
	remote.ranged = file.gaveRange.Load() || !file.gaveWhole.Load()
	return sectionFile{SectionReader: io.NewSectionReader(hubReader{remote, ends}, 0, size), Closer: remote}
}

func (h *hubFiles) recall(client *hubClient, resolve string) *hubEnds {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.files == nil || len(h.files) >= hubKeptFiles {
		h.files = map[string]*hubFile{}
	}
	if h.files[resolve] == nil {
		h.files[resolve] = &hubFile{client: client, resolve: resolve}
	}
	ends := &hubEnds{file: h.files[resolve]}
	i := slices.IndexFunc(h.ends, func(e *hubEnds) bool { return e.file.resolve == resolve })
	if i >= 0 {
		ends = h.ends[i]
		h.ends = slices.Delete(h.ends, i, i+1)
	}
	if len(h.ends) >= hubKeptEnds {
		h.ends = slices.Delete(h.ends, 0, 1)
	}
	h.ends = append(h.ends, ends)
	return ends
}

// get is a getter. It goes through the Hub, which rations that, only when it
// has no signed address that still works.
func (f *hubFile) get(ctx context.Context, part span) (*reply, error) {
	if signed := f.signed.Load(); signed != nil {
		reply, err := f.getFrom(ctx, *signed, part)
		if err == nil || ctx.Err() != nil {
			return reply, err
		}
		f.signed.Store(nil)
		if isTransient(err) {
			return nil, err
		}
	}
	response, err := f.client.get(ctx, resolving{f.client}, f.resolve, part)
	if err != nil {
		return nil, err
	}
	if part.length > 0 && isResolve(response.Request.URL) { // a mirror that holds the file itself
		_ = response.Body.Close() // it has the whole file
		return f.getFrom(ctx, response.Request.URL.String(), part)
	}
	return f.replyOf(response), nil
}

func (f *hubFile) getFrom(ctx context.Context, address string, part span) (*reply, error) {
	response, err := f.client.get(ctx, f.client, address, part) //nolint:bodyclose // the reply takes it over
	if err != nil {
		return nil, err
	}
	return f.replyOf(response), nil
}

// replyOf notes where the file was found, and whether it came in part.
func (f *hubFile) replyOf(response *http.Response) *reply {
	signed := response.Request.URL.String()
	f.signed.Store(&signed)
	reply := newReply(response.Body, response.Header, response.ContentLength)
	if reply.partial {
		f.gaveRange.Store(true)
	} else {
		f.gaveWhole.Store(true)
	}
	return reply
}

// A hubReader reads the ends of a file from memory, and the rest from the server.
type hubReader struct {
	remote *remoteFile
	ends   *hubEnds
}

// ReadAt must be given a range within the file.
func (r hubReader) ReadAt(p []byte, offset int64) (int, error) {
	size := r.remote.size
	head, tail := span{0, hubEnd}, span{size - hubEnd, hubEnd}
	if size <= hubSmallFile {
		head.length = size
	}
	switch {
	case offset < head.length:
		data, err := r.keep(&r.ends.head, head)
		if err != nil {
			return 0, err
		}
		n := copy(p, data[offset:])
		more, err := r.remote.ReadAt(p[n:], offset+int64(n))
		return n + more, err
	case offset >= tail.offset:
		data, err := r.keep(&r.ends.tail, tail)
		if err != nil {
			return 0, err
		}
		return copy(p, data[offset-tail.offset:]), nil
	}
	return r.remote.ReadAt(p, offset)
}

// keep returns one of the ends, and fetches it the first time.
func (r hubReader) keep(kept *[]byte, part span) ([]byte, error) {
	r.ends.mu.Lock()
	defer r.ends.mu.Unlock()
	if *kept != nil {
		return *kept, nil
	}
	data := make([]byte, part.length)
	n, err := r.remote.ReadAt(data, part.offset)
	if n < len(data) {
		return nil, err
	}
	*kept = data
	return data, nil
}
