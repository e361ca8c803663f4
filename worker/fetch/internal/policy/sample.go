package policy

import (
	"slices"
)

const (
	// A scope earns a second look with every rowsPerLook results, and may save up savedLooks.
	rowsPerLook = 20
	savedLooks  = 8
	// looksPerBeat keeps them gentle, and spreads them over a limit's ups and downs.
	looksPerBeat = 8
	// holdBeats is how long a failure waits for looks while its scope is busy, and lastLooks how many an idle one takes.
	holdBeats = 5
	lastLooks = 3
	// trustedMisses is how many rows must fail again before a cause that passed is taken for dead rows.
	trustedMisses = 64
	// trustedTimes is how often a row may fail with such a cause before it needs a sample of its own.
	trustedTimes = 5
)

// A sample is a scope's failures that look alike: one cause, met as often. Some are asked
// again. If one of those brings a picture, the failure passes, and all are asked again.
type sample struct {
	scope *scope
	cause string
	alike int

	held          []*Try // the oldest first
	run, runAfter int    // failures in a row, after so many of its scope's pictures
	stopped       Time   // when that was last a long run
	looking       int
	looked        Time // when the last look began
	last          int  // looks since its scope fell idle

	passed, missed int // of the rows that were asked again
	credit         int // how many more may fail before the rest are taken for dead
}

func (s *scope) find(cause string, alike int) *sample {
	for _, sample := range s.samples {
		if sample.alike == alike && sample.cause == cause {
			return sample
		}
	}
	return nil
}

func (s *scope) sampleOf(t *Try) *sample {
	found := s.find(t.Cause, t.Row.alike)
	if found == nil {
		found = &sample{scope: s, cause: t.Cause, alike: t.Row.alike}
		s.samples = append(s.samples, found)
	}
	return found
}

// passes reports whether such rows are asked again without a look. The sample may be nil.
func (m *sample) passes() bool {
	if m == nil || m.credit > 0 || m.alike == 1 {
		return m != nil && m.credit > 0
	}
	// Those that fail more often are too few for a sample, so they are trusted in proportion.
	first := m.scope.find(m.cause, 1)
	return m.alike <= trustedTimes && first != nil && m.missed < first.passed>>(m.alike-2)
}

// mostlyPasses reports whether it is a surprise if such a row fails again.
func (m *sample) mostlyPasses() bool { return m != nil && m.passed > 2*m.missed }

// failedAgain takes in that a row failed alike once more, which says nothing while all do.
func (m *sample) failedAgain() {
	if m != nil && m.scope.run < shortRun {
		m.missed++
		m.credit = max(m.credit-1, 0)
	}
}

// recovered takes in that a row which failed has brought a picture.
func (p *Policy) recovered(t *Try) {
	if t.TimedOut && t.way.breaker.out.explains(t) {
		return // or else each row that hangs would be waited for again and again
	}
	t.sample.passed++
	t.sample.credit = trustedMisses
	p.refused(t)
}

// refused tells a scope's limiter of a failure that was not the row's own.
func (p *Policy) refused(t *Try) {
	if t.counted {
		return
	}
	t.counted = true
	s := t.sample.scope
	stopped := t.sample.stopped >= t.started
	if stopped {
		s.breaker.usual = 0
	}
	s.limiter.refusal(t, stopped, s.side == nil && t.Kind.isFinal() && s.breaker.out.explains(t), p.now)
}

func (s *scope) wasLimited() bool { return s.limiter.base > 0 }

// limitsWith reports whether a failure looks like those that were seen to pass.
func (s *scope) limitsWith(t *Try) bool {
	if s == nil {
		return false
	}
	m := s.find(t.Cause, 1)
	passes := m != nil && m.passed > 0
	if s.side != nil {
		return passes && m.credit > 0
	}
	return passes || t.Kind == Page && s.wasLimited()
}

// isDead reports whether rows with a cause have only ever failed again.
func (s *scope) isDead(cause string) bool {
	m := s.find(cause, 1)
	return m != nil && m.missed > 1 && m.credit == 0
}

