package standin

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/miekg/dns"
	"golang.org/x/time/rate"
)

const (
	ttl     = 300 // seconds, as is common on the web
	noReply = -1  // in place of a response code
)

// fate returns the DNS response code of a host name in lower case.
func fate(host string) int {
	switch {
	case !strings.HasSuffix(host, ".test"), strings.HasPrefix(host, "dead"):
		return dns.RcodeNameError
	case strings.HasPrefix(host, "servfail"):
		return dns.RcodeServerFailure
	case strings.HasPrefix(host, "silent"):
		return noReply
	}
	return dns.RcodeSuccess
}

func (w *Web) startDNS() error {
	udp, tcp, err := listenDNS(cmp.Or(w.opts.DNSAddr, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	w.stops = append(w.stops, udp.Close, tcp.Close)
	w.dnsAddr = udp.LocalAddr().String()
	_ = udp.(*net.UDPConn).SetReadBuffer(4 << 20) // a smaller one only drops more of a burst

	limit := rate.NewLimiter(rate.Inf, 0)
	if w.opts.DNSRate > 0 {
		limit = rate.NewLimiter(rate.Limit(w.opts.DNSRate), max(1, int(w.opts.DNSRate/10)))
	}
	lossy := func() bool { return rand.Float64() < w.opts.DNSDrop || !limit.Allow() }
	for _, server := range []*dns.Server{
		{PacketConn: udp, Handler: w.dnsHandler(lossy)},
		{Listener: listener{tcp, w, newLimiter(Limit{})}, Handler: w.dnsHandler(func() bool { return false })},
	} {
		go server.ActivateAndServe() //nolint:errcheck // it fails only on Close
	}
	return nil
}

func listenDNS(addr string) (net.PacketConn, net.Listener, error) {
	for attempt := 1; ; attempt++ {
		udp, err := net.ListenPacket("udp", addr)
		if err != nil {
			return nil, nil, err
		}
		tcp, err := net.Listen("tcp", udp.LocalAddr().String())
		if err == nil {
			return udp, tcp, nil
		}
		_ = udp.Close() // never used
		if attempt == portAttempts || !errors.Is(err, syscall.EADDRINUSE) {
			return nil, nil, err
		}
	}
}

func (w *Web) dnsHandler(drop func() bool) dns.HandlerFunc {
	soa := []dns.RR{&dns.SOA{
		Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: ttl},
		Ns:  "ns.test.", Mbox: "admin.test.", Minttl: ttl,
	}}
	return func(out dns.ResponseWriter, query *dns.Msg) {
		w.dnsQueries.Add(1)
		if len(query.Question) != 1 || w.down.Load() || drop() {
			return
		}
		q := query.Question[0]
		host := strings.ToLower(strings.TrimSuffix(q.Name, "."))
		reply := new(dns.Msg).SetRcode(query, fate(host))
		reply.RecursionAvailable = true
		admitted := w.admit(w.dnsLimit)
		switch {
		case !admitted:
			reply.Rcode = dns.RcodeServerFailure
		case reply.Rcode == noReply:
			return
		case reply.Rcode == dns.RcodeSuccess && q.Qtype == dns.TypeA:
			for _, address := range w.rotate(host) {
				reply.Answer = append(reply.Answer, &dns.A{
					Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ttl},
					A:   address.AsSlice(),
				})
			}
		case reply.Rcode != dns.RcodeServerFailure:
			reply.Ns = soa
		}
		_ = out.WriteMsg(reply) // the client asks again
	}
}

// rotate returns a host's addresses, starting one further on each time.
func (w *Web) rotate(host string) []netip.Addr {
	addresses := w.addresses(host)
	if len(addresses) == 1 {
		return addresses
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	first := w.rotations[host] % len(addresses)
	w.rotations[host]++
	return slices.Concat(addresses[first:], addresses[:first])
}
