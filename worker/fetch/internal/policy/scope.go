package policy

import (
	"slices"
	"time"
)

const (
	// lightLoad is the most requests that no host is taken to limit. A wider scope is blamed for their failures.
	lightLoad = 8
	// shortRun is how many failures in a row are more than chance.
	shortRun = 4
)

// A scope is something that many rows depend on, and that can fail for all of
// them: a host, an address that names share, or a part of our own side.
type scope struct {
	name  string
	host  *host  // set if it is one
	side  *side  // set if it is on our side
	quota *quota // set if its owner has published limits
	names int    // of an address

	requests, active, pictures int
	started, proven            Time // the latest start of a row, and of one that brought a picture
	run                        int  // new failures since the last picture
	failure                    *Try // the latest
	notBefore                  Time // as Retry-After asks

	samples  []*sample
	looks    float64 // that it has taken, less those that it has earned
	limiter  limiter
	window   window
	breaker  breaker
	controls controls

	line           line[*host] // those that wait for it
	watched, gated bool        // it is in the Policy's list of that name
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

// paces reports whether a scope's limiter has a say in a try.
func (s *scope) paces(t *Try) bool { return s.side == nil || t.dials }

func (p *Policy) enter(s *scope, t *Try) {
	if s.active == 0 && s.host == nil {
		s.window.heard = p.now
	}
	s.active++
	if t.Row.last == nil && t.Row.Redirects <= 1 && !t.Row.IsControl() {
		s.requests++
	}
	if s.paces(t) {
		s.limiter.take(s.limiter.rate(p.now), p.now)
	}
	if !t.Row.isProbe() {
		s.started = p.now
	}
	if b := &s.breaker; b.permits > 0 && !t.Row.isProbe() {
		b.permits--
		b.rowsAt = p.now + p.beat()/time.Duration(2*b.roundRows)
	}
	if s.quota != nil {
		p.useQuota(s)
	}
}

// leaveScope times a request's body for our link, as hosts differ in the rest.
func (p *Policy) leaveScope(s *scope, t *Try) {
	delay := t.ended - t.started
	if s.side != nil {
		delay -= t.Spent - t.Before
	}
	switch {
	case t.TimedOut:
		s.window.timedOut(p.now, t.Answered, p.Timeout)
	case t.Answered || s.host == nil:
		s.window.answered(p.now, delay, s.active-min(s.run, s.pictures), p.Timeout)
	}
	s.active--
	s.quota.charge(t, p.Workers)
}

// blame returns the narrowest scope that is busy enough to have limited a failure, or nil.
func (p *Policy) blame(t *Try) *scope {
	h := t.host
	if t.Kind == Page || t.Answered && h.pictures == 0 {
		h = t.origin // where a redirect leads is a part of its answer
	}
	if t.way != p.dns {
		// No answer may be the link's doing, until the host has had its chance.
		isOwn := func(s *scope) bool {
			return t.Kind != Silence || s.run >= lightLoad || s.pictures > 0 && !t.way.wasLimited()
		}
		if h.requests+len(h.queue) > lightLoad && isOwn(&h.scope) {
			return &h.scope
		}
		if s := h.address; s != nil && s.names > 1 && s.requests+s.names > lightLoad && isOwn(s) {
			return s
		}
	}
	if t.way.requests > 2*lightLoad {
		return t.way
	}
	return nil
}

// credit tells a scope of a success. A cache may have answered a control, or a lookup that was not Fresh.
func (p *Policy) credit(s *scope, t *Try) {
	if t.Row.controlOf == s {
		s.controls.passed = t.started
	}
	if t.Row.IsControl() && s.side == nil {
		return
	}
	s.pictures++
	s.run = 0
	if t.Kind == Picture || len(s.controls.known) == 0 {
		p.keepControl(s, t)
	}
	if s.paces(t) {
		s.limiter.served(t.started, p.now)
		p.observe(s, t, false)
	}
	if s == p.dns && !t.Fresh {
		return
	}
	if s.side != nil {
		p.proveSide(s, t)
	}
	s.proven = max(s.proven, t.started)
	if s.breaker.isOpen() && t.started >= s.breaker.opened {
		p.closeBreaker(s)
	}
}

func (p *Policy) watch(s *scope) {
	if !s.watched {
		s.watched = true
		p.watched = append(p.watched, s)
	}
}

func (p *Policy) review(s *scope) {
	if s.breaker.isOpen() {
		p.probe(s)
	} else {
		p.reviewSamples(s)
	}
}

// held counts the failures that a scope has yet to judge.
func (s *scope) held() (n int) {
	for _, sample := range s.samples {
		n += len(sample.held) + sample.looking
	}
	return n
}

func (s *scope) takeHeld(which func(*Try) bool) (taken []*Try) {
	for _, sample := range s.samples {
		taken = append(taken, extract(&sample.held, which)...)
	}
	if s.side != nil {
		taken = append(taken, extract(&s.side.held, which)...)
	}
	return taken
}

// waitingHosts returns the hosts whose rows wait for a scope.
func (s *scope) waitingHosts() []*host {
	if s.host != nil && len(s.host.queue) > 0 {
		return []*host{s.host}
	}
	return slices.Clone(s.line)
}

// stake counts the rows that a stop of a scope has held up.
func (s *scope) stake() int {
	rows := s.run
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue {
			if r.last == nil {
				rows++
			}
		}
	}
	return rows
}
