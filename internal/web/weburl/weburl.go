// Package weburl reads URLs as lists and Location headers really have them,
// much as a browser does, and yields what may be sent in a request.
package weburl

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxLength is the longest URL that is read. Few servers take more than 8 KiB.
const maxLength = 64 << 10

// The ways in which text fails to be a URL of the web.
var (
	ErrEmpty    = errors.New("empty URL")
	ErrInvalid  = errors.New("invalid URL")
	ErrScheme   = errors.New("unsupported URL scheme")
	ErrNoScheme = errors.New("URL has no scheme")
)

// Origin is the part of a URL that a connection is made to.
type Origin struct {
	Host string // lower-case ASCII, or an address without brackets
	Port uint16
	TLS  bool
}

// URL is a clean HTTP or HTTPS URL. Host and Target hold only visible ASCII.
type URL struct {
	Origin
	Addr   netip.Addr // valid if Host is an address
	Target string     // path and query
	User   string     // "name:password", still percent-encoded
	// AnyScheme says that it was written as //host/path, and so HTTP will do too.
	AnyScheme bool
}

// Parse cleans an absolute URL, and takes //host/path for HTTPS. Cleaning a clean URL changes nothing.
func Parse(text string) (URL, error) {
	text = Trim(text)
	scheme, rest := cutScheme(text)
	var u URL
	switch {
	case text == "":
		return u, ErrEmpty
	case lacksScheme(text):
		u.TLS = true
		u.AnyScheme = true
	case scheme == "":
		return u, ErrNoScheme
	case strings.EqualFold(scheme, "https"):
		u.TLS = true
	case !strings.EqualFold(scheme, "http"):
		return u, ErrScheme
	}
	if len(text) > maxLength {
		return u, ErrInvalid
	}
	rest = strings.TrimLeft(rest, `/\`)
	end := strings.IndexAny(rest, `/\?#`)
	if end < 0 {
		end = len(rest)
	}
	if !u.setAuthority(rest[:end]) {
		return URL{}, ErrInvalid
	}
	u.Target = cleanTarget(rest[end:])
	return u, nil
}

// lacksScheme reports whether a text has the form //host/path.
func lacksScheme(text string) bool {
	rest, ok := strings.CutPrefix(text, "//")
	host, _, hasPath := strings.Cut(rest, "/")
	return ok && hasPath && host != "" && !strings.Contains(host, " ")
}

// WithoutScheme returns the URL as //host/path, without its credentials.
func (u URL) WithoutScheme() string { return "//" + u.Authority() + u.Target }

// OverHTTP returns an HTTPS URL with the other scheme.
func (u URL) OverHTTP() URL {
	hasUsualPort := u.Port == u.defaultPort()
	u.TLS, u.AnyScheme = false, false
	if hasUsualPort {
		u.Port = u.defaultPort()
	}
	return u
}

// Unescaped returns the URL with & for each &amp; that it has kept from a page's HTML.
func (u URL) Unescaped() URL {
	if strings.Contains(u.Target, "&amp;") {
		u.Target = escapedAmpersand.ReplaceAllString(u.Target, "&")
	}
	return u
}

// escapedAmpersand may have been escaped several times.
var escapedAmpersand = regexp.MustCompile(`&(amp;)+`)

// Trim removes white space, control characters and byte order marks from both
// ends of a row's text.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' || r == '\u00a0' || r == '\ufeff' })
}

// Resolve returns the URL that a reference, such as a Location header, names
// when it is met at u.
func (u URL) Resolve(ref string) (URL, error) {
	ref = Trim(ref)
	if scheme, _ := cutScheme(ref); scheme != "" {
		return Parse(ref)
	}
	path, _, _ := strings.Cut(u.Target, "?")
	switch {
	case len(ref) > maxLength:
		return URL{}, ErrInvalid
	case strings.HasPrefix(ref, "//"):
		return Parse(u.Scheme() + ":" + ref)
	case ref == "" || ref[0] == '#':
		return u, nil
	case ref[0] == '?':
		ref = path + ref
	case ref[0] != '/':
		ref = path[:strings.LastIndexByte(path, '/')+1] + ref
	}
	u.Target = cleanTarget(ref)
	return u, nil
}

