package resolver

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxGlueless bounds the server names looked up for one zone, and so what
	// a hostile referral can make us send to others.
	maxGlueless = 16
	// maxServers is above the 26 addresses of the root and of .com.
	maxServers = 32
)

// delegation says which servers have a zone. Its glue serves only to reach
// them, and is never given out as an answer.
type delegation struct {
	zone     string
	glue     []netip.Addr
	glueless []string // the servers that came without a usable address
	expires  time.Time
	queue    queue
	lame     sync.Map // the netip.Addr of servers that failed this zone, as keys
}

// readReferral returns the delegation in a reply from the servers of zone, or
// nil unless it leads downward and toward name.
func readReferral(reply *dns.Msg, name, zone string, usable func(netip.Addr) bool) *delegation {
	var child string
	var hosts []string
	ttl := maxTTL
	for _, rr := range reply.Ns {
		ns, ok := rr.(*dns.NS)
		if !ok || ns.Hdr.Class != dns.ClassINET || ns.Ns == "" {
			continue
		}
		owner, host := strings.ToLower(ns.Hdr.Name), strings.ToLower(ns.Ns)
		if child == "" && owner != zone && within(owner, zone) && within(name, owner) {
			child = owner
		}
		if owner == child && len(hosts) < maxServers && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
			ttl = min(ttl, lifetime(ns.Hdr.Ttl))
		}
	}
	if child == "" {
		return nil
	}
	d := &delegation{zone: child, queue: newQueue()}
	for _, host := range hosts {
		glued := false
		for _, rr := range reply.Extra {
			addr, ok := addressIn(rr)
			if ok && strings.EqualFold(rr.Header().Name, host) && within(host, zone) && usable(addr) && len(d.glue) < maxServers {
				d.glue, glued = append(d.glue, addr), true
				ttl = min(ttl, lifetime(rr.Header().Ttl))
			}
		}
		if !glued && len(d.glueless) < maxGlueless {
			d.glueless = append(d.glueless, host)
		}
	}
	d.expires = time.Now().Add(ttl)
	return d
}

// serverFilter says which addresses may be sent queries. Anyone can publish a name
// server at an address inside our network, so those are used only where the
// root hints themselves lie inside it.
type serverFilter struct{ ipv6, loopback, private bool }

func newServerFilter(roots []netip.Addr, ipv6 bool) serverFilter {
	return serverFilter{ipv6, slices.ContainsFunc(roots, netip.Addr.IsLoopback), slices.ContainsFunc(roots, isPrivate)}
}

func (f serverFilter) allows(addr netip.Addr) bool {
	switch {
	case addr.IsLoopback():
		return f.loopback
	case !addr.IsGlobalUnicast(), addr.Is6() && !f.ipv6:
		return false
	}
	return f.private || !isPrivate(addr)
}

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	sharedRange = netip.MustParsePrefix("100.64.0.0/10") // which clouds use
)

// isPrivate adds those to RFC 1918, and sees through NAT64's 64:ff9b::/96.
func isPrivate(addr netip.Addr) bool {
	b := addr.As16()
	if [12]byte(b[:12]) == [12]byte{1: 0x64, 2: 0xff, 3: 0x9b} {
		inner := netip.AddrFrom4([4]byte(b[12:]))
		return !inner.IsGlobalUnicast() || isPrivate(inner)
	}
	return addr.IsPrivate() || thisNetwork.Contains(addr) || sharedRange.Contains(addr)
}
