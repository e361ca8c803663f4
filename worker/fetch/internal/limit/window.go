package limit

import (
	"math"
	"time"
)

const (
	// firstAnswers set the best delay, and delayMemory is how many the average covers.
	firstAnswers = 4
	delayMemory  = 16
	// queueing is how many times its best a delay must be to show a queue.
	queueing = 3
	// harmless is the share of the timeout below which a queue may still grow, slowly.
	harmless = 10
	// nearlyFull counts as full, since several answers may be taken in before the next start.
	nearlyFull = 0.75
	// A Cautious window grows by cautiousStep for each answer above this size.
	cautiousAbove = 16
	cautiousStep  = 0.5
)

// A Window is how many requests may be open. It doubles each round trip while it is full and
// answers stay as quick as they were, and stays as it is once they queue. Only timeouts shrink it.
type Window struct {
	Size     float64
	Most     int
	Fixed    bool          // it stays at Most
	Cautious bool          // it grows by half each round trip once it is wide, as all that is open is refused if it meets a rate limit
	Slack    time.Duration // a delay that shows no queue
	Timeout  time.Duration

	Delay, Best    time.Duration // averages
	Heard, Widened time.Duration // when an answer last came or was first awaited, and the last Widen
	pictures       int
}

// FixedWindow returns one that never changes.
func FixedWindow(size int) Window { return Window{Size: float64(size), Most: size, Fixed: true} }

// Limit returns how many may be open now.
func (w *Window) Limit() int { return int(w.Size) }

// Timed takes in how long a picture took. Errors are quicker, so they count only until there is one.
func (w *Window) Timed(delay time.Duration, isPicture bool) {
	if isPicture {
		w.pictures++
	} else if w.pictures > 0 {
		return
	}
	w.Delay += (delay - w.Delay) / time.Duration(min(max(w.pictures, 1), delayMemory))
	if w.pictures <= firstAnswers || w.Delay < w.Best {
		w.Best = w.Delay
	}
}

// Answered takes in an answer that came while so many were open.
func (w *Window) Answered(now time.Duration, open int) {
	w.Heard = now
	isQuick := w.Delay < w.Timeout/harmless
	switch {
	case float64(open) < nearlyFull*float64(w.Limit()):
	case !w.queues() && w.Cautious && isQuick && w.Size >= cautiousAbove:
		w.Size += cautiousStep
	case !w.queues():
		w.Size++
	case isQuick:
		w.Size += 1 / w.Size
	}
	w.Size = min(w.Size, float64(w.Most))
}

func (w *Window) queues() bool { return w.Delay > min(queueing*w.Best, (w.Best+w.Timeout)/2)+w.Slack }

// TimedOut gives up a request's place if others were in its way, as they are for a body that is too slow.
func (w *Window) TimedOut(now time.Duration, inBody bool) {
	if inBody {
		w.Heard = now
	}
	longQueue := w.queues() && w.Delay > w.Timeout/harmless
	if inBody || longQueue {
		w.Cut(max(w.Size-1, firstAnswers))
	}
}

// StallsAt returns when the next answer is overdue.
func (w *Window) StallsAt(least time.Duration) time.Duration { return w.Heard + max(least, 2*w.Delay) }

// Widen doubles a window that is full of requests which hang, once in each step of time.
func (w *Window) Widen(now, step time.Duration, most int) {
	if now >= max(w.StallsAt(step), w.Widened+step) && w.Limit() < most {
		w.Size = min(2*w.Size, float64(most))
		w.Widened = now
	}
}

// Cut lowers the size, unless it is fixed.
func (w *Window) Cut(size float64) {
	if !w.Fixed {
		w.Size = max(min(w.Size, size), 1)
	}
}

// PerSecond returns about how many requests start in a second, under some rates of which 0 is any.
func (w *Window) PerSecond(rates ...float64) int {
	most := w.Size
	if w.Delay > 0 {
		most /= max(w.Delay, time.Millisecond).Seconds()
	}
	for _, rate := range rates {
		if rate > 0 {
			most = min(most, rate)
		}
	}
	return int(math.Ceil(most))
}
