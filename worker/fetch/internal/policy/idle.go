package policy

import (
	"container/list"
	"slices"
	"time"
)

// idleLife is how long small servers keep a connection, and it may hold one of their few threads.
const idleLife = 5 * time.Second

type idleConn struct {
	conn  any
	host  *host
	since Time
	place *list.Element
}

// keepIdle keeps a request's connection, unless the host has moved on to another address.
func (p *Policy) keepIdle(t *Try) {
	switch {
	case t.Conn == nil:
	case t.address != nil && !t.host.prefers(t):
		p.out.Closes = append(p.out.Closes, t.Conn)
	default:
		idle := &idleConn{conn: t.Conn, host: t.host, since: p.now}
		idle.place = p.idle.PushBack(idle)
		t.host.idle = append(t.host.idle, idle)
	}
	t.Conn = nil
}

// takeIdle returns the host's newest idle connection, or nil.
func (p *Policy) takeIdle(h *host) any {
	if len(h.idle) == 0 {
		return nil
	}
	return p.removeIdle(h, len(h.idle)-1)
}

func (p *Policy) closeIdle(h *host) {
	for len(h.idle) > 0 {
		p.out.Closes = append(p.out.Closes, p.takeIdle(h))
	}
}

func (p *Policy) removeIdle(h *host, i int) any {
	idle := h.idle[i]
	h.idle = slices.Delete(h.idle, i, i+1)
	p.idle.Remove(idle.place)
	return idle.conn
}

// trimIdle closes the connections that have idled too long, or are too many.
func (p *Policy) trimIdle(keep int) {
	for p.idle.Len() > 0 {
		oldest := p.idle.Front().Value.(*idleConn)
		if p.idle.Len() <= keep && p.now-oldest.since <= idleLife {
			return
		}
		p.out.Closes = append(p.out.Closes, p.removeIdle(oldest.host, 0))
	}
}
