package policy

import (
	"math"
	"time"
)

// This file draws webs and jobs. Rates, delays and shares come from wide ranges, so
// that no constant of the policy can be fitted to them.

// between draws so that each order of magnitude is as likely.
func (w *web) between(least, most float64) float64 {
	return least * math.Pow(most/least, w.random.Float64())
}

func (w *web) secondsBetween(least, most float64) time.Duration {
	return seconds(w.between(least, most))
}

func (w *web) sometimes(oneIn int) bool { return w.random.IntN(oneIn) == 0 }

func (w *web) drawSite() *site {
	s := w.newSite(w.secondsBetween(0.002, 0.6))
	s.size = int(w.between(5e3, 2e5))
	return s
}

func (w *web) drawBadURL() reply {
	return oneOf(w.random, notFound, notFound, loginPage, emptyBody, forbidden, forbidden, tooMany, unavailable, unavailableForAnHour, serverError, hang)
}

// drawLimit returns one that so many rows need some seconds for, or some minutes.
func (w *web) drawLimit(rows int) *rateLimit {
	l := &rateLimit{rate: max(float64(rows)/w.between(3, 100), 2), counted: w.sometimes(4)}
	l.burst = math.Ceil(l.rate * w.between(0.05, 3))
	l.reply = oneOf(w.random, forbidden, forbidden, tooMany, tooMany, unavailable, notFound, loginPage, emptyBody, captcha, serverError, reset, hang)
	if (l.reply == tooMany || l.reply == unavailable) && w.sometimes(3) {
		l.retryAfter = time.Second
	}
	return l
}

// drawCrawl adds many hosts, of which a few have many rows.
func (w *web) drawCrawl(rows int) {
	deadHosts, deadRows := w.between(0.02, 0.3), w.between(0.02, 0.4)
	for rows > 0 {
		s := w.drawSite()
		if w.random.Float64() < deadHosts {
			s.dead = oneOf(w.random, noSuchName, noSuchName, dnsFailure, dnsSilent, refuseConnection, reset, hang, badCertificate, loginPage, forbidden)
		} else if w.sometimes(8) {
			s.redirect = w.drawSite()
		}
		n := min(int(math.Pow(1-w.random.Float64(), -0.8)), rows)
		w.addMixed(s, n, deadRows, w.drawBadURL(), w.drawBadURL(), notFound)
		rows -= n
	}
}

// drawRows adds a site's rows, of which some may be dead.
func (w *web) drawRows(s *site, rows int) {
	w.addMixed(s, rows, oneOf(w.random, 0, w.between(0.01, 0.4)), w.drawBadURL())
}

