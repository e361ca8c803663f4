// Package fetch downloads the rows of a list from the open web: thousands at a
// time, politely, and without blaming a row for trouble on our side.
package fetch

import (
	"context"
	"net/netip"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

// Resolver finds the addresses of hosts. *resolver.Resolver is one. One that caches
// should also have its Refresh method, so that a denial can be checked.
type Resolver interface {
	// LookupHost's error matches resolver.ErrNotFound, ErrTimeout,
	// ErrServerFailure or the context's. Any other is trouble on our side.
	LookupHost(ctx context.Context, host string) ([]netip.Addr, error)
	// Check returns nil if DNS answers at all now.
	Check(ctx context.Context) error
}

// Options configures a Client. A limit of 0 is no limit, unless noted. Proxies
// come from the environment: HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.
type Options struct {
	// Resolver is needed for every host that is not an address or localhost.
	Resolver Resolver
	// Timeout bounds the wait for headers and any stall; 0 means 10 s. A whole
	// request may take six times as long.
	Timeout time.Duration
	// Retries is the number of further tries after a failure that may pass.
	Retries int
	// MaxBytes bounds a body, after decompression too; 0 means 64 MiB.
	MaxBytes int64
	// MaxInFlight caps the number of open requests, which tunes itself.
	MaxInFlight int
	// MaxSockets caps the descriptors held, idle connections included.
	MaxSockets int
	// MaxMemory caps the bytes of bodies, but for one that is larger.
	MaxMemory int64
	// Cores is the number of threads that consume the responses; 0 means
	// GOMAXPROCS. It scales the first concurrency and the memory for bodies.
	Cores int
	// RequestsPerSecond caps the rate of all requests, HostRate that to each host.
	RequestsPerSecond, HostRate float64
	// Bandwidth caps the bytes read per second.
	Bandwidth int64
	// HostConcurrency is the most requests open to one host; 0 tunes itself.
	HostConcurrency int
	// UserAgent replaces the whole header. UserAgentToken is added to the
	// default one, and opt-outs that name it are obeyed.
	UserAgent, UserAgentToken string
	// Contact is an email address or a URL for the User-Agent.
	Contact string
	// Version goes into the default User-Agent.
	Version string
	// Headers are sent with each request, and are written "Name: value".
	Headers []string
	// HeaderHosts alone get those that may be credentials: all but a few such as Referer.
	// Without it they go to the first row's host, and Submit refuses a row of another.
	HeaderHosts []string
	// DisallowedDirectives are the X-Robots-Tag directives that opt a picture out.
	// "tdm-reservation" among them stands for the header of that name.
	DisallowedDirectives []string
	// RespectRobotsTxt obeys each host's robots.txt.
	RespectRobotsTxt bool
	// BlockHostsFile names a file of hosts never to ask, in any format of a list.
	BlockHostsFile string
	// BlockURLsFile names a file of URLs never to ask, or of their MD5 or SHA-256.
	BlockURLsFile string
	// AllowAddresses is what may be dialled besides public addresses:
	// "localhost", "private" and CIDRs.
	AllowAddresses []string
	// AllowLocalFiles reads rows that are paths or file URLs from the disk.
	AllowLocalFiles bool
	// IgnoreCertificate accepts any TLS certificate.
	IgnoreCertificate bool
	// Shared says that other clients ask the same hosts, or did, so that a 403 may be
	// the answer to their load. A census of several implies it, and so does AddControl.
	Shared bool
	// Again says that the rows have failed before, perhaps in a ban that still lasts.
	Again bool
	// Slow has the hosts whose rows an earlier pass put off. They are known to work, and at what pace.
	Slow []census.SlowHost
	// KeepPages delivers web pages and empty bodies, which otherwise fail their rows, once
	// they are known to be no limit's or outage's. Each then costs a second request.
	KeepPages bool
	// TempDir takes large bodies while there is no memory for them; "" is the system's.
	TempDir string
	// IgnoreWikimediaLimits treats Wikimedia's hosts like any other.
	IgnoreWikimediaLimits bool
	// AssumeOnline lets rows fail although nothing has worked yet.
	AssumeOnline bool
	// Explore, if set, is called every few seconds while nothing works. It returns URLs
	// that worked for other clients, and untried ones from elsewhere in the job. One
	// that gives a picture shows that the rows so far are merely dead.
	Explore func(ctx context.Context) (worked, untried []string)
	// Notify, if set, receives rare one-line notices, from any goroutine.
	Notify func(message string)
}

// Stats is a snapshot of a Client's work.
type Stats struct {
	Bytes    int64 // of bodies, as they came over the network
	Requests int64 // redirects and retries included
	InFlight int   // requests open now
	Waiting  int   // rows that are submitted, and neither open nor done
	// Bottleneck is what limits the speed: "CPU", "bandwidth", "DNS",
	// "a slow host", "the rate limit", "the network", or "" if nothing does.
	Bottleneck string
	// Detail names the host or the part of our side that is waited for, and the reason, if there is one.
	Detail string
}
