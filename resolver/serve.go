package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
)

const (
	// maxServing bounds the memory of questions that wait for an upstream.
	// More get REFUSED, as from other forwarders under load.
	maxServing = 10_000
	// servingTimeouts, times Options.Timeout, is when every client has given up.
	servingTimeouts = 4
)

// Serve answers DNS queries on UDP and TCP from the same cache, until ctx ends
// or the Resolver is closed, and then returns nil. A bare port or ":port" means
// loopback, and port 0 a free one. It calls ready, if not nil, once it listens.
//
// It answers whoever can reach the address. It applies no search domains, which
// are the client's business, and in system mode it knows only A and AAAA.
func (r *Resolver) Serve(ctx context.Context, addr string, ready func(net.Addr)) error {
	udp, tcp, err := listen(addr)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.client.life, stop)()
	if err := r.refuseLoop(udp.LocalAddr().(*net.UDPAddr).AddrPort()); err != nil {
		return errors.Join(err, udp.Close(), tcp.Close())
	}

	s := &service{r, make(chan struct{}, maxServing)}
	handler := dns.HandlerFunc(func(out dns.ResponseWriter, request *dns.Msg) { s.handle(ctx, out, request) })
	for _, server := range []*dns.Server{
		{PacketConn: udp, Handler: handler, UDPSize: ednsSize},
		{Listener: tcp, Handler: handler, MaxTCPQueries: -1},
	} {
		// A server cannot be shut down before it has started.
		server.NotifyStartedFunc = func() { context.AfterFunc(ctx, func() { _ = server.Shutdown() }) }
		group.Go(server.ActivateAndServe)
	}
	if ready != nil {
		ready(udp.LocalAddr())
	}
	return group.Wait()
}

// listen opens the same port for UDP and TCP.
func listen(addr string) (*net.UDPConn, net.Listener, error) {
	local, ok := listenAddress(addr)
	if !ok {
		return nil, nil, fmt.Errorf("--listen: %q is not a port or an IP address with a port, like 5353 or 127.0.0.1:5353", addr)
	}
	for attempt := 0; ; attempt++ {
		udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(local))
		if err == nil {
			var tcp net.Listener
			tcp, err = net.Listen("tcp", udp.LocalAddr().String())
			if err == nil {
				_ = udp.SetReadBuffer(4 << 20) // a smaller one only drops more of a burst
				return udp, tcp, nil
			}
			_ = udp.Close() // never used
		}
		// A port that the kernel chose for UDP may be taken for TCP.
		if local.Port() != 0 || attempt == 20 || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, fmt.Errorf("%w; give --listen an address of this machine and a free port above 1023", err)
		}
	}
}

func listenAddress(addr string) (netip.AddrPort, bool) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		if local, ok := parseServer(addr); ok {
			return local, true
		}
		port = addr
	}
	if host == "localhost" {
		host = ""
	}
	local, err := netip.ParseAddrPort(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	return local, err == nil
}

// refuseLoop catches a resolv.conf that was pointed at this very server.
func (r *Resolver) refuseLoop(local netip.AddrPort) error {
	f, ok := r.backend.(*forwarder)
	if ok && slices.ContainsFunc(f.servers, func(u *upstream) bool {
		isCovered := u.addr.Port() == local.Port() && u.addr.Addr().IsLoopback() && local.Addr().IsUnspecified()
		return u.addr == local || isCovered
	}) {
		return fmt.Errorf("a resolver on %s would forward to itself; name other servers with --dns_servers, or use --dns recursive", local)
	}
	return nil
}

// service answers the queries of one Serve.
type service struct {
	*Resolver
	serving chan struct{}
}

func (s *service) handle(ctx context.Context, out dns.ResponseWriter, request *dns.Msg) {
	reply := new(dns.Msg).SetReply(request)
	reply.RecursionAvailable = true
	reply.Rcode = s.respond(ctx, request, reply)
	size := dns.MinMsgSize
	if opt := request.IsEdns0(); opt != nil {
		size = int(min(opt.UDPSize(), ednsSize))
		reply.SetEdns0(ednsSize, false)
	}
	if _, stream := out.LocalAddr().(*net.TCPAddr); stream {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	_ = out.WriteMsg(reply) // a client that is still there asks again
}

// respond fills in a reply's records and returns its response code.
func (s *service) respond(ctx context.Context, request, reply *dns.Msg) int {
	if len(request.Question) != 1 {
		return dns.RcodeFormatError
	}
	asked := request.Question[0]
	q := question{strings.ToLower(asked.Name), asked.Qtype}
	address := q.qtype == dns.TypeA || q.qtype == dns.TypeAAAA
	_, viaSystem := s.backend.(*system)
	switch opt := request.IsEdns0(); {
	case opt != nil && opt.Version() != 0:
		return dns.RcodeBadVers
	case request.Opcode != dns.OpcodeQuery, viaSystem && !address:
		return dns.RcodeNotImplemented
	case asked.Qclass != dns.ClassINET, q.qtype == dns.TypeAXFR, q.qtype == dns.TypeIXFR:
		return dns.RcodeRefused
	}

	l := lookup{Resolver: s.Resolver}
	defer l.count()
	a := s.store.get(q)
	if addrs := s.hosts.lookup(q.name); addrs != nil && address {
		a = addressAnswer(q, addrs, briefTTL)
	}
	if a == nil {
		entered := tryEnter(s.serving)
		if !entered {
			return dns.RcodeRefused
		}
		defer func() { <-s.serving }()
		ctx, cancel := context.WithTimeout(ctx, servingTimeouts*s.client.timeout)
		defer cancel()
		a, _ = l.answer(ctx, q) // DNS has one code for every failure
	}
	if a == nil || a.failure != nil {
		return dns.RcodeServerFailure
	}
	ttl := uint32(max(time.Until(a.expires).Round(time.Second)/time.Second, 0))
	aged := func(rr dns.RR) dns.RR {
		rr = dns.Copy(rr)
		rr.Header().Ttl = ttl
		return rr
	}
	for _, rr := range a.records {
		reply.Answer = append(reply.Answer, aged(rr))
	}
	if a.soa != nil {
		reply.Ns = []dns.RR{aged(a.soa)}
	}
	return a.rcode
}
