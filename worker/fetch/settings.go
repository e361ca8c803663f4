package fetch

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/guard"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// settings is what never changes: the options, checked and filled in, and what
// follows from them. Waits that are not here are multiples of Timeout.
type settings struct {
	Options
	guard   *guard.Guard
	blocked optout.Hosts
	tags    optout.Tags
	proxies wire.Proxies
	headers headers

	backlog    int // runnable rows: about half a second's work, in which DNS can answer
	maxWaiting int // all waiting rows, each of which costs its caller memory too
	maxSockets int // for rows; a few more are kept for probes
	maxIdle    int // an idle TLS connection holds about 60 KB
	hostMost   int // enough for one CDN, a quarter of a second away, to keep the cores busy

	patience      time.Duration // with an outage: a router or a proxy restarts in less
	firstPatience time.Duration // if nothing ever worked, which is more likely a missing proxy
}

func newSettings(opts Options) (*settings, error) {
	if err := opts.checkNumbers(); err != nil {
		return nil, err
	}
	opts.Timeout = min(cmp.Or(opts.Timeout, 10*time.Second), 365*24*time.Hour) // multiples must not overflow
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 64<<20)
	opts.Cores = cmp.Or(opts.Cores, runtime.GOMAXPROCS(0))
	s := &settings{
		Options:    opts,
		backlog:    256 * max(opts.Cores, 2),
		maxWaiting: 50_000 + 2_000*opts.Cores,
		maxSockets: max(cmp.Or(opts.MaxSockets, math.MaxInt32)-maxProbes, 1),
		maxIdle:    min(128*max(opts.Cores, 2), 4096),
		hostMost:   cmp.Or(opts.HostConcurrency, min(128*opts.Cores, 1024)),

		patience: 3 * time.Minute, firstPatience: 20 * time.Second,
	}
	var err error
	if s.guard, err = guard.New(opts.AllowAddresses); err != nil {
		return nil, fmt.Errorf("--allow_addresses: %w", err)
	}
	if opts.BlockHostsFile != "" {
		if s.blocked, err = optout.ReadHosts(opts.BlockHostsFile); err != nil {
			return nil, fmt.Errorf("--block_hosts: %w", err)
		}
	}
	if s.headers, err = newHeaders(opts); err != nil {
		return nil, err
	}
	// Sites that opted out of img2dataset mean us too.
	s.tags.Agents = []string{"img2dataset", "img2dataset-go"}
	if token := strings.ToLower(strings.TrimSpace(opts.UserAgentToken)); token != "" {
		s.tags.Agents = append(s.tags.Agents, token, cmp.Or(optout.ProductName(token), token))
	}
	for _, directive := range opts.DisallowedDirectives {
		s.tags.Directives = append(s.tags.Directives, strings.ToLower(strings.TrimSpace(directive)))
	}
	s.proxies, err = wire.ProxiesFromEnvironment()
	return s, err
}

func (o Options) checkNumbers() error {
	for _, number := range []struct {
		name  string
		value float64
	}{
		{"--timeout", o.Timeout.Seconds()}, {"--retries", float64(o.Retries)}, {"--max_bytes", float64(o.MaxBytes)},
		{"--thread_count", float64(o.MaxInFlight)}, {"--processes_count", float64(o.Cores)}, {"MaxSockets", float64(o.MaxSockets)},
		{"--max_requests_per_second", o.RequestsPerSecond}, {"--host_rate", o.HostRate},
		{"--max_bandwidth", float64(o.Bandwidth)}, {"--host_concurrency", float64(o.HostConcurrency)},
	} {
		if number.value < 0 || math.IsNaN(number.value) {
			return fmt.Errorf("%s is %v, but must be 0 or more", number.name, number.value)
		}
	}
	return nil
}

func (c *Client) newDialer() (*wire.Dialer, error) {
	var trust *wire.Trust
	if !c.IgnoreCertificate {
		var err error
		if trust, err = wire.NewTrust(os.Getenv("SSL_CERT_FILE")); err != nil {
			return nil, fmt.Errorf("SSL_CERT_FILE: %w; correct or unset it", err)
		}
	}
	dialer := wire.NewDialer(trust, func(addr netip.Addr, local bool) bool {
		allowed := c.guard.Allows(addr, local)
		if allowed && !c.passed.Load() {
			c.passed.Store(true)
		}
		return allowed
	})
	dialer.UserAgent = c.headers.agent
	if c.Bandwidth > 0 {
		burst := min(max(c.Bandwidth/20, 1024), 1<<20) // what 50 ms allow
		dialer.Bandwidth = rate.NewLimiter(rate.Limit(c.Bandwidth), int(burst))
	}
	return dialer, nil
}
