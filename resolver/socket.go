package resolver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const (
	// ednsSize avoids IP fragments on nearly every path.
	ednsSize = 1232
	// A socket costs more CPU than a query, so queries to a forwarding server
	// share one, but too briefly for a forger to find its port.
	socketQueries = 64
	socketAge     = time.Second
	// maxPending leaves most ids of a socket free, and so hard to guess.
	maxPending = 4096
)

// query is one packet sent, and then the reply or error that it got.
type query struct {
	question
	server *upstream
	edns   bool
	sent   time.Time
	done   chan<- *query

	socket *socket
	id     uint16
	sample *sample // that waits to hear its fate, if any
	late   bool

	reply *dns.Msg
	rtt   time.Duration
	err   error
}

func (q *query) message(recurse bool) *dns.Msg {
	m := &dns.Msg{
		MsgHdr:   dns.MsgHdr{Id: q.id, RecursionDesired: recurse},
		Question: []dns.Question{{Name: q.name, Qtype: q.qtype, Qclass: dns.ClassINET}},
	}
	if q.edns {
		m.SetEdns0(ednsSize, false)
	}
	return m
}

// settle reports a query's fate. Only the first report counts.
func (q *query) settle(f fate) {
	q.server.settle(q.sample, f)
	q.sample = nil
}

func (q *query) matches(reply *dns.Msg) bool {
	if !reply.Response || reply.Id != q.id || reply.Opcode != dns.OpcodeQuery {
		return false
	}
	if len(reply.Question) != 1 {
		// A server that would not read the question cannot repeat it.
		rejected := reply.Rcode == dns.RcodeFormatError || reply.Rcode == dns.RcodeNotImplemented || reply.Rcode == dns.RcodeRefused
		return rejected && len(reply.Question) == 0
	}
	echo := reply.Question[0]
	return echo.Qtype == q.qtype && echo.Qclass == dns.ClassINET && strings.EqualFold(echo.Name, q.name)
}

// socket is a UDP socket on a random port. It is connected, so the kernel lets
// in only its server's packets, and reports a server that is not there.
type socket struct {
	client *client
	conn   *net.UDPConn
	opened time.Time
	once   sync.Once

	mu      sync.Mutex
	pending map[uint16]*query
	used    int
	retired bool // it closes when nothing is pending
}

// openSocket needs a slot, which the socket frees when it closes.
func (c *client) openSocket(server netip.AddrPort) (*socket, error) {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))
	if err != nil {
		return nil, err
	}
	s := &socket{client: c, conn: conn, opened: time.Now(), pending: map[uint16]*query{}}
	c.sockets.Store(s, nil)
	if c.life.Err() != nil {
		s.close()
	}
	go s.receive()
	return s, nil
}

// trySocket returns nil if no socket can be had at once.
func (c *client) trySocket(server netip.AddrPort) *socket {
	entered := tryEnter(c.slots)
	if !entered {
		return nil
	}
	s, err := c.openSocket(server)
	if err != nil {
		<-c.slots
	}
	return s
}

func (s *socket) close() {
	s.once.Do(func() {
		_ = s.conn.Close() // UDP has nothing to flush
		s.client.sockets.Delete(s)
		<-s.client.slots
	})
}

// add gives a query a free random id and waits for its reply. The caller holds
// s.mu, and must call remove later.
func (s *socket) add(q *query) {
	for taken := true; taken; _, taken = s.pending[q.id] {
		var id [2]byte
		rand.Read(id[:])
		q.id = binary.BigEndian.Uint16(id[:])
	}
	q.socket, q.sent = s, time.Now()
	s.pending[q.id] = q
	s.used++
}

// remove stops waiting for a reply. It may be called twice.
func (s *socket) remove(q *query) {
	s.mu.Lock()
	if s.pending[q.id] == q {
		delete(s.pending, q.id)
	}
	s.unlock()
}

func (s *socket) retire() {
	s.mu.Lock()
	s.retired = true
	s.unlock()
}

// unlock releases s.mu, and closes a retired socket that has drained.
func (s *socket) unlock() {
	drained := s.retired && len(s.pending) == 0
	s.mu.Unlock()
	if drained {
		s.close()
	}
}

func (s *socket) receive() {
	packet := make([]byte, 2048)
	for {
		n, err := s.conn.Read(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		reply := new(dns.Msg)
		if err == nil {
			if err := reply.Unpack(packet[:n]); err != nil {
				reply.Truncated = true // some servers cut a reply without saying so
			}
		}
		s.mu.Lock()
		if err != nil {
			for _, q := range s.pending {
				s.finish(q, nil, err)
			}
		} else if q := s.pending[reply.Id]; q != nil && q.matches(reply) {
			s.finish(q, reply, nil)
		}
		s.unlock()
	}
}

func (s *socket) finish(q *query, reply *dns.Msg, err error) {
	delete(s.pending, q.id)
	q.reply, q.err, q.rtt = reply, err, time.Since(q.sent)
	select {
	case q.done <- q:
	default: // it has replies enough
	}
}

// attachShared puts a query on its server's current socket, or on a fresh one
// if that is worn. Short of descriptors, a worn one goes on serving. It never
// waits, and reports whether it found a socket.
func (c *client) attachShared(q *query) bool {
	u := q.server
	u.socketMu.Lock()
	defer u.socketMu.Unlock()
	if s := u.socket; s == nil || s.used >= socketQueries || time.Since(s.opened) > socketAge {
		u.socket = cmp.Or(c.trySocket(u.addr), s)
		if s != nil && s != u.socket {
			s.retire()
		}
	}
	s := u.socket
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) >= maxPending {
		return false
	}
	s.add(q)
	return true
}

// attachOwn puts a query on a socket of its own. If it has to wait for one, it
// calls release first.
func (c *client) attachOwn(ctx context.Context, q *query, release func()) error {
	s := c.trySocket(q.server.addr)
	if s == nil {
		release()
		err := c.withSlot(ctx, func() (err error) {
			s, err = c.openSocket(q.server.addr)
			return err
		})
		if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	s.add(q)
	return nil
}

// overTCP repeats a query whose reply did not fit in a packet.
func (c *client) overTCP(ctx context.Context, q *query, recurse bool) (reply *dns.Msg, took time.Duration, err error) {
	err = c.withSlot(ctx, func() error {
		start := time.Now()
		defer func() { took = time.Since(start) }()
		ctx, cancel := c.bound(ctx, c.timeout/2)
		defer cancel()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", q.server.addr.String())
		if err != nil {
			return err
		}
		defer conn.Close() //nolint:errcheck // the reply is in, or is lost anyway
		context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
		c.queries.Add(1)
		stream := dns.Conn{Conn: conn}
		if err := stream.WriteMsg(q.message(recurse)); err != nil {
			return err
		}
		reply, err = stream.ReadMsg()
		if err != nil {
			return err
		}
		if reply.Truncated || !q.matches(reply) {
			return errors.New("the reply does not answer the question")
		}
		return nil
	})
	if err == nil {
		<-c.slots
	}
	return reply, took, err
}
