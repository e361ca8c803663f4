package optout

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// Hosts is a set of hosts, each with its subdomains.
type Hosts map[string]struct{}

// HostFile describes a file of hosts. It also takes what people paste: URLs,
// "*.example.com", and the lines of a hosts file.
var HostFile = sidefile.Kind{
	Plural:  "hosts",
	Heading: regexp.MustCompile(`^(host|domain|site|website)[_ ]?(name)?s?$`),
	Fit:     fitOfHost,
	IsWhole: func(line string) bool { return namesInHostsLine(line) != nil },
}

var (
	// plainLabel is a host with no dot, and neither a key nor a hash.
	plainLabel = regexp.MustCompile(`^\D[^.]{0,30}$`)
	errNoHost  = errors.New("not a host; mend it, or take it out")
)

// ReadHosts reads the files of an option.
func ReadHosts(files string) (Hosts, error) {
	hosts := Hosts{}
	return hosts, sidefile.ReadAll(files, HostFile, hosts.Add)
}

// Add takes an entry of a HostFile.
func (h Hosts) Add(e sidefile.Entry) error {
	names := namesInHostsLine(e.Text)
	if names == nil {
		names = []string{e.Text}
	}
	for _, name := range names {
		host, fit := hostOf(name)
		if fit == sidefile.Misfit {
			return errNoHost
		}
		h[host] = struct{}{}
	}
	return nil
}

// namesInHostsLine returns nil for any other line, such as an address with a note.
func namesInHostsLine(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	fields := strings.Fields(line)
	if len(fields) < 2 {
		return nil
	}
	addr, err := netip.ParseAddr(fields[0])
	isLocalServer := addr.Is4() && addr.IsLoopback() && !strings.HasSuffix(fields[0], ".1")
	isServer := addr.IsGlobalUnicast() || isLocalServer
	hasNote := isServer && fitOfHost(fields[1]) < sidefile.Likely
	if err != nil || hasNote {
		return nil
	}
	return fields[1:]
}

func fitOfHost(cell string) sidefile.Fit {
	_, fit := hostOf(cell)
	return fit
}

func hostOf(cell string) (string, sidefile.Fit) {
	cell, _, _ = strings.Cut(cell, "#")
	cell = strings.TrimSpace(cell)
	if addr, err := netip.ParseAddr(cell); err == nil {
		return addr.String(), sidefile.Sure
	}
	isURL := strings.Contains(cell, "://")
	if !isURL {
		cell = "http://" + strings.TrimLeft(cell, "*.")
	}
	u, err := weburl.Parse(cell)
	switch {
	case err != nil:
		return "", sidefile.Misfit
	case isURL:
		return u.Host, sidefile.Sure
	case u.User != "", row.IsPictureName(u.Host): // an address for mail, or a file's name
		return "", sidefile.Misfit
	case u.Addr.IsValid() && !strings.Contains(cell, u.Host): // a number, which only a URL would make an address
		return "", sidefile.Misfit
	case strings.ContainsAny(u.Host, ".:"):
		return u.Host, sidefile.Sure
	case plainLabel.MatchString(u.Host):
		return u.Host, sidefile.Possible
	}
	return "", sidefile.Misfit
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
