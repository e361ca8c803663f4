package optout

import (
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/textfile"
	"github.com/img2dataset-go/img2dataset-go/internal/weburl"
)

// Hosts is a set of hosts, each with its subdomains.
type Hosts map[string]struct{}

// ParseHosts reads a file of hosts, one a line. It also takes what people paste:
// URLs, "*.example.com", comments after "#", and the lines of a hosts file.
func ParseHosts(file io.Reader, path string) (Hosts, error) {
	hosts := Hosts{}
	lines := textfile.Lines(file)
	for number := 1; lines.Scan(); number++ {
		line, _, _ := strings.Cut(lines.Text(), "#")
		fields := strings.Fields(line)
		if len(fields) > 1 {
			if _, err := netip.ParseAddr(fields[0]); err != nil {
				return nil, fmt.Errorf("%s, line %d: write one host a line", path, number)
			}
			fields = fields[1:]
		}
		for _, field := range fields {
			host, ok := hostOf(field)
			if !ok {
				return nil, fmt.Errorf("%s, line %d: %.80q is not a host", path, number, field)
			}
			hosts[host] = struct{}{}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

func hostOf(field string) (string, bool) {
	if addr, err := netip.ParseAddr(field); err == nil {
		return addr.String(), true
	}
	if !strings.Contains(field, "://") {
		field = "http://" + strings.TrimLeft(field, "*.")
	}
	u, err := weburl.Parse(field)
	return u.Host, err == nil
}

// Contains reports whether the set has a host or a domain above it.
func (h Hosts) Contains(host string) bool {
	for more := len(h) > 0; more; _, host, more = strings.Cut(host, ".") {
		if _, ok := h[host]; ok {
			return true
		}
	}
	return false
}
