// Package policy decides which request starts when, and what becomes of a row
// that failed. Events and the time go in, and decisions come out. It has no
// goroutine, socket or clock, so one seed replays a whole run.
//
// A failure is laid on one scope: its host, the address that names share, DNS or our
// own link (scope.go, blame.go). The same three parts serve every scope:
//
//   - A second look at a sample of its failures tells dead rows from a limit (secondlook.go).
//   - Its limiter rises in steps, and falls by multiplication when rows were refused (limiter.go).
//   - Its breaker opens when far more fails than usual (breaker.go). Rounds of probes
//     then show when it works again (probe.go).
//
// A failed row is asked again after a backoff (backoff.go), or ends with a verdict (verdict.go).
// No failure counts until our own side is shown to work (side.go).
package policy

import (
	"container/list"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
)

// Time is the reading of a steady clock that started long ago, so that 0 can
// stand for never.
type Time = time.Duration

const (
	// Epoch is a fit first reading of such a clock.
	Epoch Time = 10 * 365 * 24 * time.Hour
	never Time = pqueue.Never
)

// Decisions is what the caller must do next. Its slices are the caller's.
type Decisions struct {
	Starts   []*Try    // requests to make; each comes back through Ended
	Lookups  []*Try    // names to resolve; each comes back through Resolved
	Verdicts []Verdict // rows that are finished
	Closes   []any     // idle connections to close, before the Starts
	Notices  []string
	Explore  bool  // URLs from elsewhere in the job are wanted, through Suggest
	Stop     error // trouble on our side has lasted, and the run must end
	Wake     Time  // when Decide has more to do even without an event, or 0
}

// Room is what the machine has to spare.
type Room struct {
	Requests int  // how many may be open, for the memory that their bodies need
	LinkBusy bool // the user's cap on bandwidth is reached
}

// Policy is the state of one worker's fetching. It is not safe for concurrent use.
// Call Decide after each event or batch of events, at Decisions.Wake, and after each Tick.
type Policy struct {
	Settings
	// Outside is the new rows that wait with the caller, who counts them in. Add, Forbid and Withdraw count them out.
	Outside int

	now    Time
	random *rand.Rand
	out    Decisions
	room   Room

	rows, finished    int // not done, and done
	runnable          int // rows that can start soon
	inFlight, lookups int
	mayWait           int // the rows that may wait before the next tick
	draining          bool
	slowest           time.Duration // the longest recent wait for a picture's head

	hosts      map[weburl.Origin]*host
	hostsKept  int // by the last sweep
	addresses  map[netip.AddrPort]*scope
	wikimedia  *scope               // stands in for the address of its hosts, if its limits are kept
	sides      [wayCount + 1]*scope // the ways, and DNS
	dns        *scope
	watched    []*scope // those with an open breaker or held failures
	gated      []*scope // those with a queue
	backlogged []*scope // those whose rows pile up

	ready, sleeping pqueue.Queue[*host] // by their first rows, and by the time to wake
	changed         []*host
	delayed         pqueue.Queue[*Row] // by the time that they are due
	idle            list.List          // of *idleConn, the oldest first
	pace            limit.Pacer        // to the user's cap

	share                  share // of the job's caps
	census                 census.Census
	reports, countedReport int // the numbers of the latest, and of the one that the census has

	guard       guardWatch
	postponed   postponed
	toldReferer bool
}

// New returns a Policy whose choices follow from the seed.
func New(settings Settings, seed uint64) *Policy {
	settings.Workers = max(settings.Workers, 1)
	p := &Policy{
		Settings:  settings,
		random:    rand.New(rand.NewPCG(seed, 0)),
		hosts:     map[weburl.Origin]*host{},
		addresses: map[netip.AddrPort]*scope{},
		mayWait:   settings.backlog(),
	}
	for i, name := range [...]string{"the network", "the proxy", "the proxy", "DNS"} {
		p.sides[i] = &scope{name: name, side: &side{}, window: settings.linkWindow()}
	}
	if settings.Wikimedia {
		p.wikimedia = &scope{name: "Wikimedia", quota: &quota{}, window: limit.FixedWindow(wikimediaRequests)}
		p.expect(p.wikimedia)
	}
	p.dns = p.sides[wayCount]
	p.dns.window = p.sharedWindow()
	return p
}

