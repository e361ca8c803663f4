package fetch

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/guard"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
)

// settings is what never changes: the options, checked and filled in, and what
// follows from them.
type settings struct {
	Options
	guard       *guard.Guard
	blocked     optout.Hosts
	blockedURLs optout.URLs
	tags        optout.Tags
	proxies     wire.Proxies
	headers     headers
	trust       *wire.Trust // nil if any certificate will do
}

func newSettings(opts Options) (*settings, error) {
	if err := opts.checkNumbers(); err != nil {
		return nil, err
	}
	opts.Timeout = min(cmp.Or(opts.Timeout, 10*time.Second), 30*24*time.Hour) // multiples must not overflow
	opts.MaxBytes = cmp.Or(opts.MaxBytes, 64<<20)
	opts.Cores = cmp.Or(opts.Cores, runtime.GOMAXPROCS(0))
	opts.TempDir = cmp.Or(opts.TempDir, os.TempDir())
	s := &settings{Options: opts}
	var err error
	s.guard, err = guard.New(opts.AllowAddresses)
	if err != nil {
		return nil, fmt.Errorf("--allow_addresses: %w", err)
	}
	s.blocked, err = optout.ReadHosts(opts.BlockHostsFile)
	if err != nil {
		return nil, fmt.Errorf("--block_hosts: %w", err)
	}
	s.blockedURLs, err = optout.ReadURLs(opts.BlockURLsFile)
	if err != nil {
		return nil, fmt.Errorf("--block_urls: %w", err)
	}
	s.headers, err = newHeaders(opts)
	if err != nil {
		return nil, err
	}
	if !opts.IgnoreCertificate {
		s.trust, err = wire.NewTrust(os.Getenv("SSL_CERT_FILE"))
		if err != nil {
			return nil, fmt.Errorf("SSL_CERT_FILE: %w; correct or unset it", err)
		}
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

func (s *settings) newDialer() *wire.Dialer {
	dialer := wire.NewDialer(s.trust, s.guard.Allows)
	dialer.UserAgent = s.headers.agent
	if s.Bandwidth > 0 {
		dialer.Bandwidth = rate.NewLimiter(rate.Limit(s.Bandwidth), burstFor(float64(s.Bandwidth)))
	}
	return dialer
}

func (s *settings) policySettings() policy.Settings {
	return policy.Settings{
		Caps:    policy.Caps{RequestsPerSecond: s.RequestsPerSecond, HostRate: s.HostRate, Bandwidth: float64(s.Bandwidth)},
		Timeout: s.Timeout, Retries: s.Retries, Cores: s.Cores,
		MaxInFlight: s.MaxInFlight, MaxSockets: s.MaxSockets, HostConcurrency: s.HostConcurrency,
		Wikimedia: !s.IgnoreWikimediaLimits, Shared: s.Shared, Again: s.Again, Slow: s.Slow, AssumeOnline: s.AssumeOnline, Proxy: s.wayTo,
	}
}

func (s *settings) wayTo(u weburl.URL) (policy.Way, weburl.URL) {
	proxy := s.proxies.For(u)
	switch {
	case proxy == nil:
		return policy.Direct, u
	case proxy.Relays(u.Origin):
		return policy.Relay, proxy.URL
	}
	return policy.Tunnel, proxy.URL
}
