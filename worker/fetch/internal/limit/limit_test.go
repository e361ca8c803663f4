package limit

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	start   = time.Hour
	timeout = 10 * time.Second
)

func TestAWindowFitsItsServer(t *testing.T) {
	for _, test := range []struct {
		name        string
		delay       func(open time.Duration) time.Duration
		least, most int
	}{
		{"a CDN", func(time.Duration) time.Duration { return 100 * time.Millisecond }, 256, 256},
		{"a slow one", func(time.Duration) time.Duration { return 8 * time.Second }, 256, 256},
		{"one at a time", func(open time.Duration) time.Duration { return open * 100 * time.Millisecond }, 4, 40},
	} {
		w := Window{Size: 4, Most: 256, Timeout: timeout}
		for range 1000 {
			w.Timed(time.Millisecond, false) // a quick error is no measure
			w.Timed(test.delay(time.Duration(w.Limit())), true)
			w.Answered(start, w.Limit())
		}
		if w.Limit() < test.least || w.Limit() > test.most {
			t.Errorf("%s: the limit is %d, want %d to %d", test.name, w.Limit(), test.least, test.most)
		}
	}
}

// drive asks for five minutes, at up to 1,000 a second, and counts the last one's replies.
func drive(allows func(now time.Duration) bool) (served, refused int) {
	var l Limiter
	for now := start; now < start+5*time.Minute; now = max(l.Next, now+time.Millisecond) {
		if now < start+4*time.Minute {
			served, refused = 0, 0
		}
		l.Take(l.At(now), now)
		if allows(now) {
			served++
			l.Served(now, now)
		} else {
			refused++
			l.Refused(Refusal{Started: now, Ended: now}, now)
		}
	}
	return served, refused
}

func TestALimiterFindsALimit(t *testing.T) {
	for _, allowed := range []float64{3, 40, 500} {
		tokens, filled := 0.0, time.Duration(0)
		served, refused := drive(func(now time.Duration) bool {
			tokens = min(tokens+(now-filled).Seconds()*allowed, allowed)
			filled = now
			if tokens < 1 {
				return false
			}
			tokens--
			return true
		})
		if float64(served) < 0.8*60*allowed || refused > served/5 {
			t.Errorf("at %v a second: %d served and %d refused in a minute", allowed, served, refused)
		}
	}
}

func TestRefusalsAtAnyRateAreToleratedInTheEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	slowed := 0
	shares := slices.Repeat([]float64{0.02, 0.04, 0.06, 0.08, 0.1, 0.2, 0.3, 0.4}, 5)
	for _, share := range shares {
		served, refused := drive(func(time.Duration) bool { return random.Float64() > share })
		if served+refused < 30_000 {
			slowed++
		}
	}
	if slowed > len(shares)/20 { // a share just at what is tolerated can keep the rate low for long
		t.Errorf("%d of %d ran at less than half speed", slowed, len(shares))
	}
}
