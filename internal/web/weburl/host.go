package weburl

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// cleanHost returns a host as DNS and TLS want it, and its address if it is one.
func cleanHost(host string) (string, netip.Addr, bool) {
	if inner, ok := strings.CutPrefix(host, "["); ok {
		inner, closed := strings.CutSuffix(inner, "]")
		addr, err := netip.ParseAddr(inner)
		return addr.String(), addr, closed && err == nil && addr.Is6() && addr.Zone() == ""
	}
	if !isPlain(host) {
		var err error
		host, err = url.PathUnescape(host)
		if err != nil {
			return "", netip.Addr{}, false
		}
		// Real hosts have underscores and odd hyphens, which idna.Lookup refuses.
		profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
		host, err = profile.ToASCII(host)
		if err != nil || !isPlain(host) {
			return "", netip.Addr{}, false
		}
	}
	host = strings.TrimSuffix(host, ".")
	last := host[strings.LastIndexByte(host, '.')+1:]
	if _, numeric := number(last); numeric {
		addr, ok := parseIPv4(host)
		return addr.String(), addr, ok
	}
	for label := range strings.SplitSeq(host, ".") {
		if label == "" || len(label) > 63 {
			return "", netip.Addr{}, false
		}
	}
	return host, netip.Addr{}, len(host) <= 253
}

func isPlain(host string) bool {
	for i := range len(host) {
		switch c := host[i]; {
		case 'a' <= c && c <= 'z', isDigit(c), c == '.', c == '-', c == '_':
		default:
			return false
		}
	}
	return true
}

// parseIPv4 also reads the forms of inet_aton, such as 127.1 and 0x7f000001. A
// proxy would take them for addresses, so the address guard must too.
func parseIPv4(host string) (netip.Addr, bool) {
	var value uint64
	bits := 32
	for more := true; more; {
		var part string
		part, host, more = strings.Cut(host, ".")
		width := bits
		if more {
			width = 8
		}
		n, ok := number(part)
		if !ok || bits == 0 || n>>width != 0 {
			return netip.Addr{}, false
		}
		value, bits = value<<width|n, bits-width
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}

func number(text string) (uint64, bool) {
	if text == "" || !isDigit(text[0]) {
		return 0, false
	}
	base := 10
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		text, base = "0"+digits, 16
	} else if text[0] == '0' {
		base = 8
	}
	n, err := strconv.ParseUint(text, base, 64)
	return n, err == nil
}

// NamesLoopback reports whether the URL says by itself, with no help from DNS,
// that it is on this machine. That includes 0.0.0.0, which local servers print
// as their address.
func (u URL) NamesLoopback() bool {
	if u.Addr.IsValid() {
		addr := u.Addr.Unmap()
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	return u.Host == "localhost" || strings.HasSuffix(u.Host, ".localhost")
}

// Loopback returns the addresses of localhost.
func Loopback() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}
