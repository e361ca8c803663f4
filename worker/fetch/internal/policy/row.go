package policy

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/line"
)

// A Target is a URL to ask. It never changes, so rows and controls share it.
type Target struct {
	URL       weburl.URL // with no host for a local file
	Local     bool       // the row named loopback itself, and so did each redirect
	Anonymous bool       // it is not the row's own host, so credentials stay behind
}

// A Row is a row of the list on its way, or one of our own: a lookup or a control. At any
// time it is in one place: a line, a try, a scope's held failures, or with the caller.
type Row struct {
	Data      any     // the caller's; nil in our own
	At        *Target // after the redirects so far
	Redirects int
	// MayWait says that the caller takes it back while its host has no room, and Waited that it has done so.
	MayWait, Waited bool

	line.Ticket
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

// IsControl reports whether the row only asks if a URL still works, so that the start of its body will do.
func (r *Row) IsControl() bool { return r.controlOf != nil }

func (r *Row) isOurs() bool { return r.IsControl() || r.lookupOf != nil }

// isProbe reports whether the row goes first, and past breakers and windows.
func (r *Row) isProbe() bool { return r.IsControl() || r.lookOf != nil }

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
