package fetch

import (
	"bufio"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// peakOn fetches rows from one distant host, and returns the most that it had open.
func peakOn(t *testing.T, opts Options, rows int) int {
	t.Helper()
	var open gauge
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		open.add(1)
		defer open.add(-1)
		time.Sleep(200 * time.Millisecond)
		fmt.Fprint(w, "picture")
	})
	opts.AllowAddresses, opts.Cores = []string{"localhost"}, 2
	c, err := newIn(nil, opts)
	check(t, err)
	defer c.Close()
	expect(t, fetchAll(t, c, slices.Repeat([]string{url}, rows)...), tally{success: rows})
	return open.peak()
}

func TestConcurrencyFitsTheHost(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name              string
		opts              Options
		rows, least, most int
	}{
		{"a CDN", Options{}, 600, 64, 256},
		{"host_concurrency", Options{HostConcurrency: 2}, 8, 2, 2},
		{"thread_count", Options{MaxInFlight: 3}, 12, 3, 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			if peak := peakOn(t, test.opts, test.rows); peak < test.least || peak > test.most {
				t.Errorf("%d requests at once, want %d to %d", peak, test.least, test.most)
			}
		})
	}
}

func TestPythonsServerLosesNoRow(t *testing.T) {
	dir := filepath.Dir(writeFile(t, "a.jpg", string(picture("a-100000"))))
	server := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-u", "-m", "http.server", "-b", "127.0.0.1", "-d", dir, "0")
	out, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	var port int
	_, err = fmt.Fscanf(bufio.NewReader(out), "Serving HTTP on 127.0.0.1 port %d", &port)
	check(t, err)
	r := newRig(t, standin.Options{})
	r.opts.Retries, r.opts.Cores = 0, 64
	expect(t, fetchAll(t, r.client(), slices.Repeat([]string{fmt.Sprintf("http://127.0.0.1:%d/a.jpg", port)}, 1000)...), tally{success: 1000})
}

func TestPoorDNSLosesNoRow(t *testing.T) {
	t.Parallel()
	for name, web := range map[string]standin.Options{"drops 20%": {DNSDrop: 0.2}, "allows 200 a second": {DNSRate: 200}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, web)
			urls := each(600, func(i int) string { return r.URL("http", fmt.Sprintf("a%d.test", i), "/pic/a") })
			expect(t, fetchAll(t, r.client(), urls...), tally{success: len(urls)})
		})
	}
}

// At first each body gets less than the least speed, and needs over two timeouts.
func TestSharedLinkLosesFewRows(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := newRig(t, standin.Options{Bandwidth: 1_000_000})
	r.opts.Timeout, r.opts.Retries = 2*quick, 0
	urls := each(300, func(i int) string { return r.URL("http", fmt.Sprintf("a%d.test", i/2), "/pic/a-20000") })
	if counts := count(fetchAll(t, r.client(), urls...)); counts[success] < len(urls)*99/100 {
		t.Error(counts)
	}
}

// The rows are fetched by a process of its own, so that the limit spares the web.
func TestFewDescriptorsLoseNoRow(t *testing.T) {
	t.Parallel()
	const child = "FETCH_TEST_URL"
	if url := os.Getenv(child); url != "" {
		check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
		hosts := hostsFile{}
		urls := each(300, func(i int) string {
			hosts[fmt.Sprintf("a%d.test", i)] = "127.0.0.1"
			return strings.Replace(url, "HOST", fmt.Sprint("a", i), 1)
		})
		for _, sockets := range []int{40, 0} { // told the limit, and left to find it
			c, err := newIn(nil, Options{Resolver: hosts, AllowAddresses: []string{"private"}, MaxSockets: sockets, Cores: 2})
			check(t, err)
			expect(t, fetchAll(t, c, urls...), tally{success: len(urls)})
			c.Close()
			if ranShort := c.Stats().Requests > int64(len(urls)); ranShort != (sockets == 0) {
				t.Errorf("with MaxSockets %d, ran out: %v", sockets, ranShort)
			}
		}
		return
	}
	r := newRig(t, standin.Options{})
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"="+r.URL("http", "HOST.test", "/pic/a?delay=50ms"))
	if out, err := cmd.CombinedOutput(); err != nil || r.Requests() < 600 {
		t.Errorf("%v after %d requests\n%s", err, r.Requests(), out)
	}
}

func TestPortExhaustionFailsNoRow(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := newRig(t, standin.Options{})
	r.opts.Retries = 0
	var dials atomic.Int64
	c := r.client()
	intercept(c, func(netip.AddrPort) error {
		if dials.Add(1) <= 25 {
			return syscall.EADDRNOTAVAIL
		}
		return nil
	})
	expect(t, fetchAll(t, c, r.spread("a", 20, "")...), tally{success: 20})

	c = r.client()
	c.policy.FirstPatience = quick / 2
	intercept(c, func(netip.AddrPort) error { return syscall.EMFILE })
	expectStopped(t, fetchAll(t, c, r.spread("a", 20, "")...), "ulimit -n")
}

func TestHostsAreForgotten(t *testing.T) {
	testenv.Slow(t)
	c, err := newIn(nil, Options{Resolver: hostsFile{}, AssumeOnline: true})
	check(t, err)
	defer c.Close()
	const rows = 20_000
	expect(t, fetchAll(t, c, each(rows, func(i int) string { return fmt.Sprintf("http://a%d.test/", i) })...), tally{row.CauseNoHost: rows})
	until(t, "a small table", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.policy.Status(false).Hosts < rows/4
	})
}

// BenchmarkFetch includes the servers' work, which a profile tells apart.
func BenchmarkFetch(b *testing.B) {
	body := picture("a-110000")
	for name, url := range map[string]func(r *rig, i int) string{
		"one host": func(r *rig, _ int) string { return r.URL("http", "a.test", "/pic/a") },
		"crawl": func(r *rig, i int) string {
			return r.URL("https", fmt.Sprintf("a%d.test", i/2), "/pic/a?delay=250ms")
		},
	} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, standin.Options{Picture: func(string) []byte { return body }})
			c := r.client()
			var rows sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			rows.Add(b.N)
			for i := range b.N {
				check(b, c.Submit(b.Context(), url(r, i), func(response *Response, err error) {
					defer rows.Done()
					if err != nil {
						b.Error(err)
					} else {
						response.Release()
					}
				}))
			}
			c.Drain()
			rows.Wait()
		})
	}
}
