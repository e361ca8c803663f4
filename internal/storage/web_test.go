package storage

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// serve returns the URL of a server whose handler learns each request's number.
func serve(t *testing.T, handle func(n int, w http.ResponseWriter, r *http.Request)) (string, *atomic.Int32) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(int(count.Add(1)), w, r) }))
	t.Cleanup(server.Close)
	return server.URL, &count
}

func webWith(p timeouts) web { return web{newNetwork(p)} }

// hangUpWriter hangs up after some bytes of a body.
type hangUpWriter struct {
	http.ResponseWriter
	left int
}

func (c *hangUpWriter) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	c.left -= n
	if n < len(p) {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func sendRanges(w http.ResponseWriter, r *http.Request, data []byte) {
	w.Header().Set("ETag", `"`+contentMD5(data)+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func sendPlain(w http.ResponseWriter, _ *http.Request, data []byte) { _, _ = w.Write(data) }

func TestWebResumesAndNoticesChange(t *testing.T) {
	data := noise(1, 3<<20)
	changed := bytes.Clone(data)
	changed[headSize+5]++
	for size, send := range map[int64]func(http.ResponseWriter, *http.Request, []byte){3 << 20: sendRanges, -1: sendPlain} {
		url, _ := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
			if n%3 == 2 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			send(&hangUpWriter{w, n * 300_000}, r, data)
		})
		file, err := webWith(briskTimeouts()).Open(t.Context(), url)
		must(t, err)
		if file.Size() != size {
			t.Errorf("Size = %d, want %d", file.Size(), size)
		}
		got, err := io.ReadAll(file)
		wantBytes(t, got, err, data)
		_, err = file.ReadAt(got[:100], 1<<20)
		wantBytes(t, got[:100], err, data[1<<20:][:100])
		must(t, file.Close())
		if info, err := webWith(briskTimeouts()).Stat(t.Context(), url); err != nil || info.Size != size {
			t.Errorf("Stat = %+v, %v", info, err)
		}

		url, _ = serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				send(&hangUpWriter{w, 1 << 20}, r, data)
			} else {
				send(w, r, changed)
			}
		})
		_, err = readAll(webWith(briskTimeouts()).Open(t.Context(), url))
		wantError(t, err, ErrChanged, url)
	}
}

func TestInterleavedColumnsShareRequests(t *testing.T) {
	const columns, length, piece = 3, 4 << 20, 16 << 10
	data := noise(1, columns*length)
	url, requests := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	file, err := OpenFile(t.Context(), url, Options{})
	must(t, err)
	got := make([]byte, len(data))
	for offset := 0; offset < length; offset += piece {
		for start := offset; start < len(data); start += length {
			_, err := file.ReadAt(got[start:start+piece], int64(start))
			must(t, err)
		}
	}
	wantBytes(t, got, file.Close(), data)
	if n := requests.Load(); n > 1+3*columns {
		t.Errorf("made %d requests", n)
	}
}

func TestWebFailuresEnd(t *testing.T) {
	url, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/hang":
			<-r.Context().Done()
		case "/drip":
			for r.Context().Err() == nil {
				_, _ = w.Write([]byte("x"))
				w.(http.Flusher).Flush()
				time.Sleep(5 * time.Millisecond)
			}
		case "/cut":
			sendPlain(&hangUpWriter{w, 10}, r, noise(1, 100))
		default:
			http.NotFound(w, r)
		}
	})
	hasty := timeouts{stall: 200 * time.Millisecond, pause: time.Millisecond}
	for path, p := range map[string]timeouts{"/loop": briskTimeouts(), "/hang": hasty, "/drip": hasty, "/cut": hasty} {
		_, err := readAll(webWith(p).Open(t.Context(), strings.Replace(url, "//", "//me:secret@", 1)+path+"?key=secret"))
		wantError(t, err, nil, url+path)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("a secret shows in %q", err)
		}
	}
	_, err := Stat(t.Context(), url+"/absent", Options{})
	wantError(t, err, fs.ErrNotExist, "404")
}
