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
	// float64(min(s.requests+2*lightLoad, usualMemory)) is how many results it takes to forget an unusual time.
	usualMemory = 256
	// A round of probes asks so many failed rows again, and then so many of those that wait.
	roundLooks = 2
	roundRows  = 3
	// The longest pauses, in beats. Asking prolongs only a ban.
	longestPause    = 16
	longestBanPause = 64
	// In timeouts, the patience with a scope that has worked, with one whose rows are gone while its
	// control works, and with one that is busy or fails otherwise while nothing else has worked.
	hostPatience  = 12
	gonePatience  = 3
	busyPatience  = 6
	firstPatience = 2
	// hopeless is how many rows fail before a scope that never worked is left alone, unless they hang.
	hopeless = 100
	// worthTelling is the fewest rows whose pause is worth a notice.
	worthTelling = 32
)

// A breaker pauses a scope when far more fails than usual. While it is open only rounds of
// probes pass, with growing pauses, and the first picture closes it.
type breaker struct {
	usual    float64 // the share of failures
	surprise float64 // failures beyond that, lately

	stopped        Time // the start of the last picture before it opened
	opened, closed Time
	cause          string
	out            span // the last time that nothing worked

	pause      time.Duration
	next       Time // round
	round      Time // when the one under way began, or 0
	rowsAt     Time // when its rows may follow its looks
	roundRows  int  // how many each has
	permits    int  // rows that may still start in it
	failed     int  // rounds
	told, left bool // the user; alone, as patience has run out
	leftUntil  Time // rows fail unasked until then, as Retry-After is too long to sit out
}

func (b *breaker) isOpen() bool { return b.opened > b.closed }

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
func (b *breaker) voids(t *Try) bool { return b.out.explains(t) && (b.out.sure || t.Row.voids == 0) }

// isNew reports whether no round has failed, so that the scope may well work.
func (b *breaker) isNew() bool { return b.failed == 0 }

func (b *breaker) opensAt() Time {
	switch {
	case !b.isOpen():
		return 0
	case b.permits > 0:
		return b.rowsAt
	}
	return never
}

// charge tells a scope of a failure that it is blamed for.
func (p *Policy) charge(s *scope, t *Try, isNews bool) {
	s.failure = t
	// A row that hung while others were served is no sign of a stop.
	if isNews && (!t.TimedOut || s.side == nil && s.proven < t.started+p.beat()) {
		s.run++
		p.observe(s, t, true)
	}
	t.surprise = s.breaker.surprise
	m := t.sample
	if m.runAfter != s.pictures {
		m.run, m.runAfter = 0, s.pictures
	}
	m.run++
	if m.run >= lightLoad {
		m.stopped = p.now
	}
	if m.mostlyPasses() {
		p.refused(t) // without waiting for the proof
	}
}

func (p *Policy) observe(s *scope, t *Try, failed bool) {
	s.looks = max(s.looks-1.0/rowsPerLook, -savedLooks)
	b := &s.breaker
	result := 1.0
	if !failed {
		result = 0
	}
	if b.isOpen() || t.started < b.closed {
		return
	}
	b.usual += (result - b.usual) / usualMemory
	b.surprise = max(b.surprise+result-1+surpriseShare*(1-b.usual), 0)
	if b.surprise > mostSurprise {
		p.openBreaker(s, t.Cause)
	}
}

func (p *Policy) openBreaker(s *scope, cause string) {
	b := &s.breaker
	*b = breaker{usual: b.usual, out: b.out, surprise: b.surprise, stopped: s.proven, opened: p.now, cause: cause, pause: p.beat() / 2}
	b.next = p.now + b.pause
	b.roundRows = roundRows
	if s.failure != nil && !s.failure.TimedOut { // it takes more to find a picture where few were
		b.roundRows = min(roundRows*max(s.requests/(s.pictures+1), 1), stalledMost)
	}
	p.watch(s)
	p.wake(s)
}

func (p *Policy) wake(s *scope) {
	if s.host != nil {
		p.touch(s.host)
	}
}

// goOn closes a breaker. Unless a second look shows otherwise, such failures are usual.
func (p *Policy) goOn(s *scope) {
	b := &s.breaker
	*b = breaker{usual: (1 + b.usual) / 2, out: b.out, opened: b.opened, closed: p.now + 1, cause: b.cause}
	p.wake(s)
}

// closeBreaker takes in a picture. If a round had failed, no failure of that time counts.
func (p *Policy) closeBreaker(s *scope) {
	was := s.breaker
	p.goOn(s)
	if s.host == nil {
		s.window.cut(lightLoad) // the rows that failed go first, and may show a limit
	}
	if was.told {
		p.notify(fmt.Sprintf("%s is back after %v; going on", s.name, (p.now - was.opened).Round(time.Second)))
	}
	if was.isNew() {
		p.lookAround(s) // a limit's count may have started anew only now
		return
	}
	s.breaker.out = span{was.stopped, p.now, true}
	if s.side == nil && s.limiter.fell > was.stopped {
		s.limiter.banned(p.now - was.opened)
	}
	for _, t := range s.takeHeld(s.breaker.voids) {
		p.void(t)
	}
	for _, other := range p.watched {
		if s.side != nil && other.breaker.isOpen() && !other.breaker.left {
			other.breaker.opened = p.now // their trouble may have been ours
			other.breaker.pause = p.beat() / 2
			other.breaker.next = p.now
		}
	}
}

