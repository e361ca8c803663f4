package resolver

import (
	"context"
	"math/rand/v2"
	"time"
)

// queue orders the queries that wait for the pace of a set of servers. Only the
// query at its head picks a server and reserves a time, so a change of pace or
// of health applies at once to all the others. Repeats skip the back gate: a
// lookup once begun ends soon, however many wait behind it.
type queue struct{ back, front chan struct{} }

func newQueue() queue { return queue{make(chan struct{}, 1), make(chan struct{}, 1)} }

// candidate is a server, as one exchange sees it.
type candidate struct {
	*upstream
	tries int
	lame  bool // it failed this zone before
	out   bool // it failed this exchange
}

// turn waits until a query may go out, and says to whom, and whether the pace
// held it back.
func (x *exchange) turn(ctx context.Context) (server *candidate, held bool, err error) {
	if x.probe {
		return x.pick(), false, nil
	}
	// With nobody waiting there is no order to keep, and many cores would only queue at the gates.
	if len(x.queue.back)+len(x.queue.front) == 0 {
		server = x.pick()
		allowed := server.limiter.Allow()
		if allowed {
			return server, false, nil
		}
	}
	gates := []chan struct{}{x.queue.back, x.queue.front}
	if x.tries > 0 {
		gates = gates[1:]
	}
	entered := 0
	defer func() {
		for _, gate := range gates[:entered] {
			<-gate
		}
	}()
	for _, gate := range gates {
		if err := x.enter(ctx, gate); err != nil {
			return nil, false, err
		}
		entered++
	}
	server = x.pick()
	delay := server.limiter.Reserve().Delay()
	if delay > 0 {
		err = x.pause(ctx, delay)
	}
	return server, delay > 0, err
}

// pick returns the best server that is not out: the least tried, with a penalty
// for trouble. Ties go to the first forwarding server, or to the nearest
// authoritative one.
func (x *exchange) pick() (best *candidate) {
	if len(x.servers) == 1 {
		return &x.servers[0]
	}
	const try = time.Minute // outweighs any round-trip time
	var lowest time.Duration
	for i := range x.servers {
		s := &x.servers[i]
		if s.out {
			continue
		}
		h := s.health()
		cost := time.Duration(s.tries) * try
		if h.suspect || s.lame {
			cost += 2 * try
		}
		mindsPace := h.congested || !x.forward
		if mindsPace && s.limiter.Tokens() < 1 {
			cost += try / 2
		}
		if !x.forward {
			cost += h.rtt + rand.N(20*time.Millisecond) // spreads the load over near equals
		}
		if best == nil || cost < lowest {
			best, lowest = s, cost
		}
	}
	return best
}
