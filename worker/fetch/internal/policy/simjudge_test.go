package policy

import (
	"cmp"
	"time"
)

// This file says what a job may cost, from the web alone.

// demand adds up, for each thing that sets a pace, the time that the rows need of it.
type demand map[any]time.Duration

// A capKey names one of a worker's caps, for one site or for all.
type capKey struct {
	name   string
	worker int
	site   *site
}

func (d demand) add(key any, amount, perSecond float64) {
	if perSecond > 0 {
		d[key] += seconds(amount / perSecond)
	}
}

// tries returns how often the user's settings have a row asked, and how long each takes.
func (j *job) tries(row int) (tries int, each time.Duration) {
	l := j.links[row]
	reply := cmp.Or(l.site.dead, l.reply)
	tries, each = 1, l.site.latency
	if l.site.redirect != nil {
		each += l.site.redirect.latency
	}
	if !reply.outcome().Kind.isFinal() && reply != picture && reply != unavailableForAnHour {
		tries += j.settings.Retries
	}
	if reply.outcome().TimedOut {
		each = j.settings.Timeout
	}
	return tries, each
}

// ideal returns the time that a scheduler would need which knew the web, under the same caps
// and with the same rows on each worker.
func (j *job) ideal() time.Duration {
	d, s := demand{}, j.settings
	workers := float64(j.workers)
	seen := map[capKey]bool{}
	slowest := map[int]time.Duration{} // row of each shard
	for row, l := range j.links {
		site, worker := l.site, j.records[row].worker
		n, each := j.tries(row)
		tries := float64(n)
		open := tries * each.Seconds()
		slowest[row/j.shardSize] = max(slowest[row/j.shardSize], seconds(open))
		if key := (capKey{"met", worker, site}); !seen[key] {
			seen[key] = true
			d.add("DNS", 1, j.dns.perSecond())
			d.add("NAT", tries, j.nat.perSecond())
		}
		if site.dead >= noSuchName {
			continue
		}
		if site.redirect != nil {
			d.add(capKey{"rate", worker, nil}, tries, s.RequestsPerSecond/workers)
		}
		d.add(capKey{"rate", worker, nil}, tries, s.RequestsPerSecond/workers)
		d.add(capKey{"rate", worker, site}, tries, s.HostRate/workers)
		d.add(capKey{"open", worker, nil}, open, float64(min(s.linkWindow().Most, 4*j.memory/site.size)))
		d.add(capKey{"open", worker, site}, open, float64(cmp.Or(s.HostConcurrency, openPerCore*s.Cores)))
		d.add(site.limit, tries, site.limit.perSecond())
		d.add(site, tries*site.latency.Seconds(), float64(len(site.servers)))
		d.add(site, open, float64(site.mostOpen))
		if j.isLive(row) {
			d.add("link", float64(cmp.Or(site.redirect, site).size), j.bandwidth)
			d[capKey{"cores", worker, nil}] += j.perPicture
		}
	}
	var ideal, away time.Duration
	for shard, row := range slowest {
		d[capKey{"shards", j.records[shard*j.shardSize].worker, nil}] += row / time.Duration(j.openShards)
		ideal = max(ideal, row)
	}
	for _, need := range d {
		ideal = max(ideal, need)
	}
	for _, site := range j.sites {
		away = max(away, site.away.until-Epoch)
	}
	for _, outage := range j.outages {
		away += outage.until - outage.from
	}
	return ideal + away
}

func (l *rateLimit) perSecond() float64 {
	if l == nil {
		return 0
	}
	return l.rate
}

// timeAllowed is half as much again as the ideal, and three timeouts.
func (j *job) timeAllowed() time.Duration { return j.ideal()*3/2 + 3*j.settings.Timeout }

// timeToLearn is what no scheduler can save that does not know the web. It finds a ban only by
// drawing it, and cannot tell one for good from one that will end.
func (j *job) timeToLearn() (extra time.Duration) {
	const bansDrawn = 8 // in the time of so many, as probes find the end of each late
	for _, l := range j.limits() {
		extra += bansDrawn * l.ban
		if l.quota > 0 {
			extra += 3 * time.Minute
		}
	}
	return extra
}

// tally counts a job's rows.
type tally struct{ live, fetched, lost, retryable, unasked, refusals int }

func (j *job) tally() tally {
	n := tally{refusals: j.refusals()}
	for row, r := range j.records {
		if j.isLive(row) {
			n.live++
		}
		if r.success {
			n.fetched++
		}
		if j.isLive(row) && r.done && !r.success && !r.retryable {
			n.lost++
		}
		if r.retryable {
			n.retryable++
		}
		if r.done && !r.asked {
			n.unasked++
		}
	}
	return n
}

// extraRequests returns those beyond redirects and the tries that the user's settings ask for.
func (j *job) extraRequests() int {
	extra := j.requests - j.redirects
	for row, l := range j.links {
		tries, _ := j.tries(row)
		if l.site.dead < noSuchName {
			extra -= tries
		}
	}
	return extra
}
