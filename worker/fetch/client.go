package fetch

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

// closeWait is how long Close waits for a request that ignores its context,
// such as a read from a hung file system.
const closeWait = 900 * time.Millisecond

// Client fetches rows. It is safe for concurrent use.
//
// A row waits in its host's queue, which costs no goroutine, until the host, the
// machine and the memory all have room. A worker goroutine then makes one try,
// and the outcome finishes the row or queues it again.
type Client struct {
	*settings
	dialer   *wire.Dialer
	memory   *memory
	robots   *robotsCache
	ctx      context.Context // ends when the client stops
	cancel   context.CancelFunc
	unpaid   sync.WaitGroup // rows whose done has yet to return
	ticking  sync.Once
	requests atomic.Int64
	reading  atomic.Int64 // requests that are in their bodies
	passed   atomic.Bool  // the guard has allowed something

	// mu guards the rest. It covers bookkeeping only: whatever may take time is
	// put in after, which unlock runs.
	mu       sync.Mutex
	after    []func()
	err      error // why the client stopped
	draining bool
	groups   map[<-chan struct{}]*group

	rows, finished   int // not done, and done
	queued, runnable int // rows in hosts' queues, and those of them that can start soon
	inFlight         int
	lookups          int
	quota            int           // the rows that may wait before the next tick
	room             chan struct{} // closed when Submit may go on
	sequence         uint64

	hosts     map[weburl.Origin]*host
	hostsKept int // by the last sweep
	ready     readyHosts
	crowded   map[*host]struct{} // those whose rows wait for one another
	delayed   map[*row]*time.Timer
	idle      list.List // of *idleConn, the oldest first
	workers   []chan *try
	pace      pacer
	alarm     alarm
	noticed   time.Time
	tuner     tuner
	watch     watch
}

// New checks the options and returns a Client, which sends nothing and starts
// nothing before the first Submit.
func New(opts Options) (*Client, error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		settings: s,
		memory:   newMemory(s.Cores),
		robots:   newRobotsCache(),
		groups:   map[<-chan struct{}]*group{},
		hosts:    map[weburl.Origin]*host{},
		crowded:  map[*host]struct{}{},
		delayed:  map[*row]*time.Timer{},
		quota:    s.backlog,
		tuner:    newTuner(s),
	}
	c.memory.freed = c.nudge
	if c.dialer, err = c.newDialer(); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Submit queues one row, given as its text in the list. It blocks while enough
// work is waiting. Rows that wait for a slow host or a retry do not count, up to
// some tens of thousands.
//
// If Submit returns nil, done is called exactly once, from any goroutine, which
// may be the caller's. It must not block. A failed row gets a *Failure. Any other
// error means that the row has no result: ctx ended, the client was closed, or
// the trouble is on our side and the run must stop.
func (c *Client) Submit(ctx context.Context, url string, done func(*Response, error)) error {
	c.ticking.Do(func() { go c.keepTime() })
	r := &row{done: done}
	if err := c.admit(ctx, r); err != nil {
		return err
	}
	if cause := r.parse(url, c.AllowLocalFiles); cause != "" {
		c.reject(r, &Failure{Cause: cause})
	} else {
		c.route(r)
	}
	return nil
}

func (c *Client) admit(ctx context.Context, r *row) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = false
	for c.err == nil && ctx.Err() == nil {
		if c.hasRoom(c.backlog) {
			c.enter(r, c.groupOf(ctx))
			return nil
		}
		if c.room == nil {
			c.room = make(chan struct{})
		}
		room := c.room
		c.mu.Unlock()
		select {
		case <-room:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
	if c.err != nil {
		return c.err
	}
	return ctx.Err()
}

// hasRoom also holds the waiting rows to a quota that grows tick by tick. Without
// it a whole list would pour in while its one host still looks slow.
func (c *Client) hasRoom(backlog int) bool {
	waiting := c.rows - c.inFlight
	return (c.runnable < backlog || c.watch.paused()) && waiting < min(c.quota, c.maxWaiting)
}

// Drain says that no more rows are coming for now, so that nothing is held back
// for evidence or company from later ones. It does not wait, and Submit may be
// called again.
func (c *Client) Drain() {
	now := c.lock()
	defer c.unlock(now)
	c.draining = true
	for _, h := range c.hosts {
		c.review(h, now)
	}
}

// Vouch names a URL that an earlier run fetched. Its host is asked only when
// nothing else answers, to tell dead links from a dead network. That matters to
// a run that is left with nothing but dead links, as a resumed one may be. A few
// URLs of different hosts are enough.
func (c *Client) Vouch(url string) {
	var r row
	if r.parse(url, false) != "" || c.blocked.Contains(r.url.Host) || !c.guardAllows(&r) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.watch.worked {
		c.watch.remember(witness{url: r.url, local: r.local})
	}
}

// Stats returns a snapshot of the work.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{
		Bytes: c.dialer.BodyBytes.Load(), Requests: c.requests.Load(),
		InFlight: c.inFlight, Limit: c.tuner.limit, Waiting: c.rows - c.inFlight,
		Bottleneck: c.bottleneck(time.Now()),
	}
}

// Close aborts all work and returns within a second. Rows that are left get an
// error that matches context.Canceled. Responses stay valid until released.
func (c *Client) Close() {
	now := c.lock()
	c.stop(fmt.Errorf("the downloader was closed: %w", context.Canceled), now)
	c.unlock(now)

	paid := make(chan struct{})
	go func() {
		c.unpaid.Wait()
		close(paid)
	}()
	select {
	case <-paid:
	case <-time.After(closeWait):
	}
}

// stop ends the client for good, and with it every row.
func (c *Client) stop(err error, now time.Time) {
	if c.err != nil {
		return
	}
	c.err = err
	c.cancel()
	for _, g := range c.groups {
		g.cancel()
	}
	c.sweep(now)
	c.trimIdle(0, now)
	for _, worker := range c.workers {
		close(worker)
	}
	c.workers = nil
}

func (c *Client) lock() time.Time {
	c.mu.Lock()
	return time.Now()
}

// unlock starts whatever the changes made under the lock allow.
func (c *Client) unlock(now time.Time) {
	c.dispatch(now)
	// Waking Submit only once there is room for several rows saves a switch per row.
	if c.room != nil && (c.err != nil || c.hasRoom(c.backlog-c.backlog/8)) {
		close(c.room)
		c.room = nil
	}
	after := c.after
	c.after = nil
	c.mu.Unlock()
	for _, do := range after {
		do()
	}
}

func (c *Client) later(do func()) {
	c.after = append(c.after, do)
}

func (c *Client) nudge() {
	c.unlock(c.lock())
}

func (c *Client) notify(message string) {
	if c.Notify != nil {
		c.later(func() { c.Notify(message) })
	}
}
