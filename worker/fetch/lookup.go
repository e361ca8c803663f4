package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/resolver"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/policy"
)

// refresher is a Resolver with a cache, which it can pass by.
type refresher interface {
	Refresh(ctx context.Context, host string) ([]netip.Addr, error)
}

func (c *Client) lookUp(t *policy.Try) {
	growStack()
	t.Outcome = c.resolve(c.own.ctx, t)
	c.post(func(now policy.Time) {
		if c.err == nil {
			c.policy.Resolved(t, now)
		}
	})
}

// growStack gives a new goroutine the stack that a lookup needs in one step, while there
// is nothing on it to move. Growing by the way took a third of a lookup's time.
//
//go:noinline
func growStack() {
	var frame [5 << 10]byte
	runtime.KeepAlive(&frame)
}

func (s *settings) resolve(ctx context.Context, t *policy.Try) policy.Outcome {
	if s.Resolver == nil {
		return unresolved(t, errors.New("no resolver was given"))
	}
	outcome := s.find(ctx, t)
	if t.Check && outcome.Kind != policy.Picture {
		if err := s.Resolver.Check(ctx); err != nil {
			return policy.Outcome{Kind: policy.Ours, Err: err}
		}
	}
	return outcome
}

func (s *settings) find(ctx context.Context, t *policy.Try) policy.Outcome {
	if t.Target.URL.Host == "" {
		return unresolved(t, resolver.ErrNotFound)
	}
	if t.HeadWait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.HeadWait)
		defer cancel()
	}
	find := s.Resolver.LookupHost
	if cached, ok := s.Resolver.(refresher); ok && t.Fresh {
		find = cached.Refresh
	}
	addrs, err := find(ctx, t.Target.URL.Host)
	if err == nil && len(addrs) == 0 {
		err = resolver.ErrNotFound
	}
	if err != nil {
		return unresolved(t, err)
	}
	return policy.Outcome{Kind: policy.Picture, Found: addrs}
}

func unresolved(t *policy.Try, err error) policy.Outcome {
	switch {
	case t.ToProxy:
		return policy.Outcome{Kind: policy.Ours, Err: proxyTrouble(t.Target.URL.Host, err)}
	case errors.Is(err, resolver.ErrNotFound):
		return policy.Outcome{Kind: policy.Broken, Cause: row.CauseNoHost, Contact: true}
	case errors.Is(err, resolver.ErrTimeout), errors.Is(err, context.DeadlineExceeded):
		return policy.Outcome{Kind: policy.Silence, Cause: row.CauseDNSTimeout, TimedOut: true}
	case errors.Is(err, resolver.ErrServerFailure):
		return policy.Outcome{Kind: policy.Silence, Cause: row.CauseDNSFailure, Contact: true}
	}
	return policy.Outcome{Kind: policy.Ours, Err: fmt.Errorf("cannot look hosts up: %w; check --dns and --dns_servers", err)}
}
