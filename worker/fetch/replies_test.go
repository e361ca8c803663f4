package fetch

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestCookiesLastForOneRow(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		name := request.URL.Query().Get("row")
		switch cookie := request.Header.Get("Cookie"); {
		case request.URL.Path == "/gate" && cookie == "":
			w.Header().Set("Set-Cookie", "pass="+name+"; Path=/")
			http.Redirect(w, request, "/picture?row="+name, http.StatusFound)
		case request.URL.Path != "/picture" || cookie != "pass="+name:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = w.Write(picture("a"))
		}
	})
	r := newRig(t, standin.Options{})
	c := r.client()
	for _, name := range []string{"a", "b"} {
		expectEach(t, c, map[string]string{url + "/gate?row=" + name: success, url + "/picture?row=a": row.HTTPCause(401)})
	}

	elsewhere := r.URL("http", "a.test", redirect(r.URL("http", "b.test", "/pic/b"))+"&header=Set-Cookie:own=1")
	expect(t, fetchAll(t, c, elsewhere), tally{success: 1})
	if cookie := r.Header("/pic/b").Get("Cookie"); cookie != "" {
		t.Errorf("another host got the cookie %q", cookie)
	}
}

func TestMissingIntermediate(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change  func(r *rig)
		verdict string
		fetches int
	}{
		"is fetched once": {func(*rig) {}, success, 1},
		"earns no trust":  {func(r *rig) { delete(r.env, "SSL_CERT_FILE") }, row.CauseCertificate, 1},
		"on a blocked host": {func(r *rig) {
			r.opts.BlockHostsFile = writeFile(r.t, "hosts.txt", "issuers.test\n")
		}, row.CauseCertificate, 0},
		"behind the guard": {func(r *rig) {
			r.opts.AllowAddresses = []string{"127.0.0.1"}
			r.opts.Resolver = hostsFile{"partial1.test": "127.0.0.1", "partial2.test": "127.0.0.1", "issuers.test": "127.0.0.2"}
		}, row.CauseCertificate, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standin.Options{})
			r.opts.Headers = []string{"Authorization: secret"}
			r.opts.HeaderHosts = []string{"*"}
			test.change(r)
			urls := slices.Repeat([]string{r.URL("https", "partial1.test", "/pic/a"), r.URL("https", "partial2.test", "/pic/a")}, 5)
			c := r.client()
			expect(t, fetchAll(t, c, r.URL("http", "127.0.0.1", "/pic/control")), tally{success: 1})
			expect(t, fetchAll(t, c, urls...), tally{test.verdict: len(urls)})
			if hits := r.Hits("/issuer.der"); hits != test.fetches || r.Header("/issuer.der").Get("Authorization") != "" {
				t.Errorf("it was asked for %d times, with %v", hits, r.Header("/issuer.der"))
			}
		})
	}
}

func TestAnOldFailureToFetchAnIntermediateIsForgotten(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	c := r.client()
	old := sideFile[*Failure]{&Failure{Cause: row.CauseTimeout}, time.Now().Add(-time.Second)}
	c.issuers.files.Put(r.URL("http", "issuers.test", "/issuer.der"), old)
	expect(t, fetchAll(t, c, r.URL("http", "127.0.0.1", "/pic/control")), tally{success: 1})
	expect(t, fetchAll(t, c, r.URL("https", "partial1.test", "/pic/a")), tally{success: 1})
}

func TestTDMReservationCountsOnlyIfNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	reserved, free := r.URL("http", "a.test", "/pic/a?header=TDM-Reservation:1"), r.URL("http", "a.test", "/pic/a?header=tdm-reservation:0")
	expectEach(t, r.client(), map[string]string{reserved: success})
	r.opts.DisallowedDirectives = []string{"tdm-reservation"}
	expectEach(t, r.client(), map[string]string{reserved: row.CauseTDM, free: success})
}

func TestContactIsInTheAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Contact = "me@example.org"
	for agent, want := range map[string]string{"": "Mozilla/5.0 (compatible; img2dataset-go; me@example.org)", "MyBot/1": "MyBot/1 (me@example.org)"} {
		r.opts.UserAgent = agent
		fetchAll(t, r.client(), r.URL("http", "a.test", "/pic/a"))
		if got := r.Header("/pic/a").Get("User-Agent"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWikimediaIsAskedAsItsPolicySays(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/robots.txt" {
			_, _ = w.Write([]byte("User-agent: *\nDisallow: /archive\n"))
		} else {
			_, _ = w.Write(picture("a"))
		}
	})
	url = strings.Replace(url, "127.0.0.1", "upload.wikimedia.org", 1)
	r := newRig(t, standin.Options{})
	r.opts.Resolver = hostsFile{"upload.wikimedia.org": "127.0.0.1"}
	expectEach(t, r.client(), map[string]string{url + "/a": success, url + "/archive/a": row.CauseRobots})
	r.opts.IgnoreWikimediaLimits = true
	expectEach(t, r.client(), map[string]string{url + "/archive/a": success})
}

func TestPagesAreKeptOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	urls := []string{r.URL("http", "a.test", "/pic/a"), r.URL("http", "b.test", "/pic/a?fault=html"), r.URL("http", "c.test", "/pic/a-0")}
	expect(t, fetchAll(t, r.client(), urls...), tally{success: 1, row.CausePage: 1, row.CauseEmptyBody: 1})
	r.opts.KeepPages = true
	got := fetchAll(t, r.client(), urls...)
	expect(t, got, tally{success: 3})
	if !bytes.HasPrefix(got[1].Body, []byte("<!DOCTYPE")) {
		t.Errorf("the page is %.40q", got[1].Body)
	}
}

func TestLoginPagesInAnOutageAreNotDelivered(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	var asked gauge
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		body := picture("a")
		if n := asked.add(1); n > 20 && n < 60 {
			body = []byte("<!DOCTYPE html><title>Log in</title>")
		}
		_, _ = w.Write(body)
	})
	r := strict(t)
	r.opts.Timeout = quick
	r.opts.HostConcurrency = 64
	c := r.client()
	expect(t, fetchAll(t, c, slices.Repeat([]string{url}, 20)...), tally{success: 20})
	for _, got := range fetchAll(t, c, slices.Repeat([]string{url}, 36)...) {
		if !bytes.Equal(got.Body, picture("a")) {
			t.Fatalf("%s: %.40q", got.verdict(), got.Body)
		}
	}
}
