package resolver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/internal/web/cache"
)

// upstreamTTL is how long a server's round-trip time and pace are remembered.
const upstreamTTL = 15 * time.Minute

// recursor finds answers by walking down from the root servers. It holds what
// the walks share.
type recursor struct {
	client      *client
	store       *store
	addrTypes   []uint16
	filter      serverFilter
	root        *delegation
	delegations *cache.Cache[string, *delegation]
	upstreams   *cache.Cache[netip.Addr, *upstream]
	rootQueries flights[string, struct{}] // by top-level domain; see walk.descend
}

func newRecursor(r *Resolver, hintsPath string) (*recursor, error) {
	roots, err := readRootHints(hintsPath)
	if err != nil {
		return nil, fmt.Errorf("--dns_root_hints: %w", err)
	}
	filter := newServerFilter(roots, slices.Contains(r.addrTypes, dns.TypeAAAA))
	roots = slices.DeleteFunc(roots, func(addr netip.Addr) bool { return !filter.allows(addr) })
	if len(roots) == 0 {
		return nil, errors.New("--dns_root_hints: this machine has a route to none of its addresses; add IPv4 ones")
	}
	return &recursor{
		client:      r.client,
		store:       r.store,
		addrTypes:   r.addrTypes,
		filter:      filter,
		root:        &delegation{zone: ".", glue: roots, queue: newQueue()},
		delegations: cache.NewSharded[string, *delegation](cacheSize / 2),
		upstreams:   cache.NewSharded[netip.Addr, *upstream](cacheSize / 4),
	}, nil
}

func (r *recursor) resolve(ctx context.Context, q question) (*answer, error) {
	w := walk{recursor: r, queries: maxQueries, patience: 2 * r.client.timeout}
	return w.follow(ctx, q)
}

func (r *recursor) check(ctx context.Context) error {
	x := exchange{
		client:   r.client,
		question: question{".", dns.TypeSOA},
		servers:  r.candidates(r.root, r.root.glue),
		probe:    true,
		patience: r.client.timeout / 2,
		accept:   func(*dns.Msg) bool { return true },
	}
	return x.run(ctx)
}

// closest returns the deepest known zone that holds a question's answer.
func (r *recursor) closest(q question) *delegation {
	name := q.name
	if q.qtype == dns.TypeDS {
		name = parent(name) // these records lie above the cut
	}
	for ; name != "."; name = parent(name) {
		if d := r.delegations.Get(name); d != nil {
			return d
		}
	}
	return r.root
}

// candidates returns those of a zone's addresses that may be asked, once each.
func (r *recursor) candidates(d *delegation, addrs []netip.Addr) (servers []candidate) {
	for i, addr := range addrs {
		if len(servers) == maxServers {
			break
		}
		if !r.filter.allows(addr) || slices.Contains(addrs[:i], addr) {
			continue
		}
		u := r.upstreams.Get(addr)
		if u == nil {
			u = newUpstream(netip.AddrPortFrom(addr, dnsPort))
			r.upstreams.PutUntil(addr, u, 1, time.Now().Add(upstreamTTL))
		}
		_, lame := d.lame.Load(addr)
		servers = append(servers, candidate{upstream: u, lame: lame})
	}
	return servers
}