// features are the ways in which a part of the web may be. Each adds about so many rows.
var features = []struct {
	name string
	add  func(w *web, rows int)
}{
	{"crawl", (*web).drawCrawl},
	{"live", func(w *web, rows int) { w.addLinks(w.drawSite(), rows, picture) }},
	{"bad neighbours", func(w *web, rows int) {
		s := w.drawSite()
		w.addLinks(s, w.random.IntN(10), picture)
		w.addLinks(s, rows/2, w.drawBadURL())
		w.addLinks(s, rows, picture)
	}},
	{"dead rows", func(w *web, rows int) {
		s := w.drawSite()
		s.oneUse = w.sometimes(3)
		s.cached = !s.oneUse && w.sometimes(2)
		w.addMixed(s, rows, w.between(0.02, 0.7), w.drawBadURL())
	}},
	{"slow", func(w *web, rows int) { w.drawRows(w.newSite(w.secondsBetween(1, 6)), rows) }},
	{"queue", func(w *web, rows int) {
		s := w.drawSite()
		s.servers = make([]Time, int(max(w.between(1, 32), s.latency.Seconds()*float64(rows)/100)))
		w.drawRows(s, rows)
	}},
	{"few at once", func(w *web, rows int) {
		s := w.drawSite()
		s.mostOpen = int(max(w.between(2, 32), s.latency.Seconds()*float64(rows)/100))
		w.drawRows(s, rows)
	}},
	{"limit", func(w *web, rows int) {
		s := w.drawSite()
		s.limit = w.drawLimit(rows)
		s.cached = w.sometimes(2)
		if w.sometimes(2) {
			s.captcha = w.drawSite()
		}
		w.drawRows(s, rows)
	}},
	{"ban", func(w *web, rows int) {
		s := w.drawSite()
		s.limit = w.drawLimit(rows)
		s.limit.burst = max(s.limit.burst, math.Ceil(s.limit.rate), 10)
		s.limit.counted = false
		s.limit.ban = w.secondsBetween(1, 30)
		s.limit.renews = s.limit.ban < 8*time.Second && w.sometimes(2)
		s.cached = w.sometimes(2)
		w.addLinks(s, rows, picture)
	}},
	{"ban for good", func(w *web, rows int) {
		s := w.drawSite()
		s.limit = &rateLimit{quota: 1 + w.random.IntN(rows), reply: oneOf(w.random, forbidden, tooMany, hang)}
		w.addLinks(s, rows, picture)
	}},
	{"shared address", func(w *web, rows int) {
		first, shared, each := w.drawSite(), w.drawLimit(rows), 1+w.random.IntN(5)
		for range rows / each {
			s := w.newSite(first.latency)
			s.addrs, s.limit = first.addrs, shared
			w.addLinks(s, each, picture)
		}
	}},
	{"stale address", func(w *web, rows int) {
		s := w.drawSite()
		s.addStale(oneOf(w.random, notFound, loginPage, badCertificate, serverError, reset))
		w.drawRows(s, rows)
	}},
	{"away", func(w *web, rows int) {
		s, from := w.drawSite(), Epoch+w.secondsBetween(0.5, 6)-time.Second
		s.away = outage{from, from + w.secondsBetween(3, 50), oneOf(w.random, unavailable, forbidden, serverError, hang, refuseConnection)}
		w.addLinks(s, rows, picture)
	}},
	{"dead hosts", func(w *web, rows int) {
		dead := oneOf(w.random, noSuchName, refuseConnection, hang, forbidden, loginPage)
		for range oneOf(w.random, 1, 25) {
			s := w.drawSite()
			s.dead = dead
			w.addLinks(s, rows/10, picture)
		}
	}},
	{"flaky", func(w *web, rows int) {
		s := w.drawSite()
		s.flaky = w.between(0.005, 0.3)
		w.drawRows(s, rows)
	}},
	{"DNS limit", func(w *web, rows int) {
		w.dns = w.drawLimit(rows)
		w.dns.reply = dnsFailure
		w.dns.rate = max(w.dns.rate, 20)
		w.drawCrawl(2 * rows)
	}},
	{"NAT limit", func(w *web, rows int) {
		w.nat = w.drawLimit(rows)
		w.nat.reply = oneOf(w.random, reset, refuseConnection)
		w.nat.rate = max(w.nat.rate, 20)
		w.drawCrawl(2 * rows)
	}},
	{"slow link", func(w *web, rows int) {
		w.bandwidth = w.between(1e6, 5e7)
		w.drawCrawl(rows)
	}},
}

// drawJob makes a web of some hundreds or thousands of rows that mixes a few features, and a job for it.
func drawJob(seed uint64) *job {
	w := newWeb(seed)
	w.longTails = w.sometimes(2)
	var names []string
	for range 1 + w.random.IntN(3) {
		feature := oneOf(w.random, features...)
		names = append(names, feature.name)
		feature.add(w, int(w.between(50, 1500)))
	}
	if !w.sometimes(4) {
		w.drawCrawl(80)
	}
	w.addLinks(w.drawSite(), 20, picture) // so that there is something to find
	if w.sometimes(2) {
		w.shuffle()
	}
	from := Epoch - time.Second
	for range oneOf(w.random, 0, 0, 0, 1, 2) {
		from += w.secondsBetween(0.5, 8)
		until := from + w.secondsBetween(3, 15)
		w.outages = append(w.outages, outage{from, until, oneOf(w.random, noSuchName, dnsSilent, forbidden, loginPage, badCertificate, hang, refuseConnection)})
		from = until + time.Second
	}
	j := newJob(w)
	j.features = names
	j.vary()
	return j
}

// vary picks the workers, the shards, the machine, the caps and the kills.
func (j *job) vary() {
	random := j.random
	j.workers = oneOf(random, 1, 1, 1, 2, 4)
	j.shardSize = oneOf(random, 100, 250, 10_000)
	j.openShards = oneOf(random, 8, 64, 512)
	j.perPicture = j.secondsBetween(0.0003, 0.005)
	j.memory = int(j.between(8<<20, 64<<20))
	j.batching = oneOf(random, 0, 0, time.Millisecond, 8*time.Millisecond)
	j.settings.Retries = oneOf(random, 1, 1, 1, 0, 2)
	if j.sometimes(6) {
		j.settings.HostRate = j.between(10, 200)
	}
	if j.sometimes(6) {
		j.settings.RequestsPerSecond = j.between(30, 1000)
	}
	if j.sometimes(6) {
		j.settings.HostConcurrency = int(j.between(4, 64))
	}
	if j.sometimes(6) {
		j.settings.MaxInFlight = int(j.between(32, 512))
	}
	for range oneOf(random, 0, 0, 0, 0, 1, 3) {
		j.kills = append(j.kills, j.secondsBetween(0.2, 20))
	}
}
