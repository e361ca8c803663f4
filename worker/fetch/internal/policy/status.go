package policy

import (
	"fmt"
	"slices"
	"time"
)

// The values of Status.Bottleneck.
const (
	waitCPU       = "CPU"
	waitBandwidth = "bandwidth"
	waitDNS       = "DNS"
	waitHost      = "a slow host"
	waitRate      = "the rate limit"
	waitNetwork   = "the network"
)

const (
	// postponedBeats is how long a postponed row counts as the bottleneck.
	postponedBeats = 2
	// severalRows, for each two cores, are worth waking whoever adds them.
	severalRows = backlogPerCore / 4
)

// Status is a snapshot of the work.
type Status struct {
	InFlight, Waiting, Hosts int
	Bottleneck               string
	Detail                   string // which host or part of our side, and why
}

func (p *Policy) waiting() int { return p.rows + p.Outside - p.inFlight }

// Status describes the work as of the last decision. Memory that is nearly spent
// means that pictures wait for the CPU.
func (p *Policy) Status(memoryNearlySpent bool) Status {
	status := Status{InFlight: p.inFlight, Waiting: max(p.waiting(), 0), Hosts: len(p.hosts)}
	status.Bottleneck, status.Detail = p.bottleneck(memoryNearlySpent)
	return status
}

func (p *Policy) bottleneck(memoryNearlySpent bool) (what, detail string) {
	obstacle := p.obstacle()
	way := slices.IndexFunc(p.sides[:wayCount], func(s *scope) bool { return s.breaker.isOpen() || len(s.waiters) > 0 })
	switch {
	case p.rows == 0 && obstacle != waitCPU:
		return "", ""
	case p.dns.breaker.isOpen():
		return waitDNS, p.describe(p.dns)
	case p.now-p.postponed.at < postponedBeats*p.beat():
		return p.postponed.what, ""
	case obstacle == waitCPU || memoryNearlySpent:
		return waitCPU, ""
	case len(p.ready) > 0:
		return obstacle, ""
	case way >= 0 && p.sides[way].window.Delay > p.beat():
		return waitBandwidth, ""
	case way >= 0:
		return waitNetwork, p.describe(p.sides[way])
	case len(p.dns.waiters) > 0 || p.lookups > p.inFlight:
		return waitDNS, p.describe(p.dns)
	}
	return p.slowHost()
}

// slowHost names the host that the most rows wait for.
func (p *Policy) slowHost() (what, detail string) {
	var slowest *host
	most := 0
	for _, h := range p.hosts {
		rows := len(h.queue) + h.active + h.held()
		if rows > most && len(h.addrs) > 0 {
			slowest, most = h, rows
		}
	}
	switch {
	case slowest == nil, len(slowest.queue) == 0 && !p.draining:
		return "", ""
	case p.now < max(slowest.pace.Next, slowest.share.opens) && len(slowest.queue) > 0:
		return waitRate, ""
	case slowest.address != nil && slowest.waitsIn == &slowest.address.waiters:
		return waitHost, p.describe(slowest.address)
	}
	return waitHost, p.describe(&slowest.scope)
}

func (p *Policy) describe(s *scope) string {
	switch {
	case s.breaker.isOpen():
		return fmt.Sprintf("%s is paused (%s)", s.name, s.breaker.cause)
	case p.now < s.notBefore:
		return fmt.Sprintf("%s asks for %.0f s of rest", s.name, (s.notBefore - p.now).Seconds())
	case s.isWikimedia():
		return s.name + " allows robots no more"
	case s.limiter.HasFallen() && p.now < s.limiter.Next+TickInterval:
		return fmt.Sprintf("%s allows %.0f requests/s (%s)", s.name, s.limiter.At(p.now), s.limitedBy)
	case s.host == nil:
		return ""
	case s.active == 0 && s.failure != nil:
		return fmt.Sprintf("%s gets a second look (%s)", s.name, s.failure.Cause)
	case p.isStalled(s):
		return s.name + " does not answer"
	}
	return fmt.Sprintf("%s takes %v a reply", s.name, s.window.Delay.Round(time.Millisecond))
}

// HasRoom reports whether another row may be added. It also holds the waiting rows
// to a number that grows tick by tick. Without that a whole list would pour in while
// its one host still looks slow.
func (p *Policy) HasRoom() bool { return p.hasRoomFor(0) }

// HasMuchRoom reports whether several rows may be added.
func (p *Policy) HasMuchRoom() bool { return p.hasRoomFor(severalRows * max(p.Cores/2, 1)) }

func (p *Policy) hasRoomFor(rows int) bool {
	for _, s := range p.sides {
		if !s.breaker.isOpen() && p.now >= s.limiter.Next {
			rows += len(s.waiters)
		}
	}
	return p.runnable+rows < p.backlog() && p.waiting() < min(p.mayWait, p.maxWaiting())
}
