package policy

import (
	"cmp"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

// A scope's limiter finds the rate that it allows this worker. Where several workers ask one
// host, the census finds the rate from their results together, and they divide it.

// paces reports whether a scope's limiter has a say in a try. Our link's has it in new connections, which a NAT counts.
func (s *scope) paces(t *Try) bool { return s.side == nil || t.dials }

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

// isLimited reports whether a scope has refused a higher rate, of this worker or of the job.
func (s *scope) isLimited() bool { return s.limiter.HasFallen() || s.share.limit.Round > 0 }

// limitsWith reports whether a failure looks like those that were seen to pass. The scope may be nil.
func (s *scope) limitsWith(t *Try) bool {
	m := s.find(t.Cause)
	switch {
	case s == nil:
		return false
	case s.side != nil:
		return m.wasSeenToPass() && m.credit[0] >= 1
	}
	mayBeCaptcha := t.Kind == Page && s.limiter.HasFallen()
	return m.wasSeenToPass() || mayBeCaptcha
}

// A round is a host's results since the job last changed what it takes for the host's limit.
type round struct {
	began         Time
	asked, served int
	refused       float64
}

// count takes in a result of a try. A failure counts as a refusal by the chance that its row is alive.
func (s *scope) count(t *Try) {
	r := &s.share.round
	r.asked++
	if t.Cause == "" {
		r.served++
		return
	}
	switch m := s.find(t.Cause); {
	case !m.wasSeenToPass():
		r.served++ // a dead row got past the limit
	case t.started >= r.began:
		r.refused += float64(m.passed) / float64(m.passed+m.missed+1)
	}
}

// resultsOf returns nothing of a host that is not known to have a limit.
func (p *Policy) resultsOf(s *scope, rows int) census.Results {
	r := s.share.round
	if s.host == nil || !s.isLimited() || r.began == 0 {
		return census.Results{}
	}
	return census.Results{
		Round: s.share.limit.Round, Cause: s.limitedBy,
		Asked: r.asked, Served: r.served, Refused: r.refused, Seconds: (p.now - r.began).Seconds(), Waits: rows > 0,
	}
}

// learn takes over what the job knows of a host's limit.
func (p *Policy) learn(s *scope, limit census.Limit) {
	was := s.share.limit
	s.share.limit = limit
	if limit.Round == was.Round || limit.Round == 0 {
		return
	}
	s.share.round = round{began: p.now}
	s.limitedBy = cmp.Or(s.limitedBy, limit.Cause)
	// Another worker's second look counts as ours: such a failure may pass.
	m := s.sampleOf(&Try{Outcome: Outcome{Cause: limit.Cause}})
	m.passed = max(m.passed, m.missed/rarePass+1)
}

// capOn returns the requests a second that the whole job may send to a scope. 0 is any.
func (p *Policy) capOn(s *scope) float64 {
	switch {
	case s.host != nil:
		return p.HostRate
	case s.isWikimedia():
		return WikimediaRate
	}
	return 0
}

// limitOn returns the lower of a scope's cap and the limit that the job has learned. 0 is any.
func (p *Policy) limitOn(s *scope) float64 {
	most, learned := p.capOn(s), s.share.limit.Rate
	if s.share.askers == 1 {
		return most // its own limiter is quicker
	}
	if most == 0 || learned == 0 {
		return max(most, learned)
	}
	return min(most, learned)
}

// shareOf returns this worker's part of that.
func (p *Policy) shareOf(s *scope) float64 { return p.limitOn(s) / float64(p.sharers(s)) }
