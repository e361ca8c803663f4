// Package wire is an HTTP/1.1 client for single GET requests to strangers.
//
// It stands in for net/http's Transport, which spends two goroutines and several
// hand-overs on each connection, keeps its pool to itself, and cannot tell the
// time that a server took from the time that we made it wait.
package wire

import (
	"bufio"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// Request is one request, without redirects.
type Request struct {
	URL    weburl.URL
	Header string // whole lines, without Host
	Proxy  *Proxy // nil for a direct connection
	// Addrs are those of the host, or of the proxy, and are tried from First on.
	Addrs []netip.Addr
	First int
	Local bool // passed on to Dialer.Allow
	// Timeout bounds a stall, HeadWait the wait for the head. Spent is how much of
	// HeadWait earlier redirects used.
	Timeout, HeadWait, Spent time.Duration
	MaxBytes                 int64
}

// Stage is how far a request came.
type Stage int

// The stages, in order.
const (
	Connecting Stage = iota
	Tunnelling
	Handshaking
	Waiting
	Reading
)

// Conn is a connection between requests.
type Conn struct {
	meter
	stream net.Conn // the meter, or TLS over it
}

// Close drops the connection without TLS's farewell, which would cost a write
// and which no server needs between requests.
func (c *Conn) Close() {
	_ = c.TCPConn.Close() // nothing is unsent
}

func (c *Conn) secure() bool { return c.stream != net.Conn(&c.meter) }

// Session makes one request after another, reusing its buffers.
type Session struct {
	// How far the request came, and the index of the last address tried.
	Stage Stage
	Addr  int

	dialer       *Dialer
	reader       *bufio.Reader
	ahead        *bufio.Reader // below TLS; nil until needed
	out          []byte
	ctx          context.Context
	conn         *Conn
	unwatch      func() bool
	clock        clock
	wireLimit    int64
	discarding   bool
	head         Head
	body         body
	decodesLarge bool // it has a place in Dialer.largeDecoders
}

// NewSession returns a Session for one goroutine.
func (d *Dialer) NewSession() *Session {
	return &Session{dialer: d, reader: bufio.NewReader(nil)}
}

// Send makes a request and reads the head of its response. It takes over conn,
// which may be nil, and dials if that is of no use. Call End after each Send.
func (s *Session) Send(ctx context.Context, request *Request, conn *Conn) (Head, error) {
	s.ctx, s.discarding = ctx, false
	s.Stage, s.Addr = Connecting, request.First
	s.clock = clock{timeout: request.Timeout, headWait: request.HeadWait, start: time.Now().Add(-request.Spent)}
	// Beyond this, framing or compression that yields nothing has gone on too long.
	s.wireLimit = 2*min(request.MaxBytes, 1<<40) + 1<<20
	if conn != nil {
		s.adopt(conn)
		err := s.roundTrip(request)
		wasClosed := err != nil && s.clock.bytes < 100 && !errors.Is(err, os.ErrDeadlineExceeded) // room for a TLS alert
		stale := wasClosed || s.head.Status == http.StatusRequestTimeout
		if !stale || ctx.Err() != nil {
			return s.head, err
		}
		s.drop()
		s.clock.bodyStart = time.Time{}
	}
	if err := s.dial(request); err != nil {
		return Head{}, err
	}
	err := s.roundTrip(request)
	return s.head, err
}

func (s *Session) adopt(conn *Conn) {
	s.conn = conn
	conn.session = s
	if conn.secure() {
		s.readAheadOf(conn)
	}
	s.unwatch = context.AfterFunc(s.ctx, conn.Close)
	_ = conn.SetDeadline(s.clock.deadline()) // fails only if closed, and then so does the next write
}

func (s *Session) drop() {
	s.unwatch()
	s.conn.Close()
	s.conn = nil
}

func (s *Session) roundTrip(request *Request) error {
	u := request.URL
	target, proxyAuth := u.Target, ""
	if request.Proxy.Relays(u.Origin) {
		target, proxyAuth = u.String(), request.Proxy.header
	}
	s.Stage = Waiting
	if err := s.ask("GET ", target, " HTTP/1.1\r\nHost: ", u.Authority(), "\r\n", request.Header, proxyAuth); err != nil {
		return err
	}
	now := time.Now()
	s.Stage = Reading
	s.clock.bodyStart, s.clock.last, s.clock.graced = now, now, false
	s.body = newBody(s.reader, &s.head, &s.dialer.BodyBytes)
	return nil
}

// ask writes a request's lines and reads the head of the response.
func (s *Session) ask(parts ...string) error {
	s.head, s.out = Head{}, s.out[:0]
	for _, part := range parts {
		s.out = append(s.out, part...)
	}
	s.out = append(s.out, "\r\n"...)
	_, err := s.conn.stream.Write(s.out)
	if err == nil {
		s.reader.Reset(s.conn.stream)
		s.head, err = readHead(s.reader)
	}
	return err
}

// Uncounted runs a wait of our own, which the deadlines do not count.
func (s *Session) Uncounted(wait func(context.Context)) {
	start := time.Now()
	wait(s.ctx)
	s.clock.credit(time.Since(start))
	_ = s.conn.SetWriteDeadline(s.clock.deadline()) // a read renews its own
}

// Spent returns the time on the request's clock.
func (s *Session) Spent() time.Duration {
	return time.Since(s.clock.start)
}

// End finishes the request. It returns the connection if it can serve another.
func (s *Session) End() *Conn {
	s.endDecoding()
	conn := s.conn
	if conn == nil {
		return nil
	}
	if s.drain() && s.unwatch() {
		s.conn = nil
	} else {
		s.drop()
		conn = nil
	}
	s.reader.Reset(nil)
	if s.ahead != nil {
		s.ahead.Reset(nil)
	}
	return conn
}

// drain reads what is left of the response if that is cheap, and reports whether another may follow.
func (s *Session) drain() bool {
	if s.Stage != Reading || s.head.closes || s.body.left > discardBytes {
		return false
	}
	if s.body.err == nil || s.body.chunks != nil {
		s.discarding = true
		if err := s.conn.SetDeadline(time.Now().Add(discardWait)); err != nil {
			return false
		}
	}
	if !s.body.discard() || s.reader.Buffered() > 0 {
		return false
	}
	return !s.conn.secure() || s.ahead.Buffered() == 0
}
