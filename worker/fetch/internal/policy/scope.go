package policy

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/line"
)

const (
	// lightLoad is the most rows that no host is taken to limit. A wider scope is blamed for their failures.
	lightLoad = 8
	// shortRun is how many failures in a row are more than chance.
	shortRun = 4
	// rarePass is how many rows must fail again for each that passes, for that to be chance.
	rarePass = 64
)

// A scope is something that many rows depend on, and that can fail for all of
// them: a host, an address that names share, or a part of our own side.
type scope struct {
	name  string
	host  *host  // set if it is one
	side  *side  // set if it is on our side
	quota *quota // set if its owner has published limits
	names int    // of an address

	requests, pictures int
	active, redirected int  // open requests, and rows that it has sent to other hosts and that have yet to end
	started, proven    Time // the latest start of a row, and of one that brought a picture
	outlasted          bool // it worked, and then failed for longer than our patience
	run                int  // new failures since the last picture
	failure            *Try // the latest
	notBefore          Time // as Retry-After asks

	samples     []*sample
	looksEarned float64
	limiter     limit.Rate
	limitedBy   string // the cause of the latest refusal
	window      limit.Window
	breaker     breaker

	line           line.Line[*host] // those that wait for it
	watched, gated bool             // it is in the Policy's list of that name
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

// paces reports whether a scope's limiter has a say in a try. Our link's has it in new connections, which a NAT counts.
func (s *scope) paces(t *Try) bool { return s.side == nil || t.dials }

// isBusy reports whether a scope has had enough rows to have limited them.
func (s *scope) isBusy() bool {
	switch {
	case s.host != nil:
		return s.requests+len(s.host.queue) > lightLoad
	case s.side != nil:
		return s.requests > 2*lightLoad
	}
	return s.names > 1 && s.requests+s.names > lightLoad
}

// isPassedBy reports whether a row need not wait for a scope's breaker: it is a probe, or has passed before its redirect.
func (s *scope) isPassedBy(r *Row) bool {
	return r.isProbe() || (r.Redirects > 0 && (s.host == nil || r.origin == nil))
}

// enter tells a scope of a start.
func (p *Policy) enter(s *scope, t *Try) {
	r, b := t.Row, &s.breaker
	if s.active == 0 {
		s.window.Heard = p.now
	}
	s.active++
	if r.last == nil && r.Redirects <= 1 && !r.IsControl() {
		s.requests++
	}
	if s.paces(t) {
		s.limiter.Take(s.limiter.At(p.now), p.now)
	}
	if !r.isProbe() {
		s.started = p.now
	}
	if !s.isPassedBy(r) && b.permits > 0 {
		b.permits--
		b.permitAt = p.now + p.beat()/time.Duration(2*b.rows)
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
	if s.run >= shortRun && s.pictures > 0 {
		open = 0 // all that is open is refused if this is a limit
	}
	switch {
	case t.TimedOut:
		s.window.TimedOut(p.now, t.Answered)
	case t.Answered || s.host == nil:
		s.window.Answered(p.now, delay, open)
	}
	s.active--
	s.quota.charge(t, p.Workers)
}

// blame returns the narrowest scope that is busy enough to have limited a failure.
func (p *Policy) blame(t *Try) *scope {
	h := t.host
	if t.Kind == Page || (t.Answered && h.pictures == 0) {
		h = t.origin // where a redirect leads is a part of its answer
	}
	for _, s := range [...]*scope{&h.scope, h.address} {
		if s == nil || t.way == p.dns || !s.isBusy() {
			continue
		}
		// No answer may be the link's doing, until the host has had its chance.
		linkIsLimited := t.way.limiter.HasFallen() && len(t.way.line) > 0
		hadItsChance := s.run >= lightLoad || (s.pictures > 0 && !linkIsLimited)
		if t.Kind != Silence || hadItsChance {
			return s
		}
	}
	return t.way
}

// charge lays a failure on its scope.
func (p *Policy) charge(t *Try, isNews bool) {
	s := p.blame(t)
	m := s.sampleOf(t)
	t.sample = m
	s.failure = t
	t.way.failure = t
	for _, through := range t.path() {
		if isNews && through != s && through.side == nil {
			through.run++
		}
		if through.limitedBy != "" && through.limitedBy != t.Cause && through.paces(t) {
			through.limiter.Served(t.started, p.now) // a dead row got past the limit
		}
	}
	// A row that hung while others were served is no sign of a stop, and controls tell that of our own side.
	hungAlone := t.TimedOut && (s.side != nil || s.proven >= t.started+p.beat())
	if isNews && !hungAlone {
		s.run++
		p.observe(s, t, 1)
	}
	t.surprise = s.breaker.surprise
	if t.alike == 1 {
		m.count(p.now)
	}
	if t.mostlyPasses() {
		p.refused(t) // without waiting for the proof
	}
	if t.Kind == Denied && s.host != nil && s.pictures == 0 && s.run > lightLoad && !p.toldReferer {
		p.toldReferer = true
		p.notify(s.name + " answers every row with 403; if the site allows you, it may want to know the page " +
			"that shows the picture: give --header 'Referer: https://" + s.name + "/'")
	}
}

// credit tells a scope of a success. A cache may have answered a control, or a lookup that was not Fresh.
func (p *Policy) credit(s *scope, t *Try) {
	if t.Row.IsControl() && s.side == nil {
		return
	}
	s.pictures++
	s.run = 0
	if s.paces(t) {
		s.limiter.Served(t.started, p.now)
	}
	if s.paces(t) || !t.host.isBusy() { // its failure would have been laid here
		p.observe(s, t, 0)
	}
	if s.side != nil {
		p.keepControl(s, t)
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

// limitsWith reports whether a failure looks like those that were seen to pass. The scope may be nil.
func (s *scope) limitsWith(t *Try) bool {
	m := s.find(t.Cause)
	passes := m.passed*rarePass > m.missed
	switch {
	case s == nil:
		return false
	case s.side != nil:
		return passes && m.credit[0] >= 1
	}
	return passes || (t.Kind == Page && s.limiter.HasFallen())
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
		taken = append(taken, line.Extract(&m.held, which)...)
	}
	return taken
}

// waitingHosts returns the hosts whose rows wait for a scope.
func (s *scope) waitingHosts() []*host {
	if s.host != nil && len(s.host.queue) > 0 {
		return []*host{s.host}
	}
	return s.line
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
