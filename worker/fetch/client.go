package fetch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
)

// closeWait is how long Close waits for a request that ignores its context,
// such as a read from a hung file system.
const closeWait = 900 * time.Millisecond

// Client fetches rows. It is safe for concurrent use.
//
// It decides nothing itself. It tells its policy what happened, and carries out
// what that decides: a waiting row costs no goroutine, and each request has one.
type Client struct {
	*settings
	dialer    *wire.Dialer
	ask       func(*wire.Session, *policy.Try) // perform, but for a benchmark
	memory    *memory
	robots    *sideFiles[weburl.Origin, robotsFile]
	issuers   *sideFiles[string, *Failure]
	own       *group         // of our own requests; its context ends when the client stops
	pending   sync.WaitGroup // rows whose done has yet to return
	ticking   sync.Once
	born      time.Time
	requests  atomic.Int64
	reading   atomic.Int64 // requests that are in their bodies
	exploring atomic.Bool
	inbox     inbox

	// mu guards the rest. It covers bookkeeping only: whatever may take time is
	// put in after, which unlock runs.
	mu       sync.Mutex
	after    []func()
	policy   *policy.Policy
	err      error // why the client stopped
	groups   map[<-chan struct{}]*group
	room     chan struct{} // closed when Submit may go on
	inFlight int
	workers  []chan *policy.Try // those at rest
	timer    *time.Timer
	wake     policy.Time // what the timer is set to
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
		dialer:   s.newDialer(),
		memory:   newMemory(s.Cores, s.MaxMemory),
		robots:   newSideFiles(robotsKept, optout.MaxRobotsBytes, s.readRobots),
		issuers:  newSideFiles(issuersKept, maxIssuerBytes, s.readIssuer),
		own:      newGroup(context.Background()),
		born:     time.Now(),
		policy:   policy.New(s.policySettings(), rand.Uint64()),
		groups:   map[<-chan struct{}]*group{},
	}
	c.ask = c.perform
	c.memory.freed = c.nudge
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
	return c.submit(ctx, url, newEntry(done))
}

func (c *Client) submit(ctx context.Context, url string, e *entry) error {
	if err := c.headers.admit(url); err != nil {
		return err
	}
	c.ticking.Do(func() { go c.keepTime() })
	if err := c.admit(ctx, e); err != nil {
		return err
	}
	cause := e.parse(url, c.AllowLocalFiles)
	if c.blockedURLs.ContainsText(url) {
		cause = row.CauseBlockedURL
	}
	if cause != "" {
		c.post(func(policy.Time) { c.withdraw(e, &Failure{Cause: cause}) })
	} else {
		c.route(e)
	}
	return nil
}

func (c *Client) admit(ctx context.Context, e *entry) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !e.follows {
		c.policy.SetDraining(false)
	}
	for c.err == nil && ctx.Err() == nil {
		if e.follows || c.policy.HasRoom() {
			c.enter(e, c.groupOf(ctx))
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
	return cmp.Or(c.err, ctx.Err())
}

// Drain says that no more rows are coming for now, so that nothing is held back
// for what later ones may show. It does not wait, and Submit may be
// called again.
func (c *Client) Drain() {
	now := c.lock()
	defer c.unlock(now)
	c.policy.SetDraining(true)
}

// Stats returns a snapshot of the work.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.policy.Status(c.memory.nearlySpent())
	return Stats{
		Bytes: c.dialer.BodyBytes.Load(), Requests: c.requests.Load(),
		InFlight: status.InFlight, Waiting: status.Waiting, Bottleneck: status.Bottleneck, Detail: status.Detail,
	}
}

// Close aborts all work and returns within a second. Rows that are left get an
// error that matches context.Canceled. Responses stay valid until released.
func (c *Client) Close() {
	now := c.lock()
	c.stop(fmt.Errorf("the downloader was closed: %w", context.Canceled))
	c.unlock(now)

	ended := make(chan struct{})
	go func() {
		c.pending.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(closeWait):
	}
}

// stop ends the client for good, and with it every row.
func (c *Client) stop(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	c.own.cancel()
	for _, g := range c.groups {
		g.cancel()
	}
	c.sweep()
	for _, worker := range c.workers {
		close(worker)
	}
	c.workers = nil
}
