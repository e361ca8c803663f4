package policy

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
)

const (
	// hostStart is what a browser opens to any host, and fits a listen backlog of 5.
	hostStart = 4
	// stalledMost is how far the window widens while a host answers nothing: it may be slow, or some URLs may hang.
	stalledMost = 32
	// hostSlack is for our own scheduling, which shows in the delay of a host that is very near.
	hostSlack = 50 * time.Millisecond
	// readsPerCore local files are open at once, as a network file system needs.
	readsPerCore = 8
	// A small server accepts a connection each acceptTime. Past that and its backlog, one each dialGap is safe.
	acceptTime = 2 * time.Millisecond
	dialGap    = 25 * time.Millisecond
	// handshakeBeats is how long a host's only waiting row waits for a TLS connection that is in use.
	handshakeBeats = 2
	// redirectLead ranks a row that is in its redirects before any that is not.
	redirectLead = Epoch / 2
	// sweepAbove is the fewest hosts that are worth a sweep.
	sweepAbove = 1024
	// sweepTicks is about how long a table that has stopped growing waits for one.
	sweepTicks = 200
)

// host is one scheme, name and port, with the rows that wait for it. Local files
// share the host with no name.
type host struct {
	scope
	addresses
	pqueue.Handle
	waitsIn *pqueue.Queue[*host]

	url, dialled weburl.URL // with no target; that, or its proxy
	way          *scope
	address      *scope // nil behind a proxy, and until it is looked up

	queue    pqueue.Queue[*Row] // by age
	dialling int                // open requests on new connections
	pace     limit.Pacer        // to the user's cap
	idle     []*idleConn

	runnable int  // its part of Policy.runnable
	listed   bool // a row of this run names it
	changed  bool // it is in Policy.changed
}

func (h *host) isFiles() bool { return h.url.Host == "" }

// scopes returns the host's own, and that of its address or nil.
func (h *host) scopes() [2]*scope { return [...]*scope{&h.scope, h.address} }

func (p *Policy) hostOf(target *Target) *host {
	origin := target.URL.Origin
	if h := p.hosts[origin]; h != nil {
		return h
	}
	h := &host{url: weburl.URL{Origin: origin, Addr: target.URL.Addr}}
	h.scope = scope{name: origin.Host, host: h}
	way, dialled := p.Proxy(h.url)
	h.way = p.sides[way]
	h.dialled = dialled
	switch {
	case h.isFiles():
		h.window = limit.FixedWindow(readsPerCore * p.Cores)
	case p.HostConcurrency > 0:
		h.window = limit.FixedWindow(p.HostConcurrency)
	default:
		most := min(openPerCore*p.Cores, mostOpenToHost)
		h.window = limit.Window{Size: hostStart, Most: most, Cautious: true, Slack: hostSlack, Timeout: p.Timeout}
	}
	if IsWikimedia(origin.Host) {
		h.address = p.wikimedia
	}
	p.expect(&h.scope)
	p.hosts[origin] = h
	p.divide(&h.scope)
	return h
}

// enqueue puts controls and second looks first, then rows that are in their redirects, and then the rest by age.
func (p *Policy) enqueue(r *Row) {
	if r.lookupOf != nil {
		p.enqueueLookup(r)
		return
	}
	h := p.hostOf(r.At)
	switch {
	case r.goesFirst():
		h.queue.Add(r, 0)
	case r.Redirects > 0:
		h.queue.Add(r, r.added-redirectLead)
	default:
		h.listed = true
		h.queue.Add(r, r.added)
	}
	p.touch(h)
}

// touch has a host placed anew before the next start.
func (p *Policy) touch(h *host) {
	if !h.changed {
		h.changed = true
		p.changed = append(p.changed, h)
	}
}

func (h *host) leaveQueue() {
	if h.waitsIn != nil {
		h.waitsIn.Take(h.Index())
		h.waitsIn = nil
	}
}

