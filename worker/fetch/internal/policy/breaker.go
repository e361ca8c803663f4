package policy

import (
	"fmt"
	"time"
)

const (
	// Failures are in excess as far as they are more than a third of the way from the usual share to all.
	excessShare = 2.0 / 3
	// mostExcess opens the breaker: 12 failures in a row where none are usual.
	mostExcess = 8
	// The usual share covers between so many results.
	leastUsualMemory = 48
	usualMemory      = 256
	// A round of probes asks so many failed rows again, and at least so many of those that wait.
	roundLooks  = 2
	roundProbes = 3
)

// A breaker opens when far more of a scope fails than usual, which a cumulative sum shows. Only
// rounds of probes then pass, with a backoff that doubles, and the first picture closes it.
type breaker struct {
	usual     float64 // the share of failures
	excess    float64 // failures beyond that, lately
	closed    Time    // last
	outage    span    // the last time that nothing worked
	openState         // the zero one while it is closed
}

// openState is what a breaker holds while it is open.
type openState struct {
	stopped, opened Time // the start of the last picture before it opened, and when it did
	cause           string
	told            bool // the user knows

	backoff            time.Duration // before the next round of probes
	nextRound, round   Time          // when that is due, and when the one under way began
	probes, probesLeft int           // in each round, and those that may still start
	nextProbe          Time
	failedRounds       int

	givenUp   bool // patience has run out
	awayUntil Time // rows fail unasked until then, as Retry-After is too long to sit out
}

// A span lasts from the start of one picture's request to that of the next.
type span struct {
	from, until Time
	sure        bool // probes failed in it
}

// explains reports whether a failure may be the outage's. A try that timed out must have been in it for a while.
func (s span) explains(t *Try) bool {
	brief := t.TimedOut && !s.sure && s.until-t.started < (t.ended-t.started)/beatsPerTimeout
	return t.ended > s.from && t.started < s.until && !brief
}

// voids reports whether a failure does not count. An outage that is only suspected voids one of a row's.
func (s span) voids(t *Try) bool {
	applies := s.sure || t.Row.voids == 0
	return applies && s.explains(t)
}

func (b *breaker) isOpen() bool { return b.opened != 0 }
func (b *breaker) isCalm() bool { return b.excess < mostExcess/2 }

func (b *breaker) opensAt() Time {
	if b.isOpen() && b.probesLeft == 0 {
		return never
	}
	return b.nextProbe
}

// observe takes in a result: 1 for a failure, and 0 for a picture.
func (p *Policy) observe(s *scope, t *Try, result float64) {
	s.looksEarned = min(s.looksEarned+1.0/rowsPerLook, savedLooks)
	b := &s.breaker
	if b.isOpen() || t.started < b.closed {
		return
	}
	b.usual += (result - b.usual) / float64(min(s.requests+leastUsualMemory, usualMemory))
	b.excess = max(b.excess+result-1+excessShare*(1-b.usual), 0)
	if b.excess > mostExcess {
		p.openBreaker(s)
	}
}

func (p *Policy) openBreaker(s *scope) {
	b := &s.breaker
	b.openState = openState{stopped: s.proven, opened: p.now, cause: s.failure.Cause, backoff: p.firstBackoff(), probes: roundProbes}
	b.nextRound = p.now + b.backoff
	if !s.failure.TimedOut { // it takes more to find a picture where few were
		b.probes = min(roundProbes*max(s.requests/(s.pictures+1), 1), stalledMost)
	}
	p.watch(s)
}

// resetBreaker closes a breaker, and takes such failures for usual unless a second look shows otherwise.
func (p *Policy) resetBreaker(s *scope) {
	b := &s.breaker
	*b = breaker{usual: (1 + b.usual) / 2, outage: b.outage, closed: p.now}
	p.watch(s)
}

// closeBreaker takes in a picture. If a round had failed, no failure of that time counts.
func (p *Policy) closeBreaker(s *scope) {
	was := s.breaker.openState
	if s.host == nil {
		s.window.Cut(lightLoad) // the rows that failed go first, and may show a limit
	}
	if was.told {
		p.notify(fmt.Sprintf("%s is back after %v; going on", s.name, (p.now - was.opened).Round(time.Second)))
	}
	if was.failedRounds == 0 {
		p.lookAtCause(s) // a limit's count may have started anew only now
		p.resetBreaker(s)
		return
	}
	p.resetBreaker(s)
	s.breaker.outage = span{was.stopped, p.now, true}
	for _, t := range s.takeHeld(s.breaker.outage.voids) {
		p.void(t)
	}
	if s.side == nil {
		s.limiter.Paused(was.stopped, p.now)
		return
	}
	for _, other := range p.watched { // their trouble may have been ours
		if b := &other.breaker; b.isOpen() && !b.givenUp {
			b.opened, b.nextRound, b.backoff = p.now, p.now, p.firstBackoff()
		}
	}
}

// lookAtCause asks a few of the failures that opened the breaker again.
func (p *Policy) lookAtCause(s *scope) {
	for range roundLooks {
		p.look(s.find(s.breaker.cause), all)
	}
}
