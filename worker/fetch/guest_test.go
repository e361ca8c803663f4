package fetch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

// hostsFile is a Resolver that knows only what it is given.
type hostsFile map[string]string

func (h hostsFile) Check(context.Context) error { return nil }

func (h hostsFile) LookupHost(_ context.Context, host string) ([]netip.Addr, error) {
	var addrs []netip.Addr
	for addr := range strings.FieldsSeq(h[host]) {
		addrs = append(addrs, netip.MustParseAddr(addr))
	}
	if addrs == nil {
		return nil, resolver.ErrNotFound
	}
	return addrs, nil
}

// intercept has fail decide on each dial first. Where it returns nil, the
// connection goes to 127.0.0.1, whatever address was asked for.
func intercept(c *Client, fail func(to netip.AddrPort) error) {
	connect := c.dialer.Connect
	c.dialer.Connect = func(ctx context.Context, to netip.AddrPort, deadline time.Time) (*net.TCPConn, error) {
		if err := fail(to); err != nil {
			return nil, err
		}
		return connect(ctx, netip.AddrPortFrom(weburl.Loopback()[0], to.Port()), deadline)
	}
}

func TestGuard(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.AllowAddresses = []string{"localhost"}
	r.opts.Resolver = hostsFile{"public.test": "192.0.2.1", "mixed.test": "10.0.0.1 192.0.2.2", "inside.test": "10.0.0.1", "rebound.test": "127.0.0.1", "six.test": "::ffff:10.0.0.1"}
	c := r.client()
	intercept(c, func(to netip.AddrPort) error {
		if addr := to.Addr(); !addr.IsLoopback() && !netip.MustParsePrefix("192.0.2.0/24").Contains(addr) {
			t.Errorf("%v was dialled", to)
			return syscall.EPERM
		}
		return nil
	})
	at := func(host string) string { return r.URL("http", host, "/pic/a") }
	expectEach(t, c, map[string]string{at("localhost"): success, at("127.0.0.1"): success}) // leaves idle connections
	expectEach(t, c, map[string]string{
		at("public.test"):  success,
		at("mixed.test"):   success,
		at("inside.test"):  row.CauseGuard,
		at("rebound.test"): row.CauseGuard,
		at("six.test"):     row.CauseGuard,
		at("10.0.0.1"):     row.CauseGuard,
		at("0xa000001"):    row.CauseGuard,

		r.URL("http", "localhost", redirect(at("127.0.0.1"))):     success,
		r.URL("http", "localhost", redirect(at("10.0.0.1"))):      row.CauseGuard,
		r.URL("http", "public.test", redirect(at("localhost"))):   row.CauseGuard,
		r.URL("http", "public.test", redirect(at("127.0.0.1"))):   row.CauseGuard,
		r.URL("http", "public.test", redirect(at("inside.test"))): row.CauseGuard,
	})
}

func TestGuardThatRefusesEveryRowStopsTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.AllowAddresses = nil
	urls := append(r.spread("a", 20, ""), r.URL("http", "localhost", "/pic/a"))
	expectStopped(t, fetchAll(t, r.client(), urls...), "--allow_addresses")
	if r.Requests() != 0 {
		t.Errorf("%d requests were made", r.Requests())
	}

	r.opts.AllowAddresses = []string{"localhost"}
	expect(t, fetchAll(t, r.client(), urls...), tally{row.CauseGuard: 20, success: 1})
}

func TestOtherAddressesAreTried(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Retries, r.opts.Resolver = 0, hostsFile{"a.test": "127.0.1.1 127.0.1.2 127.0.1.3"}
	c := r.client()
	var failures atomic.Int64
	intercept(c, func(to netip.AddrPort) error {
		if to.Addr().As4()[3] == 3 {
			return nil
		}
		return []error{syscall.ETIMEDOUT, syscall.ECONNREFUSED}[failures.Add(1)%2]
	})
	for _, url := range r.on("a.test", 3, "?header=Connection:close") {
		expectEach(t, c, map[string]string{url: success})
	}
	if failures.Load() != 2 {
		t.Errorf("dead addresses were tried %d times", failures.Load())
	}
}

