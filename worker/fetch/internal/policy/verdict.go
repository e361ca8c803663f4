package policy

import (
	"slices"
)

// slowestMemory is about how many pictures Policy.slowest covers.
const slowestMemory = 256

// Ended takes in a request that has ended. After a Redirect or Deferred the row is
// the caller's, until Add or Withdraw.
func (p *Policy) Ended(t *Try, now Time) {
	p.release(t, now)
	r := t.Row
	p.guard.passed = p.guard.passed || t.Kind != Forbidden
	if t.Kind != Ours {
		r.stuck = 0
	}
	switch t.Kind {
	case Deferred:
	case Ours:
		p.postponeRequest(t)
	case Done:
		p.end(t)
	case Redirect:
		r.At = t.Next
		r.Redirects++
		r.spent = t.Spent
		if r.origin == nil && t.Next.URL.Origin != t.host.url.Origin {
			r.origin = t.host
			r.origin.redirected++
		}
	case Picture, Unwanted:
		p.slowest = max(t.Spent, p.slowest-p.slowest/slowestMemory)
		p.succeeded(t)
	case Forbidden:
		p.forbidden(t)
	default:
		p.failed(t)
	}
}

func (p *Policy) succeeded(t *Try) {
	path := t.path()
	if h := t.Row.origin; h != nil {
		h.window.Timed(t.Spent, true)
		h.window.Answered(p.now, h.active+h.redirected)
		for _, s := range [...]*scope{&h.scope, h.address, h.way} {
			if s != nil && !slices.Contains(path, s) {
				path = append(path, s)
			}
		}
	}
	for _, s := range path {
		p.credit(s, t)
	}
	if last := t.Row.last; last != nil {
		wasStale := last.Addrs != nil && last.host == t.host && !t.host.prefers(last)
		last.counted = last.counted || wasStale
		p.recovered(last)
	}
	p.end(t)
}

func (p *Policy) failed(t *Try) {
	r, last := t.Row, t.Row.last
	if !r.suggested {
		t.way.side.note(t)
	}
	if r.IsControl() {
		p.end(t)
		return
	}
	p.settle(r)
	r.last = t
	r.failures++
	r.waited += t.RetryAfter
	t.repeats = 1
	if last != nil && last.Cause == t.Cause && !last.void {
		t.repeats += last.repeats
		last.sample.failedAgain(last)
	}
	// A row that fails once more is news only if rows like it mostly work then.
	p.charge(t, last == nil || last.mostlyPasses())
	p.heedRetryAfter(t)
	p.judge(t)
}

// judge sends a failure round again, or has its sample hold it.
func (p *Policy) judge(t *Try) {
	r, m := t.Row, t.sample
	hasRetry := p.mayAsk(t) && !t.Kind.isFinal() && !t.Hopeless && r.retries < p.Retries
	ours := t.way.breaker.outage
	retryWillTell := hasRetry && !ours.sure
	switch {
	case ours.voids(t) && !retryWillTell, m.scope != t.way && m.scope.breaker.outage.voids(t):
		p.void(t)
	case hasRetry, p.mayAsk(t) && m.passes(t):
		r.retries++
		p.again(t, p.backoff(t))
	default:
		m.held = append(m.held, t)
		t.way.side.wanted = max(t.way.side.wanted, t.provenBy)
		p.watch(m.scope)
	}
}

// conclude ends a failure that its sample has let go.
func (p *Policy) conclude(t *Try) {
	s := p.blame(t)
	hasGrownBusy := s.side == nil && t.sample.scope.side != nil
	if hasGrownBusy {
		t.sample = s.sampleOf(t)
	}
	if hasGrownBusy || t.way.breaker.outage.voids(t) {
		p.judge(t)
		return
	}
	p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal() && p.mayNotBeOwn(t)})
}

// mayNotBeOwn reports whether a failure that looks final is in doubt all the same.
func (p *Policy) mayNotBeOwn(t *Try) bool {
	h, m, s := t.origin, t.sample, t.sample.scope
	wayUnproven := t.way.proven < t.provenBy && p.hasMuchAtStake(t.way)
	limits := h.limitsWith(t) || h.address.limitsWith(t) || s.limitsWith(t)
	isLast := s.side == nil && s.proven < t.ended // no picture followed, so it may be a ban's
	neverWorked := h.pictures == 0 && h.streak >= shortStreak
	switch {
	case wayUnproven, limits, isLast && s.outlasted:
		return true
	case t.Kind == Gone: // few ban with it, so it takes more
		banMayLast := p.Again && h.streak > lightLoad
		othersMayBeBanned := p.shared() && h.streak > hopelessStreak
		mayBeBan := banMayLast || othersMayBeBanned
		return h.pictures == 0 && mayBeBan
	case m.isUnexplained(), isLast && s.pictures > 0 && !s.breaker.isCalm():
		return true
	case t.Kind == Page:
		banMayLast := p.Again && h.pictures == 0
		othersMayBeBanned := p.shared() && neverWorked
		return banMayLast || othersMayBeBanned
	case t.Kind == Denied: // how many hosts answer to load, which may be that of other workers
		mostlyFails := s.host == nil || 2*h.pictures < h.requests
		byOthers := p.shared() && mostlyFails
		hadNoLook := isLast && m.missed == 0
		return byOthers || neverWorked || t.RetryAfter > 0 || hadNoLook
	}
	return false
}

// end makes a try its row's last.
func (p *Policy) end(t *Try) { p.finish(Verdict{Row: t.Row, Try: t}) }

// endUnconfirmed does so with a failure that was never judged.
func (p *Policy) endUnconfirmed(t *Try) {
	p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal()})
}

func (p *Policy) finish(v Verdict) {
	r, h := v.Row, v.Row.lookupOf
	p.forget(r)
	switch {
	case r.IsControl():
		if !v.Try.Kind.isSuccess() && !r.suggested {
			r.controlOf.side.failed++
		}
	case h == nil:
		p.out.Verdicts = append(p.out.Verdicts, v)
	case v.Try.Kind == Picture:
		p.setAddresses(h, v.Try.Found)
	default:
		h.missing = new(v)
		h.lookedUp = p.now
		h.suspect = false
	}
}