// isWorthALook spares the failures that came again, if the first time never passes.
func (m *sample) isWorthALook() bool {
	before := m.scope.find(m.cause, m.alike-1)
	return m.alike == 1 || before != nil && before.passed > 0
}

// look asks one of the held rows again: the one that failed among the most others, as those under a limit do.
func (p *Policy) look(m *sample, eligible func(*Try) bool) bool {
	var chosen *Try
	for _, t := range m.held {
		rested := p.now >= t.ended+max(p.beat()/2, t.RetryAfter)
		if rested && p.mayAsk(t) && eligible(t) && (chosen == nil || t.surprise > chosen.surprise) {
			chosen = t
		}
	}
	if chosen == nil {
		return false
	}
	m.held = slices.DeleteFunc(m.held, func(t *Try) bool { return t == chosen })
	m.looking++
	m.looked = p.now
	chosen.Row.lookOf = m
	p.again(chosen, 0)
	return true
}

// reviewSamples takes the looks that are due, and passes on the failures that have had theirs.
func (p *Policy) reviewSamples(s *scope) {
	idle := p.draining && (p.now-s.started >= p.beat()/2 || s.active == 0 && len(s.waitingHosts()) == 0)
	settled := true
	for _, m := range s.samples {
		if m.passes() {
			for _, t := range extract(&m.held, p.mayAsk) {
				p.again(t, max(t.ended+t.RetryAfter-p.now, 0))
			}
		}
		settled = !p.takeLook(m, idle) && settled
	}
	for _, m := range s.samples {
		isDue := func(t *Try) bool {
			until := t.ended + holdBeats*p.beat()
			waited := p.now >= until && (m.looking == 0 || m.looked >= until)
			return waited || idle && settled
		}
		for _, t := range extract(&m.held, func(t *Try) bool { return isDue(t) && p.hasHeardControl(s, t) }) {
			t.unproven = !s.vouchesFor(t)
			t.way.side.held = append(t.way.side.held, t)
		}
	}
}

// takeLook reports whether a sample has a look under way or to come. One that no picture
// has followed is wasted if the scope bans us, so those wait until there is nothing else.
func (p *Policy) takeLook(m *sample, idle bool) bool {
	s := m.scope
	if !idle {
		m.last = 0
	}
	earned := s.looks < 0 || m.looked == 0
	fresh := func(t *Try) bool { return p.now-t.ended < holdBeats*p.beat() && p.mayAsk(t) }
	switch {
	case m.looking > 0:
		return true
	case !earned || idle && m.missed >= savedLooks && m.passed == 0 && s.breaker.surprise < shortRun || m.last == lastLooks || !m.isWorthALook() || !slices.ContainsFunc(m.held, fresh):
		return false
	case p.now < m.looked+p.beat()/looksPerBeat:
		return true
	}
	waited := func(t *Try) bool { return p.now-t.ended > (holdBeats-1)*p.beat() }
	if p.look(m, func(t *Try) bool { return fresh(t) && (idle || s.proven >= t.ended || waited(t)) }) {
		s.looks++
		m.last++
	}
	return true
}

// hasHeardControl asks a host's or an address's control about a failure that no picture has followed.
func (p *Policy) hasHeardControl(s *scope, t *Try) bool {
	c := &s.controls
	if s.side != nil || s.proven >= t.ended || !t.Kind.isFinal() || len(c.known) == 0 {
		return true
	}
	if c.asking == 0 && c.asked < t.ended {
		p.askControl(s)
	}
	return c.asking == 0
}

// vouchesFor reports whether a scope was shown to work after a failure. A cache may answer a
// control during a ban, so that will do only for a few rows.
func (s *scope) vouchesFor(t *Try) bool {
	switch {
	case s.side != nil || s.proven >= t.ended:
		return true
	case len(s.controls.known) == 0:
		return t.Kind != Denied
	}
	return t.ended <= s.controls.passed && s.breaker.surprise < shortRun
}
