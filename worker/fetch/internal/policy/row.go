package policy

import (
	"net/netip"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

// A Target is a URL to ask. It never changes, so rows and controls share it.
type Target struct {
	URL       weburl.URL // with no host for a local file
	Local     bool       // the row named loopback itself, and so did each redirect
	Anonymous bool       // it is not the row's own host, so credentials stay behind
}

// A Row is a row of the list on its way, or one of our own: a lookup or a control. At any
// time it is in one place: a queue, a try, a scope's held failures, or with the caller.
type Row struct {
	Data      any     // the caller's; nil in our own
	At        *Target // after the redirects so far
	Redirects int
	// MayWait says that the caller takes it back while its host has no room, and Waited that it has done so.
	MayWait, Waited bool
	Shard           int // of one that may wait

	pqueue.Handle
	first  *Target
	origin *host         // that redirected it to another, and keeps its place meanwhile
	spent  time.Duration // on the redirects so far
	added  Time

	lookupOf  *host
	controlOf *scope
	suggested bool    // as a control, it is not known to work, so its failure says nothing
	lookOf    *sample // while it is asked for a second look

	last     *Try // its latest failure
	failures int
	retries  int           // of the user's
	voids    int           // failures that did not count
	voidedBy Time          // the opening of the breaker that last did so
	waited   time.Duration // for Retry-After, in all
	stuck    Time          // since when trouble on this machine has kept it from starting
}

// First returns the row's URL before any redirect.
func (r *Row) First() *Target { return r.first }

// IsNew reports whether the row has yet to be added.
func (r *Row) IsNew() bool { return r.first == nil }

// IsControl reports whether the row only asks if a URL still works, so that the start of its body will do.
func (r *Row) IsControl() bool { return r.controlOf != nil }

func (r *Row) isOurs() bool { return r.IsControl() || r.lookupOf != nil }

// goesFirst reports whether the row is a control or a second look. Those also pass breakers and windows.
func (r *Row) goesFirst() bool { return r.IsControl() || r.lookOf != nil }

// settle frees what a row holds until the last of its redirects has ended.
func (p *Policy) settle(r *Row) {
	if r.origin != nil {
		r.origin.redirected--
		p.touch(r.origin)
		r.origin = nil
	}
	if r.lookOf != nil {
		r.lookOf.looking--
		r.lookOf = nil
	}
}

// forget is the last step of any row.
func (p *Policy) forget(r *Row) {
	p.settle(r)
	switch {
	case r.IsControl():
		r.controlOf.side.asking--
	case r.lookupOf != nil:
		r.lookupOf.lookup = nil
		p.touch(r.lookupOf)
	default:
		p.rows--
		p.finished++
	}
}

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

func (k Kind) isSuccess() bool { return k <= Unwanted }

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

	// Of a lookup, whose Target has no host if only Check is asked:
	Fresh   bool // no cache may answer
	Check   bool // if it fails, ask whether DNS answers at all; if not, the kind is Ours
	ToProxy bool // the name is a proxy's

	host, origin   *host
	address, way   *scope
	started, ended Time
	provenBy       Time // a picture that starts by then shows that the way worked
	dials          bool

	sample  *sample // that it is part of, as a failure
	excess  float64 // of that sample's scope
	counted bool    // by its limiter
	repeats int     // how many of its row's failures in a row, up to it, had its cause
	void    bool    // it does not count
}

// A Verdict ends a row.
type Verdict struct {
	Row *Row
	// Try is the row's last. If Unasked, it is the failure of another row, for which the host was given up.
	Try     *Try
	Unasked bool
	// Unconfirmed says that the failure looks final, but was not shown to be the row's own.
	Unconfirmed bool
	// Later, if set, has no room for the row, which goes back to the caller. There is no Try.
	Later *parking.Host
}
