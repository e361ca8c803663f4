package policy

import (
	"net/netip"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

// Kind is how a try ended.
type Kind uint8

// The kinds. Those from Gone to Silence are failures that need a verdict.
const (
	Picture  Kind = iota + 1 // or addresses, for a lookup
	Unwanted                 // a picture is there, but too large or opted out
	Done                     // the row ends, and that shows nothing about the web
	Redirect                 // to Outcome.Next

	Gone    // 404 or 410
	Page    // a web page or nothing, in place of a picture
	Broken  // any other answer that will not change, such as a bad certificate or no such name
	Denied  // 403, which may be about the URL or about us
	Busy    // 429 or 503
	Passing // a server's error that may pass
	Silence // no whole answer

	Forbidden // by the address guard
	Deferred  // the caller must first get something, such as a certificate
	Ours      // this machine or its proxy failed, with Outcome.Err
)

// isFinal reports whether a plain retry skips a row that ends so.
func (k Kind) isFinal() bool { return Gone <= k && k <= Denied }

// Outcome is what the caller saw of a try.
type Outcome struct {
	Kind     Kind
	Cause    string // failures with the same one are sampled together
	Err      error  // of kind Ours
	Shortage bool   // of descriptors or ports, which fewer requests would ease
	Data     any    // the caller's

	Next       *Target      // of a redirect
	Found      []netip.Addr // by a lookup
	RetryAfter time.Duration

	Answered bool // a head came
	Contact  bool // at least a packet came back
	NoRoute  bool
	TimedOut bool
	Hopeless bool // if the row is to blame, another try is of no use

	Addr  int           // the index of the last address tried
	Spent time.Duration // until the head came, with earlier redirects
	Bytes int
}

// A Try is one request or one lookup. The caller fills in the Outcome.
type Try struct {
	Outcome
	Row      *Row
	Target   *Target
	HeadWait time.Duration // of a lookup, 0 leaves it to the resolver

	// Of a request:
	Addrs     []netip.Addr // of the host or its proxy, to be tried from FirstAddr on
	FirstAddr int
	Before    time.Duration // how much of HeadWait earlier redirects used
	Conn      any           // an idle connection to use, and afterwards one to keep

	// Of a lookup:
	Name    string // empty if only Check is asked
	Fresh   bool   // no cache may answer
	Check   bool   // if it fails, ask whether DNS answers at all; if not, the kind is Ours
	ToProxy bool   // the name is a proxy's

	host, origin   *host
	address, way   *scope
	started, ended Time
	provenBy       Time // a picture that starts by then shows that the way worked
	dials          bool

	sample   *sample // that it is part of, as a failure
	surprise float64 // of that sample's scope
	counted  bool    // by its limiter
	alike    int     // how many of its row's failures in a row, up to it, had its cause
	void     bool    // it does not count
}

// A Verdict ends a row.
type Verdict struct {
	Row *Row
	// Try is the row's last. If Unasked, it is the failure of another row, for which the host was left alone.
	Try     *Try
	Unasked bool
	// Unconfirmed says that the failure looks final, but was not shown to be the row's own.
	Unconfirmed bool
	// Later, if set, has no room for the row, which goes back to the caller. There is no Try.
	Later *parking.Host
}
