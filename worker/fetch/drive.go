package fetch

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

func (c *Client) decide(now policy.Time) {
	room := policy.Room{Requests: c.memory.requests()}
	if c.Bandwidth > 0 { // is a quarter of a second's worth waiting to be read?
		room.LinkBusy = c.dialer.Bandwidth.Tokens() < -c.policy.BandwidthShare()/4
	}
	c.carryOut(c.policy.Decide(now, room), now)
	if c.inFlight < room.Requests {
		return
	}
	c.memory.wanted.Store(true)
	if c.memory.requests() > room.Requests { // a Release has just missed the flag
		c.later(c.nudge)
	}
}

func (c *Client) carryOut(d policy.Decisions, now policy.Time) {
	for _, conn := range d.Closes {
		c.later(conn.(interface{ Close() }).Close)
	}
	for _, t := range d.Starts {
		c.start(t)
	}
	for _, t := range d.Lookups {
		c.later(func() { go c.lookUp(t) })
	}
	for _, verdict := range d.Verdicts {
		c.deliver(verdict)
	}
	for _, notice := range d.Notices {
		if c.Notify != nil {
			c.later(func() { c.Notify(notice) })
		}
	}
	if d.Explore && c.Explore != nil && c.exploring.CompareAndSwap(false, true) {
		go c.explore()
	}
	if d.Stop != nil {
		c.stop(d.Stop)
	}
	c.setTimer(d.Wake, now)
}

func (c *Client) setTimer(wake, now policy.Time) {
	firesSooner := now < c.wake && c.wake <= wake
	if wake == 0 || firesSooner {
		return
	}
	c.wake = wake
	if c.timer == nil {
		c.timer = time.AfterFunc(wake-now, c.nudge)
	} else {
		c.timer.Reset(wake - now)
	}
}

// start hands a request to the worker that rested last. It has the warmest stack,
// and is often the caller.
func (c *Client) start(t *policy.Try) {
	c.inFlight++
	if t.Row.Data == nil {
		t.Row.Data = &entry{Row: t.Row, group: c.own}
	}
	last := len(c.workers) - 1
	if last < 0 {
		c.later(func() { go c.work(t) })
		return
	}
	worker := c.workers[last]
	c.workers = c.workers[:last]
	c.later(func() { worker <- t })
}

func (c *Client) work(t *policy.Try) {
	session, next := c.dialer.NewSession(), make(chan *policy.Try, 1)
	report := func(now policy.Time) {
		c.ended(t, now)
		if c.err == nil {
			c.workers = append(c.workers, next)
		} else {
			close(next)
		}
	}
	for t != nil {
		c.ask(session, t)
		c.post(report)
		t = <-next
	}
}

// ended tells the policy of a request, and takes the next step for a row that it hands back.
func (c *Client) ended(t *policy.Try, now policy.Time) {
	c.inFlight--
	e, got := entryOf(t.Row), replyOf(t)
	err := c.cancelled(e)
	if err != nil && got.response == nil {
		c.policy.Abandon(t, now)
		c.finish(e, nil, err)
		return
	}
	c.policy.Ended(t, now)
	switch {
	case t.Kind == policy.Redirect:
		c.later(func() { c.route(e) })
	case got.missingIssuer != "":
		c.later(func() { c.completeChain(e, got.missingIssuer, t.Kind == policy.Deferred) })
	}
}

func (c *Client) deliver(v policy.Verdict) {
	e := entryOf(v.Row)
	if v.Later != nil {
		c.finish(e, nil, &Later{*v.Later})
		return
	}
	keepsPage := c.KeepPages && !v.Unconfirmed
	wantsPage := e.isSideFile() || keepsPage
	switch {
	case v.Unasked && v.Try.Answered && v.Try.Kind != policy.Passing && v.Try.Kind != policy.Silence:
		c.finish(e, nil, &Failure{Cause: row.CauseHostRefuses})
	case v.Unasked:
		c.finish(e, nil, &Failure{Cause: row.CauseHostSilent})
	case replyOf(v.Try).response != nil:
		c.finish(e, replyOf(v.Try).response, nil)
	case v.Try.Kind == policy.Page && wantsPage:
		// A page's bytes are not held while it is judged.
		e.keepsPage = true
		e.Row = &policy.Row{Data: e, At: e.First()}
		c.policy.Outside++
		c.later(func() { c.route(e) })
	default:
		c.finish(e, nil, failureOf(v))
	}
}

func failureOf(v policy.Verdict) *Failure {
	got := replyOf(v.Try)
	failure := &Failure{Cause: v.Try.Cause, Status: got.status, ContentType: got.contentType}
	if got.status != 0 {
		failure.FinalURL = v.Try.Target.URL.String()
	}
	inDoubt := v.Unconfirmed || got.unconfirmed
	if inDoubt && !row.Explain(failure.Cause).Retryable {
		failure.Cause = row.Unconfirmed(failure.Cause)
	}
	return failure
}

func (c *Client) keepTime() {
	ticker := time.NewTicker(policy.TickInterval)
	defer ticker.Stop()
	for c.own.ctx.Err() == nil {
		<-ticker.C
		now := c.lock()
		if c.err == nil {
			c.policy.Tick(now, int(c.reading.Load()))
		}
		c.unlock(now)
	}
}
