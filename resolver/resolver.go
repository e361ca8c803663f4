// Package resolver is a caching DNS resolver that runs inside the process and
// needs no privileges. It is made for crawls: thousands of lookups may be asked
// at once, and it sends them as fast as the servers turn out to take them.
package resolver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/cache"
)

// A failed lookup matches one of these errors, or its context's. Any other
// error is trouble on this machine, such as no free descriptor or no reachable
// DNS server, and says nothing about the name.
var (
	// ErrNotFound is final: the name does not exist or has no usable address.
	ErrNotFound = errors.New("no such host")
	// ErrTimeout means that no server answered for this name.
	ErrTimeout = errors.New("DNS timed out")
	// ErrServerFailure means that the servers could not resolve this name.
	ErrServerFailure = errors.New("DNS server failure")
)

var errClosed = fmt.Errorf("resolver: %w", net.ErrClosed)

const (
	// cacheSize bounds the answers kept: the hosts of some twenty shards, in about 30 MB.
	cacheSize = 100_000
	// defaultTimeout leaves room for eight tries, and for an upstream that is
	// itself waiting on a slow server.
	defaultTimeout = 8 * time.Second
)

// Options configures a Resolver. The zero value forwards to the servers of
// /etc/resolv.conf.
type Options struct {
	// Mode is "forward" (also ""), "recursive" or "system".
	Mode string
	// Servers replaces the servers of ResolvConf in forward mode. Each is an IP
	// address with or without a port.
	Servers []string
	// RootHints names a file, in the form of named.root, that replaces the
	// built-in root servers in recursive mode.
	RootHints string
	// HostsFile and ResolvConf replace /etc/hosts and /etc/resolv.conf, which
	// may be absent. They are read once, and not at all in system mode.
	HostsFile, ResolvConf string
	// MaxSockets bounds the sockets open to DNS servers. The default is an
	// eighth of the descriptor limit, and at most 1,024. Forward mode needs one
	// for each server and one more, and takes those in any case.
	MaxSockets int
	// Timeout is how long one question may wait for replies, 8 s by default.
	// Time spent waiting for its turn to be sent does not count.
	Timeout time.Duration
}

// Stats describes a Resolver's work so far.
type Stats struct {
	Lookups   int64 // calls of LookupHost, and questions served
	Hits      int64 // those of them that asked no server themselves
	Queries   int64 // queries sent, repeats included
	Timeouts  int64 // queries that got no reply in time; most are then repeated
	Waiting   int   // lookups that are now waiting for their turn to be sent
	Throttled bool  // the forwarding servers are the bottleneck now
}

// A backend finds the answers that the cache lacks. There is one for each mode.
type backend interface {
	resolve(context.Context, question) (*answer, error)
	check(context.Context) error
}

// Resolver looks up host names. Its methods may be called concurrently.
type Resolver struct {
	backend   backend
	client    *client
	store     *store
	hosts     hostsTable
	search    searchList
	addrTypes []uint16 // in the order to ask for them

	lookups, hits atomic.Int64
}

// New checks the options and reads the files they name. It sends nothing. The
// caller must close the Resolver.
func New(opts Options) (*Resolver, error) {
	opts.Mode = cmp.Or(opts.Mode, "forward")
	if err := opts.validate(); err != nil {
		return nil, err
	}
	opts.MaxSockets = cmp.Or(opts.MaxSockets, defaultSockets())
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)

	r := &Resolver{store: &store{answers: cache.NewSharded[question, *answer](cacheSize)}, addrTypes: machineRoutes().addrTypes()}
	var err error
	r.backend, err = r.newBackend(opts)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// newBackend also gives the Resolver its client, and the files that the mode uses.
func (r *Resolver) newBackend(opts Options) (backend, error) {
	if opts.Mode == "system" {
		r.client = newClient(opts.Timeout, min(opts.MaxSockets, systemLookups))
		return &system{r.client, (&net.Resolver{StrictErrors: true}).LookupNetIP}, nil
	}
	conf, err := readResolvConf(opts.ResolvConf)
	if err != nil {
		return nil, err
	}
	r.search = conf.search
	r.hosts, err = readHosts(opts.HostsFile)
	if err != nil {
		return nil, err
	}
	if opts.Mode == "recursive" {
		r.client = newClient(opts.Timeout, opts.MaxSockets)
		return newRecursor(r, opts.RootHints)
	}
	if len(opts.Servers) > 0 {
		conf.servers, err = parseServers(opts.Servers)
	}
	r.client = newClient(opts.Timeout, max(opts.MaxSockets, len(conf.servers)+1))
	return newForwarder(r.client, conf), err
}

func (o Options) validate() error {
	switch {
	case o.Mode != "forward" && o.Mode != "recursive" && o.Mode != "system":
		return fmt.Errorf("--dns %q is not one of forward, recursive, system", o.Mode)
	case len(o.Servers) > 0 && o.Mode != "forward":
		return fmt.Errorf("--dns %s does not use --dns_servers; drop that, or use --dns forward", o.Mode)
	case o.RootHints != "" && o.Mode != "recursive":
		return fmt.Errorf("--dns %s does not use --dns_root_hints; drop that, or use --dns recursive", o.Mode)
	case o.MaxSockets < 0 || o.Timeout < 0:
		return errors.New("resolver: MaxSockets and Timeout may not be negative")
	}
	return nil
}

// Check returns nil if DNS works right now, which tells names that fail from
// DNS being down. It bypasses the cache and the queue, and gives up after half
// of Options.Timeout. A server that only answers SERVFAIL or REFUSED does not
// work. Failures remembered from before the check are forgotten.
func (r *Resolver) Check(ctx context.Context) error {
	defer r.store.forgetFailures()
	if err := r.backend.check(ctx); err != nil {
		return fmt.Errorf("checking DNS: %w", err)
	}
	return nil
}

// Stats returns the current counts.
func (r *Resolver) Stats() Stats {
	s := Stats{
		Lookups:  r.lookups.Load(),
		Hits:     r.hits.Load(),
		Queries:  r.client.queries.Load(),
		Timeouts: r.client.timeouts.Load(),
		Waiting:  int(r.client.waiting.Load()),
	}
	if f, ok := r.backend.(*forwarder); ok {
		s.Throttled = s.Waiting > 0 && f.congested()
	}
	return s
}

// Close ends Serve and the lookups under way, and releases the sockets. Those
// lookups and later ones fail with an error that matches net.ErrClosed.
func (r *Resolver) Close() error {
	r.client.close()
	return nil
}
