package policy

import (
	"fmt"
	"time"
)

const (
	// A failure is a surprise as far as it is more than a third of the way from the usual share to all.
	surpriseShare = 2.0 / 3
	// mostSurprise opens the breaker: 12 failures in a row where none are usual.
	mostSurprise = 8
	// The usual share covers between so many results.
	leastUsualMemory = 48
	usualMemory      = 256
	// A round of probes asks so many failed rows again, and at least so many of those that wait.
	roundLooks = 2
	roundRows  = 3
)

// A breaker pauses a scope when far more fails than usual. While it is open only rounds of
// probes pass, with growing pauses, and the first picture closes it.
type breaker struct {
	usual    float64 // the share of failures
	surprise float64 // failures beyond that, lately
	closed   Time    // last
	outage   span    // the last time that nothing worked
	pause            // the zero one while it is closed
}

type pause struct {
	stopped, opened Time // the start of the last picture before it, and its own
	cause           string
	wait            time.Duration // before the next round
	next, round     Time          // when that is due, and when the one under way began
	rows, permits   int           // of each round, and those that may still start
	permitAt        Time
	failed          int  // rounds
	told, left      bool // the user; alone, as patience has run out
	leftUntil       Time // rows fail unasked until then, as Retry-After is too long to sit out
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
func (s span) voids(t *Try) bool { return s.explains(t) && (s.sure || t.Row.voids == 0) }

func (b *breaker) isOpen() bool { return b.opened != 0 }
func (b *breaker) isCalm() bool { return b.surprise < mostSurprise/2 }

func (b *breaker) opensAt() Time {
	if b.isOpen() && b.permits == 0 {
		return never
	}
	return b.permitAt
}

// observe takes in a result: 1 for a failure, and 0 for a picture.
func (p *Policy) observe(s *scope, t *Try, result float64) {
	s.looksEarned = min(s.looksEarned+1.0/rowsPerLook, savedLooks)
	b := &s.breaker
	if b.isOpen() || t.started < b.closed {
		return
	}
	b.usual += (result - b.usual) / float64(min(s.requests+leastUsualMemory, usualMemory))
	b.surprise = max(b.surprise+result-1+surpriseShare*(1-b.usual), 0)
	if b.surprise > mostSurprise {
		p.openBreaker(s)
	}
}

func (p *Policy) openBreaker(s *scope) {
	b := &s.breaker
	b.pause = pause{stopped: s.proven, opened: p.now, cause: s.failure.Cause, wait: p.beat() / 2, rows: roundRows}
	b.next = p.now + b.wait
	if !s.failure.TimedOut { // it takes more to find a picture where few were
		b.rows = min(roundRows*max(s.requests/(s.pictures+1), 1), stalledMost)
	}
	p.watch(s)
}

// goOn closes a breaker. Unless a second look shows otherwise, such failures are usual.
func (p *Policy) goOn(s *scope) {
	b := &s.breaker
	*b = breaker{usual: (1 + b.usual) / 2, outage: b.outage, closed: p.now}
	p.watch(s)
}

// closeBreaker takes in a picture. If a round had failed, no failure of that time counts.
func (p *Policy) closeBreaker(s *scope) {
	was := s.breaker.pause
	if s.host == nil {
		s.window.Cut(lightLoad) // the rows that failed go first, and may show a limit
	}
	if was.told {
		p.notify(fmt.Sprintf("%s is back after %v; going on", s.name, (p.now - was.opened).Round(time.Second)))
	}
	if was.failed == 0 {
		p.lookAround(s) // a limit's count may have started anew only now
		p.goOn(s)
		return
	}
	p.goOn(s)
	s.breaker.outage = span{was.stopped, p.now, true}
	for _, t := range s.takeHeld(s.breaker.outage.voids) {
		p.void(t)
	}
	if s.side == nil {
		s.limiter.Paused(was.stopped, p.now)
		return
	}
	for _, other := range p.watched { // their trouble may have been ours
		if b := &other.breaker; b.isOpen() && !b.left {
			b.opened, b.next, b.wait = p.now, p.now, p.beat()/2
		}
	}
}

// lookAround asks a few of the failures that opened the breaker again.
func (p *Policy) lookAround(s *scope) {
	for range roundLooks {
		p.look(s.find(s.breaker.cause), all)
	}
}