func TestCredentialsWithNoHostsRefuseASecond(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Headers = []string{"Authorization: secret"}
	client := r.client()
	expect(t, fetchAll(t, client, r.URL("http", "a.test", "/pic/a")), tally{success: 1})
	err := client.Submit(t.Context(), r.URL("http", "b.test", "/pic/b"), func(*Response, error) {})
	if !errors.Is(err, trust.ErrWhichHosts) || r.Header("/pic/a").Get("Authorization") != "secret" {
		t.Errorf("got %v, after %v", err, r.Header("/pic/a"))
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Version, r.opts.UserAgentToken = "1.2", "MyBot"
	r.opts.Headers = []string{"x-api-key: secret", "Cookie: a=b", "Referer: https://me.test/"}
	r.opts.HeaderHosts = []string{"a.test", "b.test"}
	withUser := func(url string) string { return strings.Replace(url, "://", "://me:p%40ss@", 1) }
	results := fetchAll(t, r.client(),
		withUser(r.URL("https", "a.test", redirect(r.URL("https", "a.test", "/pic/same")))),
		withUser(r.URL("https", "a.test", redirect(r.URL("https", "b.test", "/pic/other")))),
		withUser(r.URL("https", "a.test", redirect(r.URL("http", "a.test", "/pic/plain")))),
		withUser(r.URL("https", "a.test", redirect(r.URL("https", "b.test", redirect(r.URL("https", "a.test", "/pic/back")))))),
		r.URL("http", "c.test", "/pic/stranger"),
		r.URL("http", "c.test", "/pic/a?header=X-Robots-Tag:mybot:noai"))
	expect(t, results, tally{success: 5, row.CauseOptOut: 1})
	if strings.Contains(results[0].FinalURL, "@") {
		t.Errorf("%s holds the password", results[0].FinalURL)
	}
	for path, want := range map[string]string{"/pic/same": "secreta=bBasic bWU6cEBzcw==", "/pic/other": "", "/pic/plain": "", "/pic/back": "", "/pic/stranger": ""} {
		h := r.Header(path)
		if h.Get("X-Api-Key")+h.Get("Cookie")+h.Get("Authorization") != want ||
			h.Get("Referer") == "" || h.Get("User-Agent") != "Mozilla/5.0 (compatible; MyBot; img2dataset-go/1.2)" {
			t.Errorf("%s got %v", path, h)
		}
	}
}

func TestBlockedHostsAreNeverLookedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.BlockHostsFile = writeFile(t, "hosts.txt", "bad.test\n")
	bad := r.URL("http", "img.BAD.test.", "/pic/a")
	expectEach(t, r.client(), map[string]string{bad: row.CauseBlocked, r.URL("http", "127.0.0.1", redirect(bad)): row.CauseBlocked})
	if r.DNSQueries() != 0 {
		t.Errorf("%d DNS queries", r.DNSQueries())
	}
}

func TestRobotsTxt(t *testing.T) {
	t.Parallel()
	var asked, trespassed atomic.Int64
	site := func(robots http.HandlerFunc) string {
		return serve(t, func(w http.ResponseWriter, request *http.Request) {
			switch {
			case request.URL.Path == "/robots.txt":
				robots(w, request)
			case strings.HasPrefix(request.URL.Path, "/private"):
				trespassed.Add(1)
			case request.URL.Path == "/moved":
				http.Redirect(w, request, "/private", http.StatusFound)
			default:
				fmt.Fprint(w, "picture")
			}
		})
	}
	strict := site(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("X-Robots-Tag", "noindex")
		fmt.Fprint(w, "User-agent: img2dataset\nDisallow: /private\n", strings.Repeat("# padding\n", 100_000))
	})
	moved := site(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, strict+"/robots.txt", http.StatusMovedPermanently)
	})
	page := site(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "User-agent: *\nDisallow: /private\n")
	})
	broken := site(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })

	r := newRig(t, standin.Options{})
	r.opts.RespectRobotsTxt = true
	want := map[string]string{
		strict + "/private/a": row.CauseRobots, strict + "/moved": row.CauseRobots,
		page + "/a": success, page + "/private": row.CauseRobots,
		moved + "/a": success, moved + "/private": row.CauseRobots,
		site(http.NotFound) + "/a": success, broken + "/private": row.CauseRobotsDown,
		r.URL("http", "dead.test", "/pic/a"): row.CauseNoHost,
	}
	for i := range 50 {
		want[fmt.Sprintf("%s/%d", strict, i)] = success
	}
	expectEach(t, r.client(), want)
	if asked.Load() != 2 || trespassed.Load() != 0 {
		t.Errorf("robots.txt was fetched %d times for two hosts, and ignored %d times", asked.Load(), trespassed.Load())
	}
}

