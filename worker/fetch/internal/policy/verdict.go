package policy

import (
	"slices"
	"time"
)

const (
	// mostFailures ends every row, whatever was to blame, unless the user gave more retries.
	mostFailures = 16
	// mostVoids bounds the outages that a row may meet, since it may be their cause.
	mostVoids = 5
	// mostDoublings bounds the wait before a retry.
	mostDoublings = 2
	// slowestMemory is about how many pictures Policy.slowest covers.
	slowestMemory = 256
)

// Ended takes in a request that has ended. After a Redirect or Deferred the row is
// the caller's, until Continue or Withdraw.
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
		p.finish(Verdict{Row: r, Try: t})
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
	p.finish(Verdict{Row: t.Row, Try: t})
}

func (p *Policy) failed(t *Try) {
	r, last := t.Row, t.Row.last
	if !r.suggested {
		t.way.side.note(t)
	}
	if r.IsControl() {
		p.finish(Verdict{Row: r, Try: t})
		return
	}
	p.settle(r)
	r.last = t
	r.failures++
	r.waited += t.RetryAfter
	t.alike = 1
	if last != nil && last.Cause == t.Cause && !last.void {
		t.alike += last.alike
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
	switch {
	case ours.voids(t) && (ours.sure || !hasRetry), m.scope != t.way && m.scope.breaker.outage.voids(t):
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

// mayAsk reports whether a row may be asked once more.
func (p *Policy) mayAsk(t *Try) bool {
	patient := t.RetryAfter <= longestWait*p.Timeout && t.Row.waited <= 2*longestWait*p.Timeout
	return patient && t.Row.failures < mostFailures+p.Retries && t.Row.voids <= mostVoids
}

// backoff doubles from half a beat, with jitter. A row that timed out has waited enough.
func (p *Policy) backoff(t *Try) time.Duration {
	if t.TimedOut {
		return 0
	}
	wait := p.beat() / 2 << min(t.alike-1, mostDoublings)
	return max(wait/2+time.Duration(p.random.Int64N(int64(wait)+1)), t.RetryAfter)
}

// again asks a row once more, from the URL in the list: a redirect may have been part of the failure.
func (p *Policy) again(t *Try, wait time.Duration) {
	r := t.Row
	r.At = r.first
	r.Redirects = 0
	r.spent = 0
	p.delayed.Add(r, p.now+wait)
}

// void takes back a failure from a time when nothing worked.
func (p *Policy) void(t *Try) {
	t.Row.voids++
	if p.mayAsk(t) {
		p.startOver(t)
	} else {
		p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal()})
	}
}

// startOver gives a row all its tries back. If our own side was out, DNS may have led it to a login page.
func (p *Policy) startOver(t *Try) {
	t.void = true
	t.Row.retries = 0
	wasOut := t.way.breaker.isOpen() || t.way.breaker.outage.explains(t)
	if wasOut && t.Kind != Silence {
		t.host.suspect = true
	}
	p.again(t, 0)
}

// heedRetryAfter pauses a host that asks for it, unless its rows have shown that it speaks of single URLs.
func (p *Policy) heedRetryAfter(t *Try) {
	wait, published := t.RetryAfter, t.address != nil && t.address.quota != nil
	switch tooLong := wait > longestWait*p.Timeout; {
	case wait == 0:
	case published && tooLong:
		p.leave(t.address, t)
	case published:
		t.address.notBefore = max(t.address.notBefore, p.now+wait)
	case !tooLong && !t.host.find(t.Cause).isDead():
		t.host.notBefore = max(t.host.notBefore, p.now+wait)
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
	neverWorked := h.pictures == 0 && h.run >= shortRun
	switch {
	case wayUnproven, limits, isLast && s.outlasted:
		return true
	case t.Kind == Gone: // few ban with it, so it takes more
		return h.pictures == 0 && ((p.Again && h.run > lightLoad) || (p.shared() && h.run > hopeless))
	case m.isUnexplained(), isLast && s.pictures > 0 && !s.breaker.isCalm():
		return true
	case t.Kind == Page:
		return (p.Again && h.pictures == 0) || (neverWorked && p.shared())
	case t.Kind == Denied: // how many hosts answer to load, which may be that of other workers
		byOthers := p.shared() && (s.host == nil || 2*h.pictures < h.requests)
		return byOthers || neverWorked || t.RetryAfter > 0 || (isLast && m.missed == 0)
	}
	return false
}

func (p *Policy) finish(v Verdict) {
	r, h := v.Row, v.Row.lookupOf
	p.forget(r)
	switch {
	case r.IsControl():
		if v.Try.Kind > Unwanted && !r.suggested {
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
