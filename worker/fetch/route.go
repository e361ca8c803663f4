package fetch

import (
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/optout"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/recent"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
)

const (
	robotsLife        = 24 * time.Hour // as RFC 9309 says
	robotsFailureLife = time.Minute    // so that a passing failure bars few rows
	robotsKept        = 16 << 10
)

// route applies the checks that need no request to a row's URL, the first or one
// from a redirect, and queues it. The lock must not be held.
func (c *Client) route(r *row) {
	cause := ""
	switch {
	case r.path != "":
	case c.blocked.Contains(r.url.Host):
		cause = causeBlocked
	case !c.guardAllows(r):
		now := c.lock()
		defer c.unlock(now)
		c.forbid(&try{row: r, ended: now})
		return
	case c.RespectRobotsTxt && !r.isRobots && r.group.ctx.Err() == nil:
		file := c.robotsFor(r)
		if file == nil {
			return
		}
		if cause = file.cause; cause == "" && !file.rules.Allows(r.url.Target) {
			cause = causeRobots
		}
	}
	if cause != "" {
		c.reject(r, &Failure{Cause: cause})
		return
	}
	now := c.lock()
	defer c.unlock(now)
	c.enqueue(r, r.redirects > 0, now)
}

func (c *Client) reject(r *row, failure *Failure) {
	now := c.lock()
	defer c.unlock(now)
	c.finish(r, nil, failure)
}

// guardAllows judges what the URL itself shows, which is all there is to see
// behind a proxy, and keeps a redirect from reusing a connection to loopback.
// The dialer judges the addresses that names turn out to have.
func (c *Client) guardAllows(r *row) bool {
	switch {
	case r.url.Addr.IsValid():
		return c.guard.Allows(r.url.Addr, r.local)
	case r.url.NamesLoopback():
		return c.guard.Allows(loopback()[0], r.local)
	}
	return c.guard.AllowsName(r.url.Host)
}

func loopback() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}

type robotsFile struct {
	rules   optout.Robots
	cause   string // why every row fails, if the file could not be had
	expires time.Time
}

type robotsCache struct {
	files   *recent.Map[weburl.Origin, *robotsFile]
	mu      sync.Mutex
	waiting map[weburl.Origin][]*row
}

func newRobotsCache() *robotsCache {
	return &robotsCache{files: recent.New[weburl.Origin, *robotsFile](robotsKept), waiting: map[weburl.Origin][]*row{}}
}

// robotsFor returns the robots.txt of a row's host. If that has to be fetched
// first it returns nil, and routes the row again afterwards. The file is fetched
// as a row of its own, and so with the same limits, retries and care.
func (c *Client) robotsFor(r *row) *robotsFile {
	origin := r.url.Origin
	c.robots.mu.Lock()
	if file, ok := c.robots.files.Get(origin); ok && time.Now().Before(file.expires) {
		c.robots.mu.Unlock()
		return file
	}
	others := c.robots.waiting[origin]
	c.robots.waiting[origin] = append(others, r)
	c.robots.mu.Unlock()
	if len(others) > 0 {
		return nil
	}

	request := &row{url: r.url, local: r.local, abroad: r.abroad, isRobots: true}
	request.url.Target = "/robots.txt"
	request.done = func(response *Response, err error) {
		file := c.readRobots(response, err)
		c.robots.mu.Lock()
		if file != nil {
			c.robots.files.Put(origin, file)
		}
		rows := c.robots.waiting[origin]
		delete(c.robots.waiting, origin)
		c.robots.mu.Unlock()
		for _, waiting := range rows {
			c.route(waiting)
		}
	}
	now := c.lock()
	defer c.unlock(now)
	c.enter(request, r.group)
	c.enqueue(request, false, now)
	return nil
}

// readRobots returns nil if the request was abandoned.
func (c *Client) readRobots(response *Response, err error) *robotsFile {
	file := &robotsFile{expires: time.Now().Add(robotsLife)}
	failure, failed := errors.AsType[*Failure](err)
	switch {
	case err == nil:
		defer response.Release()
		file.rules = optout.ParseRobots(string(response.Body), c.tags.Agents)
	case !failed:
		return nil
	case failure.Status/100 == 3, failure.Status/100 == 4 && failure.Status != http.StatusTooManyRequests:
		// There is no such file, which allows everything.
	case failure.Status == 0: // the row itself would have failed in the same way
		file.cause, file.expires = failure.Cause, time.Now().Add(robotsFailureLife)
	default:
		file.cause, file.expires = causeRobotsDown, time.Now().Add(robotsFailureLife)
	}
	return file
}
