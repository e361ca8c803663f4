package fetch

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// strict returns a rig that allows no retry, which could hide a row that was
// wrongly blamed, and whose resolver soon notices that DNS is away.
func strict(t *testing.T) *rig {
	r := newRig(t, standin.Options{})
	r.dnsTimeout, r.opts.Retries = quick, 0
	return r
}

func TestOutageLosesNoRow(t *testing.T) {
	t.Parallel()
	for name, list := range map[string]func(r *rig) []string{
		"a crawl":       func(r *rig) []string { return r.spread("b", 40, "?delay=1s") },
		"one host":      func(r *rig) []string { return r.on("a.test", 200, "?delay=50ms") },
		"inside bodies": func(r *rig) []string { return r.on("a.test", 3, "-100000?speed=100000") },
	} {
		for _, route := range []string{"direct", "proxy"} {
			t.Run(name+" "+route, func(t *testing.T) {
				t.Parallel()
				r := strict(t)
				if route == "proxy" {
					r.env["ALL_PROXY"] = r.ProxyURL()
				}
				c := r.client()
				expect(t, fetchAll(t, c, r.on("a.test", 1, "")...), tally{success: 1})
				urls := list(r)
				wait := begin(t.Context(), t, c, urls...)
				until(t, "requests", func() bool { return r.Requests() > 3 })
				r.SetDown(true)
				until(t, "a pause", func() bool { return r.noticed("pausing") })
				time.Sleep(2 * quick)
				r.SetDown(false)
				expect(t, wait(), tally{success: len(urls)})
			})
		}
	}
}

func TestOutageFromTheStart(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := strict(t)
	r.SetDown(true)
	c := r.client()
	c.policy.FirstPatience = quick
	expectStopped(t, fetchAll(t, c, r.spread("a", 30, "")...), "--dns_servers")

	c = r.client()
	c.policy.FirstPatience, r.notices = never, nil
	wait := begin(t.Context(), t, c, r.spread("a", 30, "")...)
	until(t, "a pause", func() bool { return r.noticed("pausing") })
	if bottleneck := c.Stats().Bottleneck; bottleneck != "DNS" {
		t.Errorf("waiting for %q", bottleneck)
	}
	r.SetDown(false)
	expect(t, wait(), tally{success: 30})
}

func TestOutageThatLastsStopsTheRun(t *testing.T) {
	t.Parallel()
	r := strict(t)
	c := r.client()
	c.policy.Patience = quick
	c.policy.FirstPatience = quick
	expect(t, fetchAll(t, c, r.on("a.test", 1, "")...), tally{success: 1})
	r.SetDown(true)
	expectStopped(t, fetchAll(t, c, r.on("a.test", 2, "")...), "no host has answered")
	if err := c.Submit(t.Context(), "", nil); err == nil {
		t.Error("a stopped client took a row")
	}
}

// DNS works, as on many compute nodes, but nothing else does.
func TestClosedNetwork(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		err   error
		hosts int
	}{{syscall.ENETUNREACH, 1}, {os.ErrDeadlineExceeded, 3}, {syscall.ECONNREFUSED, 20}} {
		t.Run(test.err.Error(), func(t *testing.T) {
			t.Parallel()
			r := strict(t)
			hosts := hostsFile{}
			urls := each(test.hosts, func(i int) string {
				hosts[fmt.Sprintf("a%d.test", i)] = "192.0.2.1"
				return r.URL("http", fmt.Sprintf("a%d.test", i), "/pic/a")
			})
			r.opts.Resolver = hosts
			var open atomic.Bool
			client := func(patience time.Duration) *Client {
				c := r.client()
				c.policy.FirstPatience = patience
				intercept(c, func(netip.AddrPort) error {
					if open.Load() {
						return nil
					}
					return test.err
				})
				return c
			}
			expectStopped(t, fetchAll(t, client(quick/2), urls...), "HTTP_PROXY")

			c := client(never)
			wait := begin(t.Context(), t, c, urls...)
			until(t, "a pause", func() bool { return c.Stats().Bottleneck == "the network" })
			open.Store(true)
			expect(t, wait(), tally{success: len(urls)})
		})
	}
}

