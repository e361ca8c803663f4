package fetch

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
)

// When no host has ever answered, these many failing ones mean that the network is
// down: fewer if not one packet came back than if they refused or hung up.
const (
	silentHosts  = 3
	failingHosts = 20
)

// scoutRows is how many rows a tick takes in during an outage. Further down the
// list there may be a host that shows it to be none.
const scoutRows = 8

const (
	networkAdvice = "if this machine reaches the web only through a proxy, set HTTP_PROXY and HTTPS_PROXY"
	dnsAdvice     = "check /etc/resolv.conf or give --dns_servers; " + networkAdvice
)

// watch tells dead links from a dead network.
//
// A try that got no whole answer is held until a request that started after it
// is answered, which in a busy run takes milliseconds. If none is, hosts that
// answered before are probed. If they fail too the network is down: starts pause,
// and every try that overlapped the outage is made again. Failed lookups are
// held in the same way, first for Resolver.Check.
type watch struct {
	held, heldForDNS []*try // the oldest first
	witnesses        []witness

	worked       bool      // a host has answered
	proven       time.Time // the latest start of a request that was answered
	alive        time.Time // when anything last came in
	bytes        int64     // by then
	expecting    time.Time // since when some request has been open
	silenceEnded time.Time // the last silence that was long enough to be an outage
	recovered    time.Time // the end of the last outage

	down, dnsDown     time.Time // since when, or zero
	scout             bool      // one row may start, though the network is down
	probing, checking bool
	probeFailed       bool
	probed, checked   time.Time // when the last one began
	scouted           time.Time
}

func (w *watch) paused() bool { return !w.down.IsZero() || !w.dnsDown.IsZero() }

func (c *Client) patienceNow() time.Duration {
	if c.watch.worked {
		return c.patience
	}
	return c.firstPatience
}

// hold keeps a suspect try until there is evidence. Where no host has answered
// yet, DNS is the only witness there is.
func (c *Client) hold(t *try) {
	w := &c.watch
	outside := t.host.proxy == nil && !t.host.url.NamesLoopback()
	if t.inDNS() || !w.worked && w.down.IsZero() && outside && !t.host.url.Addr.IsValid() {
		w.heldForDNS = append(w.heldForDNS, t)
	} else {
		w.held = append(w.held, t)
	}
}

// heard takes in an answer to a request that began at the given time.
func (c *Client) heard(started, now time.Time) {
	w := &c.watch
	c.signOfLife(now)
	if !w.worked { // those that were held for DNS only as a witness have a better one
		w.heldForDNS = slices.DeleteFunc(w.heldForDNS, func(t *try) bool {
			if !t.inDNS() {
				w.held = append(w.held, t)
			}
			return !t.inDNS()
		})
	}
	w.worked, w.proven = true, latest(w.proven, started)
	if !w.down.IsZero() && started.After(w.down) {
		c.recover(&w.down, "the network", now)
	}
	c.judgeProven(now)
}

func (c *Client) judgeProven(now time.Time) {
	w := &c.watch
	for w.down.IsZero() && len(w.held) > 0 && !w.held[0].ended.After(w.proven) {
		c.judge(shift(&w.held), now)
	}
}

// signOfLife notes a long silence. Probes keep a healthy network from having
// any, so it may be an outage that ended before a probe could fail.
func (c *Client) signOfLife(now time.Time) {
	w := &c.watch
	if w.worked && now.Sub(latest(w.alive, w.expecting)) > c.Timeout*3/4 {
		w.silenceEnded = now
	}
	w.alive = now
}

func (c *Client) recover(since *time.Time, what string, now time.Time) {
	c.notify(fmt.Sprintf("%s is back after %v; going on", what, now.Sub(*since).Round(time.Second)))
	*since, c.watch.recovered = time.Time{}, now
}

func (c *Client) pause(since *time.Time, what string, now time.Time) {
	if since.IsZero() {
		*since = now
		c.notify(fmt.Sprintf("%s does not answer; pausing for up to %v, and failing no row for it", what, c.patienceNow()))
	}
}

