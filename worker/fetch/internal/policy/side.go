package policy

import (
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

// The scopes on our own side are DNS and the ways out. No failure counts before a picture has come
// that way after it. If no row brings one, a control is asked: a URL that gave a picture, or a name
// that had an address. Trouble there that lasts stops the run, unless the hosts may simply be dead.

const (
	// keptControls are of different hosts, which are unlikely to die together, and triedControls must fail.
	keptControls  = 8
	triedControls = 3
	// gapControls is how many controls may be due without a picture before that is taken for an outage.
	gapControls = 4
	// rowsPerControl keeps controls from using up the user's cap on requests.
	rowsPerControl = 4
	// fewRows is the most failures that stand as they are when nothing has ever
	// worked. Someone who tries a short list wants its causes now.
	fewRows = 19
)

type side struct {
	evidence
	controls       []*Target // the latest last
	asking, failed int       // of the controls, since the last picture
	turn           int       // which to ask next
	asked          Time      // the latest of them
	heard          Time      // the end of the latest picture
	wanted         Time      // a picture that starts after this is waited for
	excused        Time      // when that wait was last given up
	stake          int       // rows that failed since a picture last came
}

// hasJudged reports whether a part of our side was shown to work after a time, or cannot be.
func (s *scope) hasJudged(since Time) bool { return max(s.proven, s.side.excused) >= since }

func (p *Policy) stakeOf(s *scope) int {
	if p.anyWayWorked() {
		return s.side.stake
	}
	return p.finished + p.rows
}

// needsNoProof reports whether the user has vouched for our side, or a 404 has shown a real server where nothing else can.
func (p *Policy) needsNoProof(s *scope) bool {
	isVouchedFor := p.AssumeOnline && s.pictures == 0
	metAServer := s.side.gone && len(s.side.controls) == 0
	return isVouchedFor || metAServer
}

func (p *Policy) hasMuchAtStake(s *scope) bool {
	if p.needsNoProof(s) {
		return false
	}
	othersMayWork := p.shared() && len(p.Controls()) == 0
	return len(s.side.controls) > 0 || p.stakeOf(s) > fewRows || othersMayWork
}

func (p *Policy) anyWayWorked() bool {
	return slices.ContainsFunc(p.sides[:wayCount], func(way *scope) bool { return way.pictures > 0 })
}

func (p *Policy) proveSide(s *scope, t *Try) {
	side := s.side
	if t.started-side.heard > gapControls*p.controlGap(s) {
		s.breaker.outage = span{s.proven, t.started, side.failed > 0 || side.asking >= triedControls}
	}
	side.heard = p.now
	side.stake = 0
	if t.started > s.proven {
		side.evidence = evidence{hosts: side.hosts[:0], worked: side.worked[:0]}
		side.failed = 0
	}
}

// reviewSide asks controls while a picture is wanted, and acts when they have failed.
func (p *Policy) reviewSide(s *scope, reading int) {
	side, gap := s.side, p.controlGap(s)
	wanted := !s.hasJudged(side.wanted)
	bodiesFlow := reading > 0 && s != p.dns
	silent := s.active > side.asking && !bodiesFlow && p.now-max(side.heard, s.window.Heard) >= (gapControls-1)*gap
	inDoubt := wanted || silent
	if s.breaker.isOpen() || !inDoubt {
		return
	}
	toTry := min(len(p.usableControls(s)), triedControls)
	if s == p.dns {
		toTry = max(toTry, 1)
	}
	noneComes := p.draining || p.now-s.started >= gap
	atRest := p.inFlight+p.lookups == 0 && noneComes
	if p.controlIsDue(s, toTry) {
		p.askControl(s)
	}
	switch {
	case !wanted:
	case p.needsNoProof(s):
		side.excused = p.now
	case side.failed >= toTry:
		p.controlsFailed(s, toTry, atRest)
	}
}

// controlsFailed opens the breaker, or lets failures count without proof.
func (p *Policy) controlsFailed(s *scope, tried int, atRest bool) {
	side, closed := s.side, p.looksClosed(s)
	stalled := atRest || p.now-side.since >= p.Timeout
	hostsWait := tried == 0 && len(side.controls) > 0 // under their own breakers
	worthAWait := p.stakeOf(s) >= shortStreak && p.hasMuchAtStake(s) && !side.unprovable && !hostsWait
	switch {
	case closed && len(side.controls) > 0, stalled && closed, stalled && worthAWait:
		p.openBreaker(s)
		s.breaker.nextRound = p.now
	case stalled:
		side.excused = p.now
	}
}

// controlIsDue keeps controls rare: while rows wait, they bring the pictures.
func (p *Policy) controlIsDue(s *scope, toTry int) bool {
	side, gap := s.side, p.controlGap(s)
	rowsWait := s != p.dns && len(p.ready)+len(p.sleeping)+len(p.gated) > 0
	since := p.now - side.asked
	switch {
	case side.failed >= toTry:
		return since >= p.Timeout
	case rowsWait && p.now-side.heard < (gapControls-1)*gap:
		return false
	case side.asking > 0:
		return since >= 2*gap // it is slow, so try another
	case side.failed > 0, s.active == 0 && s != p.dns:
		return true
	}
	return min(since, p.now-side.heard) >= gap
}

func (p *Policy) controlGap(s *scope) time.Duration {
	if p.RequestsPerSecond > 0 && s != p.dns {
		return max(p.beat()/2, limit.Seconds(rowsPerControl/p.RequestsPerSecond))
	}
	return p.beat() / 2
}
