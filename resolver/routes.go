package resolver

import (
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/miekg/dns"
)

// routes says which address families lead out of this machine.
type routes struct{ ipv4, ipv6 bool }

// addrTypes returns the record types worth asking for, the better one first.
// IPv4 is always among them, since a private network needs no default route.
func (r routes) addrTypes() []uint16 {
	switch {
	case !r.ipv6:
		return []uint16{dns.TypeA}
	case r.ipv4:
		return []uint16{dns.TypeA, dns.TypeAAAA}
	}
	return []uint16{dns.TypeAAAA, dns.TypeA}
}

// machineRoutes looks for an address to send from and, on Linux, a default
// route. It sends nothing. What cannot be read counts as absent.
func machineRoutes() (r routes) {
	linux := runtime.GOOS == "linux"
	if linux && !hasDefaultRoute("/proc/net/ipv6_route", 1, 8) {
		return routes{ipv4: true}
	}
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		prefix, ok := addr.(*net.IPNet)
		switch {
		case !ok || !prefix.IP.IsGlobalUnicast():
		case prefix.IP.To4() != nil:
			r.ipv4 = true
		case linux || !prefix.IP.IsPrivate():
			r.ipv6 = true
		}
	}
	if linux && r.ipv4 {
		r.ipv4 = hasDefaultRoute("/proc/net/route", 7, 3)
	}
	return r
}

// hasDefaultRoute reads one of Linux's routing tables, given the columns of the
// prefix length or mask, and of the flags.
func hasDefaultRoute(path string, maskColumn, flagsColumn int) bool {
	table, _ := os.ReadFile(path)
	for line := range strings.Lines(string(table)) {
		columns := strings.Fields(line)
		if len(columns) <= max(maskColumn, flagsColumn) {
			continue
		}
		mask, maskErr := strconv.ParseUint(columns[maskColumn], 16, 32)
		flags, flagsErr := strconv.ParseUint(columns[flagsColumn], 16, 32)
		// All of public IPv6 lies in 2000::/3.
		if maskErr == nil && flagsErr == nil && mask <= 3 && flags&syscall.RTF_REJECT == 0 {
			return true
		}
	}
	return false
}
