// Package standin is a small web on loopback, with DNS, HTTP, HTTPS and a
// proxy, any number of host names, and faults on request. Tests, the demo and
// the benchmark share it.
//
// # Host names
//
// Every name under .test resolves to a loopback address, and no other name
// exists. How a name starts picks its behaviour:
//
//	dead      NXDOMAIN
//	servfail  SERVFAIL
//	silent    no DNS reply
//	oldtls    TLS 1.0 with RSA key exchange, and nothing newer
//	badcert   a certificate from an authority that nobody trusts
//	partial   sends no intermediate; its certificate points to /issuer.der on issuers.test
//	h2        offers HTTP/2
//	poolN     N addresses, from 2 to 8, whose order rotates with each DNS reply
//
// A host's certificate is made on first use, and is signed by an intermediate
// under the root of [Web.CAPEM]. A third of the hosts have an RSA-2048 key, the
// rest ECDSA P-256, unless Options.RSA is set.
//
// # URLs
//
// /pic/NAME serves the picture of that name, and any other path is a 404. Query
// parameters compose, and act in this order:
//
//	stale=N            the host's Nth address, from 1, refuses every request
//	cache=1            a URL that gave its picture before does not touch the rate
//	rate=N             the host allows N requests/s, and refuses the rest
//	burst=N            in bursts of N; the default is the rate
//	window=DURATION    or counted in fixed windows of this length
//	ban=DURATION       once past the rate, the host refuses everything for so long
//	refuse=N           a refusal has this status, not 429; a 2xx has an empty body
//	refuse_to=URL      a refusal is a redirect there
//	retry_after=S      a 429 or 503 carries Retry-After: S
//	delay=DURATION     wait before answering
//	header=Name:Value  add a response header; repeatable
//	fail_first=N       503 the first N times for this URL
//	flaky=PERCENT      503 for this share of requests, at random
//	redirect=URL       redirect there, with 302 or the given status
//	status=N           answer with this status and no picture
//	once=1             403 if this URL gave its picture before
//	fault=KIND         see below
//	gzip=1             send the picture with Content-Encoding: gzip
//	speed=BYTES        send the body at this many bytes per second
//
// The faults are:
//
//	hang     no response
//	drip     headers, then ten bytes a second, for ever
//	endless  a body without end, at full speed
//	bomb     1 MiB of gzip that holds 1 GiB
//	loop     a redirect to the same URL
//	cut      half of the promised body, then the connection closes
//	html     a web page with status 200
//	reset    a TCP reset in place of a response
//
// A parameter that cannot be read gives 400.
//
// # The way there
//
// [Options] can narrow the link, make DNS lose queries or say SERVFAIL above a
// rate, and put a NAT in the way that resets new connections above a rate.
package standin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Options shapes a Web. The zero value is a healthy one with small pictures.
type Options struct {
	// Picture returns the bytes of /pic/NAME, or nil for a 404. It is called
	// concurrently. The default is a small JPEG that depends on the name.
	Picture func(name string) []byte
	// OnRequest sees each HTTP request before it is answered, concurrently.
	OnRequest func(*http.Request)

	// Port is that of plain HTTP, for URLs that are the same in every run. The default is a free one.
	Port int

	DNSAddr   string  // where DNS listens; the default is a free port of 127.0.0.1
	DNSDrop   float64 // the share of UDP queries that are dropped at random
	DNSRate   float64 // UDP queries per second, above which they are dropped
	Bandwidth int64   // bytes per second, shared by all bodies

	DNSLimit  Limit // on queries, by UDP and TCP; the rest get SERVFAIL
	ConnLimit Limit // on new connections to all hosts; the rest are accepted and reset

	// RSA gives the authorities RSA-2048 keys, and each host one of its own.
	RSA bool

	// Wildcard listens on every interface, which gives nearly each host an
	// address of its own in 127.0.0.0/8. Set it only inside a network namespace.
	// Without it the hosts share a few addresses.
	Wildcard bool
}

// Web is a running stand-in web. Its methods may be called concurrently.
type Web struct {
	opts      Options
	authority *authority
	link      *rate.Limiter // nil without Options.Bandwidth
	dnsLimit  *limiter
	connLimit *limiter

	plain, secure, proxy *port
	dnsAddr              string
	stops                []func() error

	down                           atomic.Bool
	conns                          sync.Map // the open *conn, as keys
	served                         sync.Map // host, path and query, as keys, for cache and once
	requests, refusals, dnsQueries atomic.Int64

	mu         sync.Mutex
	first      time.Time
	visits     map[string]visit    // by path and query
	attempts   map[string]int      // by host, path and query, for fail_first
	hostLimits map[string]*limiter // by host, for rate
	rotations  map[string]int      // by host, for a pool
}

