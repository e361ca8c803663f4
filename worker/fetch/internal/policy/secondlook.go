package policy

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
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
	// After a row has passed, so many may fail again before the rest are taken for dead: that
	// had failed once, and that had failed as often as it had.
	firstCredit = 256
	laterCredit = 8
	// rarePass is how many rows must fail again for each that passes, for that to be chance.
	rarePass = 64
	// Failures mostly pass if likelyPass times as many passed as not. That speaks for a row's first likelyRepeats.
	likelyPass    = 2
	likelyRepeats = 2
	// mostRepeats is how often a row may be asked for a cause that passes.
	mostRepeats = 8
)

// A sample is a scope's failures with one cause. Some are asked again for a second look.
// If one of those brings a picture the cause passes, and all are asked again.
type sample struct {
	scope *scope
	cause string
	held  []*Try

	looking, idleLooks int
	looked             Time // when the last look began

	passed, missed int                  // of the rows that were asked again
	credit         [mostRepeats]float64 // by how often a row has failed, less one

	streak, streakAfter int  // failures in a row, after so many of the scope's pictures
	stopped             Time // when that was last a long streak
}

// find returns a scope's sample of a cause, or an empty one. The scope may be nil.
func (s *scope) find(cause string) *sample {
	if s != nil {
		if i := slices.IndexFunc(s.samples, func(m *sample) bool { return m.cause == cause }); i >= 0 {
			return s.samples[i]
		}
	}
	return &sample{cause: cause}
}

func (s *scope) sampleOf(t *Try) *sample {
	m := s.find(t.Cause)
	if m.scope == nil {
		m.scope = s
		s.samples = append(s.samples, m)
	}
	return m
}

// passes reports whether a failure is asked again without a look.
func (m *sample) passes(t *Try) bool { return t.repeats <= mostRepeats && m.credit[t.repeats-1] >= 1 }

// mostlyPasses reports whether a failure is more likely a refusal than a dead row.
func (t *Try) mostlyPasses() bool {
	return t.repeats <= likelyRepeats && t.sample.passed > likelyPass*t.sample.missed
}

// wasSeenToPass reports whether more such rows have passed than chance explains.
func (m *sample) wasSeenToPass() bool { return m.passed*rarePass > m.missed }

// isDead reports whether enough such rows have failed again to say so of the rest.
func (m *sample) isDead() bool { return m.missed >= lastLooks && m.credit[0] < 1 }

// isUnexplained reports whether a long streak of such failures has yet to be shown dead.
func (m *sample) isUnexplained() bool {
	return m.stopped != 0 && m.scope.pictures > 0 && m.scope.breaker.closed != 0 && m.missed < savedLooks
}

// failedAgain takes in that a failure's row failed alike once more, which says nothing while all do.
func (m *sample) failedAgain(t *Try) {
	if m.scope.proven >= t.ended {
		m.missed++
	}
	if m.scope.streak < shortStreak && t.repeats <= mostRepeats {
		m.credit[t.repeats-1] = max(m.credit[t.repeats-1]-1, 0)
	}
}

// count takes in a row's first failure with the cause.
func (m *sample) count(now Time) {
	if m.streakAfter != m.scope.pictures {
		m.streak, m.streakAfter = 0, m.scope.pictures
	}
	m.streak++
	if m.streak >= lightLoad {
		m.stopped = now
	}
}

// recovered takes in that a failure's row has brought a picture. Rows that have failed more
// often are too few for a sample, so they are trusted in proportion.
func (p *Policy) recovered(t *Try) {
	if t.TimedOut && !t.Answered && t.way.breaker.outage.explains(t) {
		return // or else each row that hangs would be waited for again and again
	}
	m, share := t.sample, 1.0
	m.passed++
	m.credit[0] = firstCredit
	for i := 1; i < mostRepeats; i++ {
		m.credit[i] = min(m.credit[i]+share, firstCredit)
		share /= 2
		if i == t.repeats-1 {
			m.credit[i] = max(m.credit[i], laterCredit)
		}
	}
	p.refused(t)
}

// look asks one of the held rows again: the one that failed among the most others, as those under a limit do.
func (p *Policy) look(m *sample, eligible func(*Try) bool) bool {
	var chosen *Try
	for _, t := range m.held {
		rested := p.now >= t.ended+max(p.firstBackoff(), t.RetryAfter)
		likelier := chosen == nil || t.excess > chosen.excess
		if rested && likelier && p.mayAsk(t) && eligible(t) {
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

// reviewSample takes the look that is due, and ends the failures that have had theirs.
func (p *Policy) reviewSample(m *sample) {
	s := m.scope
	for _, t := range pqueue.Extract(&m.held, func(t *Try) bool { return m.passes(t) && p.mayAsk(t) }) {
		p.again(t, max(t.ended+t.RetryAfter-p.now, 0))
	}
	resting := p.now-s.started >= p.beat()/2 || s.active+len(s.waitingHosts()) == 0
	idle := p.draining && resting
	settled := true
	if s.isBusy() {
		looksOn := p.takeLook(m, idle)
		settled = idle && !looksOn
	}
	isDue := func(t *Try) bool {
		until := t.ended + holdBeats*p.beat()
		awaitsLook := m.looking > 0 && m.looked < until
		isHeld := p.now < until || awaitsLook
		if isHeld && !settled {
			return false
		}
		return t.way.hasJudged(t.provenBy)
	}
	for _, t := range pqueue.Extract(&m.held, isDue) {
		p.conclude(t)
	}
}

// takeLook reports whether a sample has a look under way or to come. One that no picture
// has followed is wasted if the scope bans us, so those wait until there is nothing else.
func (p *Policy) takeLook(m *sample, idle bool) bool {
	s := m.scope
	if !idle {
		m.idleLooks = 0
	}
	isWorthIt := func(t *Try) bool {
		mayPass := t.repeats == 1 || m.passed > 0
		return mayPass && p.now-t.ended < holdBeats*p.beat() && p.mayAsk(t)
	}
	isReady := func(t *Try) bool {
		isTime := idle || s.proven >= t.ended || p.now-t.ended > (holdBeats-1)*p.beat()
		return isTime && isWorthIt(t)
	}
	switch {
	case m.looking > 0:
	case !m.wantsLook(idle) || !slices.ContainsFunc(m.held, isWorthIt):
		return false
	case p.now >= m.looked+p.beat()/looksPerBeat && p.look(m, isReady):
		s.looksEarned--
		m.idleLooks++
	}
	return true
}

// wantsLook reports whether a sample has earned another look, and has not had enough.
func (m *sample) wantsLook(idle bool) bool {
	s, unexplained := m.scope, m.isUnexplained()
	wasProbed := s.pictures == 0 && s.breaker.closed != 0
	hadEnough := m.idleLooks >= lastLooks || m.isDead() || wasProbed
	switch {
	case idle && hadEnough && !unexplained:
		return false
	case idle && m.idleLooks == 0, unexplained && s.proven > m.stopped:
		return true
	}
	return s.looksEarned > 0 || m.looked == 0
}