func (h *host) join(q *pqueue.Queue[*host], rank Time) {
	if h.waitsIn != q || h.Rank() != rank {
		h.leaveQueue()
		h.waitsIn = q
		q.Add(h, rank)
	}
}

// place puts a host in the queue for what it waits for, and counts its rows that can
// start within a second. The others are no reason to stop taking rows for other hosts.
func (p *Policy) place(h *host) {
	at, soon := never, 0
	if len(h.queue) > 0 {
		p.reviewAddresses(h)
	}
	if len(h.queue) > 0 {
		at, soon = p.nextStart(h)
	}
	if at > p.now && h.backlog.keeps > 0 { // it sets its own pace, and turns away what is too much
		soon = 0
	}
	p.runnable += soon - h.runnable
	h.runnable = soon
	switch {
	case h.lookupDue:
		p.gate(h, p.dns)
	case at <= p.now:
		h.join(&p.ready, h.queue.First())
	case at < never:
		h.join(&p.sleeping, at)
	default:
		h.leaveQueue()
	}
}

// nextStart returns when the host itself allows a request, or else when to look again.
func (p *Policy) nextStart(h *host) (at Time, soon int) {
	w, next := &h.window, h.queue[0]
	if !h.hasAddresses() {
		slowAt := h.lookedUp + p.beat()/2
		if p.now >= slowAt {
			return never, 0
		}
		return slowAt, min(len(h.queue), hostStart)
	}
	at = max(p.opensAt(&h.scope, next), h.pace.Next)
	if at < p.now+time.Second && !p.inDoubt(h) {
		soon = min(len(h.queue), w.PerSecond(h.limiter.At(p.now), p.shareOf(&h.scope)))
	}
	if h.isFull(next) {
		w.Widen(p.now, p.beat(), h.widest())
	}
	switch {
	case h.isFull(next):
		return max(w.StallsAt(p.beat()), p.now+p.beat()), soon
	case len(h.idle) > 0 || h.active == 0 || w.Fixed:
	case h.url.TLS && len(h.queue) == 1 && !p.draining:
		// Waiting costs a row nothing, and a second handshake costs both sides much.
		at = max(at, h.started+handshakeBeats*p.beat())
	case h.dialling > hostStart+int(w.Best/acceptTime):
		at = max(at, h.started+dialGap)
	}
	return at, soon
}

// isFull counts the rows that went on to other hosts, as a redirect may be a refusal.
func (h *host) isFull(next *Row) bool {
	if h.window.Fixed || next.Redirects > 0 {
		return h.active >= h.window.Limit()
	}
	return h.active+h.redirected >= h.window.Limit() && !next.goesFirst()
}

// widest passes stalledMost if a picture came since the last widening: then some URLs hang, and the host does not.
func (h *host) widest() int {
	if h.pictures > 0 && h.proven >= h.window.Widened {
		return h.window.Most
	}
	return min(stalledMost, h.window.Most)
}

// inDoubt reports whether the host's latest rows have all failed or hang. They are
// neighbours in the list, and may have more in common than their host.
func (p *Policy) inDoubt(h *host) bool {
	stalled := h.active > 0 && p.isStalled(&h.scope)
	return stalled || h.streak >= shortStreak || h.breaker.isOpen()
}

// forgetHosts drops hosts that have nothing to do and nothing worth remembering,
// once their number has doubled.
func (p *Policy) forgetHosts() {
	p.hostsKept -= p.hostsKept / sweepTicks
	if len(p.hosts) < 2*p.hostsKept+sweepAbove {
		return
	}
	for origin, h := range p.hosts {
		busy := len(h.queue)+h.active+h.redirected+len(h.idle)+h.held() > 0 || h.lookup != nil
		known := h.requests > lightLoad && p.now-h.started < hostPatience*p.Timeout
		if busy || known || p.now < max(h.pace.Next, h.notBefore, h.breaker.awayUntil) {
			continue
		}
		h.breaker = breaker{}
		p.leaveAddress(h)
		delete(p.hosts, origin)
	}
	p.hostsKept = len(p.hosts)
}