// probe starts and ends the rounds of a scope whose breaker is open.
func (p *Policy) probe(s *scope) {
	b := &s.breaker
	if b.round != 0 && p.roundIsOver(s) {
		b.permits = 0
		p.roundFailed(s)
	}
	// A scope that is left alone holds up no run.
	isDue := p.now >= b.next || b.left && (p.draining || p.waiting() >= p.maxWaiting())
	waits := s.held()+len(s.waitingHosts()) > 0 || s.side != nil && p.rows > 0
	switch {
	case p.now < b.leftUntil:
		p.leaveAlone(s, p.now)
	case b.isOpen() && b.round == 0 && isDue && waits && p.now >= s.notBefore:
		p.startRound(s)
	}
}

func (p *Policy) startRound(s *scope) {
	b := &s.breaker
	b.round = p.now
	b.rowsAt = p.now + p.beat()/looksPerBeat
	b.permits = b.roundRows
	if b.isNew() && s.held() > 0 {
		p.lookAround(s)
	} else {
		for _, t := range s.takeHeld(func(t *Try) bool { return t.ended > b.stopped && p.mayAsk(t) }) {
			t.Row.failures--
			p.retract(t)
		}
	}
	if s.side != nil || !b.isNew() || s.pictures == 0 {
		p.askControl(s)
	}
	p.wake(s)
}

// lookAround asks a few of the failures that opened the breaker again.
func (p *Policy) lookAround(s *scope) {
	if m := s.find(s.breaker.cause, 1); m != nil {
		for range roundLooks {
			p.look(m, all)
		}
	}
}

// roundIsOver does not wait for our own side's probes, so that the end of an outage shows soon.
func (p *Policy) roundIsOver(s *scope) bool {
	b := &s.breaker
	if s.side != nil {
		return p.now >= b.round+p.beat()
	}
	open := s.active + s.controls.asking
	for _, m := range s.samples {
		open += m.looking
	}
	if s.host != nil {
		open += s.host.redirected
	}
	return open == 0 && p.now > b.rowsAt && (b.permits == 0 || len(s.waitingHosts()) == 0)
}

func (p *Policy) roundFailed(s *scope) {
	b, failure := &s.breaker, s.failure
	began := b.round
	if s.side != nil {
		b.round = 0
		b.failed++
		p.sideFailed(s)
		return
	}
	controlWorks := s.controls.passed >= began
	patience := p.patienceWith(s, controlWorks)
	spent := began-b.opened >= patience
	way := failure.way
	way.side.wanted = max(way.side.wanted, began)
	if spent && !way.breaker.isOpen() && max(way.proven, way.side.excused) < began {
		return // whether it counts is for our own side to show
	}
	b.round = 0
	b.failed++
	longest := time.Duration(longestPause)
	if failure.Answered || b.left {
		longest = longestBanPause
	}
	b.pause = min(2*b.pause, longest*p.beat())
	b.next = p.now + b.pause
	// Rows that cost a quick answer each are all asked, unless that answer is a refusal.
	cheap := failure.Kind.isFinal() && failure.Kind != Denied
	untried := s.pictures == 0 && (controlWorks || s.run < hopeless && !failure.TimedOut)
	switch {
	case way.breaker.isOpen():
	case failure.RetryAfter > longestWait*p.Timeout && s.pictures > 0 && !controlWorks && b.failed > 1:
		p.leave(s, failure)
	case !spent:
		if !b.told && s.stake() >= worthTelling && b.pause >= shortRun*p.beat() {
			b.told = true
			p.notify(fmt.Sprintf("%s fails for every row (%s); pausing it for up to %v", s.name, failure.Cause, patience))
		}
	case untried || cheap && (s.pictures == 0 || controlWorks):
		s.pictures = 0
		b.left = false
		p.goOn(s)
		s.breaker.surprise = shortRun
	default:
		if b.told && !b.left {
			p.notify(s.name + " still fails; leaving it alone, and its rows for retry")
		}
		b.left = true
		p.leaveAlone(s, began)
	}
}

// patienceWith returns how long a host or an address is probed: a beat for each row that waits, up to a limit.
func (p *Policy) patienceWith(s *scope, controlWorks bool) time.Duration {
	var timeouts time.Duration
	switch kind := s.failure.Kind; {
	case s.breaker.left:
	case s.pictures > 0 && kind == Gone && controlWorks:
		timeouts = gonePatience
	case s.pictures > 0:
		timeouts = hostPatience
	case p.anyWayWorked() || kind == Gone || s.breaker.usual > 0.5:
	case kind == Busy:
		timeouts = busyPatience
	default:
		timeouts = firstPatience
	}
	before := s.breaker.out.until - s.breaker.out.from
	return min(timeouts*p.Timeout, max(time.Duration(s.stake())*p.beat(), before))
}

// leave keeps away from a scope for as long as it asks, up to an hour.
func (p *Policy) leave(s *scope, failure *Try) {
	p.openBreaker(s, failure.Cause)
	s.failure = failure
	s.breaker.left = true
	s.breaker.leftUntil = p.now + min(failure.RetryAfter, time.Hour)
}

// leaveAlone fails the rows that were there by some time, without asking them again.
func (p *Policy) leaveAlone(s *scope, by Time) {
	for _, t := range s.takeHeld(all) {
		p.adviseReferer(t)
		p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal()})
	}
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue.extract(func(r *Row) bool { return r.added <= by }) {
			if r.last == nil {
				p.finish(Verdict{Row: r, Try: s.failure, Unasked: true})
			} else {
				p.finish(Verdict{Row: r, Try: r.last, Unconfirmed: r.last.Kind.isFinal()})
			}
		}
		p.touch(h)
	}
}
