package fetch

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// Waits for a host, in timeouts.
const (
	longestPause  = 6 // the longest Retry-After that we sit out: a minute, as per-minute quotas ask
	refusalsLimit = 3 // how long a host may do nothing but refuse
	giveUpTime    = 6 // how long it is then left alone
)

// silenceLimit is how many rows in a row may go unanswered before we give a host
// up: two rounds of as many as it is asked at once.
const silenceLimit = 2 * stalledMost

// throttle paces the requests to a host that answers 429 or 503, and gives up on
// one that only refuses or never answers.
type throttle struct {
	most    float64 // requests a second that the user allows; 0 is any number
	learned float64 // those that the host seems to allow; 0 is any number
	guessed bool    // learned is a first guess, which may be far too low
	pace    pacer
	paused  time.Time

	served   float64 // about the answers of the last second
	servedAt time.Time
	refusals float64 // their recent share
	slowed   time.Time
	rounds   int       // of refusals since the last answer
	silences int       // rows that got no answer since then
	since    time.Time // the first refusal or silence since then

	givenUp time.Time // until when
	cause   string
}

func (th *throttle) rate() float64 {
	if th.learned > 0 && (th.most == 0 || th.learned < th.most) {
		return th.learned
	}
	return th.most
}

func (th *throttle) nextStart() time.Time { return latest(th.pace.next, th.paused) }

func (th *throttle) troubled() bool { return th.learned > 0 || th.silences >= hostStart }

// answered takes in any response but a refusal. Wanted says that rows are waiting.
func (th *throttle) answered(wanted bool, now time.Time) {
	th.served, th.servedAt = th.lately(now)+1, now
	th.refusals -= th.refusals / 16
	th.rounds, th.silences, th.since = 0, 0, time.Time{}
	switch {
	case th.learned == 0 || !wanted:
	case th.learned > 8*(th.served+1):
		th.learned = 0 // something else limits it by now
	case th.guessed:
		th.learned *= 1.03
	default: // takes some seventy answers to undo a slowdown
		th.learned += max(th.learned*0.004, 0.02)
	}
}

func (th *throttle) lately(now time.Time) float64 {
	return th.served * math.Exp(-now.Sub(th.servedAt).Seconds())
}

// refused takes in a 429 or a 503. Without Retry-After it takes three in short
// succession, for different rows, to slow the host down: one may be about its URL.
func (th *throttle) refused(t *try, timeout time.Duration) {
	now := t.ended
	if th.learned > 0 || t.row.retries+t.row.excuses == 0 {
		th.refusals += (1 - th.refusals) / 16
	}
	if th.silences = 0; th.since.IsZero() {
		th.since = now
	}
	pause, tooLong := t.retryAfter, t.retryAfter > longestPause*timeout
	if tooLong {
		pause = timeout // then see whether it meant this URL or the host
	}
	if t.started.After(th.slowed) && (pause > 0 || th.refusals > 0.15) {
		th.slowDown(now)
		if pause == 0 {
			pause = min(timeout/40<<min(th.rounds-1, 8), timeout)
		}
		if th.rounds > 1 && (tooLong || now.Sub(th.since) >= refusalsLimit*timeout) {
			th.givenUp, th.cause = now.Add(max(giveUpTime*timeout, min(t.retryAfter, time.Hour))), causeHostRefuses
		}
	}
	th.paused = latest(th.paused, now.Add(pause))
}

// slowDown lowers the rate once for each spell of refusals: a host that is away
// for a while says nothing about the rate that it allows.
func (th *throttle) slowDown(now time.Time) {
	switch {
	case th.learned == 0:
		th.learned, th.guessed = max(0.75*th.lately(now), 4), true
	case th.rounds == 0 && th.guessed: // a burst that the host forgave has let the guess run far ahead
		th.learned, th.guessed = 0.75*min(th.rate(), max(th.lately(now), 4)), false
	case th.rounds == 0:
		th.learned = max(0.75*th.rate(), 0.1)
	}
	th.slowed, th.refusals = now, 0.1
	th.rounds++
}

// unanswered takes in a row that got no response while the network worked.
func (th *throttle) unanswered(t *try, timeout time.Duration) {
	if th.silences++; th.since.IsZero() {
		th.since = t.started
	}
	if th.silences >= silenceLimit && t.ended.Sub(th.since) >= 2*timeout {
		th.givenUp, th.cause = t.ended.Add(giveUpTime*timeout), causeHostSilent
	}
}

// parseRetryAfter returns 0 for a value that is missing, past or unreadable.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}

// pacer spaces events evenly.
type pacer struct{ next time.Time }

// take counts an event. It makes up for a timer that was a little late, and no more.
func (p *pacer) take(rate float64, now time.Time) {
	if rate > 0 {
		interval := time.Duration(min(1/rate, 1e9) * float64(time.Second))
		p.next = latest(p.next, now.Add(-10*time.Millisecond)).Add(interval)
	}
}

// alarm is a timer that is made when first needed, with the first function given.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

func (a *alarm) set(at, now time.Time, ring func()) {
	switch {
	case a.timer == nil:
		a.timer = time.AfterFunc(at.Sub(now), ring)
	case !at.Equal(a.at):
		a.timer.Reset(at.Sub(now))
	}
	a.at = at
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
