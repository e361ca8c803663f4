package policy

// rarePass is how many rows must fail again for each that passes, for that to be chance.
const rarePass = 64

// blame returns the narrowest scope that is busy enough to have limited a failure.
func (p *Policy) blame(t *Try) *scope {
	h := t.host
	if t.Kind == Page || (t.Answered && h.pictures == 0) {
		h = t.origin // where a redirect leads is a part of its answer
	}
	for _, s := range [...]*scope{&h.scope, h.address} {
		if s == nil || t.way == p.dns || !s.isBusy() {
			continue
		}
		// No answer may be the link's doing, until the host has had its chance.
		linkIsLimited := t.way.limiter.HasFallen() && len(t.way.line) > 0
		hadItsChance := s.run >= lightLoad || (s.pictures > 0 && !linkIsLimited)
		if t.Kind != Silence || hadItsChance {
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
			through.run++
		}
		if through.limitedBy != "" && through.limitedBy != t.Cause && through.paces(t) {
			through.limiter.Served(t.started, p.now) // a dead row got past the limit
		}
	}
	// A row that hung while others were served is no sign of a stop, and controls tell that of our own side.
	hungAlone := t.TimedOut && (s.side != nil || s.proven >= t.started+p.beat())
	if isNews && !hungAlone {
		s.run++
		p.observe(s, t, 1)
	}
	t.surprise = s.breaker.surprise
	if t.alike == 1 {
		m.count(p.now)
	}
	if t.mostlyPasses() {
		p.refused(t) // without waiting for the proof
	}
	p.adviseReferer(s, t)
}

func (p *Policy) adviseReferer(s *scope, t *Try) {
	refusesAll := t.Kind == Denied && s.host != nil && s.pictures == 0 && s.run > lightLoad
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
	s.run = 0
	if s.paces(t) {
		s.limiter.Served(t.started, p.now)
	}
	if s.paces(t) || !t.host.isBusy() { // its failure would have been laid here
		p.observe(s, t, 0)
	}
	if s.side != nil {
		p.keepControl(s, t)
	}
	if s == p.dns && !t.Fresh {
		return
	}
	if s.side != nil {
		p.proveSide(s, t)
	}
	s.proven = max(s.proven, t.started)
	if s.breaker.isOpen() && t.started >= s.breaker.opened {
		p.closeBreaker(s)
	}
}

// limitsWith reports whether a failure looks like those that were seen to pass. The scope may be nil.
func (s *scope) limitsWith(t *Try) bool {
	m := s.find(t.Cause)
	passes := m.passed*rarePass > m.missed
	switch {
	case s == nil:
		return false
	case s.side != nil:
		return passes && m.credit[0] >= 1
	}
	return passes || (t.Kind == Page && s.limiter.HasFallen())
}
