package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"
)

const (
	// addressWait is what one address gets while others are untried: enough to
	// send a lost SYN again.
	addressWait = 2 * time.Second
	// sessionsKept covers the hosts of the last few seconds, and those that keep
	// coming back. A session holds its certificates, about 10 KB.
	sessionsKept = 1024
)

// ErrForbidden says that Dialer.Allow refused every address.
var ErrForbidden = errors.New("address not allowed")

// Dialer holds what all connections share.
type Dialer struct {
	// Allow is asked before each dial, except of a proxy.
	Allow func(addr netip.Addr, local bool) bool
	// Connect opens a socket. Tests replace it.
	Connect func(ctx context.Context, to netip.AddrPort, deadline time.Time) (*net.TCPConn, error)
	// Bandwidth, if set, paces all reads.
	Bandwidth *rate.Limiter
	// UserAgent is shown to a proxy.
	UserAgent string
	// BodyBytes counts the bodies of responses as they were sent, without framing.
	BodyBytes atomic.Int64

	trust         *Trust
	sessions      tls.ClientSessionCache
	suites        []uint16
	largeDecoders chan struct{} // a semaphore
}

// NewDialer returns a Dialer. With a nil Trust it accepts any certificate.
func NewDialer(trust *Trust, allow func(addr netip.Addr, local bool) bool) *Dialer {
	d := &Dialer{Allow: allow, Connect: connect, trust: trust, sessions: tls.NewLRUClientSessionCache(sessionsKept)}
	d.largeDecoders = make(chan struct{}, largeDecoders)
	for _, suite := range tls.CipherSuites() {
		d.suites = append(d.suites, suite.ID)
	}
	// Old servers have only RSA key exchange, which browsers still offer.
	d.suites = append(d.suites,
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
	return d
}

func connect(ctx context.Context, to netip.AddrPort, deadline time.Time) (*net.TCPConn, error) {
	// No connection idles long enough for keep-alive probes, which cost four system calls.
	dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
	// DialTCP would bind first, even with no local address. A bound port serves no
	// other destination until its TIME_WAIT is over, so a crawl would run out of ports.
	conn, err := dialer.DialContext(ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func (s *Session) dial(request *Request) error {
	s.Stage = Connecting
	socket, err := s.connectAny(request)
	if err != nil {
		return err
	}
	conn := &Conn{meter: meter{TCPConn: socket}}
	conn.stream = &conn.meter
	s.adopt(conn)
	if request.Proxy != nil {
		// Every connection goes to one address, so those in TIME_WAIT would use up the ports.
		_ = socket.SetLinger(0)
		if err := s.tunnel(request); err != nil {
			return err
		}
	}
	if !request.URL.TLS {
		return nil
	}
	s.Stage = Handshaking
	return s.handshake(request.URL.Host)
}

// connectAny tries the addresses in turn, for as long as the clock allows.
func (s *Session) connectAny(request *Request) (*net.TCPConn, error) {
	port := request.URL.Port
	if request.Proxy != nil {
		port = request.Proxy.URL.Port
	}
	allowed := func(addr netip.Addr) bool { return request.Proxy != nil || s.dialer.Allow(addr, request.Local) }
	failure := ErrForbidden
	for n := range request.Addrs {
		i := (request.First + n) % len(request.Addrs)
		addr := request.Addrs[i].Unmap()
		if !allowed(addr) {
			continue
		}
		start, deadline := time.Now(), s.clock.deadline()
		if n < len(request.Addrs)-1 {
			deadline = start.Add(min(addressWait, deadline.Sub(start)/2))
		}
		socket, err := s.dialer.Connect(s.ctx, netip.AddrPortFrom(addr, port), deadline)
		s.Addr = i
		if err == nil {
			return socket, nil
		}
		noRoute := errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT)
		if addr.Is6() && noRoute {
			// A machine without IPv6 is neither offline nor out of ports, and what
			// happened over IPv4 says more.
			err = syscall.EHOSTUNREACH
			if !errors.Is(failure, ErrForbidden) {
				continue
			}
		}
		failure = err
		if IsShortage(err) || s.ctx.Err() != nil || !time.Now().Before(s.clock.deadline()) {
			break
		}
	}
	return nil, failure
}

// IsShortage reports whether this machine ran out of descriptors, ports or buffers.
func IsShortage(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains([]syscall.Errno{
		syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, syscall.ENOBUFS, syscall.ENOMEM, syscall.ENOSPC,
	}, errno)
}
