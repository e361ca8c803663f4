package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// closedPort returns a URL of a host with nothing listening. Port 1 is never handed out.
func closedPort(host string) string { return "http://" + host + ":1/x.jpg" }

func redirect(to string) string { return "/pic/r?redirect=" + url.QueryEscape(to) }

func TestBodiesAndDetailsArrive(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.opts.Timeout = never
	c := r.client()
	for _, scheme := range []string{"http", "https"} {
		for _, name := range []string{"a-1", "a-4096", "a-131072", "a-1500001"} {
			for _, query := range []string{"", "?gzip=1"} {
				final := r.URL(scheme, "a.test", "/pic/"+name+query)
				got := fetchAll(t, c, r.URL("http", "b.test", redirect(final)))[0]
				if got.err != nil || !bytes.Equal(got.Body, picture(name)) || got.FinalURL != final || got.Status != 200 || got.ContentType == "" {
					t.Errorf("%s: %v, %d bytes from %s, %d %s", final, got.err, len(got.Body), got.FinalURL, got.Status, got.ContentType)
				}
			}
		}
	}
	final := r.URL("http", "a.test", "/gone")
	failure, ok := errors.AsType[*Failure](fetchAll(t, c, r.URL("http", "b.test", redirect(final)))[0].err)
	if !ok || failure.Status != 404 || failure.FinalURL != final {
		t.Errorf("%+v", failure)
	}
	if stats := c.Stats(); stats.Requests != r.Requests() || stats.Bytes < 3_000_000 || stats.InFlight+stats.Waiting != 0 {
		t.Errorf("%+v after %d requests", stats, r.Requests())
	}
}

func TestEveryByteOfABodyIsCounted(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.opts.Timeout = never
	c := r.client()
	fetchAll(t, c, r.URL("http", "a.test", "/pic/a-30000"), r.URL("https", "a.test", "/pic/a-30000"))
	if got := c.Stats().Bytes; got != 60_000 {
		t.Errorf("%d bytes", got)
	}
}

func TestEachFaultCostsOneRow(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.opts.Timeout, r.opts.MaxBytes = never, 1<<20
	want := map[string]string{
		"":                      row.CauseEmptyURL,
		"http://a b.test/x":     row.CauseInvalidURL,
		"ftp://a.test/x":        row.CauseScheme,
		"/etc/passwd":           row.CauseNoScheme,
		"file:///etc/passwd":    row.CauseNoScheme,
		closedPort("shut.test"): row.CauseRefused,
		strings.Replace(r.URL("http", "plain.test", "/pic/a"), "http", "https", 1): row.CauseHandshake,
	}
	for host, cause := range map[string]string{
		"oldtls.test": success, "h2.test": success, "Bücher.test": success,
		"badcert.test": row.CauseCertificate, "dead.test": row.CauseNoHost, "servfail.test": row.CauseDNSFailure,
	} {
		want[r.URL("https", host, "/pic/a")] = cause
	}
	for path, cause := range map[string]string{
		"/pic/my café 100%":            success,
		"/pic/a?fault=html":            row.CausePage,
		"/pic/a-0":                     row.CauseEmptyBody,
		"/pic/a?fail_first=1":          success,
		"/pic/a?fault=endless":         row.CauseTooLarge,
		"/pic/a?fault=bomb":            row.CauseTooLarge,
		"/pic/a-1048576":               success,
		"/pic/a-1048576?gzip=1":        success,
		"/pic/a-1048577":               row.CauseTooLarge,
		"/pic/a-1048577?gzip=1":        row.CauseTooLarge,
		"/pic/a?fault=loop":            row.CauseRedirects,
		"/pic/a?fault=cut":             row.CauseCut,
		"/pic/a?fault=reset":           row.CauseReset,
		"/gone":                        "HTTP Error 404: Not Found",
		"/pic/a?status=503":            "HTTP Error 503: Service Unavailable",
		"/pic/a?status=999":            "HTTP Error 999: Unknown",
		redirect("file:///etc/passwd"): row.CauseBadRedirect,

		"/pic/a?header=X-Robots-Tag:all&header=X-Robots-Tag:img2dataset:noai": row.CauseOptOut,
	} {
		for _, scheme := range []string{"http", "https"} {
			want[r.URL(scheme, fmt.Sprintf("h%d.test", len(want)+100), path)] = cause
		}
	}
	expectEach(t, r.client(), want)
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Retries = 2
	want := map[string]int{"/gone": 1, "/pic/a?status=403": 1, "/pic/a?status=501": 1, "/pic/a?status=500": 3, "/pic/a?fault=cut": 3, "/pic/a?fault=loop": 11}
	var urls []string
	for path := range want {
		urls = append(urls, r.URL("http", fmt.Sprintf("a%d.test", len(urls)), path))
	}
	fetchAll(t, r.client(), urls...)
	for path, hits := range want {
		if r.Hits(path) != hits {
			t.Errorf("%s was asked for %d times, want %d", path, r.Hits(path), hits)
		}
	}
}

