package resolver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// LookupHost returns at least one address of a host, which is an ASCII name or
// an IP address. The caller owns the slice.
//
// DNS is asked for IPv6 addresses only if the machine has an IPv6 route, and
// then only for a host with no IPv4 address, so that a host costs one query. On
// a machine with no IPv4 route it is the other way round.
func (r *Resolver) LookupHost(ctx context.Context, host string) ([]netip.Addr, error) {
	l := lookup{Resolver: r, types: r.addrTypes}
	return l.run(ctx, host)
}

// Refresh is LookupHost past the cache, which then keeps the new answer. It shows
// what DNS says now, as after an outage in which it denied live names.
func (r *Resolver) Refresh(ctx context.Context, host string) ([]netip.Addr, error) {
	l := lookup{Resolver: r, types: r.addrTypes, fresh: true}
	return l.run(ctx, host)
}

// lookup is one call from outside, which may put several questions.
type lookup struct {
	*Resolver
	types []uint16 // of the addresses wanted
	fresh bool     // no cached answer will do
	asked bool     // some answer came from the backend
}

func (l *lookup) run(ctx context.Context, host string) ([]netip.Addr, error) {
	addrs, err := l.host(ctx, host)
	l.count()
	if err != nil {
		return nil, fmt.Errorf("lookup %s: %w", host, err)
	}
	return slices.Clone(addrs), nil
}

// count records a lookup that has ended.
func (l *lookup) count() {
	l.lookups.Add(1)
	if !l.asked {
		l.hits.Add(1)
	}
}

func (l *lookup) host(ctx context.Context, host string) ([]netip.Addr, error) {
	if err := l.client.interrupted(ctx); err != nil {
		return nil, err
	}
	if addr, ok := literal(host); ok {
		return []netip.Addr{addr}, nil
	}
	name, ok := canonicalHost(host)
	if !ok {
		return nil, fmt.Errorf("%w: not a host name", ErrNotFound)
	}
	if addrs := l.hosts.lookup(name); addrs != nil {
		return addrs, nil
	}
	if strings.HasSuffix(host, ".") || len(l.search.domains) == 0 {
		return l.addresses(ctx, name)
	}
	failure := ErrNotFound
	for _, candidate := range l.search.candidates(name) {
		addrs, err := l.addresses(ctx, candidate)
		switch {
		case errors.Is(err, ErrServerFailure):
			failure = err // the name may have been this one
		case !errors.Is(err, ErrNotFound):
			return addrs, err
		}
	}
	return nil, failure
}

func (l *lookup) addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	return firstAddresses(name, l.types, func(q question) (*answer, error) { return l.answer(ctx, q) })
}

func (l *lookup) answer(ctx context.Context, q question) (*answer, error) {
	if l.fresh {
		l.store.answers.Remove(q)
	}
	a := l.store.get(q)
	if a == nil {
		var err error
		a, err = l.store.fill(ctx, q, func() (*answer, error) {
			l.asked = true
			return l.backend.resolve(ctx, q)
		})
		if err != nil {
			return nil, err
		}
	}
	return a, a.failure
}

// firstAddresses returns a name's addresses of the first type that it has.
func firstAddresses(name string, types []uint16, get func(question) (*answer, error)) ([]netip.Addr, error) {
	for _, qtype := range types {
		a, err := get(question{name, qtype})
		if err != nil {
			return nil, err
		}
		if len(a.addrs) > 0 {
			return a.addrs, nil
		}
		if a.rcode == dns.RcodeNameError {
			break
		}
	}
	return nil, ErrNotFound
}

func literal(host string) (netip.Addr, bool) {
	// Most hosts are names, and a failed parse allocates.
	endsInLetter := host != "" && host[len(host)-1] > '9'
	if endsInLetter && !strings.Contains(host, ":") {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(host)
	return addr.Unmap(), err == nil
}

// maxNameLength is DNS's limit on a name as text, with its final dot.
const maxNameLength = 254

// canonicalHost returns a host name in lower case with a final dot, and whether
// it is one. Underscores and outer hyphens are common on the web, so they pass.
func canonicalHost(host string) (string, bool) {
	name := strings.TrimSuffix(host, ".") + "."
	label := 0
	for _, c := range []byte(name) {
		switch {
		case c == '.' && label > 0 && label <= 63:
			label = 0
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_':
			label++
		default:
			return "", false
		}
	}
	return strings.ToLower(name), len(name) <= maxNameLength
}
