package fetch

import (
	"context"
	"errors"
	"net/http/cookiejar"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// An entry is what the client keeps of a row, a control or a side file.
type entry struct {
	*policy.Row
	done  func(*Response, error) // nil for a control
	group *group
	// follows is as in ShardRow.
	follows bool

	path      string // of a local file, in place of a URL
	sideLimit int64  // for a side file, how much of it is read
	screen    Screen
	cookies   *cookiejar.Jar
	via       []string // where its redirects led
	keepsPage bool     // it is known to be a web page, and is asked again for its bytes
	issuers   int      // how often it has waited for a certificate
}

func newEntry(done func(*Response, error)) *entry {
	e := &entry{Row: &policy.Row{}, done: done}
	e.Data = e
	return e
}

func entryOf(r *policy.Row) *entry { return r.Data.(*entry) }

func (e *entry) isSideFile() bool { return e.sideLimit > 0 }

func targetOf(u weburl.URL) *policy.Target {
	return &policy.Target{URL: u, Local: u.NamesLoopback()}
}

// parse returns the cause of failure, if the text names nothing to fetch.
func (e *entry) parse(text string, allowFiles bool) string {
	u, err := weburl.Parse(text)
	if u.AnyScheme && allowFiles && isFile(text) {
		u, err = weburl.URL{}, weburl.ErrNoScheme
	}
	e.At = targetOf(u)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, weburl.ErrEmpty):
		return row.CauseEmptyURL
	case errors.Is(err, weburl.ErrInvalid):
		return row.CauseInvalidURL
	}
	text = weburl.Trim(text)
	scheme, rest, _ := strings.Cut(text, ":")
	isFileURL := strings.EqualFold(scheme, "file")
	mayBePath := allowFiles && !strings.HasPrefix(rest, "//")
	switch {
	case !isFileURL && errors.Is(err, weburl.ErrScheme) && !mayBePath:
		return row.CauseScheme
	case !allowFiles:
		return row.CauseNoScheme
	case !isFileURL:
		e.path = text
		return ""
	}
	e.path = filePath(rest)
	if e.path == "" {
		return row.CauseInvalidURL
	}
	return ""
}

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
			c.sweep()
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
func (c *Client) withdraw(e *entry, err error) {
	c.policy.Withdraw(e.Row)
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
func (c *Client) sweep() {
	for _, r := range c.policy.Cancel(func(r *policy.Row) bool { return c.cancelled(entryOf(r)) != nil }) {
		c.finish(entryOf(r), nil, c.cancelled(entryOf(r)))
	}
}
