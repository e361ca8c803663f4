package storage

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func gcsAt(t *testing.T, endpoint, bucket string, login *googleLogin) *gcsStore {
	client := newGCSClient(bucket, endpoint, login, briskTimeouts())
	client.chunkSize = 512 << 10
	return newGCSStore(client, t.Name())
}

func TestGCSConforms(t *testing.T) {
	server := testenv.FakeGCS(t)
	conform(t, func(t *testing.T) Store {
		store := gcsAt(t, server.Endpoint, server.Bucket, nil)
		store.pageSize = 3
		return store
	})
}

// The bare emulator cannot move an object, and users try their jobs on it.
func TestGCSOnTheBareEmulator(t *testing.T) {
	server := testenv.FakeGCS(t)
	t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(server.Emulator, "http://"))
	for _, check := range []func(*testing.T, Store){missingThings, oddNames, exclusiveHasOneWinner, stagesAnySize, publishesFolders} {
		t.Run("", func(t *testing.T) { check(t, gcsAt(t, server.Emulator, server.Bucket, nil)) })
	}
}

func TestGCSTroubles(t *testing.T) {
	server := testenv.FakeGCS(t)
	behind := func(t *testing.T, front http.HandlerFunc) *gcsStore {
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) { front(w, r) })
		return gcsAt(t, endpoint, server.Bucket, nil)
	}

	t.Run("every first reply is lost", func(t *testing.T) {
		first := everyOtherTry()
		store := behind(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet && first(r) {
				server.Strict.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			server.Strict.ServeHTTP(w, r)
		})
		must(t, store.Put(t.Context(), "a", nil, Exclusive))
		wantError(t, store.Put(t.Context(), "a", nil, Exclusive), fs.ErrExist)
		data := noise(1, 5*store.chunkSize)
		_, token := seal(t, store, "b", data)
		must(t, store.Publish(t.Context(), "b", token))
		wantFile(t, store, "b", data)
	})
	t.Run("move is refused", func(t *testing.T) {
		tokensServeOnce(t, behind(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.EscapedPath(), "/moveTo/") {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			server.Strict.ServeHTTP(w, r)
		}))
	})
	t.Run("bytes change on the way", func(t *testing.T) {
		store := behind(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("right"), []byte("wrong"))))
			server.Strict.ServeHTTP(w, r)
		})
		wantError(t, store.Put(t.Context(), "a", []byte("right"), 0), nil, "400")
		staged, err := store.Stage(t.Context(), "b", "scratch")
		must(t, err)
		_, err = staged.Write(bytes.Repeat([]byte("right"), store.chunkSize))
		must(t, err)
		_, err = staged.Seal()
		wantError(t, err, nil, "CRC32C", store.Location("b"))
		wantList(t, store, "")
	})
	t.Run("a list is marked as gzip", func(t *testing.T) {
		store := gcsAt(t, server.Endpoint, server.Bucket, nil)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(noise(1, 2*headSize))
		must(t, err)
		must(t, packer.Close())
		_, err = store.insert(t.Context(), gcsObject{Name: store.key("list")}, packed.Bytes(), url.Values{"contentEncoding": {"gzip"}})
		must(t, err)
		wantFile(t, store, "list", packed.Bytes())
	})
	t.Run("a file is replaced while it is read", func(t *testing.T) {
		store, data := gcsAt(t, server.Endpoint, server.Bucket, nil), noise(1, 2*headSize)
		must(t, store.Put(t.Context(), "f", data, 0))
		same, err := store.Open(t.Context(), "f")
		must(t, err)
		other, err := store.Open(t.Context(), "f")
		must(t, err)
		must(t, store.Put(t.Context(), "f", data, 0))
		got, err := readAll(same, nil)
		wantBytes(t, got, err, data)
		must(t, store.Put(t.Context(), "f", noise(2, len(data)), 0))
		_, err = readAll(other, nil)
		wantError(t, err, ErrChanged)
	})
	t.Run("no bucket", func(t *testing.T) {
		for _, endpoint := range []string{server.Endpoint, server.Emulator} {
			store := gcsAt(t, endpoint, "absent", nil)
			_, err := store.Stat(t.Context(), "a")
			wantError(t, err, nil, "no bucket absent")
			wantError(t, store.Put(t.Context(), "a", nil, 0), nil, "no bucket absent")
		}
	})
	t.Run("the store's clock is its own", func(t *testing.T) {
		then := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
		store := behind(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", then.Format(http.TimeFormat))
			_, _ = io.WriteString(w, "{}")
		})
		wantList(t, store, "")
		if now, known := store.Now(); !known || now.Sub(then).Abs() > time.Hour {
			t.Errorf("Now = %v, %v", now, known)
		}
	})
}
