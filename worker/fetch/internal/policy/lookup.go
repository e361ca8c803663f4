package policy

import (
	"net/netip"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// addressLife is how often a busy host's addresses are taken afresh from the
// resolver, which knows their true lifetime.
const addressLife = 10 * time.Second

// addresses is what DNS has said of a host, or of its proxy. A lookup is a row of our own, in DNS's scope.
type addresses struct {
	addrs     []netip.Addr // sorted
	firstAddr int          // the one to try first
	addrWorks bool         // that one has given a picture
	lookedUp  Time         // last
	suspect   bool         // they may be from an outage, in which DNS led to a login page
	lookup    *Row         // that has yet to end
	lookupDue bool         // it waits for its turn
	missing   *Verdict     // that stands for addressLife
}

func (h *host) hasAddresses() bool {
	isResolved := len(h.addrs) > 0 && !h.suspect
	return isResolved || h.isFiles()
}

func knownAddresses(name weburl.URL) []netip.Addr {
	switch {
	case name.Addr.IsValid():
		return []netip.Addr{name.Addr}
	case name.NamesLoopback():
		return weburl.Loopback()
	}
	return nil
}

// reviewAddresses looks a host up while its rows wait their turn. Addresses that
// are merely old stay in use meanwhile, and if DNS fails.
func (p *Policy) reviewAddresses(h *host) {
	current := p.now < h.lookedUp+addressLife && !h.suspect
	switch {
	case h.isFiles() || h.lookup != nil:
	case current && h.missing != nil:
		for _, r := range h.queue.Extract(all) {
			p.finish(Verdict{Row: r, Try: h.missing.Try, Unconfirmed: h.missing.Unconfirmed})
		}
	case current:
	case knownAddresses(h.dialled) != nil:
		h.lookedUp = p.now
		p.setAddresses(h, knownAddresses(h.dialled))
	default:
		h.lookup = &Row{first: &Target{URL: h.dialled}, lookupOf: h}
		p.enqueueLookup(h.lookup)
	}
}

func (p *Policy) enqueueLookup(r *Row) {
	h := r.lookupOf
	if r.goesFirst() || len(h.addrs) > 0 {
		p.lookUp(r)
		return
	}
	h.lookupDue = true
	p.touch(h)
}

func (p *Policy) lookUp(r *Row) {
	t := &Try{
		Row: r, Target: r.first, Check: r.IsControl(),
		host: r.lookupOf, origin: r.lookupOf, way: p.dns, started: p.now, dials: true,
	}
	t.Fresh = r.last != nil || t.Check || p.dns.breaker.isOpen()
	if h := t.host; h != nil {
		t.Fresh = t.Fresh || h.suspect
		t.ToProxy = h.way != p.sides[Direct]
		t.HeadWait = p.shortWait(r, h)
		h.lookupDue = false
		h.lookedUp = p.now
		p.touch(h)
	}
	p.lookups++
	p.enter(p.dns, t)
	p.out.Lookups = append(p.out.Lookups, t)
}

// Resolved takes in a lookup that has ended.
func (p *Policy) Resolved(t *Try, now Time) {
	p.now = now
	t.ended = now
	t.provenBy = now
	p.lookups--
	p.exit(p.dns, t)
	h := t.host
	switch {
	case t.Kind == Picture && t.ToProxy:
		p.end(t)
	case t.Kind == Picture:
		p.succeeded(t)
	case t.Check:
		p.failed(t)
	case len(h.addrs) > 0:
		h.suspect = false
		p.forget(t.Row)
	case t.Kind == Ours && t.ToProxy:
		p.postpone(t, waitNetwork)
	case t.Kind == Ours:
		p.postpone(t, waitDNS)
	default:
		p.failed(t)
	}
}

// setAddresses also joins a host to the scope of its address, for which the least stands.
func (p *Policy) setAddresses(h *host, found []netip.Addr) {
	addrs := slices.SortedFunc(slices.Values(found), netip.Addr.Compare)
	h.suspect = false
	h.missing = nil
	if slices.Equal(addrs, h.addrs) {
		return
	}
	h.addrs = addrs
	p.closeIdle(h)
	h.firstAddr = slices.Index(addrs, found[0])
	h.addrWorks = false
	if h.way != p.sides[Direct] || h.address.isWikimedia() {
		return
	}
	p.leaveAddress(h)
	at := netip.AddrPortFrom(addrs[0], h.url.Port)
	h.address = p.addresses[at]
	if h.address == nil {
		h.address = &scope{name: "the server of " + h.name, at: at, window: p.sharedWindow()}
		p.addresses[at] = h.address
		p.expect(h.address)
	}
	h.address.names++
}

func (p *Policy) leaveAddress(h *host) {
	if h.address == nil || h.address.isWikimedia() {
		return
	}
	h.address.names--
	if h.address.names == 0 {
		delete(p.addresses, h.address.at)
		h.address.breaker = breaker{}
	}
}

func (h *host) prefers(t *Try) bool { return t.Addrs[t.Addr] == h.addrs[h.firstAddr] }

// chooseAddress keeps to an address that gives pictures, and else moves on after a failure,
// since one of a name's addresses may be stale. The refusal of one that has served us is never taken elsewhere.
func (p *Policy) chooseAddress(t *Try) {
	h := t.host
	if len(h.addrs) < 2 || !slices.Equal(t.Addrs, h.addrs) {
		return
	}
	chosen := h.firstAddr
	isDown := h.breaker.failedRounds > 0 && t.Kind != Denied
	inDoubt := !h.addrWorks || isDown
	movedOn := t.Addr != t.FirstAddr // those before it could not be reached
	mayBeStale := t.Kind >= Gone && t.Kind <= Silence && t.Kind != Busy
	switch {
	case t.Kind.isSuccess() && inDoubt, t.Kind.isSuccess() && movedOn:
		chosen = t.Addr
		h.addrWorks = true
	case mayBeStale && inDoubt && t.FirstAddr == h.firstAddr:
		chosen = (t.Addr + 1) % len(h.addrs)
		h.addrWorks = false
	case t.Answered && movedOn:
		chosen = t.Addr
	}
	if chosen != h.firstAddr {
		p.closeIdle(h)
	}
	h.firstAddr = chosen
}
