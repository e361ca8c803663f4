package policy

import (
	"fmt"
	"time"
)

const (
	// The longest waits between rounds, in beats. Asking prolongs only a ban.
	longestPause    = 16
	longestBanPause = 64
	// In timeouts, the patience with a scope that has worked, with one whose rows are then
	// gone, and with one that is busy or fails otherwise while nothing at all has worked.
	hostPatience  = 12
	gonePatience  = 3
	busyPatience  = 6
	firstPatience = 2
	// hopeless is how many rows fail before a scope that never worked is left alone, unless they hang.
	hopeless = 100
	// worthTelling is the fewest rows whose pause is worth a notice.
	worthTelling = 32
)

// probe starts and ends the rounds of a scope whose breaker is open.
func (p *Policy) probe(s *scope) {
	b := &s.breaker
	switch {
	case b.round == 0:
	case s.side != nil && p.now >= b.round+p.beat(): // not waiting for its probes, so that the end of an outage shows soon
		p.sideFailed(s)
	case s.side == nil && s.roundIsUnused(): // it has shown nothing, so it stays open for the next row
		b.round = p.now
	case s.side == nil && p.roundIsOver(s):
		p.roundFailed(s)
	}
	runWaits := p.draining || p.waiting() >= p.maxWaiting()
	isDue := p.now >= max(b.next, s.notBefore) || (b.left && runWaits)
	rowsWait := s.holdsUpRows() || (s.side != nil && p.rows > 0)
	switch {
	case p.now < b.leftUntil:
		p.leaveAlone(s, p.now)
	case b.isOpen() && b.round == 0 && isDue && rowsWait:
		p.startRound(s)
	}
}

// startRound begins with a second look. If that has failed before, the scope has stopped, and its failures since then start over.
func (p *Policy) startRound(s *scope) {
	b := &s.breaker
	b.round = p.now
	b.permits = b.rows
	b.permitAt = p.now + p.beat()/looksPerBeat
	p.watch(s)
	if s.side != nil {
		p.askControl(s)
	}
	if b.failed == 0 && s.held() > 0 {
		p.lookAround(s)
		return
	}
	holders := []*scope{s}
	if s.side != nil {
		holders = p.watched
	}
	isOfStop := func(t *Try) bool { return (t.way == s || s.side == nil) && t.ended > b.stopped && p.mayAsk(t) }
	for _, holder := range holders {
		for _, t := range holder.takeHeld(isOfStop) {
			t.Row.failures--
			if t.Row.voidedBy != b.opened {
				t.Row.voidedBy = b.opened
				t.Row.voids++
			}
			p.startOver(t)
		}
	}
}

// roundIsUnused reports whether a round has had no row to ask. They may all be in line for a busy link.
func (s *scope) roundIsUnused() bool {
	return s.started < s.breaker.round && s.active+s.redirected == 0 && !s.holdsUpRows()
}

func (p *Policy) roundIsOver(s *scope) bool {
	b := &s.breaker
	open := s.active + s.redirected + s.find(b.cause).looking
	return open == 0 && p.now > b.permitAt && (b.permits == 0 || len(s.waitingHosts()) == 0)
}

// roundFailed has a host or an address wait longer, go on, or left alone.
func (p *Policy) roundFailed(s *scope) {
	b, failure := &s.breaker, s.failure
	began, way, patience := b.round, failure.way, p.patienceWith(s)
	patient := began-b.opened < patience || way.breaker.isOpen()
	b.permits = 0
	way.side.wanted = max(way.side.wanted, began)
	if !patient && !way.hasJudged(began) {
		return
	}
	longest := longestPause * p.beat()
	if failure.Answered || b.left {
		longest = longestBanPause * p.beat()
	}
	b.round = 0
	b.failed++
	b.wait = min(2*b.wait, longest)
	b.next = p.now + b.wait
	// Rows that cost a quick answer each are all asked, unless that answer is a refusal.
	cheap := failure.Kind.isFinal() && failure.Kind != Denied
	untried := s.pictures == 0 && s.run < hopeless && (!failure.TimedOut || p.Again)
	switch {
	case failure.RetryAfter > longestWait*p.Timeout && s.pictures > 0 && b.failed > roundRows:
		p.leave(s, failure)
	case patient && !b.told && b.failed > roundLooks && s.stake() >= worthTelling:
		b.told = true
		p.notify(fmt.Sprintf("%s fails for every row (%s); pausing it for up to %v", s.name, failure.Cause, patience))
	case patient:
	case cheap || untried:
		s.outlasted = s.outlasted || s.pictures > 0
		s.pictures = 0
		p.goOn(s)
	default:
		if b.told && !b.left {
			p.notify(s.name + " still fails; leaving it alone, and its rows for retry")
		}
		b.left = true
		p.leaveAlone(s, began)
	}
}

// patienceWith returns how long a host or an address is probed: a beat for each row
// that waits, or as long as its last outage, up to a limit.
func (p *Policy) patienceWith(s *scope) time.Duration {
	b := &s.breaker
	var timeouts time.Duration
	switch kind := s.failure.Kind; {
	case b.left:
	case s.pictures > 0 && kind == Gone:
		timeouts = gonePatience
	case s.pictures > 0:
		timeouts = hostPatience
	case p.anyWayWorked() || kind == Gone || b.closed != 0:
	case kind == Busy:
		timeouts = busyPatience
	default:
		timeouts = firstPatience
	}
	return min(timeouts*p.Timeout, max(time.Duration(s.stake())*p.beat(), b.outage.until-b.outage.from))
}

// leave keeps away from a scope for as long as it asks, up to an hour.
func (p *Policy) leave(s *scope, failure *Try) {
	s.failure = failure
	p.openBreaker(s)
	s.breaker.left = true
	s.breaker.leftUntil = p.now + min(failure.RetryAfter, time.Hour)
}

// leaveAlone fails the rows that were there by some time, without asking them again.
func (p *Policy) leaveAlone(s *scope, by Time) {
	for _, t := range s.takeHeld(all) {
		p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal()})
	}
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue.Extract(func(r *Row) bool { return r.added <= by }) {
			if r.last == nil {
				p.finish(Verdict{Row: r, Try: s.failure, Unasked: true})
			} else {
				p.finish(Verdict{Row: r, Try: r.last, Unconfirmed: r.last.Kind.isFinal()})
			}
		}
		p.touch(h)
	}
}
