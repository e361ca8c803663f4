package fetch

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// exploreRest is the least time between two calls of Options.Explore.
const exploreRest = 2 * time.Second

// AddControl names a URL that gave a picture in another run. It becomes a control: it is
// asked again only when rows fail and nothing else shows that the way to them works.
// That matters to a run that is left with nothing but dead links, as a retry may be.
// A few URLs of different hosts are enough.
func (c *Client) AddControl(url string) {
	if target := c.askable(url); target != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.policy.Remember(target)
	}
}

// Controls returns a few URLs that gave a picture lately, for other runs' AddControl.
func (c *Client) Controls() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var urls []string
	for _, target := range c.policy.Controls() {
		switch {
		case target.URL.User != "": // a password is not written down once more
		case target.URL.AnyScheme:
			urls = append(urls, target.URL.WithoutScheme())
		default:
			urls = append(urls, target.URL.String())
		}
	}
	return urls
}

// askable returns nil for a URL that this run may not ask.
func (s *settings) askable(url string) *policy.Target {
	u, err := weburl.Parse(url)
	if err != nil || s.blockedURLs.ContainsText(url) || s.bars(targetOf(u)) != "" {
		return nil
	}
	return targetOf(u)
}

func (c *Client) explore() {
	worked, untried := c.Explore(c.own.ctx)
	for _, url := range worked {
		c.AddControl(url)
	}
	now := c.lock()
	defer c.unlock(now)
	for _, url := range untried {
		target := c.askable(url)
		if target != nil && c.obeysRobots(target) {
			target = robotsOf(target) // the one URL that is sure to be allowed
		}
		if target != nil {
			c.policy.Suggest(target, now)
		}
	}
	time.AfterFunc(exploreRest, func() { c.exploring.Store(false) })
}