// The network swallows requests, and is back before its control has failed.
func TestOutageShorterThanTheTimeout(t *testing.T) {
	t.Parallel()
	var asked, back atomic.Int64
	url := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if asked.Add(1) == 2 {
			back.Store(time.Now().Add(quick * 3 / 2).UnixNano())
		}
		if time.Now().UnixNano() < back.Load() {
			<-request.Context().Done()
		}
		fmt.Fprint(w, "picture")
	})
	r := strict(t)
	r.opts.Timeout = 2 * quick
	c := r.client()
	for range 2 {
		expect(t, fetchAll(t, c, url), tally{success: 1})
	}
}

func TestDeadLinksAreNoOutage(t *testing.T) {
	t.Parallel()
	refusing := func(n int) []string {
		return each(n, func(i int) string { return closedPort(fmt.Sprintf("a%d.test", i)) })
	}
	for name, test := range map[string]func(r *rig) ([]string, tally){
		"a few names": func(r *rig) ([]string, tally) { return r.spread("dead", 19, ""), tally{row.CauseNoHost: 19} },
		"many names, and one that works": func(r *rig) ([]string, tally) {
			return append(r.spread("dead", 50, ""), r.on("a.test", 1, "")...), tally{row.CauseNoHost: 50, success: 1}
		},
		"many names, assumed online": func(r *rig) ([]string, tally) {
			r.opts.AssumeOnline = true
			return r.spread("dead", 50, ""), tally{row.CauseNoHost: 50}
		},
		"one host": func(*rig) ([]string, tally) {
			return slices.Repeat(refusing(1), 25), tally{row.CauseRefused: 25}
		},
		"no answer at all": func(r *rig) ([]string, tally) {
			return slices.Concat(r.spread("dead", 5, ""), r.spread("servfail", 5, ""), refusing(5), r.spread("b", 2, "?fault=hang")),
				tally{row.CauseNoHost: 5, row.CauseDNSFailure: 5, row.CauseRefused: 5, row.CauseTimeout: 2}
		},
		"one answer, at the end": func(r *rig) ([]string, tally) {
			return append(refusing(100), r.URL("http", "b.test", "/gone")), tally{row.CauseRefused: 100, row.HTTPCause(404): 1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := strict(t)
			r.opts.Timeout, r.dnsTimeout = 2*quick, 0
			urls, want := test(r)
			expect(t, fetchAll(t, r.client(), urls...), want)
		})
	}
	t.Run("the rest of an earlier run", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, standin.Options{})
		c := r.client()
		c.AddControl(closedPort("died.test"))
		c.AddControl(r.URL("https", "b.test", "/pic/a"))
		expect(t, fetchAll(t, c, refusing(100)...), tally{row.CauseRefused: 100})
	})
}

func TestControlThatDiesIsNoOutage(t *testing.T) {
	t.Parallel()
	r := strict(t)
	r.opts.Resolver = hostsFile{"a.test": "127.0.1.1", "b.test": "127.0.1.2"}
	c := r.client()
	var died atomic.Bool
	intercept(c, func(to netip.AddrPort) error {
		if died.Load() && to.Addr().As4()[3] == 1 {
			return syscall.ECONNREFUSED
		}
		return nil
	})
	expect(t, fetchAll(t, c, r.on("a.test", 1, "?header=Connection:close")...), tally{success: 1})
	died.Store(true)
	wait := begin(t.Context(), t, c, r.on("a.test", 3, "")...)
	until(t, "a pause", func() bool { return r.noticed("pausing") })
	// The only other host is slow, and must serve as a control all the same.
	expect(t, fetchAll(t, c, r.on("b.test", 3, "?delay=200ms")...), tally{success: 3})
	expect(t, wait(), tally{row.CauseRefused: 3})
}
