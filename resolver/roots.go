package resolver

import (
	"bytes"
	"fmt"
	"io"
	"net/netip"
	"os"

	"github.com/miekg/dns"

	"github.com/img2dataset-go/img2dataset-go/internal/system/textfile"
)

// maxHintsSize is 300 times the size of the real file.
const maxHintsSize = 1 << 20

// builtInRoots returns the addresses of a.root-servers.net to m.root-servers.net.
func builtInRoots() (roots []netip.Addr) {
	for _, text := range []string{
		"198.41.0.4", "2001:503:ba3e::2:30",
		"170.247.170.2", "2801:1b8:10::b",
		"192.33.4.12", "2001:500:2::c",
		"199.7.91.13", "2001:500:2d::d",
		"192.203.230.10", "2001:500:a8::e",
		"192.5.5.241", "2001:500:2f::f",
		"192.112.36.4", "2001:500:12::d0d",
		"198.97.190.53", "2001:500:1::53",
		"192.36.148.17", "2001:7fe::53",
		"192.58.128.30", "2001:503:c27::2:30",
		"193.0.14.129", "2001:7fd::1",
		"199.7.83.42", "2001:500:9f::42",
		"202.12.27.33", "2001:dc3::35",
	} {
		roots = append(roots, netip.MustParseAddr(text))
	}
	return roots
}

// readRootHints returns the addresses in a hints file, or the built-in ones.
func readRootHints(path string) ([]netip.Addr, error) {
	if path == "" {
		return builtInRoots(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxHintsSize+1))
	if err != nil {
		return nil, err
	}
	const form = `give a file like named.root, with lines such as "a.root-servers.net. 3600000 A 198.41.0.4"`
	if len(data) > maxHintsSize {
		return nil, fmt.Errorf("%s is over 1 MiB; %s", path, form)
	}
	parser := dns.NewZoneParser(bytes.NewReader(data), ".", path)
	parser.SetDefaultTTL(0)
	var roots []netip.Addr
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		if addr, ok := addressIn(rr); ok {
			roots = append(roots, addr)
		}
	}
	if err := parser.Err(); err != nil {
		return nil, fmt.Errorf("%w; %s", err, form)
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("%s holds no address; %s", path, form)
	}
	return roots, nil
}
