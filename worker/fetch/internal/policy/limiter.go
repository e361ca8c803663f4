package policy

import (
	"math"
	"time"
)

const (
	// tolerated is how many refusals for each answer are not worth slowing down for.
	tolerated = 0.08
	// refusalMemory is the fewest answers that this share covers.
	refusalMemory = 32
	// A rate falls to between these shares of itself.
	gentleFall = 0.8
	sharpFall  = 0.5
	// deadShare allows for the dead rows among those that were not refused.
	deadShare = 1.15
	// leastGuess and leastRate are in requests a second.
	leastGuess = 4
	leastRate  = 0.1
	// A guess rises by a quarter in guessCalm, and a rate that was refused in calmLags times what the refusal cost.
	guessCalm = time.Second / 2
	calmLags  = 8
	// headroom is how many times what was served a rate may be, as one that was never reached is not known to be safe.
	headroom = 4
	// futileFall is the share of a rate at which refusals show that they are not about the rate. noiseStep more are then tolerated.
	futileFall = 0.4
	noiseStep  = 0.2
	// lateTimer is what a pacer makes up for.
	lateTimer = 10 * time.Millisecond
)

// A limiter finds the rate that a scope allows. It has none until failed rows work when asked again.
// Then it falls by multiplication, and rises by steps that grow the longer nothing is refused.
type limiter struct {
	pacer
	base          float64       // the rate after the last fall; 0 is any
	fell, resumed Time          // that fall, and the first answer after it
	calm          time.Duration // from then until it has risen by a quarter
	cause         string

	lately, peak float64 // answers of about the last second, and the most since the fall
	answers      int     // since the fall
	lastAnswer   Time
	refused      float64 // lately, for each answer
	noise        float64 // refusals that falling did not end
	top          float64 // the highest rate that drew only some
}

func (l *limiter) rate(at Time) float64 {
	if l.resumed == 0 {
		return l.base
	}
	age := max(at-l.resumed, 0).Seconds() / l.calm.Seconds()
	return min(l.base*(1+age*age*(1/gentleFall-1)), max(l.base, headroom*l.peak))
}

func (l *limiter) served(started, now Time) {
	l.lately = l.lately*math.Exp(-(now-l.lastAnswer).Seconds()) + 1
	l.lastAnswer = now
	l.answers++
	l.peak = max(l.peak, l.lately)
	l.refused -= l.refused / (refusalMemory + l.lately/2)
	if l.base > 0 && l.resumed == 0 && started >= l.fell {
		l.resumed = now
	}
}

// refusal takes in a failure that was not its row's own. Stopped says that nothing else came.
// There is one fall for all that was asked before it, and none while nothing works.
func (l *limiter) refusal(t *Try, stopped, banned bool, now Time) {
	if t.started < l.fell || l.base > 0 && l.resumed == 0 {
		return
	}
	l.refused += 1 / (refusalMemory + l.lately/2)
	if l.refused <= tolerated+l.noise && !stopped {
		return
	}
	rate := l.rate(t.started)
	mild := !stopped && (l.lately > futileFall*rate || l.answers > refusalMemory/2)
	next := limiter{pacer: l.pacer, lately: l.lately, lastAnswer: l.lastAnswer, fell: now, cause: t.Cause, calm: guessCalm}
	if mild && l.lately > futileFall*rate {
		next.noise = l.noise
	}
	switch {
	case rate == 0 && banned: // what was served may have been a burst, and each try costs a ban
		next.base = max(l.peak/calmLags, leastGuess)
		next.calm = headroom * guessCalm
	case rate == 0: // a guess, which may be far too low
		next.base = max(gentleFall*l.peak, leastGuess)
		next.calm = max(guessCalm, (t.ended-t.started)/headroom)
	case mild && rate < futileFall*l.top:
		next.base = l.top
		next.noise = 2*l.noise + noiseStep
	default:
		next.base = max(min(gentleFall*rate, max(l.lately*deadShare, gentleFall*sharpFall*rate)), leastRate)
		next.calm = calmLags * (t.ended - t.started + time.Second)
		if mild {
			next.top = max(l.top, min(rate, l.lately))
		}
	}
	*l = next
}

// banned takes in that the last fall did not spare us a pause, which makes the next try at that rate dear.
func (l *limiter) banned(pause time.Duration) {
	if l.calm > guessCalm {
		l.base *= gentleFall
		l.calm = max(l.calm, calmLags*pause)
		l.top = 0
	}
}

// pacer spaces events evenly.
type pacer struct{ next Time }

func (p *pacer) take(rate float64, now Time) {
	if rate > 0 {
		p.next = max(p.next, now-lateTimer) + seconds(1/rate)
	}
}
