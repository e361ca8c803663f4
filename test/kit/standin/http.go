package standin

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// smallPictures returns the default Options.Picture. Names share 256 pictures,
// which bounds both the memory and the time spent making them.
func smallPictures() func(string) []byte {
	var pictures [256]func() []byte
	for i := range pictures {
		pictures[i] = sync.OnceValue(func() []byte { return testpic.JPEG(uint64(i), 96+i%4*16, 96+i%3*16) })
	}
	return func(name string) []byte { return pictures[hash(name)%uint32(len(pictures))]() }
}

func (w *Web) serveHTTP(out http.ResponseWriter, req *http.Request) {
	w.record(req)
	wish, err := parseWish(req.URL.Query())
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	if !w.hostAdmits(req, wish) {
		wish.refuse(out)
		return
	}
	if err := backoff.Sleep(req.Context(), wish.delay); err != nil {
		return
	}
	for _, header := range wish.Values["header"] {
		name, value, _ := strings.Cut(header, ":")
		out.Header().Add(name, value)
	}
	switch {
	case req.URL.Path == issuerPath:
		_, _ = out.Write(w.authority.intermediate.cert.Raw) // the client may have left
	case wish.failFirst > 0 && w.attempt(req) <= wish.failFirst:
		wish.fail(out, http.StatusServiceUnavailable)
	case rand.IntN(100) < wish.flaky:
		wish.fail(out, http.StatusServiceUnavailable)
	case wish.Has("redirect"):
		out.Header().Set("Location", wish.Get("redirect"))
		out.WriteHeader(cmp.Or(wish.status, http.StatusFound))
	case wish.status != 0 && wish.status != http.StatusOK:
		wish.fail(out, wish.status)
	default:
		w.servePicture(out, req, wish)
	}
}

func (w wish) fail(out http.ResponseWriter, status int) {
	if w.Has("retry_after") && (status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable) {
		out.Header().Set("Retry-After", w.Get("retry_after"))
	}
	http.Error(out, http.StatusText(status), status)
}

func (w *Web) servePicture(out http.ResponseWriter, req *http.Request, wish wish) {
	var picture []byte
	if name, ok := strings.CutPrefix(req.URL.Path, "/pic/"); ok {
		picture = w.opts.Picture(name)
	}
	if picture == nil {
		wish.fail(out, http.StatusNotFound)
		return
	}
	if wish.isSet("once") || wish.isSet("cache") {
		first := w.markServed(req)
		if wish.isSet("once") && !first {
			wish.fail(out, http.StatusForbidden)
			return
		}
	}
	if out.Header().Get("Content-Type") == "" {
		out.Header().Set("Content-Type", http.DetectContentType(picture))
	}
	body := w.newBody(req.Context(), out, wish.speed)
	if wish.Has("fault") {
		misbehave(wish.Get("fault"), body, req, picture)
		return
	}
	if wish.isSet("gzip") {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(picture) // a buffer takes everything
		_ = packer.Close()
		picture = packed.Bytes()
		out.Header().Set("Content-Encoding", "gzip")
	}
	out.Header().Set("Content-Length", strconv.Itoa(len(picture)))
	body.send(picture)
}

func (w *Web) record(req *http.Request) {
	w.requests.Add(1)
	if w.opts.OnRequest != nil {
		w.opts.OnRequest(req)
	}
	uri := req.URL.RequestURI()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.first.IsZero() {
		w.first = time.Now()
	}
	w.visits[uri] = visit{w.visits[uri].hits + 1, req.Header}
}

// attempt returns which request for its URL this is, from 1.
func (w *Web) attempt(req *http.Request) int {
	key := hostAndURI(req)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts[key]++
	return w.attempts[key]
}
