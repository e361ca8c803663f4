// Package limit finds how much a server or a link can take: a Limiter from its refusals,
// and a Window from its delays. Times are readings of a steady clock, in which 0 is never.
package limit

import (
	"math"
	"time"
)

const (
	// tolerated is how many refusals for each picture are not worth slowing down for.
	tolerated = 0.08
	// refusalMemory is the fewest pictures that this share covers.
	refusalMemory = 32
	// A rate falls to what is served, with an allowance for dead rows, but to between these shares of itself.
	deadAllowance = 1.15
	gentleFall    = 0.8
	sharpFall     = 0.4
	// leastGuess and leastRate are in requests a second.
	leastGuess = 4
	leastRate  = 0.1
	// A rate rises by a quarter in its riseTime: a guess's is short, and longer after a ban.
	// That of a rate which was refused is riseCosts times the time that a refusal costs.
	guessRiseTime = time.Second / 2
	banRiseTime   = 2 * time.Second
	riseCosts     = 8
	// burstShare of a burst that ended in a ban is guessed to be allowed each second.
	burstShare = 1.0 / 8
	// headroom is how many times what was served a rate may be, as one that was never reached is not known to be safe.
	headroom = 4
	// noise is how many more refusals for each picture are tolerated once they turn out not to be about the rate.
	noise = 1.2
	// Below crawlRate there are too few results to show that, so it is tried after crawlFalls.
	crawlRate  = 2.5
	crawlFalls = 16
	// mostSurplus is how far pictures may lead refusals, or these pictures.
	mostSurplus = 12
	// lateTimer is what a Pacer makes up for.
	lateTimer = 10 * time.Millisecond
)

// A Limiter allows any rate until there are refusals. The rate then falls by multiplication, and
// rises by steps that grow the longer nothing is refused.
type Limiter struct {
	Pacer
	base          float64       // after the last fall
	fell, resumed time.Duration // that fall, and the first picture after it
	riseTime      time.Duration

	lately, peak float64 // pictures of about the last second, and the most since the fall
	lastPicture  time.Duration
	surplus      int     // pictures less refusals, lately
	refused      float64 // lately, for each picture
	noise        float64 // refusals that falling did not end
	mildFalls    int     // in a row
	top          float64 // the most that was served with only some refusals
}

// A Refusal is a failure that was not its row's own.
type Refusal struct {
	Started, Ended time.Duration
	Stopped        bool // nothing else came for a while
	Banned         bool // nor after a pause
}

// At returns the requests a second that are allowed at a time, or 0 for any.
func (l *Limiter) At(now time.Duration) float64 {
	if l.resumed == 0 {
		return l.base
	}
	age := max(now-l.resumed, 0).Seconds() / l.riseTime.Seconds()
	return min(l.base*(1+age*age*(1/gentleFall-1)), max(l.base, headroom*l.peak))
}

// Begin sets a rate that was learned before.
func (l *Limiter) Begin(rate float64, now time.Duration) {
	*l = Limiter{base: max(rate, leastRate), fell: now, riseTime: riseCosts * time.Second}
}

// HasFallen reports whether there is a limit.
func (l *Limiter) HasFallen() bool { return l.base > 0 }

// Served takes in a picture.
func (l *Limiter) Served(started, now time.Duration) {
	l.lately = l.lately*math.Exp(-(now-l.lastPicture).Seconds()) + 1
	l.lastPicture = now
	l.surplus = min(l.surplus+1, mostSurplus)
	l.peak = max(l.peak, l.lately)
	l.refused -= l.refused * l.weight()
	if l.isWaiting() && started >= l.fell {
		l.resumed = now
	}
}

func (l *Limiter) weight() float64 { return 1 / (refusalMemory + l.lately/2) }

// isWaiting reports whether nothing has been served since the last fall.
func (l *Limiter) isWaiting() bool { return l.HasFallen() && l.resumed == 0 }

// Refused takes in a refusal. There is one fall for all that was asked before it, and none while nothing works.
func (l *Limiter) Refused(refusal Refusal, now time.Duration) {
	if refusal.Started < l.fell || l.isWaiting() {
		return
	}
	l.refused += l.weight()
	l.surplus = max(l.surplus-1, -mostSurplus)
	if l.refused <= tolerated+l.noise && !refusal.Stopped {
		return
	}
	rate, took := l.At(refusal.Started), refusal.Ended-refusal.Started
	mild := l.surplus > 0 && !refusal.Stopped
	fellFar := rate < sharpFall*l.top
	crawls := l.mildFalls >= crawlFalls && rate < crawlRate
	next := Limiter{Pacer: l.Pacer, lately: l.lately, lastPicture: l.lastPicture, surplus: l.surplus, fell: now, riseTime: guessRiseTime}
	switch {
	case rate == 0 && refusal.Banned:
		next.base = max(burstShare*l.peak, leastGuess)
		next.riseTime = banRiseTime
	case rate == 0:
		next.base = max(gentleFall*l.peak, leastGuess)
		next.riseTime = max(guessRiseTime, took/headroom)
	case mild && fellFar, mild && crawls: // as many are refused at any rate, so the falls are undone
		next.base = max(l.top, leastGuess)
		next.noise = noise
	default:
		next.base = max(min(deadAllowance*l.lately, gentleFall*rate), sharpFall*rate, leastRate)
		next.riseTime = riseCosts * (took + time.Second)
		if mild {
			next.mildFalls = l.mildFalls + 1
			next.top = max(l.top, min(rate, l.lately))
		}
	}
	*l = next
}

// Paused takes in a time in which nothing was served. If it came with a fall, the next try at that rate is dear.
func (l *Limiter) Paused(from, until time.Duration) {
	if l.fell > from && l.riseTime > banRiseTime {
		l.base *= gentleFall
		l.riseTime = max(l.riseTime, riseCosts*(until-from))
		l.top, l.mildFalls = 0, 0
		l.fell = until // the probes that were refused meanwhile are part of it
	}
}

// A Pacer spaces events evenly.
type Pacer struct {
	Next time.Duration // the earliest time for the next
}

// Take counts an event, under a rate of which 0 is any.
func (p *Pacer) Take(rate float64, now time.Duration) {
	if rate > 0 {
		p.Next = max(p.Next, now-lateTimer) + Seconds(1/rate)
	}
}

// Seconds converts, up to some years.
func Seconds(s float64) time.Duration {
	const most = 1e8
	return time.Duration(min(s, most) * float64(time.Second))
}
