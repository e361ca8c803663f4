package resolver

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

const dnsPort = 53

// readFields returns the words of each line of a file, without comments. If no
// path is given it reads the system's file, which may be absent or unreadable.
func readFields(path, systemPath string) (iter.Seq[[]string], error) {
	data, err := os.ReadFile(cmp.Or(path, systemPath))
	mayBeMissing := path == "" && !isShortage(err)
	if err != nil && !mayBeMissing {
		return nil, fmt.Errorf("reading DNS settings: %w", err)
	}
	return func(yield func([]string) bool) {
		for line := range strings.Lines(textfile.Decode(string(data))) {
			if comment := strings.IndexAny(line, "#;"); comment >= 0 {
				line = line[:comment]
			}
			if words := strings.Fields(line); len(words) >= 2 && !yield(words) {
				return
			}
		}
	}, nil
}

// resolvConf is what we use of resolv.conf. Its timeout, attempts and rotate
// options are for resolvers that do not measure their servers.
type resolvConf struct {
	path    string
	servers []netip.AddrPort
	search  searchList
}

// readResolvConf skips lines that it cannot read, as the C library does.
func readResolvConf(path string) (resolvConf, error) {
	const systemPath = "/etc/resolv.conf"
	conf := resolvConf{path: cmp.Or(path, systemPath), search: searchList{ndots: 1}}
	lines, err := readFields(path, systemPath)
	if err != nil {
		return conf, err
	}
	for words := range lines {
		switch words[0] {
		case "nameserver":
			if server, ok := parseServer(words[1]); ok {
				conf.servers = append(conf.servers, server)
			}
		case "search", "domain":
			conf.search.domains = nil
			for _, word := range words[1:] {
				if domain, ok := canonicalHost(word); ok {
					conf.search.domains = append(conf.search.domains, domain)
				}
			}
		case "options":
			for _, word := range words[1:] {
				if value, ok := strings.CutPrefix(word, "ndots:"); ok {
					conf.search.ndots, _ = strconv.Atoi(value)
				}
			}
		}
	}
	return conf, nil
}

func parseServer(text string) (netip.AddrPort, bool) {
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return netip.AddrPortFrom(addr, dnsPort), true
	}
	server, err := netip.ParseAddrPort(text)
	return server, err == nil && server.Port() != 0
}

func parseServers(texts []string) ([]netip.AddrPort, error) {
	var servers []netip.AddrPort
	for _, text := range texts {
		server, ok := parseServer(strings.TrimSpace(text))
		if !ok {
			return nil, fmt.Errorf("--dns_servers: %q is not an IP address with an optional port, like 192.0.2.1, 192.0.2.1:5353 or [2001:db8::1]:53", text)
		}
		if !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// searchList completes the short names of a site.
type searchList struct {
	domains []string
	ndots   int
}

// candidates returns the names to try, in order. It follows the C library,
// except that a public name is asked as it stands: with Kubernetes' ndots:5,
// each web host would otherwise cost four or more queries.
func (s searchList) candidates(name string) []string {
	host := strings.TrimSuffix(name, ".")
	dots := strings.Count(host, ".")
	tld := host[strings.LastIndexByte(host, '.')+1:]
	first := dots > 0 && dots >= s.ndots
	if dots > 0 {
		if slices.Contains([]string{"com", "net", "org", "test", "example", "invalid"}, tld) {
			return []string{name}
		}
		if _, public := publicsuffix.PublicSuffix(tld); public {
			// Namespaces such as dev, data and storage are top-level domains too.
			if service := dots == 1 && len(tld) > 2 && !first; !service {
				return []string{name}
			}
			first = true
		}
	}
	var names []string
	for _, domain := range s.domains {
		if len(name)+len(domain) <= maxNameLength {
			names = append(names, name+domain)
		}
	}
	if first {
		return slices.Insert(names, 0, name)
	}
	return append(names, name)
}

// hostsTable is the hosts file, by canonical name, with IPv4 addresses first.
type hostsTable map[string][]netip.Addr

func readHosts(path string) (hostsTable, error) {
	lines, err := readFields(path, "/etc/hosts")
	if err != nil {
		return nil, err
	}
	hosts := hostsTable{}
	for words := range lines {
		addr, ok := literal(words[0])
		if !ok {
			continue
		}
		for _, word := range words[1:] {
			if name, ok := canonicalHost(word); ok && !slices.Contains(hosts[name], addr) {
				hosts[name] = append(hosts[name], addr)
				slices.SortStableFunc(hosts[name], func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
			}
		}
	}
	return hosts, nil
}

// lookup also knows localhost, which no server should be asked about (RFC 6761).
func (h hostsTable) lookup(name string) []netip.Addr {
	addrs := h[name]
	isLocalhost := name == "localhost." || strings.HasSuffix(name, ".localhost.")
	if addrs == nil && isLocalhost {
		return weburl.Loopback()
	}
	return addrs
}
