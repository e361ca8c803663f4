package policy

import (
	"net/netip"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
)

const (
	// lightLoad is the most rows that no host is taken to limit. A wider scope is blamed for their failures.
	lightLoad = 8
	// sideLightLoad is the same for our own side.
	sideLightLoad = 2 * lightLoad
	// shortStreak is how many failures in a row are more than chance.
	shortStreak = 4
)

// A scope is something that many rows depend on, and that can fail for all of
// them: a host, an address that names share, or a part of our own side.
type scope struct {
	name  string
	host  *host          // set if it is one
	side  *side          // set if it is on our side
	quota *quota         // set if its owner has published limits
	at    netip.AddrPort // set if it is an address
	names int            // of an address
	share share          // of a host, or of Wikimedia

	requests, pictures int
	active, redirected int  // open requests, and rows that it has sent to other hosts and that have yet to end
	started, proven    Time // the latest start of a row, and of one that brought a picture
	outlasted          bool // it worked, and then failed for longer than our patience
	streak             int  // new failures since the last picture
	failure            *Try // the latest
	notBefore          Time // as Retry-After asks

	samples     []*sample
	looksEarned float64
	limiter     limit.Limiter
	limitedBy   string // the cause of the latest refusal
	window      limit.Window
	breaker     breaker
	backlog     backlog

	waiters        pqueue.Queue[*host] // the hosts that wait for it
	watched, gated bool                // it is in the Policy's list of that name
}

// path returns the scopes that a try goes through, the narrowest first.
func (t *Try) path() []*scope {
	switch {
	case t.Addrs == nil && t.Row.isOurs():
		return []*scope{t.way}
	case t.address == nil:
		return []*scope{&t.host.scope, t.way}
	}
	return []*scope{&t.host.scope, t.address, t.way}
}

// isBusy reports whether a scope has had enough rows to have limited them.
func (s *scope) isBusy() bool {
	switch {
	case s.host != nil:
		return s.requests+len(s.host.queue) > lightLoad
	case s.side != nil:
		return s.requests > sideLightLoad
	}
	return s.names > 1 && s.requests+s.names > lightLoad
}

// isPassedBy reports whether a row need not wait for a scope's breaker: it goes first, or has passed before its redirect.
func (s *scope) isPassedBy(r *Row) bool {
	isNewToIt := s.host != nil && r.origin != nil
	hasPassed := r.Redirects > 0 && !isNewToIt
	return r.goesFirst() || hasPassed
}

// isStalled reports whether a scope's next answer is overdue.
func (p *Policy) isStalled(s *scope) bool { return p.now >= s.window.StallsAt(p.beat()) }

// enter tells a scope of a start.
func (p *Policy) enter(s *scope, t *Try) {
	r, b := t.Row, &s.breaker
	if s.active == 0 {
		s.window.Heard = p.now
	}
	s.active++
	s.backlog.starts++
	if r.last == nil && r.Redirects <= 1 && !r.IsControl() {
		s.requests++
	}
	if s.paces(t) {
		s.limiter.Take(s.limiter.At(p.now), p.now)
	}
	if !r.goesFirst() {
		s.started = p.now
	}
	if !s.isPassedBy(r) && b.probesLeft > 0 {
		b.probesLeft--
		b.nextProbe = p.now + p.beat()/time.Duration(2*b.probes) // a round takes half a beat
	}
	if s.quota != nil {
		p.useQuota(s)
	}
}

// exit tells a scope of an end. Our link goes by the time of the body, as hosts differ in the rest.
func (p *Policy) exit(s *scope, t *Try) {
	delay, open := t.ended-t.started, s.active
	if s.side != nil {
		delay -= t.Spent - t.Before
	}
	if s.streak >= shortStreak && s.pictures > 0 {
		open = 0 // all that is open is refused if this is a limit
	}
	switch {
	case t.TimedOut:
		s.window.TimedOut(p.now, t.Answered)
	case t.Answered || s.host == nil:
		s.window.Timed(delay, t.Kind.isSuccess())
		s.window.Answered(p.now, open)
	}
	s.active--
	s.count(t)
	s.quota.charge(t, p.sharers(s))
}

// watch has a scope reviewed at each tick, for as long as it is paused or holds failures.
func (p *Policy) watch(s *scope) {
	if !s.watched {
		s.watched = true
		p.watched = append(p.watched, s)
	}
	if s.host != nil {
		p.touch(s.host)
	}
}

func (p *Policy) review(s *scope) {
	if s.breaker.isOpen() {
		p.probe(s)
		return
	}
	for _, m := range s.samples {
		p.reviewSample(m)
	}
}

// held counts the failures that a scope has yet to judge.
func (s *scope) held() (n int) {
	for _, m := range s.samples {
		n += len(m.held) + m.looking
	}
	return n
}

func (s *scope) takeHeld(which func(*Try) bool) (taken []*Try) {
	for _, m := range s.samples {
		taken = append(taken, pqueue.Extract(&m.held, which)...)
	}
	return taken
}

// waitingHosts returns the hosts whose rows wait for a scope.
func (s *scope) waitingHosts() []*host {
	if s.host != nil && len(s.host.queue) > 0 {
		return []*host{s.host}
	}
	return s.waiters
}

// holdsUpRows reports whether any row waits for a scope, to be judged or to be asked.
func (s *scope) holdsUpRows() bool {
	return s.held()+len(s.waitingHosts()) > 0
}

// stake counts the rows that a stop of a scope has held up.
func (s *scope) stake() int {
	rows := s.streak
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue {
			if r.last == nil {
				rows++
			}
		}
	}
	return rows
}
