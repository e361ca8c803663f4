package resolver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// client holds what all queries share: the budget of sockets, and the counts.
type client struct {
	timeout time.Duration
	slots   chan struct{} // one element for each open socket
	sockets sync.Map      // the open *socket, as keys
	life    context.Context
	end     context.CancelFunc

	queries, timeouts, waiting atomic.Int64
}

func newClient(timeout time.Duration, sockets int) *client {
	c := &client{timeout: timeout, slots: make(chan struct{}, sockets)}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// defaultSockets leaves most descriptors to the connections that lookups are for.
func defaultSockets() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 32
	}
	return int(min(max(limit.Cur/8, 4), 1024))
}

func (c *client) close() {
	c.end()
	for s := range c.sockets.Range {
		s.(*socket).close()
	}
}

// interrupted returns why no more work should be done, if so.
func (c *client) interrupted(ctx context.Context) error {
	if c.life.Err() != nil {
		return errClosed
	}
	return ctx.Err()
}

// bound returns a context that also ends on close and after the given time.
func (c *client) bound(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	stop := context.AfterFunc(c.life, cancel)
	return ctx, func() { stop(); cancel() }
}

// pause sleeps, and counts as waiting for a turn.
func (c *client) pause(ctx context.Context, d time.Duration) error {
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.life.Done():
	}
	return c.interrupted(ctx)
}

func tryEnter(gate chan<- struct{}) bool {
	select {
	case gate <- struct{}{}:
		return true
	default:
		return false
	}
}

// enter waits for room in a gate, first come first served. Receiving from the
// gate leaves it.
func (c *client) enter(ctx context.Context, gate chan<- struct{}) error {
	entered := tryEnter(gate)
	if entered {
		return nil
	}
	c.waiting.Add(1)
	defer c.waiting.Add(-1)
	select {
	case gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return errClosed
	}
}

// isShortage reports whether the machine has run out of something for now.
func isShortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EAGAIN, syscall.EADDRINUSE:
		return true
	}
	return false
}

// withSlot takes a slot and calls open, again and again while the machine is
// short of descriptors. On success the caller must free the slot.
func (c *client) withSlot(ctx context.Context, open func() error) error {
	if err := c.enter(ctx, c.slots); err != nil {
		return err
	}
	const interval = 20 * time.Millisecond
	err := open()
	for waited := interval; isShortage(err); waited += interval {
		if waited > c.timeout {
			err = fmt.Errorf("no socket for DNS; raise ulimit -n: %w", err)
			break
		}
		err = c.pause(ctx, interval)
		if err == nil {
			err = open()
		}
	}
	if err != nil {
		<-c.slots
	}
	return err
}
