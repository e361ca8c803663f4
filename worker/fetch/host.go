package fetch

import (
	"container/heap"
	"container/list"
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// addressLife is how often a busy host's addresses are taken afresh from the
// resolver, which knows their true lifetime.
const addressLife = 10 * time.Second

// host is one scheme, name and port, with the rows that wait for it. Local files
// share the host with no name.
type host struct {
	url   weburl.URL // with no target
	proxy *wire.Proxy

	queue   rowQueue
	active  int
	started time.Time // its latest request
	counted int       // its part of Client.runnable
	index   int       // in Client.ready, or -1
	crowded bool
	alarm   alarm
	idle    []*list.Element // of Client.idle, the oldest first

	addrs     []netip.Addr // of the proxy, if there is one
	first     int          // the one to try first
	resolved  time.Time
	resolving bool

	load     hostLoad
	throttle throttle
}

func (h *host) isFiles() bool { return h.url.Host == "" }

func (c *Client) hostOf(r *row) *host {
	h := c.hosts[r.url.Origin]
	if h == nil {
		h = &host{url: weburl.URL{Origin: r.url.Origin, Addr: r.url.Addr}, index: -1}
		if h.isFiles() {
			h.load = fixedLoad(8 * c.Cores) // a network file system needs several reads at once
		} else {
			h.proxy, h.load, h.throttle.most = c.proxies.For(r.url), newHostLoad(c.settings), c.HostRate
		}
		c.hosts[r.url.Origin] = h
	}
	return h
}

// enqueue puts a row in its host's queue. One that has waited its turn already
// goes in front, so that it does not keep its shard open.
func (c *Client) enqueue(r *row, front bool, now time.Time) {
	if c.abandon(r) {
		return
	}
	h := c.hostOf(r)
	if h.queue.len == 0 && h.active == 0 {
		h.load.progress = now
	}
	if front {
		h.queue.pushFront(r)
	} else {
		c.sequence++
		r.sequence = c.sequence
		h.queue.pushBack(r)
	}
	c.queued++
	c.review(h, now)
}

func (c *Client) dequeue(h *host) *row {
	c.queued--
	return h.queue.pop()
}

// review brings all that depends on a host's state up to date. Every change to a
// host is followed by it.
func (c *Client) review(h *host, now time.Time) {
	for h.queue.len > 0 && now.Before(h.throttle.givenUp) {
		c.finish(c.dequeue(h), nil, &Failure{Cause: h.throttle.cause})
	}
	if h.queue.len > 0 && !h.resolving && !h.isFiles() && now.Sub(h.resolved) > addressLife {
		c.resolve(h, now)
	}
	share := h.runnable(now)
	c.runnable += share - h.counted
	h.counted = share

	if crowded := h.queue.len > max(h.load.limit()-h.active, 0); crowded != h.crowded {
		if h.crowded = crowded; crowded {
			c.crowded[h] = struct{}{}
		} else {
			delete(c.crowded, h)
		}
	}

	ready := h.queue.len > 0 && h.active < h.load.limit() && (len(h.addrs) > 0 || h.isFiles())
	if ready {
		if at := c.nextStart(h, now); at.After(now) {
			ready = false
			h.alarm.set(at, now, func() {
				now := c.lock()
				defer c.unlock(now)
				c.review(h, now)
			})
		}
	}
	switch {
	case ready && h.index < 0:
		heap.Push(&c.ready, h)
	case ready:
		heap.Fix(&c.ready, h.index)
	case h.index >= 0:
		heap.Remove(&c.ready, h.index)
	}
}

// nextStart returns the earliest time for a host's next request.
func (c *Client) nextStart(h *host, now time.Time) time.Time {
	at := h.throttle.nextStart()
	if len(h.idle) > 0 {
		return at
	}
	if h.url.TLS && h.active > 0 && h.queue.len == 1 && !c.draining {
		// Waiting costs a row nothing, and a second handshake costs both sides much.
		at = latest(at, h.started.Add(min(2*time.Second, c.Timeout/5)))
	}
	return latest(at, h.load.nextOpening(now))
}

// runnable returns how many of a host's rows can start within about a second.
// The others are no reason to stop taking rows for other hosts.
func (h *host) runnable(now time.Time) int {
	if h.queue.len == 0 || now.Before(h.throttle.paused) {
		return 0
	}
	each := max(h.load.duration, time.Millisecond)
	if h.active > 0 || len(h.addrs) == 0 {
		each = max(each, now.Sub(h.load.progress))
	}
	soon := max(float64(h.load.limit())/each.Seconds(), float64(h.load.limit()-h.active))
	if rate := h.throttle.rate(); rate > 0 {
		soon = min(soon, rate)
	}
	return min(h.queue.len, int(math.Ceil(soon)))
}

// resolve looks a host up, while its rows wait their turn. Addresses that are
// merely old stay in use meanwhile, and if DNS fails.
func (c *Client) resolve(h *host, now time.Time) {
	name := dialled(h.url, h.proxy)
	if addrs := knownAddresses(name); addrs != nil {
		h.addrs, h.resolved = addrs, now
		return
	}
	h.resolving = true
	c.lookups++
	go func() {
		addrs, err := c.lookup(c.ctx, name)
		ended := c.lock()
		defer c.unlock(ended)
		c.lookups--
		switch {
		case err == nil:
			h.addrs, h.resolved = addrs, ended
		case len(h.addrs) > 0 && !errors.Is(err, resolver.ErrNotFound):
			h.resolved = ended
		default:
			h.addrs = nil
			c.review(h, ended)
			for h.queue.len > 0 {
				c.unresolved(&try{row: c.dequeue(h), host: h, started: now, ended: ended}, err)
			}
		}
		h.resolving = false
		c.review(h, ended)
	}()
}

func knownAddresses(name weburl.URL) []netip.Addr {
	switch {
	case name.Addr.IsValid():
		return []netip.Addr{name.Addr}
	case name.NamesLoopback():
		return loopback()
	}
	return nil
}

func (c *Client) lookup(ctx context.Context, name weburl.URL) ([]netip.Addr, error) {
	if addrs := knownAddresses(name); addrs != nil {
		return addrs, nil
	}
	if c.Resolver == nil {
		return nil, errors.New("no resolver was given")
	}
	addrs, err := c.Resolver.LookupHost(ctx, name.Host)
	if err == nil && len(addrs) == 0 {
		err = resolver.ErrNotFound
	}
	return addrs, err
}

func (c *Client) unresolved(t *try, err error) {
	switch {
	case c.abandon(t.row):
	case t.host.proxy != nil:
		c.postpone(t.row, proxyTrouble(t.host.proxy, err), t.ended)
	case errors.Is(err, resolver.ErrNotFound):
		c.finish(t.row, nil, &Failure{Cause: causeNoHost})
	case errors.Is(err, resolver.ErrTimeout):
		t.cause = causeDNSTimeout
		c.hold(t)
	case errors.Is(err, resolver.ErrServerFailure):
		t.cause = causeDNSFailure
		c.hold(t)
	default:
		c.postpone(t.row, fmt.Errorf("cannot look hosts up: %w; check --dns and --dns_servers", err), t.ended)
	}
}

// forgetHosts drops hosts that have nothing to do and nothing worth remembering,
// once their number has doubled.
func (c *Client) forgetHosts(now time.Time) {
	if len(c.hosts) < 2*c.hostsKept+1024 {
		return
	}
	for origin, h := range c.hosts {
		busy := h.queue.len > 0 || h.active > 0 || h.resolving || len(h.idle) > 0
		known := (h.throttle.troubled() || h.load.answers > 4*hostStart) && now.Sub(h.load.progress) < time.Minute
		if !busy && !known && now.After(latest(h.throttle.nextStart(), h.throttle.givenUp)) {
			delete(c.hosts, origin)
		}
	}
	c.hostsKept = len(c.hosts)
}

// readyHosts is a heap of the hosts that may start a request, by the age of their
// first rows. So rows start in the list's order as far as hosts allow.
type readyHosts []*host

func (r readyHosts) Len() int           { return len(r) }
func (r readyHosts) Less(i, j int) bool { return r[i].queue.head.sequence < r[j].queue.head.sequence }

func (r readyHosts) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].index, r[j].index = i, j
}

func (r *readyHosts) Push(x any) {
	h := x.(*host)
	h.index = len(*r)
	*r = append(*r, h)
}

func (r *readyHosts) Pop() any {
	last := len(*r) - 1
	h := (*r)[last]
	(*r)[last], h.index = nil, -1
	*r = (*r)[:last]
	return h
}
