package policy

import (
	"cmp"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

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
	case m.passed*rarePass <= m.missed:
		r.served++ // a dead row got past the limit
	case t.started >= r.began:
		r.refused += float64(m.passed) / float64(m.passed+m.missed+1)
	}
}

// resultsOf returns nothing of a host that is not known to have a limit.
func (p *Policy) resultsOf(s *scope, rows int) census.Results {
	r := s.share.round
	isLimited := s.limiter.HasFallen() || s.share.limit.Round > 0
	if s.host == nil || !isLimited || r.began == 0 {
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
