package standin

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A Limit says how often something may happen. The zero value allows everything.
type Limit struct {
	Rate  int // a second
	Burst int // the size of the token bucket; the default is Rate

	// Window replaces the bucket with a counter that starts again at this interval.
	Window time.Duration
	// Ban is how long everything is refused once the limit was passed.
	Ban time.Duration
}

// limiter enforces a Limit.
type limiter struct {
	limit  Limit
	bucket *rate.Limiter

	mu          sync.Mutex
	window      time.Time // when the present one began
	count       int       // in that window
	bannedUntil time.Time
}

func newLimiter(limit Limit) *limiter {
	burst := cmp.Or(limit.Burst, limit.Rate)
	return &limiter{limit: limit, bucket: rate.NewLimiter(rate.Limit(limit.Rate), burst)}
}

func (l *limiter) allow(now time.Time) bool {
	if l.limit.Rate == 0 {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.bannedUntil) {
		return false
	}
	allowed := l.take(now)
	if !allowed && l.limit.Ban > 0 {
		l.bannedUntil = now.Add(l.limit.Ban)
	}
	return allowed
}

func (l *limiter) take(now time.Time) bool {
	if l.limit.Window == 0 {
		return l.bucket.AllowN(now, 1)
	}
	window := now.Truncate(l.limit.Window)
	if window.After(l.window) {
		l.window = window
		l.count = 0
	}
	l.count++
	return float64(l.count) <= float64(l.limit.Rate)*l.limit.Window.Seconds()
}

// admit asks a limiter, and counts its refusal.
func (w *Web) admit(l *limiter) bool {
	allowed := l.allow(time.Now())
	if !allowed {
		w.refusals.Add(1)
	}
	return allowed
}
