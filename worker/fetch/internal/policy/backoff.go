package policy

import "time"

const (
	// mostFailures ends every row, whatever was to blame, unless the user gave more retries.
	mostFailures = 16
	// mostVoids bounds the outages that a row may meet, since it may be their cause.
	mostVoids = 5
	// mostDoublings bounds a row's backoff.
	mostDoublings = 2
	// These bound that of a breaker's probes, in beats. Asking prolongs only a ban.
	longestBackoff    = 16
	longestBanBackoff = 64
	// In timeouts, the longest Retry-After that we sit out (a minute, as quotas ask), and the most of them for one row.
	longestWait      = 6
	longestTotalWait = 2 * longestWait
)

// firstBackoff comes before a row's first retry, its second look, and a breaker's first probes.
func (s *Settings) firstBackoff() time.Duration { return s.beat() / 2 }

// backOffProbes doubles the time until a breaker's next round.
func (p *Policy) backOffProbes(b *breaker, failure *Try) {
	longest := longestBackoff * p.beat()
	if failure.Answered || b.givenUp {
		longest = longestBanBackoff * p.beat()
	}
	b.backoff = min(2*b.backoff, longest)
	b.nextRound = p.now + b.backoff
}

// asksTooMuch reports whether a failure's Retry-After is too long to sit out.
func (p *Policy) asksTooMuch(t *Try) bool { return t.RetryAfter > longestWait*p.Timeout }

// heedRetryAfter pauses a host that asks for it, unless its rows have shown that it speaks of single URLs.
func (p *Policy) heedRetryAfter(t *Try) {
	wait, published := t.RetryAfter, t.address.isWikimedia()
	switch tooLong := p.asksTooMuch(t); {
	case wait == 0:
	case published && tooLong:
		p.stayAway(t.address, t)
	case published:
		t.address.notBefore = max(t.address.notBefore, p.now+wait)
	case !tooLong && !t.host.find(t.Cause).isDead():
		t.host.notBefore = max(t.host.notBefore, p.now+wait)
	}
}

// mayAsk reports whether a row may be asked once more.
func (p *Policy) mayAsk(t *Try) bool {
	patient := !p.asksTooMuch(t) && t.Row.waited <= longestTotalWait*p.Timeout
	return patient && t.Row.failures < mostFailures+p.Retries && t.Row.voids <= mostVoids
}

// backoff is a row's. It doubles, with jitter. A row that timed out has waited enough.
func (p *Policy) backoff(t *Try) time.Duration {
	if t.TimedOut {
		return 0
	}
	wait := p.firstBackoff() << min(t.repeats-1, mostDoublings)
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
		p.endUnconfirmed(t)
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
