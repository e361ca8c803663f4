package resolver

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxRefusals outlasts a burst. A busy forwarder sheds load with REFUSED.
	maxRefusals = 5
	// plainAfter tries, queries go without EDNS, which some firewalls drop.
	plainAfter = 4
)

// exchange puts one question to a set of servers, until one gives a usable
// reply or patience runs out. Earlier queries stay open while it repeats them,
// so a slow reply still counts.
type exchange struct {
	*client
	question
	servers  []candidate
	queue    queue
	forward  bool          // the servers recurse for us
	probe    bool          // skip the queue
	patience time.Duration // how long to wait for replies
	maxTries int           // 0 for no limit
	// accept sees each NOERROR and NXDOMAIN reply, and says if it is usable.
	accept func(*dns.Msg) bool

	tries, refusals int
	waited          time.Duration
	open            []*query
	done            chan *query
	accepted        bool
	failure         error // what some server said instead of an answer
	unreachable     error
}

// run returns nil once accept has taken a reply.
func (x *exchange) run(ctx context.Context) error {
	x.done = make(chan *query, 8)
	defer x.abandon()
	for !x.accepted {
		var err error
		switch {
		case len(x.done) > 0: // a busy process may see the timer before the reply
			_, err = x.receive(ctx, <-x.done)
		case !x.anyLeft(), x.waited >= x.patience, x.maxTries > 0 && x.tries == x.maxTries:
			return x.verdict()
		default:
			err = x.try(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *exchange) anyLeft() bool {
	return slices.ContainsFunc(x.servers, func(s candidate) bool { return !s.out })
}

func (x *exchange) verdict() error {
	switch {
	case x.failure != nil:
		return x.failure
	case x.anyLeft():
		return ErrTimeout
	case x.forward:
		return fmt.Errorf("no DNS server can be reached; name one with --dns_servers: %w", x.unreachable)
	}
	return fmt.Errorf("%w: %w", ErrServerFailure, x.unreachable)
}

func (x *exchange) abandon() {
	for _, q := range x.open {
		q.socket.remove(q)
		if q.late {
			q.settle(fateLost)
		}
		q.settle(fateUnknown)
	}
	x.open = x.open[:0]
}

// try sends one query and waits until it is time for the next. Its error ends
// the exchange.
func (x *exchange) try(ctx context.Context) error {
	server, held, err := x.turn(ctx)
	if err != nil || len(x.done) > 0 { // a late reply may have come meanwhile
		return err
	}
	h := server.health()
	q := &query{question: x.question, server: server.upstream, edns: !h.noEDNS && server.tries < plainAfter, done: x.done}
	backoff := math.Pow(1.5, float64(x.tries)) * (1 + rand.Float64()/4)
	wait := time.Duration(min(float64(min(h.wait, x.timeout/8))*backoff, float64(x.timeout/4), float64(x.patience-x.waited)))
	x.tries++
	server.tries++
	if err := x.send(ctx, q); err != nil {
		return x.cannotReach(ctx, server, err)
	}
	// Later repeats are mostly for names that never get a reply.
	q.sample = server.sending(q.sent, x.tries <= 2, held)
	return x.await(ctx, q, wait)
}

func (x *exchange) send(ctx context.Context, q *query) error {
	if !x.forward || !x.attachShared(q) {
		// The sockets that we would wait for may be this exchange's own.
		if err := x.attachOwn(ctx, q, x.abandon); err != nil {
			return err
		}
	}
	x.open = append(x.open, q)
	packet, err := q.message(x.forward).Pack()
	if err != nil {
		return err
	}
	x.queries.Add(1)
	if _, err := q.socket.conn.Write(packet); err != nil && !isShortage(err) { // a full buffer is a lost packet
		return err
	}
	return nil
}

// await handles replies until the exchange is over, q has failed, or q is late.
//
// A late query counts as lost only if the next one's wait also passes without
// its reply. Slow names and a busy process must not look like a rate limit.
func (x *exchange) await(ctx context.Context, q *query, wait time.Duration) error {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	start, refused := time.Now(), false
	defer func() { x.waited += min(time.Since(start), wait) }()
	for {
		select {
		case got := <-x.done:
			f, err := x.receive(ctx, got)
			if err != nil || x.accepted || !x.anyLeft() {
				return err
			}
			if got != q {
				continue
			}
			refused = f == fateLost
			if !refused || x.anyUntried() { // else the server gets the rest of the wait to recover
				return nil
			}
		case <-timer.C:
			if !refused {
				x.timeouts.Add(1)
				q.server.missed(1)
			}
			for _, earlier := range x.open {
				if earlier.late {
					earlier.settle(fateLost)
				}
			}
			q.late = true
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-x.life.Done():
			return errClosed
		}
	}
}

func (x *exchange) anyUntried() bool {
	return slices.ContainsFunc(x.servers, func(s candidate) bool { return s.tries == 0 })
}

// receive acts on what came back for a query. Its error ends the exchange.
func (x *exchange) receive(ctx context.Context, q *query) (f fate, err error) {
	sample := q.sample
	q.sample = nil
	defer func() { q.server.settle(sample, f) }()
	server := &x.servers[slices.IndexFunc(x.servers, func(s candidate) bool { return s.upstream == q.server })]
	if q.err != nil {
		return fateUnknown, x.cannotReach(ctx, server, q.err)
	}
	server.replied(q.rtt)
	reply := q.reply
	if reply.Truncated {
		x.abandon()
		whole, took, err := x.overTCP(ctx, q, x.forward)
		x.waited += took
		if err != nil {
			x.reject(server, "over TCP: "+err.Error())
			return fateAnswered, x.ownTrouble(ctx, err)
		}
		reply = whole
	}
	switch rcode := reply.Rcode; {
	case rcode == dns.RcodeSuccess || rcode == dns.RcodeNameError:
		x.accepted = x.accept(reply)
		if !x.accepted {
			x.reject(server, "gave no usable answer")
		}
	case q.edns && rcode == dns.RcodeFormatError, q.edns && rcode == dns.RcodeNotImplemented && reply.IsEdns0() == nil:
		server.dropEDNS()
	case x.forward && rcode == dns.RcodeRefused:
		x.reject(server, "said REFUSED")
		x.refusals++
		server.out = x.refusals >= maxRefusals
		return fateLost, nil
	default:
		x.reject(server, "said "+dns.RcodeToString[rcode])
		if x.forward {
			// The name is likely broken, so a second opinion is worth little time.
			server.out = len(x.servers) > 1 || x.tries > 1
			x.patience = min(x.patience, x.waited+x.timeout/4)
		}
	}
	return fateAnswered, nil
}

func (x *exchange) reject(server *candidate, why string) {
	server.out = true
	x.failure = fmt.Errorf("%w: %s %s", ErrServerFailure, server.addr, why)
}

func (x *exchange) cannotReach(ctx context.Context, server *candidate, err error) error {
	if own := x.ownTrouble(ctx, err); own != nil {
		return own
	}
	server.sending(time.Now(), false, false)
	server.missed(suspectMisses)
	server.out, x.unreachable = true, err
	return nil
}

// ownTrouble returns an error if the server is not to blame for err.
func (x *exchange) ownTrouble(ctx context.Context, err error) error {
	if isShortage(err) {
		return err
	}
	return x.interrupted(ctx)
}
