package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch/internal/limit"
)

// This file is the simulated web. It knows nothing of the policy's workings.

// A reply is what a URL, a host, a limit or an outage answers with.
type reply int

const (
	picture reply = iota
	notFound
	loginPage
	emptyBody
	captcha // a redirect to a page
	forbidden
	tooMany
	unavailable
	unavailableForAnHour
	serverError
	badCertificate
	hang
	reset
	refuseConnection
	noSuchName // only of DNS, as are the next
	dnsFailure
	dnsSilent
)

func (r reply) outcome() Outcome {
	answer := func(kind Kind, cause string) Outcome {
		return Outcome{Kind: kind, Cause: cause, Answered: true, Contact: true}
	}
	unavailableLong := answer(Busy, "503")
	unavailableLong.RetryAfter = time.Hour
	return [...]Outcome{
		picture: answer(Picture, ""), notFound: answer(Gone, "404"),
		loginPage: answer(Page, "page"), captcha: answer(Page, "page"), emptyBody: answer(Page, "empty"),
		forbidden: answer(Denied, "403"), tooMany: answer(Busy, "429"), unavailable: answer(Busy, "503"),
		unavailableForAnHour: unavailableLong, serverError: answer(Passing, "500"),
		badCertificate:   {Kind: Broken, Cause: "certificate", Contact: true},
		hang:             {Kind: Silence, Cause: "timed out", TimedOut: true},
		reset:            {Kind: Silence, Cause: "connection reset", Contact: true},
		refuseConnection: {Kind: Silence, Cause: "connection refused", Contact: true},
		noSuchName:       {Kind: Broken, Cause: "host not found", Contact: true},
		dnsFailure:       {Kind: Silence, Cause: "SERVFAIL", Contact: true},
		dnsSilent:        {Kind: Silence, Cause: "DNS timed out", TimedOut: true},
	}[r]
}

// An outage is a time in which everything gets one reply.
type outage struct {
	from, until Time
	reply       reply
}

func (o outage) covers(now Time) bool { return o.from <= now && now < o.until }

// A rateLimit refuses what is above its rate. Several sites may share one, and DNS and the NAT may have one.
type rateLimit struct {
	rate, burst float64
	counted     bool // the burst is given anew at fixed times, in place of a steady refill
	reply       reply
	retryAfter  time.Duration
	ban         time.Duration
	renews      bool // each request prolongs the ban
	quota       int  // requests after which it bans for good

	tokens             float64
	filled             Time
	bannedUntil        Time
	requests, refusals int
}

// allows is true of a nil limit.
func (l *rateLimit) allows(now Time) bool {
	if l == nil {
		return true
	}
	l.requests++
	allowed := l.requests <= l.quota || l.quota == 0 && l.takeToken(now)
	if !allowed {
		l.refusals++
	}
	return allowed
}

func (l *rateLimit) takeToken(now Time) bool {
	if l.counted {
		now -= now % seconds(l.burst/l.rate)
	}
	l.tokens = min(l.tokens+(now-l.filled).Seconds()*l.rate+1e-6, l.burst)
	l.filled = now
	banned := now < l.bannedUntil
	if l.tokens >= 1 && !banned {
		l.tokens--
		return true
	}
	if !banned || l.renews {
		l.bannedUntil = now + l.ban
	}
	return false
}

type site struct {
	name     string
	addrs    []netip.Addr
	latency  time.Duration
	size     int   // of its pictures
	dead     reply // what every request or lookup gets, unless picture
	stale    reply // what its first address gives, unless picture
	away     outage
	limit    *rateLimit
	limitsOf []*rateLimit // if it limits each worker's machine alone
	flaky    float64      // the share of requests that get a 503, whatever the rate
	redirect *site
	captcha  *site  // where its captcha is, if not on itself
	hangs    int    // requests, before it answers any
	cached   bool   // a cache in front of it serves what it has served before
	oneUse   bool   // a link works once
	servers  []Time // if it has any, requests queue for them: when each is free
	mostOpen int    // above which it answers 503

	requests, open, overflows int
	workedFirst               bool // before it went away
}

type link struct {
	site   *site
	reply  reply
	served bool
}

type web struct {
	random    *rand.Rand
	sites     map[string]*site
	links     []link
	outages   []outage   // on our side
	dns, nat  *rateLimit // of queries, and of new connections
	bandwidth float64    // of our link, in bytes a second
	longTails bool       // of the delays of all but slow sites
	// relayDenies makes a proxy answer 403 to all plain HTTP. Odd rows are then HTTPS.
	relayDenies bool
}

func newWeb(seed uint64) *web {
	return &web{random: rand.New(rand.NewPCG(seed, 1)), sites: map[string]*site{}}
}

func (w *web) newSite(latency time.Duration) *site {
	n := len(w.sites) + 1
	addr := netip.AddrFrom4([4]byte{127, byte(n >> 16), byte(n >> 8), byte(n)})
	s := &site{name: fmt.Sprintf("h%d.test", n), addrs: []netip.Addr{addr}, latency: latency, size: 30_000}
	w.sites[s.name] = s
	return s
}

// addStale gives a site three addresses, of which the first no longer serves it.
func (s *site) addStale(stale reply) {
	s.stale = stale
	for i := range byte(2) {
		addr := s.addrs[0].As4()
		addr[1] = 100 + i
		s.addrs = append(s.addrs, netip.AddrFrom4(addr))
	}
}

func (w *web) addLinks(s *site, n int, reply reply) {
	for range n {
		w.links = append(w.links, link{site: s, reply: reply})
	}
}

