package policy

import (
	"cmp"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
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

	limit census.Limit // what the job has learned of a host
	round round
}

// sharers returns how many workers divide a scope's limit.
func (p *Policy) sharers(s *scope) int { return cmp.Or(s.share.askers, p.Workers) }

// nextAllowed returns when the job's caps let this worker start a request.
func (p *Policy) nextAllowed() Time { return max(p.pace.Next, p.share.opens) }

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
	wanted := map[string]int{}
	p.eachShared(func(s *scope, rows int) {
		if p.wantsMore(s, rows) {
			wanted[s.censusName()] = rows
		}
	})
	hosts := map[string]census.Use{}
	for _, name := range census.MostWanted(wanted, mostWanted) {
		hosts[name] = census.Use{Wanted: wanted[name]}
	}
	p.eachShared(func(s *scope, rows int) { p.list(s, rows, hosts) })
	return census.Report{Number: p.reports, Hosts: hosts}
}

// wantsMore reports whether many rows wait for a limit on a scope, be it a cap or one that was learned.
func (p *Policy) wantsMore(s *scope, rows int) bool {
	most := p.limitOn(s)
	isLong := s.backlog.keeps > 0 || float64(rows*p.Workers) > most*worthWanting.Seconds()
	waitsForShare := most > 0 && isLong
	waitsForLimiter := s.limiter.HasFallen() && rows > lightLoad
	return waitsForShare || waitsForLimiter
}

// list adds a scope to a report's hosts if it belongs there. If not, its share is given up.
func (p *Policy) list(s *scope, rows int, hosts map[string]census.Use) {
	sh := &s.share
	asks := rows+s.active > 0 || p.now-s.started < lately
	var name string
	mayBelong := sh.named || len(hosts) > 0
	if asks && mayBelong {
		name = s.censusName()
	}
	use, isWanted := hosts[name]
	switch {
	case isWanted, asks && sh.named:
		use.Results = p.resultsOf(s, rows)
		hosts[name] = use
		sh.listed = cmp.Or(sh.listed, p.reports)
	case sh.listed > 0:
		sh.listed = 0
		p.divide(s)
	}
	if sh.limit.Round == 0 && p.now-sh.round.began > lately {
		sh.round = round{began: p.now}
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
	p.setWorkers(max(len(latest.Workers), 1))
	switch {
	case !latest.Counts(id):
		p.join(never)
	case p.share.counted == never:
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
	if p.Bandwidth > 0 {
		for _, s := range p.sides[:wayCount] {
			s.window.Cut(p.linkWindow().Size) // it was sized for the whole cap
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

// setWorkers says how many divide the job's limits.
func (p *Policy) setWorkers(workers int) {
	if workers == p.Workers {
		return
	}
	factor := float64(workers) / float64(p.Workers)
	p.Workers = workers
	p.Shared = p.Shared || workers > 1
	p.pace.Next = p.stretched(p.pace.Next, factor)
	p.eachShared(func(s *scope, _ int) {
		if s.share.askers == 0 {
			p.stretch(s, factor)
		}
	})
}

// divide brings the share of a host or of Wikimedia in line with the census.
func (p *Policy) divide(s *scope) {
	var named census.Host
	if len(p.census.Hosts) > 0 {
		named = p.census.Hosts[s.censusName()]
	}
	sh, was, before := &s.share, s.share, p.gap(s)
	p.learn(s, named.Limit)
	sh.named = named.Workers > 0
	sh.askers = named.Workers
	isCounted := sh.named && sh.listed > 0 && sh.listed <= p.countedReport
	sh.counted = 0
	if isCounted {
		sh.counted = cmp.Or(was.counted, p.readByAll())
	}
	if sh.named && !isCounted {
		sh.askers++ // as it will be
	}
	switch {
	case sh.named && !isCounted && p.limitOn(s) > 0:
		sh.opens = never
	case was.opens == never:
		sh.opens = p.staggered(max(sh.counted, p.share.counted, p.now), p.sharers(s), p.limitOn(s))
	case max(p.now, sh.opens) < sh.counted && p.capOn(s) > 0:
		sh.askers = 0 // it goes on as before the host was named, as do those who have yet to read that
	}
	if before > 0 && p.gap(s) != before {
		p.stretch(s, p.gap(s)/before)
	}
	if s.host != nil && sh.opens != was.opens {
		p.touch(s.host)
	}
}

// gap returns the seconds between this worker's requests to a scope.
func (p *Policy) gap(s *scope) float64 {
	if p.limitOn(s) == 0 {
		return 0
	}
	return float64(p.sharers(s)) / p.limitOn(s)
}

// stretch fits the waits for a scope to a change in its gap.
func (p *Policy) stretch(s *scope, factor float64) {
	switch {
	case s.host == nil:
		s.quota.next = p.stretched(s.quota.next, factor)
		s.quota.paid = p.stretched(s.quota.paid, factor)
	case s.host.pace.Next > p.now:
		s.host.pace.Next = p.stretched(s.host.pace.Next, factor)
		p.touch(s.host)
	}
}

func (p *Policy) stretched(next Time, factor float64) Time {
	if next <= p.now {
		return next
	}
	return p.now + limit.Seconds((next-p.now).Seconds()*factor)
}