type visit struct {
	hits   int
	header http.Header
}

// Start starts a Web, which the caller must close.
func Start(opts Options) (*Web, error) {
	if opts.Picture == nil {
		opts.Picture = smallPictures()
	}
	w := &Web{
		opts:       opts,
		visits:     map[string]visit{},
		attempts:   map[string]int{},
		hostLimits: map[string]*limiter{},
		rotations:  map[string]int{},
		dnsLimit:   newLimiter(opts.DNSLimit),
		connLimit:  newLimiter(opts.ConnLimit),
	}
	if opts.Bandwidth > 0 {
		w.link = rate.NewLimiter(rate.Limit(opts.Bandwidth), max(pacedChunk, int(opts.Bandwidth/20)))
	}
	if err := w.start(); err != nil {
		w.Close()
		return nil, fmt.Errorf("starting the stand-in web: %w", err)
	}
	return w, nil
}

func (w *Web) start() (err error) {
	w.authority, err = newAuthority(w.opts.RSA)
	if err != nil {
		return err
	}
	hosts := w.listenHosts()
	w.plain, err = w.listen(hosts, w.opts.Port, w.connLimit)
	if err != nil {
		return err
	}
	w.secure, err = w.listen(hosts, 0, w.connLimit)
	if err != nil {
		return err
	}
	w.proxy, err = w.listen([]string{"127.0.0.1"}, 0, newLimiter(Limit{}))
	if err != nil {
		return err
	}
	w.authority.issuerURL = w.URL("http", "issuers.test", issuerPath)
	w.serve(w.plain, w.serveHTTP, nil)
	w.serve(w.secure, w.serveHTTP, &tls.Config{GetConfigForClient: w.authority.configFor})
	w.serve(w.proxy, w.serveProxy, nil)
	return w.startDNS()
}

func (w *Web) serve(p *port, handler http.HandlerFunc, config *tls.Config) {
	server := &http.Server{
		Handler:  handler,
		ErrorLog: log.New(io.Discard, "", 0), // broken connections are the purpose
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if secure, ok := c.(*tls.Conn); ok {
				c = secure.NetConn()
			}
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	w.stops = append(w.stops, server.Close)
	for _, l := range p.listeners {
		if config != nil {
			l = tls.NewListener(l, config)
		}
		go server.Serve(l) //nolint:errcheck // it fails only on Close
	}
}

// Close stops the servers and ends every connection.
func (w *Web) Close() {
	w.SetDown(true)
	for _, stop := range w.stops {
		_ = stop() // a listener may be closed twice
	}
}

// URL returns the URL of a path, with any query, on a host. The scheme is
// "http" or "https". The host may also be 127.0.0.1 or localhost.
func (w *Web) URL(scheme, host, path string) string {
	p := w.plain
	if scheme == "https" {
		p = w.secure
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(p.number)) + path
}

// DNSAddr returns the address and port of the DNS server, for UDP and TCP.
func (w *Web) DNSAddr() string { return w.dnsAddr }

// ProxyURL returns the URL of a forward proxy that resolves the Web's names by
// itself and reaches nothing but the Web.
func (w *Web) ProxyURL() string { return "http://127.0.0.1:" + strconv.Itoa(w.proxy.number) }

// CAPEM returns the root certificate, as SSL_CERT_FILE takes it.
func (w *Web) CAPEM() []byte { return w.authority.rootPEM() }

// CertPool returns a new pool that trusts only the root certificate.
func (w *Web) CertPool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(w.authority.root.cert)
	return pool
}

// SetDown takes the network away or brings it back. While it is away DNS is
// silent, and open and new connections are reset.
func (w *Web) SetDown(down bool) {
	w.down.Store(down)
	if down {
		for c := range w.conns.Range {
			c.(*conn).reset()
		}
	}
}

// Requests counts the HTTP requests that have reached a host.
func (w *Web) Requests() int64 { return w.requests.Load() }

// Refusals counts what was turned away by a host's rate or stale address, by
// Options.DNSLimit and by Options.ConnLimit.
func (w *Web) Refusals() int64 { return w.refusals.Load() }

// DNSQueries counts the DNS queries received, dropped ones too.
func (w *Web) DNSQueries() int64 { return w.dnsQueries.Load() }

// Hits counts the requests for a path and query, on all hosts together.
func (w *Web) Hits(pathAndQuery string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.visits[pathAndQuery].hits
}

// Header returns the headers of the last request for a path and query, or nil.
func (w *Web) Header(pathAndQuery string) http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.visits[pathAndQuery].header.Clone()
}

// FirstRequest returns when the first HTTP request came, or the zero time.
func (w *Web) FirstRequest() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.first
}
