package fetch

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/wire"
)

const (
	maxWitnesses = 3 // hosts that are unlikely to die together
	maxProbes    = maxWitnesses + 1
)

// witness is a URL whose host has answered.
type witness struct {
	url   weburl.URL
	local bool
	addrs []netip.Addr // nil if it was vouched for
	first int
}

// remember keeps the hosts that answered last, the latest first.
func (w *watch) remember(latest witness) {
	i := slices.IndexFunc(w.witnesses, func(other witness) bool { return other.url.Origin == latest.url.Origin })
	if i < 0 {
		if len(w.witnesses) < maxWitnesses {
			w.witnesses = append(w.witnesses, witness{})
		}
		i = len(w.witnesses) - 1
	}
	copy(w.witnesses[1:], w.witnesses[:i])
	w.witnesses[0] = latest
}

// probe asks the witnesses whether the network works. Any answer will do, so it
// asks for the head of a front page. Last comes a URL that is known to be answered.
func (c *Client) probe(started time.Time) {
	w := &c.watch
	var asked []witness
	for _, candidate := range w.witnesses {
		if h := c.hosts[candidate.url.Origin]; h == nil || started.After(h.throttle.paused) {
			asked = append(asked, candidate)
		}
	}
	if len(asked) == 0 {
		return
	}
	asked = append(asked, asked[0])
	for i := range len(asked) - 1 {
		if asked[i].url.Target = "/"; c.RespectRobotsTxt {
			asked[i].url.Target = "/robots.txt"
		}
	}
	w.probing, w.probed = true, started
	go func() {
		answered := c.askAny(asked)
		now := c.lock()
		defer c.unlock(now)
		w.probing, w.probeFailed = false, !answered
		switch {
		case c.err != nil:
		case answered:
			c.heard(started, now)
		case w.worked && w.proven.Before(started):
			c.pause(&w.down, "the network", now)
		}
	}()
}

// askAny asks one witness after another, without waiting long for any, until one answers.
func (c *Client) askAny(witnesses []witness) bool {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	answers := make(chan bool, len(witnesses))
	for open := 0; open > 0 || len(witnesses) > 0; {
		var impatient <-chan time.Time
		if len(witnesses) > 0 {
			go func(w witness) { answers <- c.ask(ctx, w) }(witnesses[0])
			witnesses, open, impatient = witnesses[1:], open+1, time.After(c.Timeout/10)
		}
		select {
		case answered := <-answers:
			if open--; answered {
				return true
			}
		case <-impatient:
		}
	}
	return false
}

func (c *Client) ask(ctx context.Context, w witness) bool {
	t := try{row: &row{}, request: wire.Request{
		Method: http.MethodHead, URL: w.url, Header: c.headers.public, Proxy: c.proxies.For(w.url),
		Addrs: w.addrs, First: w.first, Local: w.local, Timeout: c.Timeout, HeadWait: c.Timeout,
	}}
	var err error
	if w.addrs == nil {
		if t.request.Addrs, err = c.lookup(ctx, dialled(w.url, t.request.Proxy)); err != nil {
			return false
		}
	}
	session := c.dialer.NewSession()
	head, err := session.Send(ctx, &t.request, nil)
	if t.trace = session.Trace; err == nil {
		c.takeHead(&t, &head)
	} else {
		t.blame(err)
	}
	if conn := session.End(); conn != nil {
		conn.Close()
	}
	return t.spoke && ctx.Err() == nil
}

// dialled returns the URL whose host a connection is opened to.
func dialled(u weburl.URL, proxy *wire.Proxy) weburl.URL {
	if proxy != nil {
		return proxy.URL
	}
	return u
}
