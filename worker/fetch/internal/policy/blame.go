package policy

// blame returns the narrowest scope that is busy enough to have limited a failure.
func (p *Policy) blame(t *Try) *scope {
	h := t.host
	onlyRefuses := t.Answered && h.pictures == 0
	if t.Kind == Page || onlyRefuses {
		h = t.origin // where a redirect leads is a part of its answer
	}
	for _, s := range h.scopes() {
		if s == nil || t.way == p.dns || !s.isBusy() {
			continue
		}
		// No answer may be the link's doing, until the host has had its chance.
		linkIsLimited := t.way.limiter.HasFallen() && len(t.way.waiters) > 0
		wasReachable := s.pictures > 0 && !linkIsLimited
		if t.Kind != Silence || s.streak >= lightLoad || wasReachable {
			return s
		}
	}
	return t.way
}

// charge lays a failure on its scope.
func (p *Policy) charge(t *Try, isNews bool) {
	s := p.blame(t)
	m := s.sampleOf(t)
	t.sample = m
	s.failure = t
	for _, through := range t.path() {
		through.failure = t
		if isNews && through != s && through.side == nil {
			through.streak++
		}
		if through.limitedBy != "" && through.limitedBy != t.Cause && through.paces(t) {
			through.limiter.Served(t.started, p.now) // a dead row got past the limit
		}
	}
	// A row that hung while others were served is no sign of a stop, and controls tell that of our own side.
	othersWork := s.side != nil || s.proven >= t.started+p.beat()
	hungAlone := t.TimedOut && othersWork
	if isNews && !hungAlone {
		s.streak++
		p.observe(s, t, 1)
	}
	t.excess = s.breaker.excess
	if t.repeats == 1 {
		m.count(p.now)
	}
	if t.mostlyPasses() {
		p.refused(t) // without waiting for the proof
	}
	p.adviseReferer(s, t)
}

func (p *Policy) adviseReferer(s *scope, t *Try) {
	refusesAll := t.Kind == Denied && s.host != nil && s.pictures == 0 && s.streak > lightLoad
	if refusesAll && !p.toldReferer {
		p.toldReferer = true
		p.notify(s.name + " answers every row with 403; if the site allows you, it may want to know the page " +
			"that shows the picture: give --header 'Referer: https://" + s.name + "/'")
	}
}

// credit tells a scope of a success. A cache may have answered a control, or a lookup that was not Fresh.
func (p *Policy) credit(s *scope, t *Try) {
	if t.Row.IsControl() && s.side == nil {
		return
	}
	s.pictures++
	s.streak = 0
	if s.paces(t) {
		s.limiter.Served(t.started, p.now)
	}
	if s.paces(t) || !t.host.isBusy() { // its failure would have been laid here
		p.observe(s, t, 0)
	}
	if s.side != nil {
		p.keepControl(s, t)
		if s == p.dns && !t.Fresh {
			return
		}
		p.proveSide(s, t)
	}
	s.proven = max(s.proven, t.started)
	if s.breaker.isOpen() && t.started >= s.breaker.opened {
		p.closeBreaker(s)
	}
}
