package fetch

import (
	"math"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
	"golang.org/x/time/rate"
)

// SetWorkers says how many clients now work on the job. The caps in Options are
// taken for the share of one among Options.Workers, and change in proportion, as
// does the share of Wikimedia's limits.
func (c *Client) SetWorkers(workers int) {
	workers = max(workers, 1)
	factor := float64(max(c.Workers, 1)) / float64(workers)
	caps := policy.Caps{
		RequestsPerSecond: c.RequestsPerSecond * factor, HostRate: c.HostRate * factor,
		Bandwidth: int64(math.Ceil(float64(c.Bandwidth) * factor)), Workers: workers,
	}
	now := c.lock()
	defer c.unlock(now)
	c.policy.Caps = caps
	c.policy.Shared = c.policy.Shared || workers > 1
	if limiter := c.dialer.Bandwidth; limiter != nil {
		limiter.SetLimit(rate.Limit(caps.Bandwidth))
		limiter.SetBurst(max(limiter.Burst(), burstFor(caps.Bandwidth))) // a read under way relies on the old one
	}
}

// burstFor is what 50 ms allow.
func burstFor(bandwidth int64) int { return int(min(max(bandwidth/20, 1024), 1<<20)) }
