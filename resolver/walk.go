package resolver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
)

const (
	// maxQueries bounds one lookup with all its sub-lookups, as in Unbound.
	maxQueries = 200
	// maxSublookups does so for those that send nothing, as in a tangle of
	// cached delegations that name each other's servers.
	maxSublookups = 200
)

// walk is one recursive lookup, with the lookups of aliases and servers that it
// needs. Those use the cache, but never wait for another walk's answer, since
// two zones may each depend on the other.
type walk struct {
	*recursor
	queries    int           // left to send
	patience   time.Duration // left for waiting on replies
	sublookups int
	stack      []question // under way
}

// step is what a zone's servers said: a referral, or an answer that is whole
// unless it ends in an alias.
type step struct {
	referral *delegation
	answer   *answer
	alias    string
}

func brokenDNS(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrServerFailure, fmt.Sprintf(format, args...))
}

// lookup is follow, through the cache.
func (w *walk) lookup(ctx context.Context, q question) (*answer, error) {
	if a := w.store.get(q); a != nil && a.failure == nil {
		return a, nil
	}
	w.sublookups++
	if w.sublookups > maxSublookups {
		return nil, brokenDNS("over %d sub-lookups", maxSublookups)
	}
	a, err := w.follow(ctx, q)
	if err == nil {
		w.store.put(q, a)
	}
	return a, err
}

// follow walks down to the zone that has the answer, and on through aliases.
func (w *walk) follow(ctx context.Context, q question) (*answer, error) {
	if slices.Contains(w.stack, q) {
		return nil, brokenDNS("%s depends on itself", q.name)
	}
	w.stack = append(w.stack, q)
	defer func() { w.stack = w.stack[:len(w.stack)-1] }()

	s := step{referral: w.closest(q)}
	for s.referral != nil {
		var err error
		s, err = w.descend(ctx, s.referral, q)
		if err != nil {
			return nil, err
		}
	}
	if s.alias != "" {
		target, err := w.lookup(ctx, question{s.alias, q.qtype})
		if err != nil {
			return nil, err
		}
		s.answer.complete(target)
	}
	if s.answer.aliases > maxAliases {
		return nil, brokenDNS("over %d aliases", maxAliases)
	}
	return s.answer, nil
}

// descend is ask, except that of the lookups headed for the same top-level domain
// one asks the root and the rest use its referral. A cold start would otherwise
// send thousands of queries there. The root's servers need no sub-lookup, so
// this wait cannot be mutual.
func (w *walk) descend(ctx context.Context, d *delegation, q question) (s step, err error) {
	if d != w.root {
		return w.ask(ctx, d, q)
	}
	tld := q.name
	for parent(tld) != "." {
		tld = parent(tld)
	}
	asked := false
	_, err = w.rootQueries.do(ctx, tld, func() (_ struct{}, err error) {
		asked = w.closest(q) == d
		if asked {
			s, err = w.ask(ctx, d, q)
		}
		return struct{}{}, err
	})
	if asked {
		return s, err
	}
	if below := w.closest(q); below != d {
		return step{referral: below}, nil
	}
	return w.ask(ctx, d, q)
}

// ask puts a question to a zone's servers. It looks up those without glue one at
// a time, and only while it knows no healthy server that it has not tried.
func (w *walk) ask(ctx context.Context, d *delegation, q question) (step, error) {
	addrs, unknown := w.knownAddresses(d)
	var tried []netip.Addr
	var failure error
	for {
		addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return slices.Contains(tried, addr) })
		servers := w.candidates(d, addrs)
		healthy := slices.ContainsFunc(servers, func(s candidate) bool { return !s.lame && !s.health().suspect })
		var err error
		switch {
		case w.queries <= 0:
			return step{}, brokenDNS("over %d queries", maxQueries)
		case w.patience <= 0:
			return step{}, ErrTimeout
		case !healthy && len(unknown) > 0:
			var found []netip.Addr
			found, err = firstAddresses(unknown[0], w.addrTypes, func(q question) (*answer, error) { return w.lookup(ctx, q) })
			addrs, unknown = append(addrs, found...), unknown[1:]
		case len(servers) > 0:
			var s step
			s, err = w.exchange(ctx, d, q, servers, len(unknown) > 0)
			if err == nil {
				return s, nil
			}
			tried = append(tried, addrs...)
		case failure != nil:
			return step{}, failure
		default:
			return step{}, brokenDNS("no server of %s has a usable address", d.zone)
		}
		if isRemote(err) {
			failure = err
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return step{}, err
		}
	}
}

// knownAddresses returns the addresses of a zone's servers that need no query,
// and the names of the other servers, in random order.
func (w *walk) knownAddresses(d *delegation) (addrs []netip.Addr, unknown []string) {
	addrs = slices.Clone(d.glue)
	for _, host := range d.glueless {
		if a := w.store.get(question{host, w.addrTypes[0]}); a != nil && len(a.addrs) > 0 {
			addrs = append(addrs, a.addrs[:min(len(a.addrs), maxServers)]...)
		} else {
			unknown = slices.Insert(unknown, rand.N(len(unknown)+1), host)
		}
	}
	return addrs, unknown
}

// exchange asks some servers of a zone, briefly if there are more to try.
func (w *walk) exchange(ctx context.Context, d *delegation, q question, servers []candidate, more bool) (s step, err error) {
	x := exchange{client: w.client, question: q, servers: servers, queue: d.queue, maxTries: w.queries}
	x.patience = min(w.client.timeout, w.patience)
	if more {
		x.patience = min(w.client.timeout/4, w.patience)
	}
	x.accept = func(reply *dns.Msg) (ok bool) {
		s, ok = w.read(reply, q, d.zone)
		return ok
	}
	err = x.run(ctx)
	w.queries -= x.tries
	w.patience -= x.waited
	for _, server := range servers {
		if server.out {
			d.lame.Store(server.addr.Addr(), nil)
		} else if server.lame && server.tries > 0 && err == nil {
			d.lame.Delete(server.addr.Addr())
		}
	}
	if child := s.referral; err == nil && child != nil {
		w.delegations.PutUntil(child.zone, child, 1+(len(child.glue)+len(child.glueless))/8, child.expires)
	}
	return s, err
}

// read interprets a reply from a server of zone. It is false for a lame one.
func (w *walk) read(reply *dns.Msg, q question, zone string) (step, bool) {
	a, rest := readAnswer(reply, q, zone)
	if a == nil {
		return step{}, false
	}
	if len(a.records) > 0 {
		return step{answer: a, alias: rest}, true
	}
	a.deny(reply, q.name, zone)
	if a.soa == nil && a.rcode == dns.RcodeSuccess {
		child := readReferral(reply, q.name, zone, w.filter.allows)
		isAboveCut := child != nil && q.qtype == dns.TypeDS && child.zone == q.name
		if child != nil && !isAboveCut {
			return step{referral: child}, true
		}
	}
	return step{answer: a}, reply.Authoritative || a.soa != nil
}
