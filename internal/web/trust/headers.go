// Package trust decides what a list may have of the user's: credentials, and the servers
// on the user's own machine. A list is a stranger's text unless all of it shows otherwise.
package trust

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// IsCredential is true of every header but a few that any host may see.
func IsCredential(name string) bool {
	name = http.CanonicalHeaderKey(name)
	switch name {
	case "User-Agent", "From", "Referer", "Origin", "Cache-Control", "Accept", "Accept-Language", "Accept-Charset":
		return false
	}
	return !strings.HasPrefix(name, "Sec-Fetch-")
}

// HeaderNames returns the names of headers that are written "Name: value".
func HeaderNames(headers []string) []string {
	var names []string
	for _, header := range headers {
		name, _, found := strings.Cut(header, ":")
		if found {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// Hosts are those that may have credentials.
type Hosts []host

type host struct {
	name   string
	isTail bool   // name is how the host ends
	port   uint16 // 0 for any
}

// ParseHosts reads the values of --header_hosts.
func ParseHosts(values []string) (Hosts, error) {
	var hosts Hosts
	for _, value := range values {
		h, ok := parseHost(strings.TrimSpace(value))
		if !ok {
			return nil, fmt.Errorf("--header_hosts cannot hold %q; give hosts such as img.example.org, img.example.org:8443 or *.example.org, or * for all", value)
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

func parseHost(value string) (host, bool) {
	if value == "*" {
		return host{isTail: true}, true
	}
	value, isTail := strings.CutPrefix(value, "*.")
	u, err := weburl.Parse("http://" + value)
	if err != nil || strings.ContainsAny(value, `/\?#@`) {
		return host{}, false
	}
	h := host{name: u.Host, isTail: isTail}
	if isTail {
		h.name = "." + h.name
	}
	_, port, _ := net.SplitHostPort(value) // none, if it fails
	if port != "" {
		h.port = u.Port
	}
	return h, true
}

// Contains reports whether a request to an origin may have credentials.
func (hosts Hosts) Contains(o weburl.Origin) bool {
	return slices.ContainsFunc(hosts, func(h host) bool {
		switch {
		case h.port != 0 && h.port != o.Port:
			return false
		case h.isTail:
			return strings.HasSuffix(o.Host, h.name)
		}
		return o.Host == h.name
	})
}
