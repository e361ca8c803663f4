package policy

import (
	"cmp"
	"fmt"
	"time"
)

const (
	// In timeouts, the patience with a scope that has worked, with one whose rows are then
	// gone, and with one that is busy or fails otherwise while nothing at all has worked.
	hostPatience  = 12
	gonePatience  = 3
	busyPatience  = 6
	firstPatience = 2
	// hopelessStreak is how many rows fail before a scope that never worked is given up, unless they hang.
	hopelessStreak = 100
	// A Retry-After that is too long to sit out keeps us away after so many rounds, for at most longestAbsence.
	roundsToStayAway = 3
	longestAbsence   = time.Hour
	// A pause is worth a notice after so many rounds, if so many rows wait.
	roundsToTell = 2
	worthTelling = 32
)

// probe starts and ends the rounds of a scope whose breaker is open.
func (p *Policy) probe(s *scope) {
	b := &s.breaker
	switch {
	case b.round == 0:
	case s.side != nil && p.now >= b.round+p.beat(): // not waiting for its probes, so that the end of an outage shows soon
		p.sideRoundFailed(s)
	case s.side == nil && s.roundIsUnused(): // it has shown nothing, so it stays open for the next row
		b.round = p.now
	case s.side == nil && p.roundIsOver(s):
		p.roundFailed(s)
	}
	runWaits := p.draining || p.waiting() >= p.maxWaiting()
	isUrgent := b.givenUp && runWaits
	isDue := p.now >= max(b.nextRound, s.notBefore) || isUrgent
	holdsUpAll := s.side != nil && p.rows > 0
	rowsWait := s.holdsUpRows() || holdsUpAll
	switch {
	case p.now < b.awayUntil:
		p.failWaiting(s, p.now)
	case b.isOpen() && b.round == 0 && isDue && rowsWait:
		p.startRound(s)
	}
}

// startRound begins with a second look. If that has failed before, the scope has stopped, and its failures since then start over.
func (p *Policy) startRound(s *scope) {
	b := &s.breaker
	b.round = p.now
	b.probesLeft = b.probes
	b.nextProbe = p.now + p.beat()/looksPerBeat
	p.watch(s)
	if s.side != nil {
		p.askControl(s)
	}
	if b.failedRounds == 0 && s.held() > 0 {
		p.lookAtCause(s)
		return
	}
	holders := []*scope{s}
	if s.side != nil {
		holders = p.watched
	}
	isOfStop := func(t *Try) bool {
		wentThrough := t.way == s || s.side == nil
		return wentThrough && t.ended > b.stopped && p.mayAsk(t)
	}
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
	moreMayStart := b.probesLeft > 0 && len(s.waitingHosts()) > 0
	return open == 0 && p.now > b.nextProbe && !moreMayStart
}

// roundFailed backs off, and then closes the breaker of a host or an address or gives it up if patience has run out.
func (p *Policy) roundFailed(s *scope) {
	b, failure := &s.breaker, s.failure
	began, way, patience := b.round, failure.way, p.patienceWith(s)
	patient := began-b.opened < patience || way.breaker.isOpen()
	b.probesLeft = 0
	way.side.wanted = max(way.side.wanted, began)
	if !patient && !way.hasJudged(began) {
		return
	}
	b.round = 0
	b.failedRounds++
	p.backOffProbes(b, failure)
	// Rows that cost a quick answer each are all asked, unless that answer is a refusal.
	cheap := failure.Kind.isFinal() && failure.Kind != Denied
	hangs := failure.TimedOut && !p.Again
	untried := s.pictures == 0 && s.streak < hopelessStreak && !hangs
	switch {
	case p.asksTooMuch(failure) && s.pictures > 0 && b.failedRounds > roundsToStayAway:
		p.stayAway(s, failure)
	case patient && !b.told && b.failedRounds > roundsToTell && s.stake() >= worthTelling:
		b.told = true
		p.notify(fmt.Sprintf("%s fails for every row (%s); pausing it for up to %v", s.name, failure.Cause, patience))
	case patient:
	case cheap || untried:
		s.outlasted = s.outlasted || s.pictures > 0
		s.pictures = 0
		p.resetBreaker(s)
	default:
		if b.told && !b.givenUp {
			p.notify(s.name + " still fails; leaving it alone, and its rows for retry")
		}
		b.givenUp = true
		p.failWaiting(s, began)
	}
}

// patienceWith returns how long a host or an address is probed: a beat for each row
// that waits, or as long as its last outage, up to a limit.
func (p *Policy) patienceWith(s *scope) time.Duration {
	b := &s.breaker
	var timeouts time.Duration
	switch kind := s.failure.Kind; {
	case b.givenUp:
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

// stayAway keeps away from a scope for as long as it asks, up to an hour.
func (p *Policy) stayAway(s *scope, failure *Try) {
	s.failure = failure
	p.openBreaker(s)
	s.breaker.givenUp = true
	s.breaker.awayUntil = p.now + min(failure.RetryAfter, longestAbsence)
}

// failWaiting fails the rows that were there by some time, without asking them again.
func (p *Policy) failWaiting(s *scope, by Time) {
	for _, t := range s.takeHeld(all) {
		p.endUnconfirmed(t)
	}
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue.Extract(func(r *Row) bool { return r.added <= by }) {
			if r.last == nil {
				p.finish(Verdict{Row: r, Try: s.failure, Unasked: true})
			} else {
				p.endUnconfirmed(r.last)
			}
		}
		p.touch(h)
	}
}

// sideRoundFailed closes the breaker of our own side if the hosts may simply be dead, or else stops the run in the end.
func (p *Policy) sideRoundFailed(s *scope) {
	b, side, patience := &s.breaker, s.side, p.patience(s.pictures > 0)
	b.round, b.probesLeft = 0, 0
	b.failedRounds++
	closed := p.looksClosed(s)
	waitedEnough := p.now-b.opened >= min(p.patience(false), time.Duration(p.stakeOf(s))*p.beat())
	isDone := waitedEnough || side.unprovable || p.needsNoProof(s)
	switch {
	case !closed && isDone:
		side.unprovable = true
		p.resetBreaker(s)
	case closed && p.now-b.opened >= patience:
		p.out.Stop = cmp.Or(p.out.Stop, p.closedError(s, patience))
	case !b.told:
		b.told = true
		p.notify(fmt.Sprintf("nothing works through %s (%s); pausing for up to %v, and failing no row for it", s.name, side.cause, patience))
	}
	p.out.Explore = true
}
