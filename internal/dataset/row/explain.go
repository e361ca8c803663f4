package row

import (
	"net/http"
	"strconv"
	"strings"
)

// Kind says whose doing a failure is.
type Kind int

// The kinds of failure.
const (
	Dead        Kind = iota // the link or its server is gone
	Refused                 // the site, or the user's own block list, says no
	Ours                    // our limits, options or network may be to blame
	Other                   // the picture is unusable or filtered, or the text is unknown
	Unavailable             // the server, or its name server, had an error or did not answer
)

// Explanation says what a cause means for the user.
type Explanation struct {
	Kind      Kind
	Retryable bool   // a later pass may well succeed
	Hint      string // the flag that would help, if any
}

// Explain interprets a cause, or an error message of the Python
// img2dataset. Any other text is of kind Other and not retryable.
func Explain(cause string) Explanation {
	if plain, ok := strings.CutSuffix(cause, unconfirmedSuffix); ok {
		explanation := Explain(plain)
		explanation.Retryable = true
		return explanation
	}
	if rest, ok := strings.CutPrefix(cause, httpErrorPrefix); ok {
		digits, _, _ := strings.Cut(rest, ":")
		if status, err := strconv.Atoi(digits); err == nil {
			return explainStatus(status)
		}
	}
	switch cause {
	case CauseEmptyURL, CauseInvalidURL, CauseScheme, CauseNoHost, CauseHandshake, CauseBadResponse,
		CauseBadEncoding, CauseRedirects, CauseBadRedirect, CauseNoFile, CausePage, CauseEmptyBody:
		return Explanation{Kind: Dead}
	case CauseNoScheme:
		return Explanation{Kind: Dead, Hint: "--allow_local_files"}
	case CauseRefused, CauseUnreachable, CauseReset, CauseCut, CauseRobotsDown, CauseProxyFailed:
		return Explanation{Kind: Unavailable, Retryable: true}
	case CauseHostSilent, CauseTimeout:
		return Explanation{Kind: Unavailable, Retryable: true, Hint: "--timeout"}
	case CauseCertificate, CauseCertExpired, CauseCertName:
		return Explanation{Kind: Dead, Hint: "--ignore_ssl_certificate"}
	case CauseDNSFailure, CauseDNSTimeout:
		return Explanation{Kind: Unavailable, Retryable: true, Hint: "--dns recursive"}
	case CauseTooLarge:
		return Explanation{Kind: Ours, Hint: "--max_bytes"}
	case CauseGuard:
		return Explanation{Kind: Ours, Hint: "--allow_addresses"}
	case CauseNoMemory, CauseOutOfMemory:
		return Explanation{Kind: Ours, Retryable: true, Hint: "--max_memory"}
	case CauseTooSlow:
		return Explanation{Kind: Ours, Retryable: true, Hint: "--picture_timeout"}
	case CauseBadFile, CauseKilledWorker, CauseNoSource, CauseForgotten, CausePutOff:
		return Explanation{Kind: Ours, Retryable: true}
	case CauseOptOut, CauseTDM, CauseRobots, CauseBlocked, CauseBlockedURL, CauseProxyRefused:
		return Explanation{Kind: Refused}
	case CauseHostRefuses:
		return Explanation{Kind: Refused, Retryable: true, Hint: "--host_rate"}
	}
	return explainPython(cause)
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
	if StatusPasses(status) || status/100 == 5 {
		return Explanation{Kind: Unavailable, Retryable: StatusPasses(status)}
	}
	return Explanation{Kind: Dead}
}

// StatusPasses reports whether a status is transient. Those from
// 520 are CDNs' words for a server that did not answer them.
func StatusPasses(status int) bool {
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
	for _, rule := range []struct {
		texts       string
		explanation Explanation
	}{
		{"URL can't contain control characters|codec can't encode character", again},
		{"Too many open files|Cannot assign requested address|Network is unreachable|Device or resource busy", again},
		// A flooded resolver makes getaddrinfo say this of live names too.
		{"Name or service not known|No address associated with hostname|nodename nor servname|getaddrinfo failed", Explanation{Kind: Dead, Retryable: true}},
		{"failure in name resolution", Explanation{Kind: Ours, Retryable: true, Hint: "--dns recursive"}},
		{"timed out", Explain(CauseTimeout)},
		{"CERTIFICATE_VERIFY_FAILED|doesn't match", Explain(CauseCertificate)},
		{"Connection refused|No route to host|Connection reset|Remote end closed|IncompleteRead|Broken pipe|EOF occurred|Tunnel connection failed", Explain(CauseReset)},
		{"[SSL", Explanation{Kind: Dead, Retryable: true}},
		{"unknown url type|no host given|nonnumeric port|label empty or too long|Invalid IPv6 URL", Explain(CauseInvalidURL)},
	} {
		for text := range strings.SplitSeq(rule.texts, "|") {
			if strings.Contains(message, text) {
				return rule.explanation
			}
		}
	}
	return Explanation{Kind: Other}
}