// addMixed adds links of which a random share is bad.
func (w *web) addMixed(s *site, n int, share float64, bad ...reply) {
	for range n {
		reply := picture
		if w.random.Float64() < share {
			reply = oneOf(w.random, bad...)
		}
		w.addLinks(s, 1, reply)
	}
}

var seconds = limit.Seconds

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *web) shuffle() {
	w.random.Shuffle(len(w.links), func(i, j int) { w.links[i], w.links[j] = w.links[j], w.links[i] })
}

func (w *web) target(row int) *Target {
	return w.targetOn(w.links[row].site, strconv.Itoa(row), row)
}

func (w *web) targetOn(s *site, path string, row int) *Target {
	origin := weburl.Origin{Host: s.name, Port: 80, TLS: w.relayDenies && row%2 == 1}
	return &Target{URL: weburl.URL{Origin: origin, Target: path}}
}

func (w *web) outageAt(now Time) reply {
	for _, outage := range w.outages {
		if outage.covers(now) {
			return outage.reply
		}
	}
	return picture
}

func (w *web) resolve(name string, now Time) reply {
	switch w.outageAt(now) {
	case noSuchName:
		return noSuchName
	case dnsSilent, hang:
		return dnsSilent
	}
	// A resolver asks twice before it believes a failure.
	for range 2 {
		if !w.dns.allows(now) {
			continue
		}
		if s := w.sites[name]; s != nil && s.dead >= noSuchName {
			return s.dead
		}
		return picture
	}
	return w.dns.reply
}

// addresses come in another order each time.
func (w *web) addresses(name string) []netip.Addr {
	s := w.sites[name]
	if s == nil {
		return weburl.Loopback()[:1] // the proxy
	}
	first := w.random.IntN(len(s.addrs))
	return slices.Concat(s.addrs[first:], s.addrs[:first])
}

// request answers at the time that a request arrives.
func (w *web) request(target *Target, addr netip.Addr, dials bool, now Time) Outcome {
	s := w.sites[target.URL.Host]
	out := w.outageAt(now)
	switch {
	case out != picture && out < noSuchName:
		return out.outcome()
	case dials && !w.nat.allows(now):
		return w.nat.reply.outcome()
	case w.relayDenies && !target.URL.TLS:
		return forbidden.outcome()
	case target.URL.Target == "captcha":
		return captcha.outcome()
	}
	row, _ := strconv.Atoi(target.URL.Target)
	reply, retryAfter := w.answer(s, &w.links[row], addr, now)
	o := reply.outcome()
	o.RetryAfter = max(o.RetryAfter, retryAfter)
	switch {
	case reply == captcha && s.captcha != nil:
		o.Kind, o.Next = Redirect, w.targetOn(s.captcha, "captcha", row)
	case reply == captcha:
		o.Kind, o.Next = Redirect, w.targetOn(s, "captcha", row)
	case reply == picture && s.redirect != nil:
		o.Kind, o.Next = Redirect, w.targetOn(s.redirect, target.URL.Target, row)
	case reply == picture:
		o.Bytes = s.size
	}
	return o
}

func (w *web) answer(s *site, l *link, addr netip.Addr, now Time) (r reply, retryAfter time.Duration) {
	s.requests++
	switch {
	case s.dead != picture:
		return min(s.dead, refuseConnection), 0
	case s.stale != picture && addr == s.addrs[0]:
		return s.stale, 0
	case s.cached && l.served:
		return picture, 0
	case s.requests <= s.hangs:
		return hang, 0
	case s.away.covers(now):
		return s.away.reply, 0
	case s.mostOpen > 0 && s.open >= s.mostOpen:
		s.overflows++
		return unavailable, 0
	case !s.limit.allows(now):
		return s.limit.reply, s.limit.retryAfter
	case s.flaky > 0 && w.random.Float64() < s.flaky:
		return unavailable, 0
	case s.redirect != nil:
		return picture, 0
	case s.oneUse && l.served:
		return forbidden, 0
	}
	l.served = l.reply == picture
	s.workedFirst = s.workedFirst || l.served && now < s.away.from
	return l.reply, 0
}

// delaysOf returns the time until a request arrives, and from then until its head is back.
func (w *web) delaysOf(s *site) (there, back time.Duration) {
	const sigma, longest = 1, 12
	there = s.latency/4 + time.Duration(w.random.Int64N(int64(s.latency/2)+1))
	if !w.longTails || s.latency >= time.Second {
		return there, there
	}
	return there, seconds(there.Seconds() * min(math.Exp(sigma*w.random.NormFloat64()-sigma*sigma/2.0), longest))
}

// queue returns how long a request waits for one of a site's servers, which works on it even if the client leaves.
func (s *site) queue(now Time, work time.Duration) time.Duration {
	if len(s.servers) == 0 {
		return 0
	}
	i := slices.Index(s.servers, slices.Min(s.servers))
	wait := max(s.servers[i]-now, 0)
	if wait < 10*time.Second { // its backlog is not endless
		s.servers[i] = now + wait + work
	}
	return wait
}

// isLive reports whether a row's URL holds a picture, however hard it is to get.
func (w *web) isLive(row int) bool {
	return w.links[row].reply == picture && w.links[row].site.dead == picture
}

// limits returns each of the web's limits once.
func (w *web) limits() []*rateLimit {
	all := []*rateLimit{w.dns, w.nat}
	for _, l := range w.links {
		if l.site.limit != nil && !slices.Contains(all, l.site.limit) {
			all = append(all, l.site.limit)
		}
	}
	return slices.DeleteFunc(all, func(l *rateLimit) bool { return l == nil })
}

func (w *web) refusals() (n int) {
	for _, l := range w.limits() {
		n += l.refusals
	}
	for _, s := range w.sites {
		n += s.overflows
	}
	return n
}
