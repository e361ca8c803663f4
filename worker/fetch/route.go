package fetch

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// route applies the checks that need no request of its own to a row's URL, the
// first or one from a redirect, and hands the row to the policy. The lock must not be held.
func (c *Client) route(e *entry) {
	cause := ""
	if e.path == "" {
		cause = c.bars(e.At)
	}
	isWebRow := e.path == "" && !e.isSideFile() && !e.IsControl()
	if cause == "" && isWebRow && c.obeysRobots(e.At) && e.group.ctx.Err() == nil {
		file, ok := c.robots.known(e.At.URL.Origin)
		if !ok {
			c.robots.await(c, e.At.URL.Origin, robotsOf(e.At), e.group, e)
			return
		}
		cause = file.bars(e.At)
	}
	c.post(func(now policy.Time) { c.routed(e, cause, now) })
}

// routed takes in a row, which the checks have barred if there is a cause.
func (c *Client) routed(e *entry, cause string, now policy.Time) {
	err := c.cancelled(e)
	switch {
	case err != nil:
		c.withdraw(e, err)
	case cause == row.CauseGuard && e.IsNew() && !c.isStray(e.At):
		c.policy.Forbid(e.Row, cause, now)
	case cause != "":
		c.withdraw(e, &Failure{Cause: cause})
	default:
		c.policy.Add(e.Row, now)
	}
}

// isStray is true of a row that names loopback in a list that has other hosts. However many
// such rows a worker gets, they are no sign of a forgotten flag.
func (s *settings) isStray(target *policy.Target) bool {
	return target.Local && slices.Contains(s.AllowAddresses, trust.Auto)
}

// bars returns the cause if a block list or the guard refuses a URL. The guard
// judges what the URL itself shows, which is all there is to see behind a proxy, and
// keeps a redirect from reusing a connection to loopback. The dialer judges the
// addresses that names turn out to have.
func (s *settings) bars(target *policy.Target) string {
	u := target.URL
	var allowed bool
	switch {
	case s.blockedURLs.Contains(u):
		return row.CauseBlockedURL
	case s.blocked.Contains(u.Host):
		return row.CauseBlocked
	case u.Addr.IsValid():
		allowed = s.guard.Allows(u.Addr, target.Local)
	case u.NamesLoopback():
		allowed = s.guard.Allows(weburl.Loopback()[0], target.Local)
	default:
		allowed = s.guard.AllowsName(u.Host)
	}
	if !allowed {
		return row.CauseGuard
	}
	return ""
}
