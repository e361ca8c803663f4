package policy

import "slices"

func (t *Target) sharesHost(other *Target) bool { return t.URL.Host == other.URL.Host }

func (s *side) remember(control *Target) {
	s.controls = slices.DeleteFunc(s.controls, control.sharesHost)
	if len(s.controls) == keptControls {
		s.controls = slices.Delete(s.controls, 0, 1)
	}
	s.controls = append(s.controls, control)
}

// keepControl prefers the URL as the list has it, which is fit to be saved: where it
// redirects to may be signed, and expire. A slow picture is kept only for want of
// hosts, since the one other may die, and that would look like an outage.
func (p *Policy) keepControl(s *scope, t *Try) {
	control := t.Target
	if s == p.dns || s == t.origin.way {
		control = t.Row.first
	}
	isStraggler := p.draining && t.Spent > p.slowest/2
	isWanted := len(s.side.controls) < triedControls && !slices.ContainsFunc(s.side.controls, control.sharesHost)
	isFit := !isStraggler || isWanted
	isGood := t.Kind == Picture && isFit
	isFirst := len(s.side.controls) == 0
	if isFirst {
		s.side.excused = 0 // failures that had to go without proof can now have it
	}
	if isGood || isFirst {
		s.side.remember(control)
	}
}

// Remember takes in a URL that gave a picture in another run.
func (p *Policy) Remember(target *Target) {
	p.Shared = true
	for _, s := range p.sidesOf(target) {
		if s.pictures == 0 || len(s.side.controls) < keptControls {
			s.side.remember(target)
		}
	}
}

// Suggest takes in a URL from elsewhere in the job, which may or may not work. It
// is asked only if nothing else does.
func (p *Policy) Suggest(target *Target, now Time) {
	p.now = now
	for _, s := range p.sidesOf(target) {
		if s.breaker.isOpen() && s.side.asking < keptControls && p.isUsable(s, target) {
			p.ask(s, target, true)
		}
	}
}

func (p *Policy) sidesOf(target *Target) []*scope {
	way, _ := p.Proxy(target.URL)
	if way == Direct && knownAddresses(target.URL) == nil {
		return []*scope{p.sides[way], p.dns}
	}
	return []*scope{p.sides[way]}
}

// Controls returns the URLs that are worth keeping for other runs.
func (p *Policy) Controls() (targets []*Target) {
	for _, way := range p.sides[:wayCount] {
		targets = append(targets, way.side.controls...)
	}
	return slices.DeleteFunc(targets, func(target *Target) bool { return target.Anonymous })
}

// isUsable reports whether a control can speak for our side now. One on a host with
// trouble of its own cannot, and asking it might prolong a ban.
func (p *Policy) isUsable(s *scope, control *Target) bool {
	h := p.hosts[control.URL.Origin]
	othersFailToo := s.breaker.isOpen() && len(s.side.controls) > 1
	if h == nil || s == p.dns || othersFailToo {
		return true
	}
	if h.window.Fixed && h.active >= h.window.Limit() { // it would wait its turn
		return false
	}
	return !p.isPaused(&h.scope) && !p.isPaused(h.address)
}

// isPaused reports whether a scope takes no row for a while. It may be nil.
func (p *Policy) isPaused(s *scope) bool {
	if s == nil {
		return false
	}
	return s.breaker.isOpen() || s.notBefore > p.now+p.beat()
}

func (p *Policy) usableControls(s *scope) []*Target {
	return slices.DeleteFunc(slices.Clone(s.side.controls), func(control *Target) bool { return !p.isUsable(s, control) })
}

// askControl asks the usable controls in turn. Even with none, DNS can be asked whether it answers.
func (p *Policy) askControl(s *scope) {
	usable := p.usableControls(s)
	s.side.asked = p.now
	s.side.turn++
	switch {
	case s.side.asking >= keptControls*triedControls:
	case len(usable) > 0:
		p.ask(s, usable[s.side.turn%len(usable)], false)
	case s == p.dns:
		p.ask(s, &Target{}, false)
	}
}

func (p *Policy) ask(s *scope, control *Target, suggested bool) {
	s.side.asking++
	r := &Row{At: control, first: control, controlOf: s, suggested: suggested}
	if s == p.dns {
		p.lookUp(r)
		return
	}
	if h := p.hosts[control.URL.Origin]; h == nil || !h.listed {
		// This run's credentials are for the hosts of this run's rows.
		r.At = &Target{URL: control.URL, Local: control.Local, Anonymous: true}
	}
	p.enqueue(r)
}
