package fetch

import (
	"net/http"
	"strconv"
	"strings"
)

// Failure says why a row has no picture.
type Failure struct {
	// Cause is short and stable, and names no URL or address.
	Cause string
	// The rest describes the last response, if there was one.
	Status                int
	FinalURL, ContentType string
}

// Error returns the cause.
func (f *Failure) Error() string { return f.Cause }

// Causes are saved in datasets and matched by scripts: never reword one.
const (
	causeEmptyURL     = "empty URL"
	causeInvalidURL   = "invalid URL"
	causeScheme       = "unsupported URL scheme"
	causeNoScheme     = "not an HTTP URL"
	causeNoHost       = "host not found"
	causeDNSTimeout   = "DNS timed out"
	causeDNSFailure   = "DNS server failure"
	causeRefused      = "connection refused"
	causeUnreachable  = "host unreachable"
	causeReset        = "connection reset"
	causeTimeout      = "timed out"
	causeCertificate  = "certificate not trusted"
	causeCertExpired  = "certificate expired"
	causeCertName     = "certificate is for another host"
	causeHandshake    = "TLS handshake failed"
	causeBadResponse  = "invalid HTTP response"
	causeBadEncoding  = "invalid content encoding"
	causeCut          = "body cut short"
	causeTooLarge     = "download too large"
	causeRedirects    = "too many redirects"
	causeBadRedirect  = "invalid redirect"
	causeOptOut       = "Use of image disallowed by X-Robots-Tag directive"
	causeRobots       = "disallowed by robots.txt"
	causeRobotsDown   = "robots.txt unavailable"
	causeBlocked      = "host blocked"
	causeGuard        = "address not allowed"
	causeHostRefuses  = "host refuses our requests"
	causeHostSilent   = "host does not answer"
	causeProxyRefused = "proxy refused the host"
	causeProxyFailed  = "proxy could not reach the host"
	causeNoFile       = "file not found"
	causeBadFile      = "file not readable"

	httpErrorPrefix = "HTTP Error "
)

// httpCause uses the standard phrase, since a server's own may hold anything.
func httpCause(status int) string {
	phrase := http.StatusText(status)
	if phrase == "" {
		phrase = "Unknown"
	}
	return httpErrorPrefix + strconv.Itoa(status) + ": " + phrase
}

// Kind says whose doing a failure is.
type Kind int

// The kinds of failure.
const (
	Dead    Kind = iota // the link or its server is broken
	Refused             // the site, or the user's own block list, says no
	Ours                // our limits, options or network may be to blame
	Other
)

// Explanation says what a cause means for the user.
type Explanation struct {
	Kind      Kind
	Retryable bool   // a later pass may well succeed
	Hint      string // the flag that would help, if any
}

// Explain interprets a Failure's cause, or an error message of the Python
// img2dataset. Any other text is of kind Other and not retryable.
func Explain(cause string) Explanation {
	if rest, ok := strings.CutPrefix(cause, httpErrorPrefix); ok {
		digits, _, _ := strings.Cut(rest, ":")
		if status, err := strconv.Atoi(digits); err == nil {
			return explainStatus(status)
		}
	}
	if explanation, ok := explainOwn(cause); ok {
		return explanation
	}
	return explainPython(cause)
}

func explainOwn(cause string) (Explanation, bool) {
	switch cause {
	case causeEmptyURL, causeInvalidURL, causeScheme, causeNoHost, causeHandshake, causeBadResponse,
		causeBadEncoding, causeRedirects, causeBadRedirect, causeNoFile:
		return Explanation{Kind: Dead}, true
	case causeNoScheme:
		return Explanation{Kind: Dead, Hint: "--allow_local_files"}, true
	case causeRefused, causeUnreachable, causeReset, causeCut, causeRobotsDown, causeProxyFailed:
		return Explanation{Kind: Dead, Retryable: true}, true
	case causeHostSilent:
		return Explanation{Kind: Dead, Retryable: true, Hint: "--timeout"}, true
	case causeCertificate, causeCertExpired, causeCertName:
		return Explanation{Kind: Dead, Hint: "--ignore_ssl_certificate"}, true
	case causeDNSFailure, causeDNSTimeout:
		return Explanation{Kind: Ours, Retryable: true, Hint: "--dns recursive"}, true
	case causeTimeout:
		return Explanation{Kind: Ours, Retryable: true, Hint: "--timeout"}, true
	case causeTooLarge:
		return Explanation{Kind: Ours, Hint: "--max_bytes"}, true
	case causeGuard:
		return Explanation{Kind: Ours, Hint: "--allow_addresses"}, true
	case causeBadFile:
		return Explanation{Kind: Ours, Retryable: true}, true
	case causeOptOut, causeRobots, causeBlocked, causeProxyRefused:
		return Explanation{Kind: Refused}, true
	case causeHostRefuses:
		return Explanation{Kind: Refused, Retryable: true, Hint: "--host_rate"}, true
	}
	return Explanation{}, false
}

func explainStatus(status int) Explanation {
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return Explanation{Kind: Refused, Retryable: true, Hint: "--host_rate"}
	case http.StatusUnauthorized:
		return Explanation{Kind: Refused, Hint: "--header"}
	case http.StatusProxyAuthRequired:
		return Explanation{Kind: Ours, Retryable: true}
	case http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotAcceptable, http.StatusUnavailableForLegalReasons:
		return Explanation{Kind: Refused}
	}
	return Explanation{Kind: Dead, Retryable: statusPasses(status)}
}

// statusPasses reports whether a status may be gone a moment later. Those from
// 520 are CDNs' words for a server that did not answer them.
func statusPasses(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return 520 <= status && status <= 524
}

// explainPython knows the texts of Python's socket, ssl and urllib errors. What
// only urllib trips over, such as a space in a URL, is worth our own try.
func explainPython(message string) Explanation {
	again := Explanation{Kind: Ours, Retryable: true}
	like := func(cause string) Explanation {
		explanation, _ := explainOwn(cause)
		return explanation
	}
	for _, rule := range []struct {
		texts       string
		explanation Explanation
	}{
		{"URL can't contain control characters|codec can't encode character", again},
		{"Too many open files|Cannot assign requested address|Network is unreachable|Device or resource busy", again},
		// A flooded resolver makes getaddrinfo say this of live names too.
		{"Name or service not known|No address associated with hostname|nodename nor servname|getaddrinfo failed", Explanation{Kind: Dead, Retryable: true}},
		{"failure in name resolution", like(causeDNSFailure)},
		{"timed out", like(causeTimeout)},
		{"CERTIFICATE_VERIFY_FAILED|doesn't match", like(causeCertificate)},
		{"Connection refused|No route to host|Connection reset|Remote end closed|IncompleteRead|Broken pipe|EOF occurred|Tunnel connection failed", like(causeReset)},
		{"[SSL", Explanation{Kind: Dead, Retryable: true}},
		{"unknown url type|no host given|nonnumeric port|label empty or too long|Invalid IPv6 URL", like(causeInvalidURL)},
	} {
		for text := range strings.SplitSeq(rule.texts, "|") {
			if strings.Contains(message, text) {
				return rule.explanation
			}
		}
	}
	return Explanation{Kind: Other}
}
