package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
)

// A shortened try gets at least this part of the timeout, this part more than the slowest
// picture, and so many times what lookups take, which may queue.
const (
	lastWaitShare = 10
	slowestMargin = 4
	lookupWaits   = 8
)

// dispatch starts as many lookups and requests as the limits allow.
func (p *Policy) dispatch() {
	p.placeChanged()
	for i := 0; i < len(p.gated); i++ { // an offer may add more
		s := p.gated[i]
		for len(s.waiters) > 0 && p.opensAt(s, nil) <= p.now {
			if s != p.dns && p.obstacle() != "" {
				break
			}
			p.offer(s.waiters[pick(p, s.waiters, &s.breaker, false)])
		}
	}
	for len(p.ready) > 0 && p.obstacle() == "" {
		p.offer(p.ready[0])
	}
	p.gated = slices.DeleteFunc(p.gated, func(s *scope) bool {
		s.gated = len(s.waiters) > 0
		return !s.gated
	})
}

func (p *Policy) placeChanged() {
	for i := 0; i < len(p.changed); i++ { // placing may add more
		p.changed[i].changed = false
		p.place(p.changed[i])
	}
	p.changed = p.changed[:0]
}

// obstacle returns what keeps any request from starting now, or "".
func (p *Policy) obstacle() string {
	switch {
	case p.inFlight >= p.room.Requests:
		return waitCPU
	case p.now < p.nextAllowed():
		return waitRate
	case p.room.LinkBusy:
		return waitBandwidth
	case p.inFlight >= p.sides[Direct].window.Most:
		return waitNetwork
	}
	return ""
}

// opensAt returns when a scope lets a row through, which may be nil for any.
func (p *Policy) opensAt(s *scope, r *Row) Time {
	at := max(s.notBefore, s.limiter.Next, s.share.opens, s.quota.opensAt(s.active, p.sharers(s)))
	if r != nil && s.isPassedBy(r) {
		return at
	}
	if s.host == nil && s.active >= s.window.Limit() {
		return never
	}
	return max(at, s.breaker.opensAt())
}

// offer starts a host's next lookup or request, or puts the host in the queue of a wider scope.
func (p *Policy) offer(h *host) {
	defer p.placeChanged()
	if h.lookupDue {
		p.lookUp(h.lookup)
		return
	}
	next := h.queue[0]
	switch {
	case h.address != nil && p.opensAt(h.address, next) > p.now:
		p.gate(h, h.address)
	case p.waitsForWay(h, next):
		p.gate(h, h.way)
	case next.goesFirst() || next.Redirects > 0:
		p.start(h, h.queue.Take(0))
	default:
		p.start(h, h.queue.Take(pick(p, h.queue, &h.breaker, p.inDoubt(h))))
	}
}

// waitsForWay paces only new connections, which is what a NAT or a firewall counts.
func (p *Policy) waitsForWay(h *host, next *Row) bool {
	paced := len(h.idle) == 0 || h.way.breaker.isOpen() || h.way.active >= h.way.window.Limit()
	return paced && !h.isFiles() && p.opensAt(h.way, next) > p.now
}

// gate has a host wait for a wider scope. A row that may pass its breaker tries again at each tick, as the queue may stand still.
func (p *Policy) gate(h *host, s *scope) {
	p.runnable -= h.runnable
	h.runnable = 0
	if s != p.dns && s.breaker.isOpen() && s.isPassedBy(h.queue[0]) {
		h.join(&p.sleeping, p.now+TickInterval)
		return
	}
	h.join(&s.waiters, h.queue.First())
	if !s.gated {
		s.gated = true
		p.gated = append(p.gated, s)
	}
}

// pick keeps to the list's order while a scope works. One that is in doubt is judged
// on a spread of what waits for it: the newest, and others at random.
func pick[T pqueue.Item](p *Policy, from pqueue.Queue[T], b *breaker, inDoubt bool) int {
	switch {
	case b.probesLeft > 0 && b.probesLeft == b.probes: // the oldest has likely failed before
		return 0
	case b.probesLeft == 1:
		return slices.MaxFunc(from, func(a, b T) int { return cmp.Compare(a.Rank(), b.Rank()) }).Index()
	case inDoubt || b.isOpen():
		return p.random.IntN(len(from))
	}
	return 0
}

func (p *Policy) start(h *host, r *Row) {
	p.inFlight++
	p.pace.Take(p.RequestsPerSecond/float64(p.Workers), p.now)
	h.pace.Take(p.shareOf(&h.scope), p.now)
	t := &Try{
		Row: r, Target: r.At, Addrs: h.addrs, FirstAddr: h.firstAddr,
		HeadWait: cmp.Or(p.shortWait(r, h), p.Timeout), Before: r.spent,
		host: h, origin: cmp.Or(r.origin, h), address: h.address, way: h.way, started: p.now,
	}
	if t.HeadWait < p.Timeout {
		h.way.side.wanted = p.now
	}
	t.Conn = p.takeIdle(h)
	t.dials = t.Conn == nil
	if t.dials {
		h.dialling++
	}
	for _, s := range t.path() {
		p.enter(s, t)
	}
	p.trimIdle(min(p.maxIdle(), cmp.Or(p.MaxSockets, 2*mostOpen)-p.inFlight))
	p.out.Starts = append(p.out.Starts, t)
	p.touch(h)
}

// shortWait returns 0, or less than the timeout for a try that the whole run waits for and
// that will likely time out. If the failure has passed, the answer comes as soon as others do.
func (p *Policy) shortWait(r *Row, h *host) time.Duration {
	hung := r.last != nil && r.last.TimedOut && !r.last.Answered
	isLast := hung && r.failures >= p.Retries
	neverAnswered := h.window.Delay == 0 && h.streak >= shortStreak && h.failure.TimedOut && r.lookupOf == nil
	willHang := isLast || neverAnswered
	if p.draining && willHang {
		return min(max(p.Timeout/lastWaitShare, p.slowest+p.slowest/slowestMargin, lookupWaits*p.dns.window.Delay), p.Timeout)
	}
	return 0
}

// release frees what start took.
func (p *Policy) release(t *Try, now Time) {
	p.now = now
	t.ended = now
	t.provenBy = now
	if t.HeadWait < p.Timeout {
		t.provenBy = t.started
	}
	h := t.host
	p.inFlight--
	if t.dials {
		h.dialling--
	}
	for _, s := range t.path() {
		p.exit(s, t)
	}
	p.chooseAddress(t)
	p.keepIdle(t)
	p.touch(h)
}

func (p *Policy) nextWake() Time {
	wake := min(p.delayed.First(), p.sleeping.First())
	if p.now < p.nextAllowed() && len(p.ready)+len(p.gated) > 0 {
		wake = min(wake, p.nextAllowed())
	}
	for _, s := range p.gated {
		if at := p.opensAt(s, nil); at > p.now {
			wake = min(wake, at)
		}
	}
	if wake == never {
		return 0
	}
	return wake
}