func TestSlowBodyArrivesButHangDripAndStreamEnd(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Timeout, r.dnsTimeout = quick, 2*quick
	// Each hop is quick enough, but all together are not.
	hops := r.URL("http", "c.test", "/pic/a")
	for range 4 {
		hops = r.URL("http", "c.test", redirect(hops)+"&delay=400ms")
	}
	r.opts.Retries = 0
	expectEach(t, r.client(), map[string]string{
		r.URL("http", "a.test", "/pic/a-200000?speed=100000"):   success,
		r.URL("http", "b.test", "/pic/a-20000000?speed=100000"): row.CauseTimeout,
		hops: row.CauseTimeout,

		r.URL("http", "d.test", "/pic/a?fault=hang"): row.CauseTimeout,
		r.URL("http", "e.test", "/pic/a?fault=drip"): row.CauseTimeout,
		r.URL("http", "silent.test", "/pic/a"):       row.CauseDNSTimeout,
	})
}

func TestCertificatesCanBeIgnored(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	delete(r.env, "SSL_CERT_FILE")
	good := r.URL("https", "a.test", "/pic/a")
	expectEach(t, r.client(), map[string]string{good: row.CauseCertificate})
	r.opts.IgnoreCertificate = true
	expectEach(t, r.client(), map[string]string{good: success, r.URL("https", "badcert.test", "/pic/a"): success})
}

func TestConnectionsAndSessionsAreReused(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var seen []string
	r := newRig(t, standin.Options{OnRequest: func(request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, fmt.Sprint(request.RemoteAddr, " ", request.TLS.DidResume))
	}})
	r.opts.Retries = 0
	c := r.client()
	for _, path := range []string{"/pic/a", "/pic/a-300000", "/pic/a?gzip=1", "/pic/b"} {
		expect(t, fetchAll(t, c, r.URL("https", "a.test", path)), tally{success: 1})
	}
	r.SetDown(true) // which leaves the idle connection dead
	r.SetDown(false)
	expect(t, fetchAll(t, c, r.URL("https", "a.test", "/pic/a")), tally{success: 1})
	mu.Lock()
	defer mu.Unlock()
	seen = slices.Compact(seen)
	if len(seen) != 2 || !strings.HasSuffix(seen[1], "true") {
		t.Errorf("connections, and whether they resumed: %v", seen)
	}
}

func TestLocalFiles(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "my 100%.jpg", "picture")
	dir := filepath.Dir(path)
	check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	c, err := newIn(nil, Options{AllowLocalFiles: true, MaxBytes: 10})
	check(t, err)
	defer c.Close()
	expectEach(t, c, map[string]string{
		(&url.URL{Scheme: "file", Path: path}).String(): success,

		"file://localhost" + path:           success,
		"file://elsewhere" + path:           row.CauseInvalidURL,
		writeFile(t, "big", "eleven bytes"): row.CauseTooLarge,
		dir + "/none.jpg":                   row.CauseNoFile,
		"no\x00file":                        row.CauseNoFile,
		dir:                                 row.CauseBadFile,
		dir + "/pipe":                       row.CauseBadFile,
		"s3://bucket/a.jpg":                 row.CauseScheme,
	})
	if got := fetchAll(t, c, path)[0]; string(got.Body) != "picture" {
		t.Errorf("%q, %v", got.Body, got.err)
	}
}

