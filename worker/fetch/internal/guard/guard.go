// Package guard decides which addresses a list may lead to. A list is a
// stranger's text, and the machine that reads it sits inside a private network.
package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
)

var (
	inside = prefixes("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 198.18.0.0/15 127.0.0.0/8 ::1/128 fc00::/7 fec0::/10")
	// Metadata services, link-local, multicast, unroutable and tunnel addresses.
	reserved = prefixes(`100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32 fd20:ce::/32 169.254.0.0/16 fe80::/10
		0.0.0.0/8 192.0.0.0/24 224.0.0.0/3 ff00::/8 100::/64 2001::/32 64:ff9b:1::/48`)
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// Guard allows public addresses and those that the user named.
type Guard struct {
	localhost, private bool
	allowed            []netip.Prefix
}

// New reads the values of --allow_addresses.
func New(allow []string) (*Guard, error) {
	g := &Guard{}
	for _, value := range allow {
		value = strings.TrimSpace(value)
		switch strings.ToLower(value) {
		case trust.Auto: // the list is not all loopback, or it would have been replaced
		case "localhost":
			g.localhost = true
		case "private":
			g.private, g.localhost = true, true
		default:
			prefix, err := netip.ParsePrefix(value)
			if addr, addrErr := netip.ParseAddr(value); addrErr == nil {
				prefix, err = addr.Prefix(addr.BitLen())
			}
			if err != nil {
				return nil, fmt.Errorf("%q is not auto, localhost, private, an address or a CIDR such as 10.0.0.0/8", value)
			}
			g.allowed = append(g.allowed, prefix)
		}
	}
	return g, nil
}

// Allows reports whether addr may be dialled. Local says that the row, and
// every redirect so far, itself names loopback.
func (g *Guard) Allows(addr netip.Addr, local bool) bool {
	addr = addr.WithZone("").Unmap()
	isLoopback := addr.IsLoopback() || addr.IsUnspecified()
	isLocalhost := isLoopback && local && g.localhost
	if isLocalhost || contains(g.allowed, addr) {
		return true
	}
	addr = embedded(addr)
	switch {
	case contains(g.allowed, addr):
		return true
	case !addr.IsValid() || contains(reserved, addr):
		return false
	}
	return g.private || !contains(inside, addr)
}

// AllowsName judges a name that a proxy will resolve out of our sight. It knows
// only the names of metadata services.
func (g *Guard) AllowsName(host string) bool {
	switch host {
	case "metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal":
		return g.Allows(netip.AddrFrom4([4]byte{169, 254, 169, 254}), false)
	}
	return true
}

// embedded returns the IPv4 address that an IPv6 address stands for, if any.
func embedded(addr netip.Addr) netip.Addr {
	if !addr.Is6() || addr.IsLoopback() {
		return addr
	}
	b := addr.As16()
	switch {
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:]))
	case nat64.Contains(addr), [8]byte(b[:]) == [8]byte{}: // also the compatible and translated forms
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return addr
}

func contains(list []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func prefixes(text string) []netip.Prefix {
	var list []netip.Prefix
	for field := range strings.FieldsSeq(text) {
		list = append(list, netip.MustParsePrefix(field))
	}
	return list
}
