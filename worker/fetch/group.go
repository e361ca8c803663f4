package fetch

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// group is the rows that were submitted with one context, so that it is watched
// once and not once a row.
type group struct {
	given   context.Context
	ctx     context.Context // ends with it or with the client, but has no deadline to pass for a timeout
	cancel  context.CancelFunc
	unwatch func() bool
	rows    int
}

func newGroup(given context.Context) *group {
	g := &group{given: given}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

func (c *Client) groupOf(ctx context.Context) *group {
	g := c.groups[ctx.Done()]
	if g == nil {
		g = newGroup(ctx)
		g.unwatch = context.AfterFunc(ctx, func() {
			now := c.lock()
			defer c.unlock(now)
			g.cancel()
			c.sweep(now)
		})
		c.groups[ctx.Done()] = g
	}
	return g
}

// enter is every row's first step.
func (c *Client) enter(e *entry, g *group) {
	e.group = g
	g.rows++
	c.policy.Outside++
	c.pending.Add(1)
}

// finish is every row's last step.
func (c *Client) finish(e *entry, response *Response, err error) {
	if e.IsControl() {
		return
	}
	g := e.group
	g.rows--
	if g.rows == 0 && g != c.own {
		g.unwatch()
		g.cancel()
		delete(c.groups, g.given.Done())
	}
	c.later(func() {
		defer c.pending.Done()
		e.done(response, err)
	})
}

// withdraw finishes a row that is not in the policy's hands.
func (c *Client) withdraw(e *entry, err error, now policy.Time) {
	if e.added || e.IsControl() {
		c.policy.Withdraw(e.Row, now)
	} else {
		c.policy.Outside--
	}
	c.finish(e, nil, err)
}

// cancelled returns why a row is no longer wanted, if so.
func (c *Client) cancelled(e *entry) error {
	if c.err == nil && e.group.ctx.Err() != nil {
		return e.group.given.Err()
	}
	return c.err
}

// sweep finishes the waiting rows that are no longer wanted.
func (c *Client) sweep(now policy.Time) {
	for _, r := range c.policy.Cancel(func(r *policy.Row) bool { return c.cancelled(entryOf(r)) != nil }, now) {
		c.finish(entryOf(r), nil, c.cancelled(entryOf(r)))
	}
}