func TestCloseAndCancelEndEveryRow(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"close", "cancel"} {
		r := newRig(t, standin.Options{})
		r.opts.Timeout, r.opts.RespectRobotsTxt = time.Hour, true
		c := r.client()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// Rows in flight, in a queue, in a body, in a lookup behind robots.txt, and put off.
		urls := slices.Concat(r.on("a.test", 100, "?fault=hang"), r.spread("b", 4, "?fault=drip"),
			r.spread("silent", 4, ""), r.on("c.test", 4, "?status=429&retry_after=600"))
		wait := begin(ctx, t, c, urls...)
		until(t, "requests", func() bool { return r.Requests() >= 15 })
		if how == "close" {
			c.Close()
		} else {
			cancel()
		}
		for _, got := range wait() {
			if !errors.Is(got.err, context.Canceled) {
				t.Fatalf("after %s: %s", how, got.verdict())
			}
		}
		if got := fetchAll(t, c, r.URL("http", "d.test", "/pic/a"))[0]; (got.err == nil) != (how == "cancel") {
			t.Errorf("a new row after %s: %s", how, got.verdict())
		}
	}
}

func TestUnreleasedBodiesHoldRequestsBackWithoutTimeouts(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Timeout, r.opts.Retries = 2*quick, 0
	r.opts.MaxMemory = 4 << 20
	c := r.client()
	const rows = 60
	responses := make(chan *Response, rows)
	for _, url := range each(rows, func(i int) string { return r.URL("http", fmt.Sprintf("a%d.test", i), "/pic/a-700000") }) {
		check(t, c.Submit(t.Context(), url, func(response *Response, err error) {
			if err != nil {
				t.Error(err)
				response = &Response{}
			}
			responses <- response
		}))
	}
	until(t, "a spent budget", func() bool { return len(responses) > 1 && c.Stats().Bottleneck == "CPU" })
	time.Sleep(c.Timeout + c.Timeout/4)
	if held := c.memory.held.Load(); held > 5*c.memory.budget || r.Requests() >= rows {
		t.Errorf("%d bytes are held after %d requests", held, r.Requests())
	}
	for range rows {
		response := <-responses
		response.Release()
		response.Release()
	}
	if held := c.memory.held.Load(); held != 0 {
		t.Errorf("%d bytes are still counted", held)
	}
}

func TestSubmitKeepsTheBacklogModest(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	c := r.client()
	c.memory.budget = 1
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	accepted := 0
	for c.Submit(ctx, r.URL("http", fmt.Sprintf("a%d.test", accepted), "/pic/a"), func(*Response, error) {}) == nil {
		accepted++
	}
	if accepted > 2*backlog {
		t.Errorf("took %d rows while nothing could start", accepted)
	}
}

func TestEndlessBodiesShareBoundedMemory(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.opts.MaxBytes = 4 << 20
	r.opts.MaxMemory = 8 << 20
	c := r.client()
	results := fetchAll(t, c, slices.Concat(r.spread("a", 12, "?fault=endless"), r.spread("b", 12, "?fault=bomb"), r.spread("c", 12, "-3000000"))...)
	expect(t, results, tally{row.CauseTooLarge: 24, success: 12})
	if !c.memory.large.TryAcquire(budgets*c.memory.budget) || c.memory.onDisk.Load() != 0 {
		t.Error("some room was never given back")
	}
}

func TestNewNamesTheFlag(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	for _, test := range []struct {
		want string
		opts Options
		env  map[string]string
	}{
		{"--timeout", Options{Timeout: -1}, nil},
		{"--host_rate", Options{HostRate: math.NaN()}, nil},
		{"--allow_addresses", Options{AllowAddresses: []string{"lan"}}, nil},
		{"--block_hosts", Options{BlockHostsFile: "/no/such/file"}, nil},
		{"--header", Options{Headers: []string{"Bearer " + secret}}, nil},
		{"--header", Options{Headers: []string{"A: b\r\nC: " + secret}}, nil},
		{"--header", Options{Headers: []string{"host: " + secret}}, nil},
		{"--user_agent", Options{UserAgent: "a\nb"}, nil},
		{"--user_agent_token", Options{UserAgentToken: "a\nb"}, nil},
		{"HTTPS_PROXY", Options{}, map[string]string{"HTTPS_PROXY": "ftp://me:" + secret + "@proxy.test"}},
		{"SSL_CERT_FILE", Options{}, map[string]string{"SSL_CERT_FILE": "/no/such/file"}},
	} {
		if _, err := newIn(test.env, test.opts); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("want %s and no secret: %v", test.want, err)
		}
	}
}

func TestServerThatSpeaksNoHTTP(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = conn.Write([]byte("220 ready\r\n"))
			_ = conn.(*net.TCPConn).Close()
		}
	})
	expectEach(t, newRig(t, standin.Options{}).client(), map[string]string{url: row.CauseBadResponse})
}
