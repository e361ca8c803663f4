package fetch

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

// These calls are for a client that is one of a job's workers. It hands back rows that would
// wait long, and shares the job's caps.

// A ShardRow is a row of a worker, which takes it back rather than have it wait long for its host.
type ShardRow struct {
	URL string
	// Screen may refuse the body by its start. The Response then has a Refusal. A nil one passes all.
	Screen Screen
	Shard  int
	// Waited says that it was handed back before, so that it goes ahead of new rows.
	Waited bool
	// Follows says that it takes the place of one that has failed. It then waits for no
	// room, so that submitting it never blocks, and does not end a Drain.
	Follows bool
}

// Later is the error of a ShardRow that is handed back, with no result.
type Later struct{ Host parking.Host }

func (l *Later) Error() string { return l.Host.Name + " has no room for the row now" }

// SubmitShardRow is Submit for a row that may get a *Later.
func (c *Client) SubmitShardRow(ctx context.Context, r ShardRow, done func(*Response, error)) error {
	e := newEntry(done)
	e.screen, e.Shard = r.Screen, r.Shard
	e.MayWait, e.Waited = true, r.Waited
	e.follows = r.Follows
	return c.submit(ctx, r.URL, e)
}

// Backlogs describes the hosts that keep rows waiting.
func (c *Client) Backlogs() parking.Backlogs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policy.Backlogs()
}

// Queued returns, for each shard, the hosts that keep rows of it waiting.
func (c *Client) Queued() map[int]map[parking.Host]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policy.Queued()
}

// Recall hands back those rows of a shard.
func (c *Client) Recall(shard int) {
	now := c.lock()
	defer c.unlock(now)
	c.policy.Recall(shard)
}

// Report is for a client that takes its share of the caps from a census. After the
// first, no request under a cap or to Wikimedia starts until Follow allows it.
func (c *Client) Report() census.Report {
	now := c.lock()
	defer c.unlock(now)
	return c.policy.Report(now)
}

// Follow takes this client's share from a census, in which its Reports have that id.
func (c *Client) Follow(latest census.Census, id string) {
	now := c.lock()
	defer c.unlock(now)
	c.policy.Follow(latest, id, now)
	c.shareBandwidth()
}

func (c *Client) shareBandwidth() {
	limiter := c.dialer.Bandwidth
	if limiter == nil {
		return
	}
	share := c.policy.BandwidthShare()
	burst := burstFor(share)
	if c.inFlight > 0 {
		burst = max(burst, limiter.Burst()) // a read under way relies on the old one
	}
	limiter.SetLimit(rate.Limit(share))
	limiter.SetBurst(burst)
}

// burstFor is what 50 ms allow.
func burstFor(bandwidth float64) int { return int(min(max(bandwidth/20, 1024), 1<<20)) }
