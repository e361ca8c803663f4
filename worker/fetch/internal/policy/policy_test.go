package policy

import (
	"strings"
	"testing"
	"time"
)

func TestRowsAreCancelledWhileTheirLookupsWait(t *testing.T) {
	w := newWeb(1)
	w.addCrawl(400, time.Millisecond)
	p, room := New(newJob(w).settings, 1), Room{Requests: 100}
	for row := range w.links {
		p.Outside++
		p.Add(&Row{At: w.target(row)}, Epoch)
	}
	lookups := p.Decide(Epoch, room).Lookups
	if cancelled := p.Cancel(all); len(cancelled) != len(w.links) || len(lookups) == len(w.sites) {
		t.Fatalf("%d rows were cancelled after %d lookups", len(cancelled), len(lookups))
	}
	for _, lookup := range lookups {
		lookup.Outcome = Outcome{Kind: Picture, Found: w.addresses(lookup.Target.URL.Host)}
		p.Resolved(lookup, Epoch)
	}
	if d := p.Decide(Epoch, room); len(d.Starts) > 0 || p.Status(false).Waiting > 0 {
		t.Errorf("%d requests start, %+v", len(d.Starts), p.Status(false))
	}
}

func TestStatusNamesTheHostAndTheReason(t *testing.T) {
	for want, change := range map[string]func(*site){
		"h1.test is paused (403)": func(s *site) { s.limit = &rateLimit{rate: 40, burst: 40, reply: forbidden, ban: 20 * time.Second} },
		"requests/s (429)":        func(s *site) { s.limit = &rateLimit{rate: 40, burst: 40, reply: tooMany} },
		"h1.test asks for":        func(s *site) { s.limit = &rateLimit{rate: 40, burst: 40, reply: tooMany, retryAfter: 5 * time.Second} },
		"h1.test takes":           func(s *site) { s.latency = 3 * time.Second },
	} {
		w := newWeb(1)
		s := w.newSite(10 * time.Millisecond)
		change(s)
		w.addLinks(s, 500, picture)
		j := newJob(w)
		seen := false
		j.eachTick = func(p *Policy) { seen = seen || strings.Contains(p.Status(false).Detail, want) }
		finish(t, j)
		if !seen {
			t.Errorf("the status never said %q", want)
		}
	}
}
