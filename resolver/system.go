package resolver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"
)

const (
	// systemLookups at once is all the pacing there can be, since the system's
	// resolver hides its losses. Each may also hold a thread.
	systemLookups = 64
	// systemTTL stands in for the TTLs, which it hides too.
	systemTTL = time.Minute
)

// system asks the operating system, for names that only NSS modules or a VPN's
// resolver know.
type system struct {
	client *client
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func (s *system) resolve(ctx context.Context, q question) (a *answer, err error) {
	err = s.client.withSlot(ctx, func() (err error) {
		a, err = s.ask(ctx, q)
		return err
	})
	if err == nil {
		<-s.client.slots
	}
	return a, err
}

func (s *system) ask(ctx context.Context, q question) (*answer, error) {
	network := "ip4"
	if q.qtype == dns.TypeAAAA {
		network = "ip6"
	}
	// The system has timeouts of its own, for each server and search domain.
	bounded, cancel := s.client.bound(ctx, 4*s.client.timeout)
	defer cancel()
	s.client.queries.Add(1)
	addrs, err := s.lookup(bounded, network, strings.TrimSuffix(q.name, "."))
	if err == nil {
		return addressAnswer(q, addrs, systemTTL), nil
	}
	if err := s.client.interrupted(ctx); err != nil {
		return nil, err
	}
	if err := descriptorShortage(err); err != nil {
		return nil, err
	}
	failure, _ := errors.AsType[*net.DNSError](err)
	_, otherFamily := errors.AsType[*net.AddrError](err)
	switch {
	case otherFamily, failure != nil && failure.IsNotFound:
		// It does not say whether the name lacks only this type of address.
		return addressAnswer(q, nil, systemTTL), nil
	case failure != nil && failure.IsTimeout:
		s.client.timeouts.Add(1)
		return nil, ErrTimeout
	}
	return nil, fmt.Errorf("%w: %w", ErrServerFailure, err)
}

// descriptorShortage finds out whether a lookup failed for want of descriptors.
// Go reports that only as text, and the C library may call it an unknown name.
func descriptorShortage(lookupErr error) error {
	if strings.Contains(lookupErr.Error(), syscall.EMFILE.Error()) {
		return syscall.EMFILE
	}
	file, err := os.Open(os.DevNull)
	if err == nil {
		return file.Close()
	}
	if isShortage(err) {
		return err
	}
	return nil
}

func (s *system) check(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, s.client.timeout/2)
	defer cancel()
	_, err := s.ask(bounded, question{madeUpName("com."), dns.TypeA})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return ErrTimeout
	}
	return err
}
