package policy

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/line"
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
	// mostAlike is how often a row may be asked for a cause that passes.
	mostAlike = 8
)

// A sample is a scope's failures with one cause. Some are asked again for a second look.
// If one of those brings a picture the cause passes, and all are asked again.
type sample struct {
	scope *scope
	cause string
	held  []*Try

	looking, idleLooks int
	looked             Time // when the last look began

	passed, missed int                // of the rows that were asked again
	credit         [mostAlike]float64 // by how often a row has failed, less one

	run, runAfter int  // failures in a row, after so many of the scope's pictures
	stopped       Time // when that was last a long run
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
func (m *sample) passes(t *Try) bool { return t.alike <= mostAlike && m.credit[t.alike-1] >= 1 }

// mostlyPasses reports whether a failure is more likely a refusal than a dead row.
func (t *Try) mostlyPasses() bool { return t.alike <= 2 && t.sample.passed > 2*t.sample.missed }

// isDead reports whether enough such rows have failed again to say so of the rest.
func (m *sample) isDead() bool { return m.missed >= lastLooks && m.credit[0] < 1 }

// isUnexplained reports whether a long run of such failures has yet to be shown dead.
func (m *sample) isUnexplained() bool {
	return m.stopped != 0 && m.scope.pictures > 0 && m.scope.breaker.closed != 0 && m.missed < savedLooks
}

// failedAgain takes in that a failure's row failed alike once more, which says nothing while all do.
func (m *sample) failedAgain(t *Try) {
	if m.scope.proven >= t.ended {
		m.missed++
	}
	if m.scope.run < shortRun && t.alike <= mostAlike {
		m.credit[t.alike-1] = max(m.credit[t.alike-1]-1, 0)
	}
}

// count takes in a row's first failure with the cause.
func (m *sample) count(now Time) {
	if m.runAfter != m.scope.pictures {
		m.run, m.runAfter = 0, m.scope.pictures
	}
	m.run++
	if m.run >= lightLoad {
		m.stopped = now
	}
}

// recovered takes in that a failure's row has brought a picture. Rows that have failed more
// often are too few for a sample, so they are trusted in proportion.
func (p *Policy) recovered(t *Try) {
	if t.TimedOut && !t.Answered && t.way.breaker.outage.explains(t) {
		return // or else each row that hangs would be waited for again and again
	}
	m, share := t.sample, 2.0
	m.passed++
	m.credit[0] = firstCredit
	for i := 1; i < mostAlike; i++ {
		share /= 2
		m.credit[i] = min(m.credit[i]+share, firstCredit)
		if i == t.alike-1 {
			m.credit[i] = max(m.credit[i], laterCredit)
		}
	}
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
	banned := s.side == nil && t.Kind.isFinal() && s.breaker.outage.explains(t)
	if stopped {
		s.breaker.usual = 0
	}
	s.limitedBy = t.Cause
	s.limiter.Refused(limit.Refusal{Started: t.started, Ended: t.ended, Stopped: stopped, Banned: banned}, p.now)
}

// look asks one of the held rows again: the one that failed among the most others, as those under a limit do.
func (p *Policy) look(m *sample, eligible func(*Try) bool) bool {
	var chosen *Try
	for _, t := range m.held {
		rested := p.now >= t.ended+max(p.beat()/2, t.RetryAfter)
		likelier := chosen == nil || t.surprise > chosen.surprise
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
	for _, t := range line.Extract(&m.held, func(t *Try) bool { return m.passes(t) && p.mayAsk(t) }) {
		p.again(t, max(t.ended+t.RetryAfter-p.now, 0))
	}
	resting := p.now-s.started >= p.beat()/2 || s.active+len(s.waitingHosts()) == 0
	idle := p.draining && resting
	settled := !s.isBusy() || (!p.takeLook(m, idle) && idle)
	isDue := func(t *Try) bool {
		until := t.ended + holdBeats*p.beat()
		waited := p.now >= until && (m.looking == 0 || m.looked >= until)
		return (waited || settled) && t.way.hasJudged(t.provenBy)
	}
	for _, t := range line.Extract(&m.held, isDue) {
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
	earned := s.looksEarned > 0 || m.looked == 0 || (idle && m.idleLooks == 0) || (m.isUnexplained() && s.proven > m.stopped)
	hadARound := s.pictures == 0 && s.breaker.closed != 0
	enough := idle && !m.isUnexplained() && (m.idleLooks >= lastLooks || m.isDead() || hadARound)
	isWorthIt := func(t *Try) bool {
		return (t.alike == 1 || m.passed > 0) && p.now-t.ended < holdBeats*p.beat() && p.mayAsk(t)
	}
	isReady := func(t *Try) bool {
		return isWorthIt(t) && (idle || s.proven >= t.ended || p.now-t.ended > (holdBeats-1)*p.beat())
	}
	switch {
	case m.looking > 0:
	case !earned || enough || !slices.ContainsFunc(m.held, isWorthIt):
		return false
	case p.now >= m.looked+p.beat()/looksPerBeat && p.look(m, isReady):
		s.looksEarned--
		m.idleLooks++
	}
	return true
}
