package fetch

import (
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// maxExcuses bounds each kind of failure that does not count against a row's
// retries, so that every row ends.
const maxExcuses = 3

// settle takes in a try that has ended.
func (c *Client) settle(t *try, now time.Time) {
	h, r := t.host, t.row
	t.ended = now
	wanted := h.queue.len > 0 && h.active >= h.load.limit()
	c.inFlight--
	h.active--
	h.load.progress = now
	h.load.opened(t.slot)
	if t.conn != nil {
		c.keepIdle(h, t.conn, now)
		t.conn = nil
	}
	if h.first = t.trace.Addr; t.outcome == suspect {
		h.first++
	}
	switch {
	case t.outcome == refused:
		h.throttle.refused(t, c.Timeout)
		h.load.fit(h.throttle.learned)
	case t.spoke || h.isFiles():
		h.throttle.answered(h.queue.len > 0, now)
		h.load.answered(t, wanted, c.Timeout)
	}
	c.review(h, now)
	if t.spoke {
		c.watch.remember(witness{r.url, r.local, t.request.Addrs, t.trace.Addr})
		c.heard(t.started, now)
	}
	if t.outcome != ours {
		r.stuck = time.Time{}
	}
	if t.outcome == succeeded {
		c.tuner.succeeded(t.spent, r.timedOut)
		c.finish(r, t.response, nil)
	} else if !c.abandon(r) {
		c.advance(t)
	}
}

// advance takes the next step for a row whose try brought no picture.
func (c *Client) advance(t *try) {
	r := t.row
	if r.spent = 0; t.outcome == redirected {
		r.spent = t.spent
		r.follow(t.location)
		c.later(func() { c.route(r) })
		return
	}
	switch t.outcome {
	case passing:
		c.retry(t)
	case refused:
		c.putOff(t)
	case suspect:
		c.hold(t)
	case forbidden:
		c.forbid(t)
	case ours:
		if c.tuner.cut(c.inFlight*9/10, 1); wire.IsShortage(t.err) {
			c.tuner.ranShort = t.ended
			c.trimIdle(0, t.ended)
		}
		if c.inFlight == 0 { // even one at a time fails
			c.pace.next = latest(c.pace.next, t.ended.Add(2*tick))
		}
		c.postpone(r, t.err, t.ended)
	default:
		c.finish(r, nil, t.failure())
	}
}

// retry counts a failure against its row.
func (c *Client) retry(t *try) {
	r, retries, wait := t.row, c.Retries, c.backoff(t.row)
	if t.inDNS() { // DNS may have been away for just this lookup, and another costs the host nothing
		retries = max(retries, 1)
	}
	if t.cause == causeTimeout || t.cause == causeDNSTimeout { // it has waited
		wait = 0
	}
	if t.hopeless || r.retries >= retries {
		c.finish(r, nil, t.failure())
		return
	}
	r.retries++
	r.timedOut = t.cause == causeTimeout && t.status == 0
	c.delay(r, wait, t.outcome != refused)
}

// backoff doubles from half a second, with jitter, or from less if Timeout is short.
func (c *Client) backoff(r *row) time.Duration {
	wait := min(c.Timeout/20, 500*time.Millisecond) << min(r.retries+r.excuses, 5)
	return wait/2 + rand.N(wait+1)
}

// putOff handles a refusal. One that is about our rate is not the row's fault.
// The row goes to the back, so that the next refusal meets another.
func (c *Client) putOff(t *try) {
	r := t.row
	r.putOff += t.retryAfter
	aboutRate := t.status == http.StatusTooManyRequests || t.host.throttle.learned > 0
	switch {
	case t.retryAfter > longestPause*c.Timeout || r.putOff > 2*longestPause*c.Timeout || t.ended.Before(t.host.throttle.givenUp):
		c.finish(r, nil, t.failure())
	case aboutRate && r.excuses < maxExcuses:
		c.delay(r, c.backoff(r), false)
		r.excuses++
	default:
		c.retry(t)
	}
}

// judge decides on a suspect try, now that the network is known to work.
func (c *Client) judge(t *try, now time.Time) {
	r, h := t.row, t.host
	switch {
	case c.abandon(r):
	case t.outcome == forbidden:
		c.finish(r, nil, t.failure())
	case t.started.Before(c.watch.recovered) && r.outages < maxExcuses:
		r.outages++
		h.load.restart()
		c.enqueue(r, true, now)
	case t.inDNS():
		c.retry(t)
	case t.started.Before(c.watch.silenceEnded) && !r.doubted:
		r.doubted = true
		c.enqueue(r, true, now)
	default:
		c.convict(t, now)
	}
}

// convict lays a failure on the host, and on the row unless our load explains it.
func (c *Client) convict(t *try, now time.Time) {
	r, h := t.row, t.host
	strained := h.load.strains(t, c.Timeout)
	if strained {
		h.load.overloaded(t)
	}
	if t.status == 0 && r.retries+r.excuses == 0 {
		h.throttle.unanswered(t, c.Timeout)
	}
	c.review(h, now)
	if (strained || t.cause == causeTimeout && t.started.Before(c.tuner.strained)) && r.excuses < maxExcuses {
		c.delay(r, c.backoff(r), true)
		r.excuses++
	} else {
		c.retry(t)
	}
}

// forbid fails a row that the guard refused. While it has refused every row the
// option is more likely wrong than the list, and the verdict waits.
func (c *Client) forbid(t *try) {
	t.outcome, t.cause = forbidden, causeGuard
	switch {
	case c.abandon(t.row):
	case c.passed.Load() || c.watch.worked:
		c.finish(t.row, nil, t.failure())
	default:
		c.watch.held = append(c.watch.held, t)
	}
}

// postpone puts off a row that trouble on our side kept from starting. That never
// fails the row; if it lasts, it stops the client.
func (c *Client) postpone(r *row, trouble error, now time.Time) {
	if r.stuck.IsZero() {
		r.stuck = now
	}
	stuck := now.Sub(r.stuck)
	c.delay(r, min(2*tick+stuck, time.Second), true)
	switch {
	case stuck > c.patienceNow():
		c.stop(trouble, now)
	case stuck > 0 && now.Sub(c.noticed) > time.Minute:
		c.noticed = now
		c.notify("waiting: " + trouble.Error())
	}
}