// String returns the URL without its credentials.
func (u URL) String() string {
	return u.Scheme() + "://" + u.Authority() + u.Target
}

// Scheme returns "http" or "https".
func (o Origin) Scheme() string {
	if o.TLS {
		return "https"
	}
	return "http"
}

// Authority returns the value of the Host header: the port only if it is unusual.
func (o Origin) Authority() string {
	if o.Port == o.defaultPort() {
		return o.bracketed()
	}
	return o.HostPort()
}

// HostPort returns the host and the port.
func (o Origin) HostPort() string {
	return o.bracketed() + ":" + strconv.Itoa(int(o.Port))
}

func (o Origin) bracketed() string {
	if strings.Contains(o.Host, ":") {
		return "[" + o.Host + "]"
	}
	return o.Host
}

func (o Origin) defaultPort() uint16 {
	if o.TLS {
		return 443
	}
	return 80
}

func cutScheme(text string) (scheme, rest string) {
	for i := range len(text) {
		switch c := text[i]; {
		case 'a' <= c|0x20 && c|0x20 <= 'z':
		case i == 0:
			return "", text
		case isDigit(c), c == '+', c == '-', c == '.':
		case c == ':':
			return text[:i], text[i+1:]
		default:
			return "", text
		}
	}
	return "", text
}

func (u *URL) setAuthority(host string) bool {
	if at := strings.LastIndexByte(host, '@'); at >= 0 {
		u.User = strings.ReplaceAll(escape(host[:at]), "%u", "%25u") // we decode it ourselves
		host = host[at+1:]
	}
	u.Port = u.defaultPort()
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		if digits := host[colon+1:]; digits != "" {
			port, err := strconv.ParseUint(digits, 10, 16)
			if err != nil || port == 0 {
				return false
			}
			u.Port = uint16(port)
		}
		host = host[:colon]
	}
	var ok bool
	u.Host, u.Addr, ok = cleanHost(host)
	return ok
}

func cleanTarget(target string) string {
	target, _, _ = strings.Cut(target, "#")
	end := strings.IndexByte(target, '?')
	if end < 0 {
		end = len(target)
	}
	if path := target[:end]; path == "" || strings.Contains(path, `\`) || strings.Contains(path, "/.") {
		target = withoutDots(strings.ReplaceAll(path, `\`, "/")) + target[end:]
	}
	return escape(target)
}

// withoutDots applies the "." and ".." segments of a path. Unlike path.Clean it
// keeps empty segments, which image proxies depend on.
func withoutDots(path string) string {
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	var kept []string
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// escape percent-encodes only what cannot be sent, so that signed URLs stay valid.
func escape(text string) string {
	const digits = "0123456789ABCDEF"
	var out []byte
	start := 0
	for i := range len(text) {
		c := text[i]
		stray := c == '%' && !startsEscape(text[i+1:])
		if stray || c <= ' ' || c >= 0x7f || c == '"' || c == '<' || c == '>' || c == '`' {
			out = append(append(out, text[start:i]...), '%', digits[c>>4], digits[c&15])
			start = i + 1
		}
	}
	if out == nil {
		return text
	}
	return string(append(out, text[start:]...))
}

// startsEscape reports whether text may follow a percent sign: two hex digits, or
// the u and four that JavaScript's escape() writes and IIS reads.
func startsEscape(text string) bool {
	digits := 2
	if rest, ok := strings.CutPrefix(text, "u"); ok {
		text, digits = rest, 4
	}
	return len(text) >= digits && !slices.ContainsFunc([]byte(text[:digits]), func(c byte) bool { return !isHex(c) })
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isHex(c byte) bool {
	isLetter := 'a' <= c|0x20 && c|0x20 <= 'f'
	return isLetter || isDigit(c)
}
