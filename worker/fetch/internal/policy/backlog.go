package policy

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

const (
	// A host keeps the rows that it serves in horizon, and at least leastKept. The rest go back to the caller.
	horizon   = 20 * time.Second
	leastKept = 8
	// paceTime is how long rows must have waited for a host before its pace is known.
	paceTime = 2 * time.Second
	// nearCap is the share of a cap from which that is what sets the pace.
	nearCap = 0.7
	// A full backlog lets new rows in below one part in newRowShare of what it keeps.
	newRowShare = 4
	// Of all the rows that may wait, a scope that has stopped keeps one in stoppedShare, and the slow ones together one in slowShare.
	stoppedShare = 4
	slowShare    = 2
)

// A backlog is the rows that wait for a host or an address. It is the zero one while few do.
type backlog struct {
	rows        int
	since, seen Time // when rows first waited, and last
	trimmed     Time

	starts, seconds float64 // of about the last horizon
	measured        Time

	// keeps is set once there have been more rows than that.
	keeps int
}

// turnsAway lets new rows in only when those that have waited no longer keep the scope busy. It may be nil.
func (s *scope) turnsAway(r *Row) bool {
	if s == nil || s.backlog.keeps == 0 || !r.mayGoBack() {
		return false
	}
	if r.Waited {
		return s.backlog.rows >= s.backlog.keeps
	}
	return s.backlog.rows >= s.backlog.keeps/newRowShare
}

// mayGoBack is false once a row has been asked, as it would forget its failures.
func (r *Row) mayGoBack() bool { return r.MayWait && r.last == nil && r.Redirects == 0 }

// admit queues a new row, or hands it back.
func (p *Policy) admit(r *Row) {
	h := p.hostOf(r.At)
	scopes := h.scopes()
	for _, s := range scopes {
		if s.turnsAway(r) {
			p.handBack(r, s)
			return
		}
	}
	for _, s := range scopes {
		if s != nil && s.backlog.since != 0 {
			s.backlog.rows++
		}
	}
	p.enqueue(r)
}

func (p *Policy) handBack(r *Row, s *scope) {
	p.finish(Verdict{Row: r, Later: new(s.parkingHost())})
}

func (s *scope) parkingHost() parking.Host {
	if s.host == nil {
		return parking.Host{Name: s.name}
	}
	return parking.Host{Name: s.name, Port: s.host.url.Port}
}

// heldBy returns the scope that keeps a host's rows waiting, or nil if that is on our side.
func (p *Policy) heldBy(h *host) *scope {
	switch {
	case len(h.queue) == 0, h.isFiles(), !h.hasAddresses(), h.way.breaker.isOpen():
		return nil
	case h.address != nil && h.waitsIn == &h.address.waiters:
		return h.address
	case h.waitsIn == nil, h.waitsIn == &p.sleeping:
		return &h.scope
	}
	return nil
}

// reviewBacklogs follows the scopes whose rows pile up, and hands back what they will not serve soon.
func (p *Policy) reviewBacklogs() {
	for _, h := range p.sleeping {
		p.follow(h)
	}
	for _, s := range slices.Concat(p.gated, p.watched) {
		if hosts := s.waitingHosts(); s.side == nil && len(hosts) > 0 {
			p.follow(hosts[0])
		}
	}
	p.backlogged = slices.DeleteFunc(p.backlogged, func(s *scope) bool {
		p.measure(s)
		if p.now-s.backlog.seen > paceTime {
			s.backlog = backlog{}
		}
		return s.backlog.since == 0
	})
	for _, s := range p.backlogged {
		p.trim(s)
	}
}

func (p *Policy) follow(h *host) {
	s := p.heldBy(h)
	if s == nil || s.backlog.since != 0 {
		return
	}
	if len(h.queue)+len(s.waiters) > leastKept || p.now-h.queue[0].added > paceTime {
		s.backlog = backlog{since: p.now, seen: p.now, measured: p.now}
		p.backlogged = append(p.backlogged, s)
	}
}

func (p *Policy) measure(s *scope) {
	b := &s.backlog
	b.rows = 0
	for _, h := range s.waitingHosts() {
		b.rows += len(h.queue)
	}
	elapsed := (p.now - b.measured).Seconds()
	b.measured = p.now
	if b.rows > 0 {
		kept := math.Exp(-elapsed / horizon.Seconds())
		b.seen = p.now
		b.starts *= kept
		b.seconds = b.seconds*kept + elapsed
	}
}

// paceOf returns the requests a second that a scope with a backlog gets, or infinity if that is not known yet.
func (p *Policy) paceOf(s *scope) float64 {
	pace := cmp.Or(p.shareOf(s), math.Inf(1))
	if b := &s.backlog; b.seconds >= paceTime.Seconds() {
		pace = min(pace, (b.starts+1)/b.seconds)
	}
	return pace
}