// watchOver runs on each tick.
func (c *Client) watchOver(bytes int64, now time.Time) {
	w := &c.watch
	if bytes != w.bytes {
		w.bytes = bytes
		c.signOfLife(now)
	}
	if len(w.heldForDNS) == 0 {
		w.dnsDown = time.Time{}
	}
	if c.rows == 0 {
		w.down = time.Time{}
		return
	}
	gap := min(c.Timeout/20, 500*time.Millisecond) // between probes
	if len(w.heldForDNS) > 0 && !w.checking && now.Sub(w.checked) > gap {
		c.checkDNS(now)
	}
	if !w.probing && now.Sub(w.probed) > gap && c.needsProbe(now) {
		c.probe(now)
	}
	switch patience := c.patienceNow(); {
	case !w.dnsDown.IsZero() && now.Sub(w.dnsDown) > patience:
		c.stop(fmt.Errorf("DNS has not answered for %v; %s", patience, dnsAdvice), now)
	case !w.down.IsZero() && now.Sub(w.down) > patience:
		c.stop(c.networkError(), now)
	case !w.down.IsZero():
		if now.Sub(w.scouted) > 2*gap {
			c.sendScout(now)
		}
	case !w.worked && len(w.held) > 0 && (len(w.witnesses) == 0 || w.probeFailed):
		c.judgeUnwitnessed(now)
	}
}

func (c *Client) needsProbe(now time.Time) bool {
	w := &c.watch
	switch {
	case !w.down.IsZero():
		return true
	case len(w.held) > 0:
		// In a busy run other rows soon bring the evidence.
		failed := w.held[0].ended
		return w.alive.Before(failed) || c.inFlight == 0 || now.Sub(failed) > c.Timeout/10
	}
	return c.inFlight > 0 && now.Sub(latest(w.alive, w.expecting)) > c.Timeout/4 && now.Sub(w.probed) > c.Timeout/4
}

// sendScout lets one row try during an outage, in case only the witnesses died.
func (c *Client) sendScout(now time.Time) {
	w := &c.watch
	w.scout, w.scouted = true, now
	if len(c.ready) == 0 && len(w.held) > 0 {
		c.enqueue(shift(&w.held).row, true, now)
	}
}

func (c *Client) checkDNS(started time.Time) {
	w := &c.watch
	w.checking, w.checked = true, started
	go func() {
		err := c.Resolver.Check(c.ctx)
		now := c.lock()
		defer c.unlock(now)
		w.checking = false
		switch {
		case len(w.heldForDNS) == 0:
			return
		case err != nil:
			c.pause(&w.dnsDown, "DNS", now)
			return
		case !w.dnsDown.IsZero():
			c.recover(&w.dnsDown, "DNS", now)
		}
		// A site's DNS server may well answer while the link behind it is down.
		for len(w.heldForDNS) > 0 && !w.heldForDNS[0].ended.After(started) {
			if t := shift(&w.heldForDNS); t.started.Before(w.recovered) && t.row.outages < maxExcuses {
				c.judge(t, now)
			} else {
				w.held = append(w.held, t)
			}
		}
		c.judgeProven(now)
	}()
}

// judgeUnwitnessed decides when no host has ever answered, from the pattern of the
// failures, once all rows have had their chance or a timeout's worth of them.
func (c *Client) judgeUnwitnessed(now time.Time) {
	w := &c.watch
	last := c.draining && c.inFlight+c.queued+len(c.delayed)+len(w.heldForDNS) == 0
	if !last && now.Sub(w.held[0].ended) < c.Timeout || !w.dnsDown.IsZero() {
		return
	}
	hosts := map[weburl.Origin]struct{}{}
	var guarded int
	var contact, noRoute bool
	for _, t := range w.held {
		switch {
		case t.outcome == forbidden:
			guarded++
		case !t.row.url.NamesLoopback():
			hosts[t.row.url.Origin] = struct{}{}
			contact = contact || t.connected() || t.cause == causeRefused || t.inDNS()
			noRoute = noRoute || errors.Is(t.err, syscall.ENETUNREACH)
		}
	}
	switch {
	case guarded > 0 && guarded >= c.finished && !c.passed.Load():
		c.stop(errors.New("every row leads to an address that is not allowed, such as a private one; "+
			"if these servers are yours, give --allow_addresses private, or their CIDR"), now)
	case len(hosts) >= failingHosts || !contact && (noRoute || len(hosts) >= silentHosts):
		c.pause(&w.down, "the network", now)
	default:
		for len(w.held) > 0 {
			c.judge(shift(&w.held), now)
		}
	}
}

func (c *Client) networkError() error {
	w := &c.watch
	seen := ""
	if len(w.held) > 0 {
		seen = " (" + w.held[0].cause + ")"
	}
	if w.worked {
		return fmt.Errorf("no host has answered for %v%s: the network is down, or all of the list's servers are; run again when they are back", c.patience, seen)
	}
	return fmt.Errorf("no host answers at all%s: the network is down or closed; %s", seen, networkAdvice)
}

func shift(tries *[]*try) *try {
	first := (*tries)[0]
	(*tries)[0] = nil
	*tries = (*tries)[1:]
	return first
}
