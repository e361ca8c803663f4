package fetch

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

const (
	tick = 50 * time.Millisecond
	// idleLife is how long small servers keep a connection, and it may hold one of
	// their few threads.
	idleLife = 5 * time.Second
)

// The values of Stats.Bottleneck.
const (
	waitCPU       = "CPU"
	waitBandwidth = "bandwidth"
	waitDNS       = "DNS"
	waitHost      = "a slow host"
	waitRate      = "the rate limit"
	waitNetwork   = "the network"
)

type idleConn struct {
	conn  *wire.Conn
	host  *host
	since time.Time
}

// dispatch starts as many requests as the limits allow.
func (c *Client) dispatch(now time.Time) {
	for len(c.ready) > 0 && c.err == nil {
		switch c.obstacle(now) {
		case "":
			next := 0
			if c.watch.scout { // the first in line may be the one host that died
				next = rand.N(len(c.ready))
			}
			c.start(c.ready[next], now)
			continue
		case waitRate:
			c.alarm.set(c.pace.next, now, c.nudge)
		case waitNetwork:
			c.tuner.wanted = c.tuner.wanted || c.inFlight >= c.tuner.limit
		}
		return
	}
}

// obstacle returns what keeps any request from starting now, or "". Each of them
// ends with an event that dispatches again, or by the next tick.
func (c *Client) obstacle(now time.Time) string {
	switch {
	case !c.watch.down.IsZero() && !c.watch.scout:
		return waitNetwork
	case !c.memory.admits(c.inFlight):
		return waitCPU
	case now.Before(c.pace.next):
		return waitRate
	case c.Bandwidth > 0 && c.dialer.Bandwidth.TokensAt(now) < -float64(c.Bandwidth)/4:
		return waitBandwidth // a quarter of a second's worth is waiting to be read
	case c.inFlight >= c.tuner.limit:
		return waitNetwork
	}
	return ""
}

func (c *Client) bottleneck(now time.Time) string {
	switch obstacle := c.obstacle(now); {
	case c.rows == 0 && c.memory.admits(0):
		return ""
	case !c.watch.down.IsZero():
		return waitNetwork
	case !c.watch.dnsDown.IsZero():
		return waitDNS
	case obstacle == waitCPU || c.memory.nearlySpent():
		return waitCPU
	case now.Sub(c.tuner.linkFull) < linkPeriod:
		return waitBandwidth
	case len(c.ready) > 0:
		return obstacle
	case c.lookups > 0 && c.lookups >= len(c.crowded) && c.lookups >= c.inFlight/4:
		return waitDNS
	case c.queued > c.inFlight && c.HostRate > 0:
		return waitRate
	case c.queued > c.inFlight || c.draining:
		return waitHost
	}
	return ""
}

// start hands a host's first row to a worker.
func (c *Client) start(h *host, now time.Time) {
	r := c.dequeue(h)
	if c.inFlight++; c.inFlight == 1 {
		c.watch.expecting = now
	}
	h.active++
	h.started = now
	c.watch.scout = false
	c.pace.take(c.RequestsPerSecond, now)
	h.throttle.pace.take(h.throttle.rate(), now)

	t := &try{row: r, host: h, started: now, company: h.active, request: wire.Request{
		Method: http.MethodGet, URL: r.url, Proxy: h.proxy, Addrs: h.addrs, First: h.first, Local: r.local,
		Timeout: c.Timeout, HeadWait: c.Timeout, Spent: r.spent, MaxBytes: c.MaxBytes,
	}}
	if c.draining && r.timedOut && r.retries >= c.Retries {
		// The whole run waits for this try. If the failure has passed, the answer
		// comes about as soon as other hosts' do.
		t.request.HeadWait = min(max(c.Timeout/4, 2*time.Second, c.tuner.slowest*3/2), c.Timeout)
	}
	if last := len(h.idle) - 1; last >= 0 {
		t.conn = c.idle.Remove(h.idle[last]).(*idleConn).conn
		h.idle = slices.Delete(h.idle, last, last+1)
	} else {
		t.slot = h.load.open(now)
	}
	c.review(h, now)
	if c.idle.Len() > min(c.maxIdle, c.maxSockets-c.inFlight) {
		t.evicted = c.takeOldestIdle(now)
	}

	// The worker that rested last has the warmest stack, and is often the caller.
	if last := len(c.workers) - 1; last >= 0 {
		worker := c.workers[last]
		c.workers = c.workers[:last]
		c.later(func() { worker <- t })
	} else {
		c.later(func() { go c.work(t) })
	}
}

func (c *Client) work(t *try) {
	session, next := c.dialer.NewSession(), make(chan *try, 1)
	for more := true; more; t, more = <-next {
		c.perform(session, t)
		now := c.lock()
		c.settle(t, now)
		if c.err == nil {
			c.workers = append(c.workers, next)
		} else {
			close(next)
		}
		c.unlock(now)
	}
}

func (c *Client) keepIdle(h *host, conn *wire.Conn, now time.Time) {
	if c.err != nil {
		c.later(conn.Close)
		return
	}
	h.idle = append(h.idle, c.idle.PushBack(&idleConn{conn, h, now}))
}

func (c *Client) takeOldestIdle(now time.Time) *wire.Conn {
	oldest := c.idle.Remove(c.idle.Front()).(*idleConn)
	oldest.host.idle = slices.Delete(oldest.host.idle, 0, 1)
	c.review(oldest.host, now)
	return oldest.conn
}

// trimIdle closes the connections that have idled too long, or are too many.
func (c *Client) trimIdle(keep int, now time.Time) {
	for c.idle.Len() > keep || c.idle.Len() > 0 && now.Sub(c.idle.Front().Value.(*idleConn).since) > idleLife {
		c.later(c.takeOldestIdle(now).Close)
	}
}

// delay queues a row again after a wait.
func (c *Client) delay(r *row, wait time.Duration, front bool) {
	c.delayed[r] = time.AfterFunc(wait, func() {
		now := c.lock()
		defer c.unlock(now)
		if _, ok := c.delayed[r]; ok {
			delete(c.delayed, r)
			c.enqueue(r, front, now)
		}
	})
}

// keepTime does all that depends on time passing rather than on an event.
func (c *Client) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for c.ctx.Err() == nil {
		<-ticker.C
		now := c.lock()
		if c.quota = c.rows - c.inFlight; c.watch.paused() {
			c.quota += scoutRows
		} else {
			c.quota += c.backlog
		}
		for h := range c.crowded {
			if h.active >= h.load.limit() && !c.watch.paused() {
				h.load.widen(now, c.Timeout)
			}
			c.review(h, now)
		}
		c.trimIdle(c.maxIdle, now)
		c.forgetHosts(now)
		bytes := c.dialer.BodyBytes.Load()
		c.tuner.tick(sample{now, bytes, c.inFlight, int(c.reading.Load()), c.memory.average.Load()})
		if c.err == nil {
			c.watchOver(bytes, now)
		}
		c.unlock(now)
	}
}
