package policy

import (
	"math"
	"time"
)

const (
	// delayMemory is how many answers the average delay covers.
	delayMemory = 16
	// queueing is how many times its best a delay must be to show a queue.
	queueing = 3
)

// A window is how many requests may be open. It doubles each round trip while it is full
// and answers stay as quick as they were. When they start to queue it stays as it is.
type window struct {
	size  float64
	most  int
	fixed bool          // the user chose the size
	slack time.Duration // a delay that shows no queue

	answers        int
	delay, best    time.Duration // averages
	heard, widened Time
}

func fixedWindow(size int) window { return window{size: float64(size), most: size, fixed: true} }

// sharedWindow is for a scope that serves hosts of any delay.
func sharedWindow() window { return window{size: stalledMost, most: mostOpen, slack: Epoch} }

func (w *window) limit() int { return int(w.size) }

func (w *window) answered(now Time, delay time.Duration, open int, timeout time.Duration) {
	w.answers++
	w.heard = now
	w.delay += (delay - w.delay) / time.Duration(min(w.answers, delayMemory))
	if w.answers <= hostStart || w.delay < w.best {
		w.best = w.delay
	}
	switch {
	case open < w.limit():
	case !w.queues(timeout):
		w.size++
	case w.delay < timeout/beatsPerTimeout:
		w.size += 1 / w.size
	}
	w.size = min(w.size, float64(w.most))
}

func (w *window) queues(timeout time.Duration) bool {
	return w.delay > min(queueing*w.best, (w.best+timeout)/2)+w.slack
}

// timedOut gives up a request's place if others were in its way, as they are for a body that is too slow.
func (w *window) timedOut(now Time, inBody bool, timeout time.Duration) {
	if inBody {
		w.heard = now
	}
	if inBody || w.queues(timeout) && w.delay > timeout/beatsPerTimeout {
		w.cut(max(w.size-1, hostStart))
	}
}

// stallsAt returns when the next answer is overdue.
func (w *window) stallsAt(least time.Duration) Time { return w.heard + max(least, 2*w.delay) }

// widen doubles a window that is full of requests which hang, once in each step of time.
func (w *window) widen(now Time, step time.Duration, most int) {
	if now >= max(w.stallsAt(step), w.widened+step) && w.limit() < most {
		w.size = min(2*w.size, float64(most))
		w.widened = now
	}
}

func (w *window) cut(size float64) {
	if !w.fixed {
		w.size = max(min(w.size, size), 1)
	}
}

// perSecond returns about how many requests start in a second, under some rates of which 0 is any.
func (w *window) perSecond(rates ...float64) int {
	most := w.size
	if w.answers > 0 {
		most /= max(w.delay, time.Millisecond).Seconds()
	}
	for _, rate := range rates {
		if rate > 0 {
			most = min(most, rate)
		}
	}
	return int(math.Ceil(most))
}
