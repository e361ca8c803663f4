package fetch

import (
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// An event tells the policy what has happened. It runs under the client's lock.
type event func(now policy.Time)

// An inbox holds the events that wait for the lock, in order.
type inbox struct {
	mu     sync.Mutex
	events []event
	taken  []event // the last batch, whose memory serves the next but one
}

// add reports whether the inbox was empty.
func (in *inbox) add(e event) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.events = append(in.events, e)
	return len(in.events) == 1
}

// take empties the inbox. Its result is valid until the next call.
func (in *inbox) take() []event {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.events, in.taken = in.taken[:0], in.events
	return in.taken
}

// post has an event run soon, perhaps by another goroutine and after post has returned.
//
// Only the goroutine that finds the inbox empty waits for the lock, and it brings along
// all that has come by then. So no crowd forms at the lock, and the busier that is, the
// more events share one turn and one decision.
func (c *Client) post(e event) {
	first := c.inbox.add(e)
	if first {
		c.nudge()
	}
}

// nudge takes a turn at the lock, which runs the waiting events and a decision.
func (c *Client) nudge() {
	c.unlock(c.lock())
}

// lock begins a turn with the events that wait, and returns its time.
func (c *Client) lock() policy.Time {
	c.mu.Lock()
	events := c.inbox.take()
	now := policy.Epoch + time.Since(c.born)
	for _, happen := range events {
		happen(now)
	}
	clear(events)
	return now
}

// unlock ends a turn, and carries out what follows from it.
func (c *Client) unlock(now policy.Time) {
	if c.err == nil {
		c.decide(now)
	}
	if c.err != nil {
		c.carryOut(c.policy.Close(), now)
	}
	if c.room != nil && c.submitMayGoOn() {
		close(c.room)
		c.room = nil
	}
	var few [8]func() // most turns then allocate no list
	after := append(few[:0], c.after...)
	clear(c.after)
	c.after = c.after[:0]
	c.mu.Unlock()
	for _, do := range after {
		do()
	}
}

func (c *Client) submitMayGoOn() bool { return c.err != nil || c.policy.HasMuchRoom() }

// later has work done when the turn has ended.
func (c *Client) later(do func()) {
	c.after = append(c.after, do)
}