// mostKept bounds a scope's backlog. One that has stopped answering is judged by a spread of
// many rows, and one that is given up or has never worked ends its rows all at once.
func (p *Policy) mostKept(s *scope) int {
	pace := p.paceOf(s)
	hangs := s.active >= stalledMost && p.isStalled(s)
	hasStopped := s.breaker.isOpen() || hangs
	isCapped := !hasStopped && p.shareOf(s) != 0
	switch {
	case s.breaker.givenUp, s.pictures == 0 && !isCapped, math.IsInf(pace, 1):
		return math.MaxInt
	case hasStopped:
		return p.maxWaiting() / stoppedShare
	}
	share := p.maxWaiting() / (slowShare * len(p.backlogged))
	return max(min(int(pace*horizon.Seconds()), share), leastKept)
}

// trim hands back the newest rows of a scope that has far more than it keeps.
func (p *Policy) trim(s *scope) {
	b, most := &s.backlog, p.mostKept(s)
	switch {
	case most == math.MaxInt:
		b.keeps = 0
		return
	case b.keeps > 0, b.rows > most:
		b.keeps = most
	}
	isFarOver := b.rows > most+most/2
	if !isFarOver || p.now < b.trimmed+paceTime {
		return
	}
	b.trimmed = p.now
	var times []Time
	for _, h := range s.waitingHosts() {
		for _, r := range h.queue {
			times = append(times, r.added)
		}
	}
	if len(times) <= most { // a narrower scope has just handed them back
		return
	}
	slices.Sort(times)
	for _, h := range s.waitingHosts() {
		p.handBackOf(h, s, func(r *Row) bool { return r.added >= times[most] && r.mayGoBack() })
	}
}

func (p *Policy) handBackOf(h *host, s *scope, which func(*Row) bool) {
	for _, r := range h.queue.Extract(which) {
		p.handBack(r, s)
		s.backlog.rows--
		p.touch(h)
	}
}

// Backlogs describes the hosts that keep rows waiting.
func (p *Policy) Backlogs() parking.Backlogs {
	if len(p.backlogged) == 0 {
		return parking.Backlogs{}
	}
	all := parking.Backlogs{Of: map[parking.Host]parking.Backlog{}, Servers: map[weburl.Origin]parking.Host{}}
	for _, s := range p.backlogged {
		b, pace := &s.backlog, p.paceOf(s)
		if math.IsInf(pace, 1) {
			continue
		}
		described := parking.Backlog{
			Rows: b.rows, PerSecond: pace, Full: b.keeps > 0, Askers: p.sharers(s), Address: s.at,
			Capped: p.isCapped(s, pace), Limited: s.isLimited(), Paused: s.breaker.isOpen(),
		}
		described.Steady = described.Capped || p.now-b.since > horizon
		if b.rows <= b.keeps/2 {
			described.Room = b.keeps - b.rows
		}
		all.Of[s.parkingHost()] = described
		for _, h := range s.waitingHosts() {
			if h.address != nil && h.address.backlog.since != 0 {
				all.Servers[h.url.Origin] = h.address.parkingHost()
			}
		}
	}
	return all
}

func (p *Policy) isCapped(s *scope, pace float64) bool {
	if s.host == nil {
		return s.isWikimedia()
	}
	return p.HostRate > 0 && pace*float64(p.sharers(s)) >= nearCap*p.HostRate
}

// Queued returns, for each of the caller's shards, the hosts with a backlog that has rows which it would take back.
func (p *Policy) Queued() map[int]map[parking.Host]bool {
	queued := map[int]map[parking.Host]bool{}
	for s, h := range p.heldHosts {
		for _, r := range h.queue {
			if !r.MayWait {
				continue
			}
			if queued[r.Shard] == nil {
				queued[r.Shard] = map[parking.Host]bool{}
			}
			queued[r.Shard][s.parkingHost()] = true
		}
	}
	return queued
}

// Recall hands back those rows of a shard, even if they were asked before.
func (p *Policy) Recall(shard int) {
	for s, h := range p.heldHosts {
		p.handBackOf(h, s, func(r *Row) bool { return r.MayWait && r.Shard == shard })
	}
}

func (p *Policy) heldHosts(yield func(*scope, *host) bool) {
	for _, s := range p.backlogged {
		for _, h := range s.waitingHosts() {
			if p.heldBy(h) == s && !yield(s, h) {
				return
			}
		}
	}
}

// expect gives a new scope what an earlier pass knew of it: that it works, and any limit that it has.
func (p *Policy) expect(s *scope) {
	for _, slow := range p.Slow {
		isServer := s.at.IsValid() && s.at == slow.Address
		if !isServer && s.name != slow.Name {
			continue
		}
		s.pictures = 1
		if slow.Limited {
			s.limiter.Begin(slow.PerSecond/float64(p.Workers), p.now)
		}
	}
}
