package policy

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

// addLAION adds rows with LAION's shares of hosts, of which 10,000 name about 4,400.
func (w *web) addLAION(rows int, latency time.Duration, add func(s *site, rows int)) {
	for rows > 0 {
		n := min(int(math.Pow(1-w.random.Float64(), -0.72)), rows, 2000)
		add(w.newSite(latency), n)
		rows -= n
	}
	w.shuffle()
}

func (w *web) addLiveLAION(rows int, latency time.Duration) {
	w.addLAION(rows, latency, func(s *site, rows int) { w.addLinks(s, rows, picture) })
}

func fetchFrugally(t *testing.T, j *job, within time.Duration) {
	t.Helper()
	fetchAll(t, j, within)
	if extra := j.extraRequests(); extra > len(j.links)/10 {
		t.Errorf("%d extra requests for %d rows", extra, len(j.links))
	}
}

func TestADecayedWebTakesLittleMoreThanItsHangs(t *testing.T) {
	eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
		w.addLAION(30_000, latency, func(s *site, rows int) {
			if w.sometimes(6) {
				s.dead = oneOf(w.random, noSuchName, noSuchName, noSuchName, dnsFailure, dnsSilent, reset, refuseConnection, loginPage, forbidden)
			}
			w.addMixed(s, rows, 0.2, slices.Concat(slices.Repeat([]reply{notFound, notFound, forbidden}, 6), []reply{serverError, hang})...)
		})
		fetchFrugally(t, newJob(w), 20*time.Second)
	})
}

// Each host's second row is dead, and comes on the connection of its first.
func TestDeadRowsOnOldConnectionsPauseNothing(t *testing.T) {
	w := newWeb(1)
	for range 3000 {
		w.addLinks(w.newSite(20*time.Millisecond), 1, picture)
	}
	for _, l := range slices.Clone(w.links) {
		w.addMixed(l.site, 1, 0.2, notFound)
	}
	fetchFrugally(t, newJob(w), 2*time.Second)
}

func TestDeadRowsCostTheirHostNoSpeed(t *testing.T) {
	for name, test := range map[string]struct {
		dead   float64
		change func(*site)
	}{
		"a tenth":              {0.1, func(*site) {}},
		"some 503 besides":     {0.3, func(s *site) { s.flaky = 0.01 }},
		"links that work once": {0.3, func(s *site) { s.oneUse = true }},
		"nearly all":           {0.9, func(*site) {}},
	} {
		t.Run(name, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				s := w.newSite(latency)
				test.change(s)
				w.addMixed(s, 10_000, test.dead, forbidden)
				j := newJob(w)
				j.perPicture = 800 * time.Microsecond // 8 s if all were live
				fetchFrugally(t, j, 8*time.Second*4/3)
			})
		})
	}
}

func TestSlowRepliesAreAskedSideBySide(t *testing.T) {
	for _, test := range []struct {
		latency time.Duration
		rows    int
		hanging float64
	}{{6 * time.Second, 1000, 0}, {3 * time.Second, 2000, 0.02}} {
		w := newWeb(1)
		w.addMixed(w.newSite(test.latency), test.rows, test.hanging, hang)
		fetchFrugally(t, newJob(w), 70*time.Second)
	}
}

func TestAHostThatNeverWorkedHoldsNobodyUp(t *testing.T) {
	for _, rows := range []int{38, 5000} {
		eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
			w.addLinks(w.newSite(latency), rows, forbidden)
			w.addLiveLAION(6000, latency)
			j := newJob(w)
			j.perPicture = time.Millisecond
			n := fetchAll(t, j, 10*time.Second)
			if n.retryable != rows || !strings.Contains(strings.Join(j.notices, " "), "Referer") {
				t.Errorf("%+v, %q", n, j.notices)
			}
		})
	}
}

// fetchUnderLimit wants nearly every live row with few refusals, in the time that the judge allows.
func fetchUnderLimit(t *testing.T, j *job, least float64) {
	t.Helper()
	n := finish(t, j)
	allowed := j.timeAllowed() + j.timeToLearn()
	if float64(n.fetched) < least*float64(n.live) || n.lost > 0 || n.refusals >= len(j.links)/5 || j.now-Epoch > allowed {
		t.Errorf("%+v in %v of %v", n, j.now-Epoch, allowed)
	}
}

func TestALimitIsFoundWhateverItAnswers(t *testing.T) {
	for name, reply := range map[string]reply{
		"captcha": captcha, "empty": emptyBody, "404": notFound, "500": serverError, "reset": reset, "silence": hang,
	} {
		for _, dead := range []float64{0, 0.2} {
			t.Run(name, func(t *testing.T) {
				eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
					s := w.newSite(latency)
					s.limit = &rateLimit{rate: 40, burst: 40, reply: reply}
					s.captcha = w.newSite(latency)
					w.addMixed(s, 3000, dead, notFound)
					fetchUnderLimit(t, newJob(w), 0.995)
				})
			})
		}
	}
}

func TestABanBehindACache(t *testing.T) {
	eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
		s := w.newSite(latency)
		s.limit = &rateLimit{rate: 40, burst: 200, reply: forbidden, ban: 25 * time.Second}
		s.cached = true
		w.addLinks(s, 3000, picture)
		fetchUnderLimit(t, newJob(w), 0.995)
	})
}

func TestBansOfAllSorts(t *testing.T) {
	for seed := range uint64(12) {
		for _, l := range []rateLimit{
			{rate: 40, burst: 150, reply: forbidden, ban: 25 * time.Second},
			{rate: 75, burst: 300, counted: true, reply: forbidden, ban: 11 * time.Second},
			{rate: 17, burst: 51, counted: true, reply: emptyBody},
		} {
			w := newWeb(seed)
			w.longTails = true
			s := w.newSite(w.secondsBetween(0.01, 0.3))
			s.limit = &l
			s.cached = true
			w.addMixed(s, int(l.rate*w.between(45, 90)), oneOf(w.random, 0, 0.05), forbidden)
			fetchUnderLimit(t, newJob(w), 0.995)
		}
	}
}

func TestAStaleAddress(t *testing.T) {
	for seed := range uint64(10) {
		w := newWeb(seed)
		s := w.newSite(20 * time.Millisecond)
		s.addStale(oneOf(w.random, notFound, forbidden, reset))
		w.addLinks(s, 3000, picture)
		fetchFrugally(t, newJob(w), 5*time.Second)
	}
}

func TestLimitsOnOurOwnSide(t *testing.T) {
	t.Run("DNS", func(t *testing.T) {
		eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
			w.dns = &rateLimit{rate: 250, burst: 25, reply: dnsFailure}
			w.addLiveLAION(20_000, latency)
			fetchUnderLimit(t, newJob(w), 0.999)
		})
	})
	t.Run("NAT", func(t *testing.T) {
		eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
			w.nat = &rateLimit{rate: 60, burst: 60, reply: reset}
			w.addLiveLAION(6000, latency)
			fetchUnderLimit(t, newJob(w), 0.995)
		})
	})
	t.Run("bandwidth", func(t *testing.T) {
		eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
			w.bandwidth = 500_000
			w.addLiveLAION(3000, latency)
			fetchUnderLimit(t, newJob(w), 0.995)
		})
	})
}
