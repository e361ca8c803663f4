package fetch

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) {
	// Most tests wait for a timeout or a rate, so more of them fit than there are cores.
	// Those that keep a core busy are not parallel, lest they cause timeouts in others.
	testing.Init()
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m)
}

const (
	success = "success"
	// quick stands in for the default timeout where a test has to sit it out.
	quick = time.Second
	// backlog is how many rows a client with two cores takes before any can start.
	backlog = 512
	// never bounds a test that has gone wrong.
	never = 2 * time.Minute
)

// environment is held while variables are set for New, so that tests can be parallel.
var environment sync.Mutex

// rig is a stand-in web, and the options of a client for it.
type rig struct {
	*standin.Web
	t          testing.TB
	opts       Options
	env        map[string]string
	dnsTimeout time.Duration

	mu      sync.Mutex
	notices []string
}

// picture is the body of /pic/NAME: the name repeated, to the size after a hyphen if it has one.
func picture(name string) []byte {
	size := 2000
	if _, digits, ok := strings.Cut(name, "-"); ok {
		size, _ = strconv.Atoi(digits)
	}
	return bytes.Repeat([]byte(name), size/len(name)+1)[:size]
}

func newRig(t testing.TB, web standin.Options) *rig {
	t.Helper()
	if web.Picture == nil {
		web.Picture = picture
	}
	w, err := standin.Start(web)
	check(t, err)
	t.Cleanup(w.Close)
	r := &rig{Web: w, t: t, env: map[string]string{"SSL_CERT_FILE": writeFile(t, "ca.pem", string(w.CAPEM()))}}
	r.opts = Options{
		Retries: 1, Cores: 2, AllowAddresses: []string{"127.0.0.0/8"}, DisallowedDirectives: []string{"noai", "noindex"},
		Notify: func(message string) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.notices = append(r.notices, message)
		},
	}
	return r
}

func (r *rig) noticed(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(strings.Join(r.notices, "\n"), text)
}

func (r *rig) client() *Client {
	r.t.Helper()
	opts := r.opts
	if opts.Resolver == nil {
		dns, err := resolver.New(resolver.Options{Servers: []string{r.DNSAddr()}, HostsFile: os.DevNull, ResolvConf: os.DevNull, Timeout: r.dnsTimeout})
		check(r.t, err)
		r.t.Cleanup(func() { _ = dns.Close() })
		opts.Resolver = dns
	}
	c, err := newIn(r.env, opts)
	check(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

func newIn(env map[string]string, opts Options) (*Client, error) {
	environment.Lock()
	defer environment.Unlock()
	for _, name := range []string{"SSL_CERT_FILE", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		defer os.Unsetenv(name) //nolint:errcheck // the name is valid
		if err := errors.Join(os.Unsetenv(strings.ToLower(name)), os.Setenv(name, env[name])); err != nil {
			return nil, err
		}
	}
	return New(opts)
}

// spread returns URLs on hosts of their own, every other one over TLS.
func (r *rig) spread(prefix string, n int, query string) []string {
	return each(n, func(i int) string {
		return r.URL([]string{"http", "https"}[i%2], fmt.Sprintf("%s%d.test", prefix, i), fmt.Sprintf("/pic/%s%d%s", prefix, i, query))
	})
}

// on returns URLs on one host.
func (r *rig) on(host string, n int, query string) []string {
	return each(n, func(i int) string { return r.URL("http", host, fmt.Sprintf("/pic/%s%d%s", host, i, query)) })
}

func each(n int, url func(i int) string) []string {
	urls := make([]string, n)
	for i := range urls {
		urls[i] = url(i)
	}
	return urls
}

// serve starts a server on loopback for what the stand-in web does not do.
func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

type result struct {
	Response
	err   error
	order int // among the rows that ended
}

// verdict is "success", a failure's cause, or "no result: " and the error.
func (r result) verdict() string {
	if failure, ok := errors.AsType[*Failure](r.err); ok {
		return failure.Cause
	} else if r.err != nil {
		return "no result: " + r.err.Error()
	}
	return success
}

// begin submits rows and drains. The function that it returns waits for them.
func begin(ctx context.Context, t testing.TB, c *Client, urls ...string) func() []result {
	results := make([]result, len(urls))
	ended := make(chan int, len(urls))
	go func() {
		for i, url := range urls {
			done := func(response *Response, err error) {
				results[i].err = err
				if err == nil {
					results[i].Response = *response
					results[i].Body = bytes.Clone(response.Body)
					response.Release()
				}
				ended <- i
			}
			if err := c.Submit(ctx, url, done); err != nil {
				done(nil, err)
			}
		}
		c.Drain()
	}()
	return func() []result {
		t.Helper()
		giveUp := time.After(never)
		for order := range urls {
			select {
			case i := <-ended:
				results[i].order = order
			case <-giveUp:
				t.Fatalf("only %d of %d rows ended: %+v", order, len(urls), c.Stats())
			}
		}
		return results
	}
}

func fetchAll(t testing.TB, c *Client, urls ...string) []result {
	t.Helper()
	return begin(t.Context(), t, c, urls...)()
}

type tally map[string]int

func count(results []result) tally {
	counts := tally{}
	for _, r := range results {
		counts[r.verdict()]++
	}
	return counts
}

func expect(t testing.TB, results []result, want tally) {
	t.Helper()
	if got := count(results); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// expectEach fetches the URLs together, and compares each one's verdict.
func expectEach(t testing.TB, c *Client, want map[string]string) {
	t.Helper()
	var urls []string
	for url := range want {
		urls = append(urls, url)
	}
	for i, r := range fetchAll(t, c, urls...) {
		if r.verdict() != want[urls[i]] {
			t.Errorf("%.100q: %s, want %s", urls[i], r.verdict(), want[urls[i]])
		}
	}
}

// expectStopped wants no row to have a result, and an error with the given text.
func expectStopped(t testing.TB, results []result, text string) {
	t.Helper()
	for verdict := range count(results) {
		if !strings.HasPrefix(verdict, "no result: ") || !strings.Contains(verdict, text) {
			t.Errorf("%s; want no result, and %q", verdict, text)
		}
	}
}

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > never {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// gauge tracks how many of something there are at once.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
	return g.now
}

func (g *gauge) peak() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.most
}
