package resolver

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/miekg/dns"
)

// forwarder asks servers that recurse for us.
type forwarder struct {
	client   *client
	servers  []*upstream
	queue    queue
	confPath string
	lastLive atomic.Pointer[string] // the last name that had data
}

func newForwarder(c *client, conf resolvConf) *forwarder {
	f := &forwarder{client: c, queue: newQueue(), confPath: conf.path}
	for _, addr := range conf.servers {
		f.servers = append(f.servers, newUpstream(addr))
	}
	return f
}

func (f *forwarder) congested() bool {
	return slices.ContainsFunc(f.servers, func(u *upstream) bool { return u.health().congested })
}

func (f *forwarder) resolve(ctx context.Context, q question) (*answer, error) {
	a, err := f.ask(ctx, &exchange{question: q, patience: f.client.timeout})
	if err == nil && len(a.records) > 0 {
		f.lastLive.Store(&q.name)
	}
	return a, err
}

// ask completes an exchange with the servers, and runs it.
func (f *forwarder) ask(ctx context.Context, x *exchange) (a *answer, err error) {
	if len(f.servers) == 0 {
		return nil, fmt.Errorf("%s names no DNS server; name one with --dns_servers, or set http_proxy and https_proxy", f.confPath)
	}
	x.client, x.queue, x.forward = f.client, f.queue, true
	for _, u := range f.servers {
		x.servers = append(x.servers, candidate{upstream: u})
	}
	x.accept = func(reply *dns.Msg) bool {
		var rest string
		a, rest = readAnswer(reply, x.question, ".")
		if rest == "" {
			return a != nil
		}
		a.deny(reply, rest, ".")
		// A server that does not recurse sends us elsewhere, which is no denial.
		referral := slices.ContainsFunc(reply.Ns, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeNS })
		hasRecursed := reply.RecursionAvailable && !referral
		return a.rcode == dns.RcodeNameError || a.soa != nil || reply.Authoritative || hasRecursed
	}
	err = x.run(ctx)
	return a, err
}

// check asks about made-up names, which a local stub that has lost its network
// cannot answer from its cache. One lies beside the last live name, for servers
// that know only a site's own names.
func (f *forwarder) check(ctx context.Context) (err error) {
	names := []string{madeUpName("com.")}
	if live := f.lastLive.Load(); live != nil && len(parent(*live)) < maxNameLength/2 {
		names = append(names, madeUpName(parent(*live)))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(names))
	for _, name := range names {
		go func() {
			_, err := f.ask(ctx, &exchange{question: question{name, dns.TypeA}, probe: true, patience: f.client.timeout / 2})
			results <- err
		}()
	}
	for range names {
		err = <-results
		if err == nil {
			break
		}
	}
	return err
}

func madeUpName(zone string) string {
	return "check-" + strings.ToLower(rand.Text()) + "." + strings.TrimPrefix(zone, ".")
}
