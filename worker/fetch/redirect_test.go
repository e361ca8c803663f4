package fetch

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

func TestAURLWithNoSchemeGoesByHTTPSOrElseHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	c := r.client()
	for _, scheme := range []string{"https", "http"} {
		url := r.URL(scheme, "a.test", "/pic/a")
		got := fetchAll(t, c, strings.TrimPrefix(url, scheme+":"))[0]
		if got.err != nil || got.FinalURL != url {
			t.Errorf("%s: %v, from %s", url, got.err, got.FinalURL)
		}
	}
	expectEach(t, c, map[string]string{strings.TrimPrefix(closedPort("shut.test"), "http:"): row.CauseRefused})
}

func TestARefusedURLIsAskedOnceWithPlainAmpersands(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := serve(t, func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		if request.URL.Path != "/lax" && request.URL.RawQuery != "w=1&s=good" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		_, _ = w.Write(picture("a"))
	})
	r := newRig(t, standin.Options{})
	c := r.client()
	for target, want := range map[string]int64{"/lax?w=1&amp;s=good": 1, "/a?w=1&amp;s=good": 2, "/a?w=1&amp;amp;s=good": 2} {
		requests.Store(0)
		if got := fetchAll(t, c, server+target)[0]; got.err != nil || requests.Load() != want {
			t.Errorf("%s: %v after %d requests, want %d", target, got.err, requests.Load(), want)
		}
	}
	if got := fetchAll(t, c, server+"/a?w=1&amp;s=bad")[0].verdict(); !strings.HasPrefix(got, row.HTTPCause(http.StatusForbidden)) {
		t.Errorf("a wrong signature gave %s", got)
	}
}

func TestABlockListCatchesEitherForm(t *testing.T) {
	t.Parallel()
	server := serve(t, func(_ http.ResponseWriter, request *http.Request) { t.Errorf("%s was requested", request.URL) })
	r := newRig(t, standin.Options{})
	bare := strings.TrimPrefix(server, "http:")
	var list strings.Builder
	want := map[string]string{}
	for i, form := range []string{server + "/%d?a&b", server + "/%d?a&amp;b", bare + "/%d?a&amp;b"} {
		fmt.Fprintf(&list, form+"\n%x\n", 2*i, sha256.Sum256(fmt.Appendf(nil, form, 2*i+1)))
	}
	for i := range 6 {
		for _, form := range []string{server + "/%d?a&b", server + "/%d?a&amp;b", bare + "/%d?a&b"} {
			want[fmt.Sprintf(form, i)] = row.CauseBlockedURL
		}
	}
	r.opts.BlockURLsFile = writeFile(t, "urls.txt", list.String())
	expectEach(t, r.client(), want)
}