// Add takes in a row from Outside, or takes back one that Ended left with the caller.
func (p *Policy) Add(r *Row, now Time) {
	p.now = now
	if !r.IsNew() {
		p.enqueue(r)
		return
	}
	p.Outside--
	p.rows++
	r.first = r.At
	r.added = now
	p.admit(r)
}

// Withdraw forgets such a row.
func (p *Policy) Withdraw(r *Row) {
	if r.IsNew() {
		p.Outside--
	} else {
		p.forget(r)
	}
}

// Abandon takes in a request that the caller cut short, and forgets its row.
func (p *Policy) Abandon(t *Try, now Time) {
	p.release(t, now)
	p.forget(t.Row)
}

// Cancel forgets the waiting rows that are no longer wanted, and returns them.
// Rows with an open request are not among them: those end through Abandon.
func (p *Policy) Cancel(unwanted func(*Row) bool) []*Row {
	isUnwanted := func(r *Row) bool { return !r.isOurs() && unwanted(r) }
	cancelled := p.delayed.Extract(isUnwanted)
	for _, h := range p.hosts {
		cancelled = append(cancelled, h.queue.Extract(isUnwanted)...)
		p.touch(h)
	}
	holdsUnwanted := func(t *Try) bool { return isUnwanted(t.Row) }
	tries := pqueue.Extract(&p.guard.held, holdsUnwanted)
	for _, s := range p.watched {
		tries = append(tries, s.takeHeld(holdsUnwanted)...)
	}
	for _, t := range tries {
		cancelled = append(cancelled, t.Row)
	}
	for _, r := range cancelled {
		p.forget(r)
	}
	return cancelled
}

// SetDraining says whether no more rows are coming for now, so that nothing is
// held back for what later ones may show.
func (p *Policy) SetDraining(draining bool) {
	if draining && !p.draining {
		for _, h := range p.sleeping {
			p.touch(h)
		}
	}
	p.draining = draining
}

// Decide returns all that follows from the events so far.
func (p *Policy) Decide(now Time, room Room) Decisions {
	p.now = now
	p.room = room
	for p.delayed.First() <= now {
		p.enqueue(p.delayed.Take(0))
	}
	for p.sleeping.First() <= now {
		p.touch(p.sleeping[0])
		p.sleeping[0].leaveQueue()
	}
	p.dispatch()
	out := p.out
	p.out = Decisions{}
	out.Wake = p.nextWake()
	return out
}

// Tick does what depends on time passing rather than on an event. Call it every
// TickInterval, with the number of requests that are in their bodies.
func (p *Policy) Tick(now Time, reading int) {
	p.now = now
	p.mayWait = p.waiting() + p.backlog()
	p.trimIdle(p.maxIdle())
	p.forgetHosts()
	p.reviewGuard()
	p.reviewBacklogs()
	for _, s := range p.gated {
		isOurLink := s.side != nil && reading > s.active/2
		if s.active >= s.window.Limit() && !isOurLink {
			s.window.Widen(now, p.beat(), s.window.Most)
		}
	}
	for i := 0; i < len(p.watched); i++ { // a review may add more
		p.review(p.watched[i])
	}
	p.watched = slices.DeleteFunc(p.watched, func(s *scope) bool {
		s.watched = s.breaker.isOpen() || s.held() > 0
		return !s.watched
	})
	for _, s := range p.sides {
		p.reviewSide(s, reading)
	}
}

// Close gives up every idle connection, and returns what is left of the decisions.
// It starts nothing, and only Cancel and Abandon may come between two calls.
func (p *Policy) Close() Decisions {
	p.trimIdle(0)
	out := Decisions{Verdicts: p.out.Verdicts, Closes: p.out.Closes}
	p.out = Decisions{}
	return out
}

func all[T any](T) bool { return true }

func (p *Policy) notify(message string) { p.out.Notices = append(p.out.Notices, message) }
