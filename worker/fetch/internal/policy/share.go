package policy

import (
	"cmp"
	"maps"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/census"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

// A job's limits are divided equally among all its workers. That of a host which the census
// names is divided among those that it counts there, and the others keep away. Whoever is
// newly counted waits until all have read that, so no limit is passed while shares change.

const (
	// A worker wants more of up to mostWanted hosts, whose rows would take longer than worthWanting.
	mostWanted   = 64
	worthWanting = 10 * time.Second
	// A worker counts as asking a host for so long after its last request.
	lately = 10 * time.Second
	// Within so many of its periods every worker has read a census, even one that is a little late.
	readWithin = 1.25
)

// A share is this worker's standing under one limit: the job's own, a host's or Wikimedia's.
type share struct {
	opens   Time // no request starts before
	askers  int  // who divide it, if not all the workers
	listed  int  // the first of the reports that have all listed it, or 0
	counted Time // when all will have read a census that counts it, or 0
	named   bool // the census names it
}

// sharers returns how many workers divide a scope's limit.
func (p *Policy) sharers(s *scope) int { return cmp.Or(s.share.askers, p.Workers) }

// hostRate is this worker's share of the user's cap on a host, in requests a second. 0 is any.
func (p *Policy) hostRate(h *host) float64 { return p.HostRate / float64(p.sharers(&h.scope)) }

// wikimediaRate is this worker's share of the requests a second that Wikimedia allows.
func (p *Policy) wikimediaRate() float64 { return WikimediaRate / float64(p.sharers(p.wikimedia)) }

// nextAllowed returns when the job's caps let this worker start a request.
func (p *Policy) nextAllowed() Time { return max(p.pace.Next, p.share.opens) }

// capOn returns the requests a second that the whole job may send to a host or to Wikimedia. 0 is any.
func (p *Policy) capOn(s *scope) float64 {
	if s.host == nil {
		return WikimediaRate
	}
	return p.HostRate
}

// censusName has a host's port, and nothing else of a URL.
func (s *scope) censusName() string {
	if s.host == nil {
		return s.name
	}
	return s.host.url.HostPort()
}

// eachShared calls do for each scope whose limit workers may share, with the rows that wait for it.
func (p *Policy) eachShared(do func(s *scope, rows int)) {
	wikimediaRows := 0
	for _, h := range p.hosts {
		rows := len(h.queue) + h.held()
		if h.address == p.wikimedia {
			wikimediaRows += rows
		}
		do(&h.scope, rows)
	}
	if p.wikimedia != nil {
		do(p.wikimedia, wikimediaRows)
	}
}

// Report returns what this worker asks. After the first, it keeps away from every limit until a census counts it.
func (p *Policy) Report(now Time) census.Report {
	p.now = now
	p.reports++
	if p.reports == 1 {
		p.join(never)
	}
	wanted, named := map[string]census.Use{}, map[string]census.Use{}
	p.eachShared(func(s *scope, rows int) {
		use, most := census.Use{Workers: 1}, p.capOn(s)
		if most > 0 && float64(rows*p.Workers) > most*worthWanting.Seconds() {
			use.Wanted = rows
			wanted[s.censusName()] = use
		}
		asks := rows+s.active > 0 || now-s.started < lately
		if asks && s.share.named {
			named[s.censusName()] = use
		}
	})
	hosts := census.MostWanted(wanted, mostWanted)
	maps.Copy(hosts, named)
	p.eachShared(func(s *scope, _ int) { p.list(s, hosts) })
	return census.Report{Number: p.reports, Hosts: hosts}
}

// list notes whether a report has a scope. If not, its share is given up.
func (p *Policy) list(s *scope, hosts map[string]census.Use) {
	switch {
	case len(hosts) > 0 && hosts[s.censusName()].Workers > 0:
		s.share.listed = cmp.Or(s.share.listed, p.reports)
	case s.share.listed > 0:
		s.share.listed = 0
		p.divide(s)
	}
}

// Follow takes this worker's shares from a census, in which its reports have that id. The zero one changes nothing.
func (p *Policy) Follow(latest census.Census, id string, now Time) {
	if latest.Author == "" {
		return
	}
	p.now = now
	p.census = latest
	p.countedReport = latest.Workers[id]
	if p.countedReport == 0 {
		p.join(never)
		return
	}
	p.SetWorkers(len(latest.Workers), now)
	if p.share.counted == never {
		p.join(p.readByAll())
	}
	p.eachShared(func(s *scope, _ int) { p.divide(s) })
}

// readByAll returns when every worker will have read the census.
func (p *Policy) readByAll() Time { return p.now + limit.Seconds(readWithin*p.census.Period.Seconds()) }

// join sets when this worker may begin under the job's limits.
func (p *Policy) join(at Time) {
	p.share.counted = at
	if p.RequestsPerSecond+p.HostRate+p.Bandwidth > 0 {
		p.share.opens = p.staggered(at, p.Workers, p.RequestsPerSecond)
	}
	if p.wikimedia != nil {
		p.wikimedia.share.opens = never // until divide opens it
	}
	for _, s := range p.sides[:wayCount] {
		if p.Bandwidth > 0 {
			s.window.Cut(p.linkWindow().Size)
		}
	}
}

// staggered puts a first request off by chance, so that the workers who share a rate do not all begin at once.
func (p *Policy) staggered(at Time, workers int, rate float64) Time {
	if at == never || rate == 0 {
		return at
	}
	return at + limit.Seconds(p.random.Float64()*float64(workers-1)/rate)
}

// SetWorkers says how many divide the job's limits.
func (p *Policy) SetWorkers(workers int, now Time) {
	p.now = now
	was := p.Workers
	p.Workers = max(workers, 1)
	p.Shared = p.Shared || workers > 1
	p.pace.Next = p.stretched(p.pace.Next, was, p.Workers)
	p.eachShared(func(s *scope, _ int) { p.stretch(s, cmp.Or(s.share.askers, was)) })
}

// divide brings the share of a host or of Wikimedia in line with the census.
func (p *Policy) divide(s *scope) {
	var use census.Use
	if len(p.census.Hosts) > 0 && p.capOn(s) > 0 {
		use = p.census.Hosts[s.censusName()]
	}
	sh, was, before := &s.share, s.share, p.sharers(s)
	sh.named = use.Workers > 0
	sh.askers = use.Workers
	isCounted := sh.named && sh.listed > 0 && sh.listed <= p.countedReport
	switch {
	case isCounted:
		sh.counted = cmp.Or(sh.counted, p.readByAll())
	case sh.named:
		sh.counted = 0
		sh.askers++ // as it will be
		sh.opens = never
	default:
		sh.counted = 0
	}
	mayGoOn := isCounted || !sh.named
	if mayGoOn && was.opens == never {
		sh.opens = p.staggered(max(sh.counted, p.share.counted, p.now), p.sharers(s), p.capOn(s))
	}
	if p.now < sh.counted && sh.opens < sh.counted {
		sh.askers = 0 // it goes on as before the host was named, as do those who have yet to read that
	}
	p.stretch(s, before)
	if s.host != nil && sh.opens != was.opens {
		p.touch(s.host)
	}
}

// stretch fits the waits for a scope to a change in the number of its sharers.
func (p *Policy) stretch(s *scope, was int) {
	is := p.sharers(s)
	switch {
	case is == was:
	case s.host == nil:
		s.quota.next = p.stretched(s.quota.next, was, is)
		s.quota.paid = p.stretched(s.quota.paid, was, is)
	case s.host.pace.Next > p.now:
		s.host.pace.Next = p.stretched(s.host.pace.Next, was, is)
		p.touch(s.host)
	}
}

func (p *Policy) stretched(next Time, was, is int) Time {
	if next <= p.now || was == is {
		return next
	}
	return p.now + limit.Seconds((next-p.now).Seconds()*float64(is)/float64(was))
}
