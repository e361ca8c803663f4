package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The scopes on our own side are DNS and the ways out. No failure counts before a picture has
// come that way after it. Trouble there that lasts stops the run, unless the hosts may simply be dead.

const (
	// Our side is closed if so many hosts fail: that send not one packet, that worked before, or any.
	silentHosts  = 3
	workedHosts  = 3
	failingHosts = 20
	// fewRows is the most failures that stand as they are when nothing has ever
	// worked. Someone who tries a short list wants its causes now.
	fewRows = 19
	// gapControls is how many controls may be due without a picture before that is taken for an outage.
	gapControls = 4
	// rowsPerControl keeps controls from using up the user's cap on requests.
	rowsPerControl = 4
	// suggestionsAtOnce is how many a round asks.
	suggestionsAtOnce = 8

	proxyAdvice  = "if this machine reaches the web only through a proxy, set HTTP_PROXY and HTTPS_PROXY"
	dnsAdvice    = "check /etc/resolv.conf or give --dns_servers; " + proxyAdvice
	onlineAdvice = "; if the links are simply dead, give --assume_online"
)

type side struct {
	evidence
	held    []*Try // failures that wait for a later picture
	heard   Time   // the end of the latest picture
	wanted  Time   // when a host last waited for a picture too
	excused Time   // when failures last went on without one
}

// evidence is what has been seen since the last picture.
type evidence struct {
	cause         string   // of the latest failure
	hosts, worked []string // that failed, and those of them that gave a picture before
	contact       bool     // at least a packet came back
	answered      bool     // with more than a body that broke off
	noRoute       bool
	gone          bool // a 404 came, so a real server was reached
	unlike        bool // some failure was not a plain no
	unprovable    bool // patience ran out, and yet the hosts may simply be dead
	down          bool // DNS does not answer at all
}

func (e *evidence) note(t *Try) {
	name := t.Target.URL.Host
	add := func(names []string) []string {
		if len(names) == failingHosts || slices.Contains(names, name) {
			return names
		}
		return append(names, name)
	}
	e.contact = e.contact || t.Contact
	if t.Check {
		e.down = t.Kind == Ours
	}
	if slices.Contains(t.way.controls.known, t.Row.first) || t.origin != nil && t.origin.pictures > 0 {
		e.worked = add(e.worked)
	}
	if t.Check {
		return
	}
	e.cause = t.Cause
	e.answered = e.answered || t.Answered && t.Kind != Silence
	e.gone = e.gone || t.Kind == Gone
	e.unlike = e.unlike || !t.Kind.isFinal()
	if !t.Target.URL.NamesLoopback() {
		e.noRoute = e.noRoute || t.NoRoute
		e.hosts = add(e.hosts)
	}
}

func (p *Policy) proveSide(s *scope, t *Try) {
	if t.started-s.side.heard > gapControls*p.controlGap(s) {
		s.breaker.out = span{s.proven, t.started, s.controls.failed+s.controls.asking > 1}
	}
	s.side.heard = p.now
	if t.started > s.proven {
		s.side.evidence = evidence{hosts: s.side.hosts[:0], worked: s.side.worked[:0]}
		s.controls.failed = 0
	}
}

func (p *Policy) anyWayWorked() bool {
	return slices.ContainsFunc(p.sides[:wayCount], func(way *scope) bool { return way.pictures > 0 })
}

// looksClosed reports whether the failures are better explained by our own side than by the hosts.
func (p *Policy) looksClosed(s *scope) bool {
	e := &s.side.evidence
	many := len(e.hosts) >= failingHosts
	switch {
	case p.AssumeOnline && s.pictures == 0:
		return false
	case e.down, len(e.worked) >= workedHosts && p.rows > fewRows:
		return true
	case e.gone || e.cause == "":
		return false
	case s.pictures > 0:
		return many || s != p.dns && !e.answered
	case len(s.controls.known) == 0 && len(p.Controls()) > 0:
		// Other ways work, or did. Only a proxy can be closed for one of them.
		return many && !e.unlike && s != p.dns && s != p.sides[Direct]
	}
	return many || !e.contact && (e.noRoute || len(e.hosts) >= silentHosts)
}

