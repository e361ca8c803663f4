package policy

import "slices"

const (
	// sideControls is how many controls our own side keeps, of hosts that are unlikely to die together.
	sideControls = 8
	// earlierHosts is how many hosts' controls are kept from other runs: a few shards' worth.
	earlierHosts = 8192
	// mostSuggestions bounds the suggestions that wait to be asked.
	mostSuggestions = 256
)

// A control is a URL that gave a picture, or for DNS a name that had an address. It is asked
// again when no row shows that a scope works.
type controls struct {
	known          []*Target // the latest last
	turn           int       // which to ask next
	asking, failed int
	asked, passed  Time // when the latest began, and the latest that worked
}

func (s *scope) remember(control *Target) {
	c := &s.controls
	c.known = slices.DeleteFunc(c.known, func(old *Target) bool { return s.side == nil || old.URL.Host == control.URL.Host })
	if len(c.known) == sideControls {
		c.known = slices.Delete(c.known, 0, 1)
	}
	c.known = append(c.known, control)
}

// keepControl prefers the URL as the list has it, which is fit to be saved: where it
// redirects to may be signed, and expire.
func (p *Policy) keepControl(s *scope, t *Try) {
	if s == p.dns || s == &t.origin.scope || s == t.origin.way {
		s.remember(t.Row.first)
	} else {
		s.remember(t.Target)
	}
}

func (h *host) recall(control *Target) {
	h.earlier = true
	h.remember(control)
}

// Remember takes in a URL that gave a picture in another run.
func (p *Policy) Remember(target *Target) {
	p.Shared = true
	way, _ := p.Proxy(target.URL)
	scopes := []*scope{p.sides[way]}
	if way == Direct && knownAddresses(target.URL) == nil {
		scopes = append(scopes, p.dns)
	}
	for _, s := range scopes {
		if s.pictures == 0 || len(s.controls.known) < sideControls {
			s.remember(target)
		}
	}
	h := p.hosts[target.URL.Origin]
	if h == nil {
		p.earlier.Put(target.URL.Origin, target)
	} else if h.pictures == 0 {
		h.recall(target)
	}
}

// Suggest takes in a URL from elsewhere in the job, which may or may not work. It
// is asked only while nothing else does.
func (p *Policy) Suggest(target *Target) {
	if len(p.suggestions) < mostSuggestions {
		p.suggestions = append(p.suggestions, target)
	}
}

// Controls returns the URLs that are worth keeping for other runs.
func (p *Policy) Controls() (targets []*Target) {
	for _, way := range p.sides[:wayCount] {
		targets = append(targets, way.controls.known...)
	}
	return slices.DeleteFunc(targets, func(target *Target) bool { return target.Anonymous })
}

// usable reports whether a control can speak for a scope now. One on a host with
// trouble of its own cannot, and asking it might prolong a ban.
func (p *Policy) usable(s *scope, control *Target) bool {
	h := p.hosts[control.URL.Origin]
	isPaused := func(other *scope) bool {
		return other != nil && other != s && (other.breaker.isOpen() || other.notBefore > p.now+p.beat())
	}
	return h == nil || s == p.dns || !isPaused(&h.scope) && !isPaused(h.address)
}

func (p *Policy) usableControls(s *scope) []*Target {
	return slices.DeleteFunc(slices.Clone(s.controls.known), func(control *Target) bool { return !p.usable(s, control) })
}

// askControl asks the next usable control. Even with none, DNS can be asked whether it answers.
func (p *Policy) askControl(s *scope) {
	c := &s.controls
	c.asked = p.now
	c.turn++
	usable := p.usableControls(s)
	switch {
	case c.asking >= sideControls:
	case len(usable) > 0:
		p.ask(s, usable[c.turn%len(usable)])
	case s == p.dns:
		p.ask(s, &Target{})
	}
}

func (p *Policy) ask(s *scope, control *Target) {
	s.controls.asking++
	r := &Row{At: control, first: control, controlOf: s}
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
