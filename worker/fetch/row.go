package fetch

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
)

// row is one row on its way. At any time it is in one place: a host's queue, a
// try, Client.delayed, the held tries, or a wait for robots.txt.
type row struct {
	url   weburl.URL // after the redirects so far
	path  string     // of a local file, in place of url
	done  func(*Response, error)
	group *group

	local    bool // it named loopback itself, and so did each redirect
	abroad   bool // a redirect left its host, so credentials stay behind
	isRobots bool // it is our own request for a robots.txt

	redirects int
	spent     time.Duration // on the redirects of this try
	retries   int           // failures that counted
	excuses   int           // failures that our own load may have caused
	outages   int           // failures that an outage explains
	doubted   bool          // it failed once in a silence that may have been an outage
	timedOut  bool          // its last counted failure was a wait for headers
	putOff    time.Duration // by Retry-After, in all
	stuck     time.Time     // since when trouble on our side has kept it from starting

	next     *row
	sequence uint64
}

// parse returns the cause of failure, if the text names nothing to fetch.
func (r *row) parse(text string, allowFiles bool) string {
	var err error
	r.url, err = weburl.Parse(text)
	r.local = r.url.NamesLoopback()
	switch {
	case err == nil:
		return ""
	case errors.Is(err, weburl.ErrEmpty):
		return causeEmptyURL
	case errors.Is(err, weburl.ErrInvalid):
		return causeInvalidURL
	}
	text = weburl.Trim(text)
	scheme, rest, _ := strings.Cut(text, ":")
	isFileURL := strings.EqualFold(scheme, "file")
	switch {
	case !isFileURL && errors.Is(err, weburl.ErrScheme) && (!allowFiles || strings.HasPrefix(rest, "//")):
		return causeScheme
	case !allowFiles:
		return causeNoScheme
	case !isFileURL:
		r.path = text
		return ""
	}
	if r.path = filePath(rest); r.path == "" {
		return causeInvalidURL
	}
	return ""
}

// filePath reads what follows "file:". It returns "" for another machine's file.
func filePath(path string) string {
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		if path = strings.TrimPrefix(rest, "localhost"); !strings.HasPrefix(path, "/") {
			return ""
		}
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		return unescaped
	}
	return path
}

// follow moves the row to where a redirect points.
func (r *row) follow(to weburl.URL) {
	from := r.url
	upgrade := from.Host == to.Host && !from.TLS && from.Port == 80 && to.TLS && to.Port == 443
	if to.Origin != from.Origin && !upgrade {
		r.abroad = true
	} else if to.User == "" {
		to.User = from.User
	}
	r.url, r.local = to, r.local && to.NamesLoopback()
	r.redirects++
}

// rowQueue is a queue that allocates nothing.
type rowQueue struct {
	head, tail *row
	len        int
}

func (q *rowQueue) pushBack(r *row) {
	if r.next = nil; q.len == 0 {
		q.head = r
	} else {
		q.tail.next = r
	}
	q.tail = r
	q.len++
}

func (q *rowQueue) pushFront(r *row) {
	if r.next, q.head = q.head, r; q.len == 0 {
		q.tail = r
	}
	q.len++
}

func (q *rowQueue) pop() *row {
	r := q.head
	if q.head, r.next = r.next, nil; q.head == nil {
		q.tail = nil
	}
	q.len--
	return r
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

func (c *Client) groupOf(ctx context.Context) *group {
	g := c.groups[ctx.Done()]
	if g == nil {
		g = &group{given: ctx}
		g.ctx, g.cancel = context.WithCancel(context.Background())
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

func (c *Client) enter(r *row, g *group) {
	r.group = g
	g.rows++
	c.rows++
	c.unpaid.Add(1)
}

// finish is every row's last step.
func (c *Client) finish(r *row, response *Response, err error) {
	c.rows--
	c.finished++
	if r.group.rows--; r.group.rows == 0 {
		r.group.unwatch()
		r.group.cancel()
		delete(c.groups, r.group.given.Done())
	}
	c.later(func() {
		defer c.unpaid.Done()
		r.done(response, err)
	})
}

// abandon finishes a row without a result if its context or the client has ended.
func (c *Client) abandon(r *row) bool {
	err := c.err
	if err == nil && r.group.ctx.Err() != nil {
		err = r.group.given.Err()
	}
	if err != nil {
		c.finish(r, nil, err)
	}
	return err != nil
}

// sweep abandons the waiting rows that are no longer wanted.
func (c *Client) sweep(now time.Time) {
	for _, h := range c.hosts {
		for range h.queue.len {
			if r := h.queue.pop(); c.abandon(r) {
				c.queued--
			} else {
				h.queue.pushBack(r)
			}
		}
		c.review(h, now)
	}
	for r, timer := range c.delayed {
		if c.abandon(r) {
			timer.Stop()
			delete(c.delayed, r)
		}
	}
	unwanted := func(t *try) bool { return c.abandon(t.row) }
	c.watch.held = slices.DeleteFunc(c.watch.held, unwanted)
	c.watch.heldForDNS = slices.DeleteFunc(c.watch.heldForDNS, unwanted)
}