// reviewSide passes on the failures that a picture has followed, and looks for one for the rest.
func (p *Policy) reviewSide(s *scope) {
	if s.breaker.isOpen() {
		return
	}
	p.concludeHeld(s, func(t *Try) bool { return t.provenBy <= s.proven || p.AssumeOnline && s.pictures == 0 })
	held, c := s.side.held, &s.controls
	silent := s.active > c.asking && s.pictures > 0 && p.now-max(s.side.heard, s.started) >= (gapControls-1)*p.controlGap(s)
	if len(held) == 0 && !silent && s.side.wanted <= max(s.proven, s.side.excused) {
		return
	}
	toAsk := min(len(p.usableControls(s)), workedHosts)
	if s == p.dns {
		toAsk = max(toAsk, 1)
	}
	if c.failed < toAsk || p.now-c.asked >= p.Timeout {
		if p.controlIsDue(s) {
			p.askControl(s)
		}
		if c.failed < toAsk {
			return
		}
	}
	closed := p.looksClosed(s)
	if len(c.known) == 0 && !closed {
		p.concludeHeld(s, func(t *Try) bool { return t.Kind == Gone }) // they come from a real server
	}
	waited := func(t *Try) bool { return p.now-t.ended >= p.Timeout }
	stalled := p.inFlight+p.lookups == 0 && (p.draining || p.now-s.started >= p.beat()/2)
	isDue := stalled || slices.ContainsFunc(s.side.held, waited)
	much := len(c.known) > 0 || p.stakeOf(s) > fewRows || p.shared() && len(p.Controls()) == 0
	inDoubt := slices.ContainsFunc(s.side.held, func(t *Try) bool { return !t.unproven })
	switch {
	case closed && (isDue || len(c.known) > 0), isDue && much && inDoubt && !s.side.unprovable:
		p.openBreaker(s, s.side.cause)
		s.breaker.next = p.now
	case !closed:
		s.side.excused = p.now
		for _, t := range extract(&s.side.held, func(*Try) bool { return isDue }) {
			t.unproven = t.unproven || much
			p.conclude(t)
		}
	}
}

// stakeOf counts the rows that depend on a part of our side which has no control.
func (p *Policy) stakeOf(s *scope) (rows int) {
	if !p.anyWayWorked() {
		return p.finished + p.rows
	}
	for _, t := range s.side.held {
		rows += max(len(t.host.queue), 1)
	}
	return rows
}

func (p *Policy) concludeHeld(s *scope, which func(*Try) bool) {
	for _, t := range extract(&s.side.held, which) {
		p.conclude(t)
	}
}

func (p *Policy) controlGap(s *scope) time.Duration {
	if p.RequestsPerSecond > 0 && s != p.dns {
		return max(p.beat()/2, seconds(rowsPerControl/p.RequestsPerSecond))
	}
	return p.beat() / 2
}

// controlIsDue keeps controls rare: in a busy run, rows bring the pictures.
func (p *Policy) controlIsDue(s *scope) bool {
	c := &s.controls
	gap := p.controlGap(s)
	if c.asking > 0 {
		return p.now-c.asked >= 2*gap // it is slow, so try another
	}
	quiet := p.now-s.side.heard >= gap || s.active == 0 && p.draining
	return c.failed > 0 || quiet && (p.now-c.asked >= gap || p.inFlight+p.lookups == 0)
}

// sideFailed acts on a round that failed.
func (p *Policy) sideFailed(s *scope) {
	b, patience := &s.breaker, p.patience(s.pictures > 0)
	switch {
	case p.looksClosed(s) && p.now-b.opened >= patience:
		p.out.Stop = cmp.Or(p.out.Stop, p.closedError(s, patience))
	case !p.looksClosed(s) && (s.side.gone || s.side.unprovable || p.AssumeOnline || p.now-b.opened >= min(p.patience(false), time.Duration(p.rows)*p.beat())):
		s.side.unprovable = true
		p.goOn(s)
		return
	case !b.told:
		b.told = true
		p.notify(fmt.Sprintf("nothing works through %s (%s); pausing for up to %v, and failing no row for it", s.name, s.side.cause, patience))
	}
	if len(s.side.worked) >= workedHosts && s.pictures > 0 {
		return
	}
	asked := min(len(p.suggestions), suggestionsAtOnce)
	for _, target := range p.suggestions[:asked] {
		way, _ := p.Proxy(target.URL)
		if s == p.dns && knownAddresses(target.URL) == nil {
			p.ask(s, target)
		} else if p.usable(p.sides[way], target) {
			p.ask(p.sides[way], target)
		}
	}
	p.suggestions = slices.Delete(p.suggestions, 0, asked)
	p.out.Explore = len(p.suggestions) == 0
}

func (p *Policy) closedError(s *scope, patience time.Duration) error {
	e := s.side
	override := onlineAdvice
	if s.pictures > 0 {
		override = ""
	}
	switch {
	case e.down:
		return fmt.Errorf("DNS has not answered for %v; %s", patience, dnsAdvice)
	case s == p.dns:
		return fmt.Errorf("DNS finds none of the hosts (%s); %s%s", e.cause, dnsAdvice, override)
	case s.pictures > 0:
		return fmt.Errorf("no host has answered with a picture for %v (%s): %s is down, or all of the list's servers are; run again when they are back",
			patience, e.cause, s.name)
	case s != p.sides[Direct]:
		return fmt.Errorf("no picture comes through the proxy (%s); check its rules, HTTP_PROXY and HTTPS_PROXY%s", e.cause, override)
	case !e.unlike:
		return fmt.Errorf("every host fails alike (%s): something between this machine and the web answers for them; %s%s", e.cause, proxyAdvice, override)
	}
	return fmt.Errorf("no host answers at all (%s): the network is down or closed; %s%s", e.cause, proxyAdvice, override)
}
