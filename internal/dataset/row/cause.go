package row

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Causes are saved in datasets and matched by scripts: never reword one.
const (
	CauseEmptyURL     = "empty URL"
	CauseInvalidURL   = "invalid URL"
	CauseScheme       = "unsupported URL scheme"
	CauseNoScheme     = "not an HTTP URL"
	CauseNoHost       = "host not found"
	CauseDNSTimeout   = "DNS timed out"
	CauseDNSFailure   = "DNS server failure"
	CauseRefused      = "connection refused"
	CauseUnreachable  = "host unreachable"
	CauseReset        = "connection reset"
	CauseTimeout      = "timed out"
	CauseCertificate  = "certificate not trusted"
	CauseCertExpired  = "certificate expired"
	CauseCertName     = "certificate is for another host"
	CauseHandshake    = "TLS handshake failed"
	CauseBadResponse  = "invalid HTTP response"
	CauseBadEncoding  = "invalid content encoding"
	CauseCut          = "body cut short"
	CausePage         = "web page instead of an image"
	CauseEmptyBody    = "empty response"
	CauseTooLarge     = "download too large"
	CauseRedirects    = "too many redirects"
	CauseBadRedirect  = "invalid redirect"
	CauseOptOut       = "Use of image disallowed by X-Robots-Tag directive"
	CauseTDM          = "Use of image disallowed by tdm-reservation header"
	CauseRobots       = "disallowed by robots.txt"
	CauseRobotsDown   = "robots.txt unavailable"
	CauseBlocked      = "host blocked"
	CauseBlockedURL   = "URL blocked"
	CauseGuard        = "address not allowed"
	CauseHostRefuses  = "host refuses our requests"
	CauseHostSilent   = "host does not answer"
	CauseProxyRefused = "proxy refused the host"
	CauseProxyFailed  = "proxy could not reach the host"
	CauseNoFile       = "file not found"
	CauseForgotten    = "outcome lost with the shard's metadata"
	CauseBadFile      = "file not readable"
	CauseEmptyCell    = "no picture in the cell"
	CauseNoSource     = "source dataset unavailable"
	CausePutOff       = "put off for a slow host"
)

// The causes of rows that were downloaded.
const (
	CauseHashMismatch = "hash mismatch"
	CauseBlockedHash  = "blocked by hash"
	CauseDecode       = "Image decoding error"
	CauseEncode       = "Image encoding error"
	CauseSmall        = "image too small"
	CauseArea         = "image area too large"
	CauseAspect       = "aspect ratio too large"
	CausePixels       = "image has too many pixels"
	CauseOutputPixels = "resized image too large"
	CauseScans        = "image has too many scans"
	CauseBox          = "invalid bounding box"
	CauseBoxRange     = "invalid bounding box: not x_min y_min x_max y_max in fractions from 0 to 1"
	CauseNoMemory     = "not enough memory for the image"
	CauseOutOfMemory  = "worker ran out of memory on the image"
	CauseKilledWorker = "image killed the worker"
	CauseTooSlow      = "image took too long to process"
)

// UnreadFormat is the cause for a sound kind of picture that has no decoder here. The name
// must be one of a fixed few, and never come from the file.
func UnreadFormat(name string) string { return "unsupported image format: " + name }

// ErrHung ends a worker that has failed a row with CauseTooSlow and cannot get
// back the thread. A new process can go on at once.
var ErrHung = errors.New("the worker stopped to get rid of a picture that hangs; run it again to go on")

const (
	httpErrorPrefix   = "HTTP Error "
	unconfirmedSuffix = " (unconfirmed)"
)

// Unconfirmed marks a cause that is final as a rule, but may this time have come
// from an outage or from a host's limits. A retry asks such a row again.
func Unconfirmed(cause string) string { return cause + unconfirmedSuffix }

// HTTPCause uses the standard phrase, since a server's own may hold anything.
func HTTPCause(status int) string {
	phrase := http.StatusText(status)
	if phrase == "" {
		phrase = "Unknown"
	}
	return httpErrorPrefix + strconv.Itoa(status) + ": " + phrase
}

// BoxCause returns why a box fails its row, or "": better no picture than an unblurred one.
// A box is x_min, y_min, x_max and y_max, in fractions of the picture.
func BoxCause(box []float64) string {
	// A detector may put a face at the edge partly outside. Pixels and percentages go further.
	const overshoot = 0.5
	if len(box) != 4 || slices.ContainsFunc(box, math.IsNaN) {
		return CauseBox
	}
	isFractions := slices.Min(box) >= -overshoot && slices.Max(box) <= 1+overshoot
	coversSome := max(box[0], 0) < min(box[2], 1) && max(box[1], 0) < min(box[3], 1)
	if !isFractions || !coversSome {
		return CauseBoxRange
	}
	return ""
}

// The causes of rows that the remove command took out.
const (
	CauseRemovedKey       = removedPrefix + "by key"
	CauseRemovedURL       = removedPrefix + "by URL"
	CauseRemovedHost      = removedPrefix + "by host"
	CauseRemovedHash      = removedPrefix + "by hash"
	CauseRemovedWhere     = removedPrefix + "by condition"
	CauseRemovedRepeat    = removedPrefix + "as a repeated picture"
	CauseRemovedDuplicate = removedPrefix + "as a duplicate"
	// CauseRemovedSimilar is for a picture that looks like one of --similar_to.
	CauseRemovedSimilar = removedPrefix + "as similar to a given picture"
	// CauseRemovedSample is for the other rows of a grouped sample.
	CauseRemovedSample = removedPrefix + "with its sample"
	// CauseRemovedBefore is for a new row with the URL or the picture of a removed one.
	CauseRemovedBefore = removedPrefix + "before, under another key"
)

const (
	removedPrefix  = "removed "
	scrubbedSuffix = " (scrubbed)"
)

// IsRemoved reports whether a cause is one of those. Such a row is never fetched again.
func IsRemoved(cause string) bool { return strings.HasPrefix(cause, removedPrefix) }

// Scrubbed marks a removed row to be written with nothing but its key, status and cause.
func Scrubbed(cause string) string { return strings.TrimSuffix(cause, scrubbedSuffix) + scrubbedSuffix }

// IsScrubbed reports whether a cause came from Scrubbed.
func IsScrubbed(cause string) bool {
	return IsRemoved(cause) && strings.HasSuffix(cause, scrubbedSuffix)
}

// Removed returns o as a failed row, without its picture.
func Removed(o Outcome, cause string) Outcome {
	if IsScrubbed(o.Error) {
		return o
	}
	o.Status = FailedToDownload
	o.Error = cause
	o.Image = nil
	return o
}
