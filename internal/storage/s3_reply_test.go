package storage

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func errorDocument(code string) string {
	// Spaces keep the connection alive while S3 works.
	return `<?xml version="1.0" encoding="UTF-8"?>` + "\n   <Error><Code>" + code + "</Code><Message>Sorry.</Message></Error>"
}

func TestS3SeesErrorsUnderOK(t *testing.T) {
	server := testenv.MinIO(t)
	target, err := url.Parse(server.Endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	// lying answers with body, and does nothing, where lie says so.
	lying := func(t *testing.T, body string, lie func(*http.Request) bool) Store {
		endpoint, _ := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if !lie(r) {
				proxy.ServeHTTP(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, body)
		})
		return storeAt(t, endpoint, server.Bucket)
	}

	for name, body := range map[string]string{
		"an error":         errorDocument("InternalError"),
		"an unknown error": errorDocument("Hiccup"),
		"half a document":  "<CopyObjectResult><ETag>",
		"a proxy's page":   "<html><body>Sign in</body></html>",
	} {
		t.Run("every call first gets "+name, func(t *testing.T) {
			first := everyOtherTry()
			store := lying(t, body, func(r *http.Request) bool {
				reads := r.Method == http.MethodHead || r.Method == http.MethodGet && r.URL.RawQuery == ""
				return !reads && first(r)
			})
			publishesFolders(t, store)
			seal(t, store, "f", []byte("dead"))
			_, token := seal(t, store, "f", []byte(body))
			must(t, store.Publish(t.Context(), "f", token))
			wantFile(t, store, "f", []byte(body))
			uploads, err := store.(Bulk).Uploads(t.Context(), "f")
			if err != nil || len(uploads) != 1 {
				t.Errorf("the uploads are %v, %v", uploads, err)
			}
		})
	}
	t.Run("a lasting error is told", func(t *testing.T) {
		store := lying(t, errorDocument("AccessDenied"), func(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" })
		must(t, store.Put(t.Context(), "staged/a", nil, 0))
		must(t, store.Put(t.Context(), "staged"+sealSuffix, nil, 0))
		wantError(t, store.(Bulk).PublishFolder(t.Context(), "00000", "staged", nil), nil, "AccessDenied", store.Location("00000"))
	})
}
