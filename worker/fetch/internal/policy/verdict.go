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
		if !p.guard.passed && !r.IsControl() {
			p.guard.held = append(p.guard.held, t)
			return
		}
		t.Kind = Broken // DNS that leads to a login page looks the same
		p.failed(t)
	default:
		p.failed(t)
	}
}

func (p *Policy) succeeded(t *Try) {
	path := t.path()
	if h := t.Row.origin; h != nil {
		h.window.answered(p.now, t.Spent, h.active+h.redirected, p.Timeout)
		for _, s := range [...]*scope{&h.scope, h.address, h.way} {
			if s != nil && !slices.Contains(path, s) {
				p.credit(s, t)
			}
		}
	}
	for _, s := range path {
		p.credit(s, t)
	}
	if last := t.Row.last; last != nil && last.sample != nil {
		last.counted = last.counted || last.Addrs != nil && last.host == t.host && !t.host.prefers(last) // a stale address is no limit
		p.recovered(last)
	}
	p.finish(Verdict{Row: t.Row, Try: t})
}

func (p *Policy) failed(t *Try) {
	r := t.Row
	t.way.side.note(t)
	if r.IsControl() {
		p.finish(Verdict{Row: r, Try: t})
		return
	}
	p.settle(r)
	last := r.last
	r.last = t
	r.failures++
	r.waited += t.RetryAfter
	if last == nil || last.Cause != t.Cause {
		r.alike = 0
	}
	r.alike++
	// A row that fails once more is news only if rows like it mostly work then.
	isNews := last == nil || last.sample.mostlyPasses()
	if r.alike > 1 {
		last.sample.failedAgain()
	}
	if len(t.host.queue) == 0 {
		t.way.side.wanted = max(t.way.side.wanted, t.provenBy)
	}
	s := p.blame(t)
	for _, through := range t.path() {
		if isNews && through != s && through.side == nil {
			through.run++
		}
	}
	if s != nil {
		t.sample = s.sampleOf(t)
		p.charge(s, t, isNews)
	}
	p.heedRetryAfter(t)
	p.judge(t)
}

// judge sends a failure round again, or has it held.
func (p *Policy) judge(t *Try) {
	r := t.Row
	switch {
	case t.way.breaker.voids(t), t.sample != nil && t.sample.scope.breaker.voids(t):
		p.void(t)
	case p.mayAsk(t) && t.sample.passes():
		p.again(t, p.backoff(t))
	case p.mayAsk(t) && !t.Kind.isFinal() && !t.Hopeless && r.retries < p.Retries:
		r.retries++
		p.again(t, p.backoff(t))
	case t.sample != nil:
		t.sample.held = append(t.sample.held, t)
		p.watch(t.sample.scope)
	default:
		t.way.side.held = append(t.way.side.held, t)
	}
}

// mayAsk reports whether a row may be asked once more.
func (p *Policy) mayAsk(t *Try) bool {
	patient := t.RetryAfter <= longestWait*p.Timeout && t.Row.waited <= 2*longestWait*p.Timeout
	return patient && t.Row.failures < mostFailures+p.Retries
}

// backoff doubles from half a beat, with jitter. A row that timed out has waited enough.
func (p *Policy) backoff(t *Try) time.Duration {
	if t.TimedOut {
		return 0
	}
	wait := p.beat() / 2 << min(t.Row.alike-1, mostDoublings)
	return max(wait/2+time.Duration(p.random.Int64N(int64(wait)+1)), t.RetryAfter)
}

// again asks a row once more, from the URL in the list: a redirect may have been part of the failure.
func (p *Policy) again(t *Try, wait time.Duration) {
	r := t.Row
	r.At = r.first
	r.Redirects = 0
	r.spent = 0
	p.delayed.add(r, p.now+wait)
}

// void takes back a failure from a time when nothing worked.
func (p *Policy) void(t *Try) {
	t.Row.voids++
	if !p.mayAsk(t) || t.Row.voids > mostVoids {
		p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal()})
		return
	}
	p.retract(t)
}

// retract has a row start over. If our own side was out, DNS may have led it to a login page.
func (p *Policy) retract(t *Try) {
	t.Row.alike = 0
	t.Row.retries = 0
	wasOut := t.way.breaker.isOpen() || t.way.breaker.out.explains(t)
	t.host.suspect = t.host.suspect || wasOut && t.Kind != Silence
	p.again(t, 0)
}

// heedRetryAfter pauses a host that asks for it, unless its rows have shown that it speaks of single URLs.
func (p *Policy) heedRetryAfter(t *Try) {
	switch wait := t.RetryAfter; {
	case wait == 0:
	case t.address != nil && t.address.quota != nil && wait > longestWait*p.Timeout:
		p.leave(t.address, t)
	case t.address != nil && t.address.quota != nil:
		t.address.notBefore = max(t.address.notBefore, p.now+wait)
	case wait <= longestWait*p.Timeout && !t.host.isDead(t.Cause):
		t.host.notBefore = max(t.host.notBefore, p.now+wait)
	}
}

// conclude acts on a failure that its scope and our own side have passed.
func (p *Policy) conclude(t *Try) {
	s := p.blame(t)
	hasGrownBusy := s != nil && (t.sample == nil || t.sample.scope.side != nil && s.side == nil)
	if hasGrownBusy {
		t.sample = s.sampleOf(t)
	}
	if hasGrownBusy || t.way.breaker.voids(t) {
		p.judge(t)
		return
	}
	p.adviseReferer(t)
	p.finish(Verdict{Row: t.Row, Try: t, Unconfirmed: t.Kind.isFinal() && p.inDoubtAbout(t)})
}

// inDoubtAbout reports whether a failure may not be the row's own. A 403 is how many hosts answer
// to load, which may be that of other workers.
func (p *Policy) inDoubtAbout(t *Try) bool {
	switch {
	case t.unproven, t.host.limitsWith(t), t.address.limitsWith(t), t.sample != nil && t.sample.scope.limitsWith(t):
		return true
	case t.host.earlier && t.host.pictures == 0 && t.host.controls.passed < t.ended: // a ban may have outlasted that run
		return true
	case t.surprise > mostSurprise/2 && t.host.pictures > 0 && (t.Kind != Gone || p.shared()):
		return true
	case t.Kind != Denied:
		return false
	}
	sampled := t.sample != nil && t.sample.scope.host != nil
	return t.RetryAfter > 0 || p.shared() && !sampled || t.host.pictures == 0 && t.host.run >= shortRun
}

func (p *Policy) adviseReferer(t *Try) {
	h := t.host
	if t.Kind == Denied && h.pictures == 0 && h.run > lightLoad && !p.toldReferer {
		p.toldReferer = true
		p.notify(h.name + " answers every row with 403; if the site allows you, it may want to know the page that shows the picture: " +
			"give --header 'Referer: https://" + h.name + "/'")
	}
}

func (p *Policy) finish(v Verdict) {
	r := v.Row
	p.forget(r)
	switch {
	case r.IsControl():
		if v.Try.Kind > Unwanted {
			r.controlOf.controls.failed++
		}
	case r.lookupOf == nil:
		p.out.Verdicts = append(p.out.Verdicts, v)
	case v.Try.Kind == Picture:
		p.setAddresses(r.lookupOf, v.Try.Found)
	default:
		r.lookupOf.missing = new(v)
		r.lookupOf.lookedUp = p.now
		r.lookupOf.suspect = false
	}
}
