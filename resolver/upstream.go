package resolver

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// unknownRTT is assumed of a server not yet heard from. It is low enough
	// for such a server to be tried when the known ones are far away.
	unknownRTT = 100 * time.Millisecond
	// leastWait keeps a busy machine's own delays from looking like loss.
	leastWait = 250 * time.Millisecond
	// suspectMisses in a row send a server to the back, until it replies.
	suspectMisses = 3
	// suspectRest is how often a suspect is given a query all the same.
	suspectRest = 5 * time.Second
	// sampleGap without a query voids a sample, whose rate would mean nothing.
	sampleGap = 500 * time.Millisecond
)

// upstream is what we know about one DNS server.
type upstream struct {
	addr    netip.AddrPort
	limiter *rate.Limiter

	mu          sync.Mutex
	pace        pace
	sample      *sample // the one being taken, if any
	rtt, spread time.Duration
	heard       bool
	misses      int
	lastSent    time.Time
	noEDNS      bool

	// socketMu guards the socket that queries to a forwarding server share.
	socketMu sync.Mutex
	socket   *socket
}

func newUpstream(addr netip.AddrPort) *upstream {
	return &upstream{
		addr:    addr,
		limiter: rate.NewLimiter(startRate, burst(startRate)),
		pace:    newPace(),
		rtt:     unknownRTT,
		spread:  unknownRTT / 2,
	}
}

// burst is 50 ms of queries: as much as a busy process oversleeps, and less
// than a server's receive buffer holds.
func burst(perSecond float64) int { return min(max(int(perSecond/20), 1), 256) }

// health is a snapshot of an upstream.
type health struct {
	rtt, wait                  time.Duration // wait is how long a reply may take
	suspect, congested, noEDNS bool
}

func (u *upstream) health() health {
	u.mu.Lock()
	defer u.mu.Unlock()
	return health{
		rtt:       u.rtt,
		wait:      max(u.rtt+4*u.spread, leastWait),
		suspect:   u.misses >= suspectMisses && time.Since(u.lastSent) < suspectRest,
		congested: u.pace.congested,
		noEDNS:    u.noEDNS,
	}
}

func (u *upstream) dropEDNS() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.noEDNS = true
}

// sending records a query. If its fate is telling and a sample is being taken,
// it returns that sample, which the caller must pass to settle.
func (u *upstream) sending(now time.Time, telling, held bool) *sample {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastSent = now
	s := u.sample
	isVoid := s != nil && !s.full && now.Sub(s.end) > sampleGap
	if s == nil || isVoid {
		s = &sample{start: now}
		u.sample = s
	}
	if s.full {
		return nil
	}
	s.end = now
	s.sent++
	s.held = s.held || held
	if !telling {
		return nil
	}
	s.counted++
	s.open++
	s.full = s.counted >= sampleSize && now.Sub(s.start) >= u.pace.span()
	return s
}

// fate is what became of a query.
type fate int

const (
	fateUnknown  fate = iota // nobody waited to see
	fateAnswered             // perhaps late
	fateLost                 // dropped or refused
)

// settle records the fate of a query in its sample, which may be nil.
func (u *upstream) settle(s *sample, f fate) {
	if s == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	s.open--
	switch f {
	case fateAnswered:
		s.answered++
	case fateUnknown:
		s.counted--
	}
	if !s.full || s.open > 0 {
		return
	}
	u.sample = nil
	if s.counted >= sampleSize/2 {
		u.pace.learn(s)
		u.limiter.SetLimit(rate.Limit(u.pace.rate))
		u.limiter.SetBurst(burst(u.pace.rate))
	}
}

// replied smooths the round-trip time as TCP does (RFC 6298).
func (u *upstream) replied(rtt time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.heard {
		u.rtt, u.spread, u.heard = rtt, rtt/2, true
	}
	u.spread += ((u.rtt - rtt).Abs() - u.spread) / 4
	u.rtt += (rtt - u.rtt) / 8
	u.misses = 0
}

func (u *upstream) missed(n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.misses += n
}
