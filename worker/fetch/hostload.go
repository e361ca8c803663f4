package fetch

import (
	"math"
	"time"
)

const (
	// hostStart is what a browser asks of any host, and fits a listen backlog of 5.
	hostStart = 4
	// stalledMost is how far the limit rises while a host answers nothing: it may
	// be slow, or a few of its URLs may hang.
	stalledMost = 32
	// openingSlot is half the time for which a new connection counts as still
	// waiting to be accepted.
	openingSlot = 100 * time.Millisecond
	// lostSYN is how long a connection takes when a full backlog dropped its first packet.
	lostSYN = time.Second
)

// hostLoad finds how many requests a host can serve at once. The limit grows by
// half or more every round trip while answers stay as quick as they were, which takes
// a CDN to hundreds within a second or two. A small server starts to queue and
// answers more slowly, and then the limit only creeps.
type hostLoad struct {
	window, ceiling, most float64 // above the ceiling the window only creeps
	ample                 float64 // requests a second that are more than the cores can use
	given                 bool    // the user chose the number

	answers        int
	wait, bestWait time.Duration // averages, from a request to its head
	duration       time.Duration // of a whole request
	progress       time.Time     // when one last ended
	trouble        float64       // the recent share of signs of overload
	cut            time.Time

	slot    int64
	opening [2]int // connections opened in this slot and the one before, and still on their first request
}

func newHostLoad(s *settings) hostLoad {
	if s.HostConcurrency > 0 {
		return fixedLoad(s.HostConcurrency)
	}
	return hostLoad{window: hostStart, ceiling: float64(s.hostMost), most: float64(s.hostMost), ample: 4000 * float64(s.Cores)}
}

func fixedLoad(limit int) hostLoad {
	return hostLoad{window: float64(limit), ceiling: float64(limit), most: float64(limit), ample: math.Inf(1), given: true}
}

func (l *hostLoad) limit() int { return int(l.window) }

// answered takes in a response. Wanted says that the limit held rows back.
func (l *hostLoad) answered(t *try, wanted bool, timeout time.Duration) {
	l.answers++
	weight := time.Duration(min(l.answers, 16))
	l.wait += (t.trace.Wait - l.wait) / weight
	l.duration += (t.ended.Sub(t.started) - l.duration) / weight
	if l.answers <= hostStart || l.wait < l.bestWait {
		l.bestWait = l.wait
	}
	if t.trace.Connect >= lostSYN && t.company > hostStart {
		l.overloaded(t)
		return
	}
	l.trouble -= l.trouble / 16
	// The slack is for our own scheduling, which shows on a host that is very near.
	queueing := l.wait > 3*l.bestWait+50*time.Millisecond
	switch {
	case queueing && l.wait > timeout/5 && !l.given:
		l.window = max(l.window-0.5, hostStart)
	case !wanted || l.wait > timeout/2 || l.window > l.ample*l.duration.Seconds():
	case !queueing && l.window < min(l.ceiling, 4*hostStart):
		l.window++
	case !queueing && l.window < l.ceiling: // all that is open is refused if it meets a rate limit
		l.window += 0.5
	case !queueing || l.wait < timeout/10:
		l.window += 1 / l.window
	}
	l.window = min(l.window, l.most)
}

// strains reports whether our own number of requests may explain a failure.
func (l *hostLoad) strains(t *try, timeout time.Duration) bool {
	switch {
	case l.answers == 0 || t.status != 0:
		return false
	case t.cause == causeTimeout && t.connected():
		return t.company > 1 && l.wait > timeout/4 // if the others are quick, this URL hangs
	}
	return t.company > hostStart
}

// overloaded halves the limit on the third sign in short succession. A lone sign
// is more likely a bad URL or a lost packet.
func (l *hostLoad) overloaded(t *try) {
	if l.trouble += (1 - l.trouble) / 16; l.trouble > 0.15 && t.started.After(l.cut) {
		l.window = max(min(l.window, float64(t.company))/2, 1)
		l.ceiling, l.cut = l.window, t.ended
	}
}

// fit lowers the limit to what a paced host needs, so that the next time it
// refuses there are few requests open to refuse.
func (l *hostLoad) fit(rate float64) {
	if rate > 0 && !l.given {
		l.window = min(l.window, max(rate*l.duration.Seconds(), hostStart))
	}
}

// restart makes a host that was away take up its load gradually.
func (l *hostLoad) restart() {
	if !l.given {
		l.window = min(l.window, hostStart)
	}
}

// widen doubles the limit for each step of time in which no request has ended.
func (l *hostLoad) widen(now time.Time, timeout time.Duration) {
	steps := min(now.Sub(l.progress)/max(min(timeout/10, time.Second), 2*l.wait, time.Millisecond), 8)
	if steps > 0 {
		l.window = max(l.window, min(float64(int(hostStart)<<steps), stalledMost, l.ceiling))
	}
}

// nextOpening returns when one more connection may be opened. A burst of them
// overflows a small server's listen backlog, and each that is dropped loses a
// second. A distant host has more under way without any of them queueing.
func (l *hostLoad) nextOpening(now time.Time) time.Time {
	l.turn(now)
	if l.given || l.opening[0]+l.opening[1] <= hostStart+int(l.bestWait/(2*time.Millisecond)) {
		return now
	}
	return now.Add(openingSlot - time.Duration(now.UnixNano())%openingSlot)
}

// open counts a new connection, and returns what opened needs.
func (l *hostLoad) open(now time.Time) int64 {
	l.turn(now)
	l.opening[0]++
	return l.slot
}

func (l *hostLoad) opened(slot int64) {
	if age := l.slot - slot; age == 0 || age == 1 {
		l.opening[age]--
	}
}

func (l *hostLoad) turn(now time.Time) {
	switch slot := now.UnixNano() / int64(openingSlot); slot - l.slot {
	case 0:
	case 1:
		l.slot, l.opening = slot, [2]int{0, l.opening[0]}
	default:
		l.slot, l.opening = slot, [2]int{}
	}
}
