// Package limit finds how much a server or a link can take: a Rate from its refusals,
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
	// A rate rises by a quarter in its calm: a guess's is short, and longer after a ban.
	// That of a rate which was refused is calmCosts times the time that a refusal costs.
	guessCalm    = time.Second / 2
	banGuessCalm = 2 * time.Second
	calmCosts    = 8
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

// A Rate is unlimited until there are refusals. It then falls by multiplication, and
// rises by steps that grow the longer nothing is refused.
type Rate struct {
	Pacer
	base          float64       // after the last fall
	fell, resumed time.Duration // that fall, and the first picture after it
	calm          time.Duration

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
func (r *Rate) At(now time.Duration) float64 {
	if r.resumed == 0 {
		return r.base
	}
	age := max(now-r.resumed, 0).Seconds() / r.calm.Seconds()
	return min(r.base*(1+age*age*(1/gentleFall-1)), max(r.base, headroom*r.peak))
}

// Begin sets a rate that was learned before.
func (r *Rate) Begin(rate float64, now time.Duration) {
	*r = Rate{base: max(rate, leastRate), fell: now, calm: calmCosts * time.Second}
}

// HasFallen reports whether there is a limit.
func (r *Rate) HasFallen() bool { return r.base > 0 }

// Served takes in a picture.
func (r *Rate) Served(started, now time.Duration) {
	r.lately = r.lately*math.Exp(-(now-r.lastPicture).Seconds()) + 1
	r.lastPicture = now
	r.surplus = min(r.surplus+1, mostSurplus)
	r.peak = max(r.peak, r.lately)
	r.refused -= r.refused * r.weight()
	if r.isWaiting() && started >= r.fell {
		r.resumed = now
	}
}

func (r *Rate) weight() float64 { return 1 / (refusalMemory + r.lately/2) }

// isWaiting reports whether nothing has been served since the last fall.
func (r *Rate) isWaiting() bool { return r.HasFallen() && r.resumed == 0 }

// Refused takes in a refusal. There is one fall for all that was asked before it, and none while nothing works.
func (r *Rate) Refused(refusal Refusal, now time.Duration) {
	if refusal.Started < r.fell || r.isWaiting() {
		return
	}
	r.refused += r.weight()
	r.surplus = max(r.surplus-1, -mostSurplus)
	if r.refused <= tolerated+r.noise && !refusal.Stopped {
		return
	}
	rate, took := r.At(refusal.Started), refusal.Ended-refusal.Started
	mild := r.surplus > 0 && !refusal.Stopped
	fellFar := rate < sharpFall*r.top
	crawls := r.mildFalls >= crawlFalls && rate < crawlRate
	next := Rate{Pacer: r.Pacer, lately: r.lately, lastPicture: r.lastPicture, surplus: r.surplus, fell: now, calm: guessCalm}
	switch {
	case rate == 0 && refusal.Banned:
		next.base = max(burstShare*r.peak, leastGuess)
		next.calm = banGuessCalm
	case rate == 0:
		next.base = max(gentleFall*r.peak, leastGuess)
		next.calm = max(guessCalm, took/headroom)
	case mild && (fellFar || crawls): // as many are refused at any rate, so the falls are undone
		next.base = max(r.top, leastGuess)
		next.noise = noise
	default:
		next.base = max(min(deadAllowance*r.lately, gentleFall*rate), sharpFall*rate, leastRate)
		next.calm = calmCosts * (took + time.Second)
		if mild {
			next.mildFalls = r.mildFalls + 1
			next.top = max(r.top, min(rate, r.lately))
		}
	}
	*r = next
}

// Paused takes in a time in which nothing was served. If it came with a fall, the next try at that rate is dear.
func (r *Rate) Paused(from, until time.Duration) {
	if r.fell > from && r.calm > banGuessCalm {
		r.base *= gentleFall
		r.calm = max(r.calm, calmCosts*(until-from))
		r.top, r.mildFalls = 0, 0
		r.fell = until // the probes that were refused meanwhile are part of it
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