func TestHostThatAllowsFortyRequestsASecond(t *testing.T) {
	t.Parallel()
	for _, query := range []string{"?rate=40", "?rate=40&retry_after=1", "?rate=40&delay=250ms"} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standin.Options{})
			const rows = 240
			results := fetchAll(t, r.client(), slices.Concat(r.on("limited.test", rows, query), r.on("healthy.test", 20, ""))...)
			expect(t, results, tally{success: rows + 20})
			if r.Refusals() >= rows { // the policy's tests hold the close bound, in virtual time
				t.Errorf("%d refusals for %d rows", r.Refusals(), rows)
			}
			if last := slices.MaxFunc(results, func(a, b result) int { return a.order - b.order }); !strings.Contains(last.FinalURL, "limited") {
				t.Error("the healthy host's rows waited for the limited one's")
			}
		})
	}
}

func TestSlowHostHoldsUpNoOther(t *testing.T) {
	r := newRig(t, standin.Options{})
	r.opts.Timeout = time.Hour
	c := r.client()
	slow := slices.Concat(r.on("hangs.test", 3*backlog, "?fault=hang"), r.on("pauses.test", 3*backlog, "?status=429&retry_after=3000"))
	for _, url := range slow {
		check(t, c.Submit(t.Context(), url, func(*Response, error) {}))
	}
	expect(t, fetchAll(t, c, r.spread("a", 20, "")...), tally{success: 20})
	const stalledMost = 32
	if stats := c.Stats(); stats.InFlight > stalledMost || stats.Bottleneck != "a slow host" || r.Requests() > 20+2*stalledMost {
		t.Errorf("%+v after %d requests", stats, r.Requests())
	}
}

func TestHostsThatOnlyRefuseOrHangAreGivenUp(t *testing.T) {
	t.Parallel()
	for query, cause := range map[string]string{
		"?status=429": row.CauseHostRefuses, "?status=503&retry_after=3600": row.CauseHostRefuses, "?fault=hang": row.CauseHostSilent,
	} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standin.Options{})
			r.opts.Timeout = quick
			const rows = 2000
			counts := count(fetchAll(t, r.client(), append(r.on("a.test", 1, ""), r.on("b.test", rows, query)...)...))
			if counts[success] != 1 || counts[cause] < rows*3/4 || r.Requests() > rows/4 {
				t.Errorf("%v after %d requests", counts, r.Requests())
			}
			for cause := range counts {
				if cause != success && !row.Explain(cause).Retryable {
					t.Errorf("%q is not retryable", cause)
				}
			}
		})
	}
}

// A few bad URLs say nothing about their host.
func TestBadRowsCostNoOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Timeout = 2 * quick
	c := r.client()
	urls := append(r.on("a.test", 6, "?fault=hang"), r.on("a.test", 600, "")...)
	for i := 100; i < len(urls); i += 100 {
		urls[i] += "?status=503"
	}
	expect(t, fetchAll(t, c, urls...), tally{success: 594, row.CauseTimeout: 6, "HTTP Error 503: Service Unavailable": 6})
}

// Each share becomes 20 rows a second. One that did not rise would never finish.
func TestRateLimitsFollowTheWorkers(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		opts   Options
		before int
	}{
		"requests rise":   {Options{RequestsPerSecond: 40}, 2000},
		"host rises":      {Options{HostRate: 40}, 2000},
		"bandwidth rises": {Options{Bandwidth: 2_000_000}, 2000},
		"requests fall":   {Options{RequestsPerSecond: 40}, 1},
		"host falls":      {Options{HostRate: 40}, 1},
		"bandwidth falls": {Options{Bandwidth: 2_000_000}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standin.Options{})
			test.opts.Timeout, test.opts.AllowAddresses = time.Minute, r.opts.AllowAddresses
			r.opts = test.opts
			c := r.client()
			for _, workers := range []int{test.before, 2} {
				latest := census.Census{Author: "0", Workers: map[string]int{}}
				for id := range workers {
					latest.Workers[fmt.Sprint(id)] = 1
				}
				c.Follow(latest, "0")
			}
			start := time.Now()
			expect(t, fetchAll(t, c, r.on("a.test", 20, "-50000")...), tally{success: 20})
			if took := time.Since(start); took < 850*time.Millisecond {
				t.Errorf("took only %v", took)
			}
		})
	}
}

func TestRateLimitsHold(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]Options{"requests": {RequestsPerSecond: 20}, "host": {HostRate: 20}, "bandwidth": {Bandwidth: 1_000_000}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, standin.Options{})
			// The rows take longer than the timeout, which must not count our own waits.
			opts.Timeout, opts.AllowAddresses = 2*quick, r.opts.AllowAddresses
			r.opts = opts
			start := time.Now()
			expect(t, fetchAll(t, r.client(), r.on("a.test", 50, "-50000")...), tally{success: 50})
			if took := time.Since(start); took < 2400*time.Millisecond {
				t.Errorf("took only %v", took)
			}
		})
	}
}
