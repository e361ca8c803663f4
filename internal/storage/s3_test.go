package storage

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

const firstPart = 8 << 20

func storeAt(t *testing.T, endpoint, bucket string) *s3Store {
	client, err := newS3Client(bucket, Options{S3Endpoint: endpoint}, briskTimeouts())
	must(t, err)
	return newS3Store(client, t.Name())
}

func TestS3Troubles(t *testing.T) {
	server := testenv.MinIO(t)
	target, err := url.Parse(server.Endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)

	t.Run("every other reply is lost", func(t *testing.T) {
		endpoint, _ := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
			if n%2 == 1 {
				proxy.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			proxy.ServeHTTP(w, r)
		})
		store, data := storeAt(t, endpoint, server.Bucket), noise(1, firstPart+1)
		for _, name := range []string{"a", "b"} {
			must(t, store.Put(t.Context(), name, nil, Exclusive))
			wantError(t, store.Put(t.Context(), name, nil, Exclusive), fs.ErrExist)
		}
		_, token := seal(t, store, "c", data)
		must(t, store.Publish(t.Context(), "c", token))
		wantFile(t, store, "c", data)
		wantList(t, store, "", "a", "b", "c")
	})
	for name, status := range map[string]int{"by the status": http.StatusNotImplemented, "by the code": http.StatusBadRequest} {
		t.Run("conditions are not implemented, "+name, func(t *testing.T) {
			endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("If-None-Match") != "" {
					http.Error(w, "<Error><Code>NotImplemented</Code></Error>", status)
					return
				}
				proxy.ServeHTTP(w, r)
			})
			store := storeAt(t, endpoint, server.Bucket)
			store.settle = time.Millisecond
			must(t, store.Put(t.Context(), "a", []byte("first"), Exclusive))
			wantError(t, store.Put(t.Context(), "a", nil, Exclusive), fs.ErrExist)
			wantFile(t, store, "a", []byte("first"))
		})
	}
	t.Run("the bucket is in another region", func(t *testing.T) {
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/") {
				w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
				w.WriteHeader(http.StatusMovedPermanently)
				return
			}
			proxy.ServeHTTP(w, r)
		})
		wantList(t, storeAt(t, endpoint, server.Bucket), "")
	})
	t.Run("no bucket", func(t *testing.T) {
		_, err := storeAt(t, "", "absent").Stat(t.Context(), "")
		wantError(t, err, nil, "has no bucket absent")
	})
	t.Run("wrong or no credentials", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
		wantError(t, storeAt(t, "", server.Bucket).Put(t.Context(), "a", nil, 0), nil, "check the AWS credentials")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "")
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		_, err := storeAt(t, "", server.Bucket).Open(t.Context(), "a")
		wantError(t, err, nil, "no credentials were found")
	})
}

// Stores that ignore conditions cannot be had from MinIO, which checks that the
// header it was signed with arrives.
func TestS3FindsThatConditionsAreIgnored(t *testing.T) {
	endpoint, _ := serve(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("X-Amz-Meta-"+writeField, "a rival")
		if n == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	store := storeAt(t, endpoint, "bucket")
	store.settle = time.Millisecond
	wantError(t, store.Put(t.Context(), "a", nil, Exclusive), fs.ErrExist)
}

func TestPartsReachATebibyte(t *testing.T) {
	partSize, onR2 := storeAt(t, "", "bucket").partSize, storeAt(t, "https://account.eu.r2.cloudflarestorage.com", "bucket").partSize
	total := 0
	for number := 1; number <= maxParts; number++ {
		total += partSize(number)
		if onR2(number) != firstPart {
			t.Fatalf("on R2, part %d is of another size", number)
		}
		if total < 100<<30 && partSize(number) > 32<<20 {
			t.Fatalf("part %d is needlessly large", number)
		}
	}
	if total < 1<<40 {
		t.Errorf("files end at %d bytes", total)
	}
}

func TestS3PutsTheBucketInTheHostWhereItMust(t *testing.T) {
	const profile = "[profile other]\ns3 =\n  addressing_style = path\n[profile ours]\nregion = r\ns3 =\n    addressing_style = virtual\n"
	for name, wantRefusals := range map[string]int32{"default": 2, "ours": 0} {
		var refusals atomic.Int32
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if r.Host != "bucket.store.test" {
				refusals.Add(1)
				http.Error(w, "<Error><Code>PathStyleRequestNotAllowed</Code></Error>", http.StatusBadRequest)
			}
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		})
		file := filepath.Join(t.TempDir(), "config")
		must(t, os.WriteFile(file, []byte(profile), 0o600))
		t.Setenv("AWS_CONFIG_FILE", file)
		t.Setenv("AWS_PROFILE", name)
		t.Setenv("AWS_ACCESS_KEY_ID", "a")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "b")
		store := storeAt(t, "http://store.test", "bucket")
		store.transport.Proxy = nil
		store.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(endpoint, "http://"))
		}
		_, err := store.Stat(t.Context(), "a") // whose refusal has no body
		must(t, errors.Join(err, store.Put(t.Context(), "a", nil, 0)))
		if refusals.Load() != wantRefusals {
			t.Errorf("with the profile %s, %d requests were refused", name, refusals.Load())
		}
	}
}
