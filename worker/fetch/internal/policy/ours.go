package policy

import (
	"cmp"
	"errors"
	"time"

	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/pqueue"
)

// Some trouble is plainly ours, and needs no control: no descriptors, no proxy, no
// DNS server, or a guard that refuses every row.

const (
	// shortageCut leaves this share of the requests that were open when the machine ran short.
	shortageCut = 0.9
	// A postponed row's backoff grows between these.
	leastPostponed = 2 * TickInterval
	mostPostponed  = time.Second
	// noticeGap is the least time between two notices of such trouble.
	noticeGap = time.Minute
)

// postponed is the latest such trouble.
type postponed struct {
	at, told Time
	what     string // for Status
}

// postpone has a row wait. That never fails it; if it lasts, it stops the run.
func (p *Policy) postpone(t *Try, what string) {
	r := t.Row
	r.stuck = cmp.Or(r.stuck, p.now)
	p.postponed.at = p.now
	p.postponed.what = what
	stuck := p.now - r.stuck
	switch {
	case stuck > p.patience(p.anyWayWorked()):
		p.out.Stop = cmp.Or(p.out.Stop, t.Err)
	case stuck > 0 && p.now-p.postponed.told > noticeGap:
		p.postponed.told = p.now
		p.notify("waiting: " + t.Err.Error())
	}
	p.delayed.Add(r, p.now+min(leastPostponed+stuck, mostPostponed))
}

func (p *Policy) postponeRequest(t *Try) {
	if t.Shortage {
		p.trimIdle(0)
	}
	t.way.window.Cut(float64(p.inFlight) * shortageCut)
	if p.inFlight == 0 { // even one at a time fails
		p.pace.Next = max(p.pace.Next, p.now+leastPostponed)
	}
	p.postpone(t, waitNetwork)
}

// guardWatch holds the rows that the guard refuses, for as long as it has refused
// all: then the option is more likely wrong than the list.
type guardWatch struct {
	passed bool
	held   []*Try
}

// Forbid takes in a new row whose URL the guard refuses.
func (p *Policy) Forbid(r *Row, cause string, now Time) {
	p.Outside--
	p.rows++
	p.guard.held = append(p.guard.held, &Try{Outcome: Outcome{Kind: Forbidden, Cause: cause}, Row: r, ended: now})
}

// forbidden takes in an address that the guard refuses. DNS that leads to a login page looks the same.
func (p *Policy) forbidden(t *Try) {
	if !p.guard.passed && !t.Row.IsControl() {
		p.guard.held = append(p.guard.held, t)
		return
	}
	t.Kind = Broken
	p.failed(t)
}

func (p *Policy) reviewGuard() {
	g := &p.guard
	if len(g.held) == 0 {
		return
	}
	isLast := p.draining && p.rows == len(g.held)
	switch {
	case !g.passed && !isLast && p.now-g.held[0].ended < p.Timeout:
	case !g.passed && len(g.held) >= p.finished && !p.AssumeOnline:
		p.out.Stop = errors.New("every row leads to an address that is not allowed, such as a private one; " +
			"if these servers are yours, give --allow_addresses private, or their CIDR")
	default:
		for _, t := range pqueue.Extract(&g.held, all) {
			p.end(t)
		}
	}
}
