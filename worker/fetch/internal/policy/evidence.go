package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Our side looks closed if so many hosts fail: that send not one packet, or any.
const (
	silentHosts  = 3
	failingHosts = 20
)

const (
	proxyAdvice  = "if this machine reaches the web only through a proxy, set HTTP_PROXY and HTTPS_PROXY"
	dnsAdvice    = "check /etc/resolv.conf or give --dns_servers; " + proxyAdvice
	onlineAdvice = "; if the links are simply dead, give --assume_online"
)

// evidence is what a part of our side has seen since its last picture.
type evidence struct {
	since         Time     // the first failure
	cause         string   // of the latest
	hosts, worked []string // that failed, and those of them that gave a picture before
	contact       bool     // at least a packet came back
	answered      bool     // with more than a body that broke off
	noRoute       bool
	gone          bool // a 404 came, so a real server was reached
	unlike        bool // some failure was not a plain no
	down          bool // DNS does not answer at all
	unprovable    bool // patience ran out, and yet the hosts may simply be dead
}

func (s *side) note(t *Try) {
	name := t.Target.URL.Host
	add := func(names []string) []string {
		if len(names) == failingHosts || slices.Contains(names, name) {
			return names
		}
		return append(names, name)
	}
	s.contact = s.contact || t.Contact
	hostWorked := t.origin != nil && t.origin.pictures > 0
	if hostWorked || slices.Contains(s.controls, t.Row.first) {
		s.worked = add(s.worked)
	}
	switch {
	case t.Check:
		s.down = t.Kind == Ours
		return
	case t.Row.last != nil || t.Row.IsControl():
	case t.Row.lookupOf != nil:
		s.stake += len(t.host.queue)
	default:
		s.stake++
	}
	s.since = cmp.Or(s.since, t.ended)
	s.cause = t.Cause
	isWholeAnswer := t.Answered && t.Kind != Silence
	s.answered = s.answered || isWholeAnswer
	s.gone = s.gone || t.Kind == Gone
	s.unlike = s.unlike || !t.Kind.isFinal()
	if !t.Target.URL.NamesLoopback() {
		s.noRoute = s.noRoute || t.NoRoute
		s.hosts = add(s.hosts)
	}
}

// looksClosed reports whether the failures are better explained by our own side than by the hosts.
func (p *Policy) looksClosed(s *scope) bool {
	e := s.side
	many := len(e.hosts) >= failingHosts
	switch {
	case p.needsNoProof(s):
		return false
	case e.down, len(e.worked) >= triedControls && p.rows > fewRows:
		return true
	case e.gone || e.since == 0:
		return false
	case s.pictures > 0:
		isSilent := s != p.dns && !e.answered
		return many || isSilent
	case len(e.controls) == 0 && len(p.Controls()) > 0:
		// Other ways work, or did. Only a proxy can be closed for one of them.
		return many && !e.unlike && s != p.dns && s != p.sides[Direct]
	case e.contact:
		return many
	}
	return e.noRoute || len(e.hosts) >= silentHosts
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
