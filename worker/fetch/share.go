package fetch

import (
	"golang.org/x/time/rate"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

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
