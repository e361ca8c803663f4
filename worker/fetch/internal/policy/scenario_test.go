package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// Each scenario runs on a near web and a far one.
func eachDistance(t *testing.T, scenario func(t *testing.T, w *web, latency time.Duration)) {
	t.Helper()
	for _, latency := range []time.Duration{2 * time.Millisecond, 100 * time.Millisecond} {
		t.Run(latency.String(), func(t *testing.T) { scenario(t, newWeb(1), latency) })
		t.Run(latency.String()+" with a long tail", func(t *testing.T) {
			w := newWeb(1)
			w.longTails = true
			scenario(t, w, latency)
		})
	}
}

// finish downloads, and wants the job to end with no fault.
func finish(t *testing.T, j *job) tally {
	t.Helper()
	if *traced {
		j.trace = t.Logf
	}
	if err := j.download(); err != nil || len(j.faults) > 0 {
		t.Fatal(err, j.faults)
	}
	n := j.tally()
	t.Logf("%+v in %v, %d requests, %d controls", n, (j.now - Epoch).Round(time.Second/10), j.requests, j.controls)
	return n
}

// fetchAll wants every live row within a time.
func fetchAll(t *testing.T, j *job, within time.Duration) tally {
	t.Helper()
	n := finish(t, j)
	if n.fetched != n.live || j.now-Epoch > within {
		t.Errorf("%d of %d live rows in %v, want all in %v", n.fetched, n.live, j.now-Epoch, within)
	}
	return n
}

func TestBadNeighboursDoNotCondemnTheirHost(t *testing.T) {
	testenv.Slow(t)
	for name, test := range map[string]struct {
		before, bad int
		reply       reply
	}{
		"hanging": {8, 150, hang}, "hanging at the very start": {0, 1500, hang},
		"away for an hour": {100, 20, unavailableForAnHour}, "away for an hour at the very start": {0, 2000, unavailableForAnHour},
	} {
		t.Run(name, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				s := w.newSite(latency)
				w.addLinks(s, test.before, picture)
				w.addLinks(s, test.bad, test.reply)
				w.addLinks(s, 20_000-test.before, picture)
				fetchAll(t, newJob(w), 4*time.Minute)
			})
		})
	}
}

func TestPathsThatAlwaysRefuseDoNotSlowTheirHost(t *testing.T) {
	for name, bad := range map[string]reply{"503": unavailable, "429": tooMany, "403": forbidden} {
		t.Run(name, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				s := w.newSite(latency)
				for range 5000 {
					w.addLinks(s, 1, oneOf(w.random, picture, picture, picture, picture, bad))
				}
				j := newJob(w)
				n := fetchAll(t, j, time.Minute)
				if final := n.retryable == 0; final != (bad == forbidden) || j.controls > 50 {
					t.Errorf("%d rows are retryable, after %d controls", n.retryable, j.controls)
				}
			})
		})
	}
}

func TestSlowingDownThatDoesNotHelpIsUndone(t *testing.T) {
	eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
		s := w.newSite(latency)
		s.flaky = 0.2
		w.addLinks(s, 20_000, picture)
		j := newJob(w)
		if n := finish(t, j); n.fetched < n.live*995/1000 || j.now-Epoch > 2*time.Minute {
			t.Errorf("%+v in %v", n, j.now-Epoch)
		}
	})
}

func TestRateLimits(t *testing.T) {
	for name, l := range map[string]rateLimit{
		"403":              {rate: 30, burst: 30, reply: forbidden},
		"429, no burst":    {rate: 30, burst: 1, reply: tooMany},
		"503, Retry-After": {rate: 30, burst: 30, reply: unavailable, retryAfter: time.Second},
		"a renewed ban":    {rate: 30, burst: 30, reply: tooMany, ban: 5 * time.Second, renews: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				s := w.newSite(latency)
				s.limit = new(l)
				w.addLinks(s, 4000, picture)
				// At the host's own rate that is 133 s.
				if n := fetchAll(t, newJob(w), 6*time.Minute); n.refusals > n.live/10 {
					t.Errorf("%d refusals", n.refusals)
				}
			})
		})
	}
}

func TestAHostThatBansForGoodIsLeftAlone(t *testing.T) {
	eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
		s := w.newSite(latency)
		s.limit = &rateLimit{quota: 1000, reply: forbidden}
		w.addLinks(s, 10_000, picture)
		j := newJob(w)
		if n := finish(t, j); n.fetched != 1000 || n.retryable != 9000 || n.refusals > 600 {
			t.Errorf("%+v", n)
		}
		s.limit.quota += 100_000
		if err := j.retry(); err != nil || j.tally().fetched != 10_000 {
			t.Errorf("after the ban: %v, %+v", err, j.tally())
		}
	})
}

func TestNamesThatShareAnAddressShareItsRate(t *testing.T) {
	testenv.Slow(t)
	for _, order := range []string{"sorted", "shuffled", "in turn"} {
		t.Run(order, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				first, shared := w.newSite(latency), &rateLimit{rate: 100, burst: 100, reply: tooMany}
				for range 2000 {
					s := w.newSite(latency)
					s.addrs, s.limit = first.addrs, shared
					if order == "in turn" {
						w.addLinks(s, 1, picture)
					} else {
						w.addLinks(s, 5, picture)
					}
				}
				w.links = slices.Repeat(w.links, 10_000/len(w.links))
				if order == "shuffled" {
					w.shuffle()
				}
				if n := fetchAll(t, newJob(w), 3*time.Minute); n.refusals >= n.live/10 {
					t.Errorf("%d refusals", n.refusals)
				}
			})
		})
	}
}

// At first every body times out, which pauses the servers. Their rows then wait in line for the link.
func TestServersBehindASlowLinkAreNotLeftUnasked(t *testing.T) {
	const servers = 8
	w := newWeb(1)
	w.bandwidth = 500_000
	for i := range 500 {
		s := w.newSite(2 * time.Millisecond)
		s.size = 100_000
		w.addLinks(s, 2, picture)
		s.addrs = w.links[2*(i%servers)].site.addrs
	}
	fetchAll(t, newJob(w), 6*time.Minute)
}

func TestTheOnlyHostIsAwayFor45Seconds(t *testing.T) {
	testenv.Slow(t)
	for _, from := range []time.Duration{0, time.Second} {
		t.Run(from.String(), func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				s := w.newSite(latency)
				s.away = outage{Epoch + from, Epoch + from + 45*time.Second, unavailable}
				w.addLinks(s, 70_000, picture) // more than may wait
				fetchAll(t, newJob(w), 3*time.Minute)
			})
		})
	}
}

func (w *web) addCrawl(rows int, latency time.Duration) {
	for range rows / 2 {
		w.addLinks(w.newSite(latency), 2, picture)
	}
}

func TestAShortOutageLosesNoRow(t *testing.T) {
	for name, reply := range map[string]reply{"NXDOMAIN": noSuchName, "403": forbidden, "a login page": loginPage, "silence": hang} {
		for _, from := range []time.Duration{0, 300 * time.Millisecond} {
			t.Run(name+" from "+from.String(), func(t *testing.T) {
				w := newWeb(1)
				w.addCrawl(6000, 100*time.Millisecond)
				w.shuffle()
				w.outages = []outage{{Epoch + from, Epoch + from + 5*time.Second, reply}}
				j := newJob(w)
				j.settings.Retries = 0
				fetchAll(t, j, time.Minute)
			})
		}
	}
}

func TestANodeThatIsClosedStopsTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		reply reply
		want  string
	}{
		"DNS knows no name": {noSuchName, "DNS finds none"}, "DNS is silent": {dnsSilent, "DNS has not answered"},
		"all is 403": {forbidden, "every host fails alike (403)"}, "all is refused": {refuseConnection, "no host answers at all"},
	} {
		for _, controls := range []string{"none", "saved"} {
			t.Run(name+", controls "+controls, func(t *testing.T) {
				w := newWeb(1)
				w.addCrawl(1000, 10*time.Millisecond)
				w.outages = []outage{{Epoch, Epoch + 24*time.Hour, test.reply}}
				j := newJob(w)
				if controls == "saved" {
					j.saved = []*Target{w.target(0), w.target(2), w.target(4)}
				}
				err := j.download()
				if err == nil || !strings.Contains(err.Error(), test.want) || j.tally().retryable > 0 || len(j.faults) > 0 || j.now-Epoch > time.Minute {
					t.Errorf("%v after %v, %+v, %v", err, j.now-Epoch, j.tally(), j.faults)
				}
			})
		}
	}
	t.Run("a proxy that refuses plain HTTP alone", func(t *testing.T) {
		w := newWeb(1)
		w.relayDenies = true
		w.addCrawl(1000, 10*time.Millisecond)
		j := newJob(w)
		j.useProxy()
		err := j.download()
		if n := j.tally(); err == nil || !strings.Contains(err.Error(), "through the proxy (403)") || n.fetched != 500 || n.retryable > 0 || len(j.faults) > 0 {
			t.Errorf("%v, %+v, %v", err, n, j.faults)
		}
	})
}

func (w *web) addDeadHosts(rows int, dead reply) {
	var sites []*site
	for range 25 {
		s := w.newSite(10 * time.Millisecond)
		s.dead = dead
		sites = append(sites, s)
	}
	for row := range rows {
		w.addLinks(sites[row%len(sites)], 1, picture)
	}
}

func TestDeadHostsAreNoClosedNetwork(t *testing.T) {
	for name, dead := range map[string]reply{"refusing": refuseConnection, "hanging": hang, "unknown": noSuchName} {
		t.Run(name, func(t *testing.T) {
			w := newWeb(1)
			w.addDeadHosts(70_000, dead)
			w.addCrawl(10_000, 10*time.Millisecond)
			j := newJob(w)
			fetchAll(t, j, 5*time.Minute)
			// All that a retry has is the dead hosts, and the saved controls.
			if err := j.retry(); err != nil || len(j.faults) > 0 {
				t.Error(err, j.faults)
			}
		})
		t.Run(name+", and nothing else", func(t *testing.T) {
			w := newWeb(1)
			w.addDeadHosts(1000, dead)
			j := newJob(w)
			if err := j.download(); err == nil || !strings.Contains(err.Error(), "--assume_online") {
				t.Errorf("got %v", err)
			}
			j.settings.AssumeOnline = true
			finish(t, j)
		})
	}
}

func TestEachRetryGetsFurther(t *testing.T) {
	w := newWeb(1)
	s := w.newSite(50 * time.Millisecond)
	s.limit = &rateLimit{reply: forbidden, quota: 1000}
	w.addLinks(s, 3500, picture)
	j := newJob(w)
	finish(t, j)
	for _, want := range []int{1900, 2800, 3500} { // controls use a little of each day's quota
		s.limit.requests = 0
		if err := j.retry(); err != nil || j.tally().fetched < want || len(j.faults) > 0 {
			t.Fatalf("want %d: %v, %+v, %v", want, err, j.tally(), j.faults)
		}
	}
}

func TestWikimediaGetsWhatItsPolicyAllows(t *testing.T) {
	for _, test := range []struct {
		workers          int
		latency, atLeast time.Duration
	}{
		{1, 2 * time.Millisecond, 20 * time.Second}, // under 20 a second
		{1, time.Second, 190 * time.Second},         // two at once
		{4, 2 * time.Millisecond, 20 * time.Second},
		{4, time.Second, 190 * time.Second},
	} {
		w := newWeb(1)
		for _, name := range []string{"upload.wikimedia.org", "en.wikipedia.org"} {
			s := w.newSite(test.latency)
			s.name = name
			w.sites[name] = s
			w.addLinks(s, 200, picture)
		}
		w.shuffle()
		j := newJob(w)
		j.workers = test.workers
		j.shardSize = 100
		j.settings.Wikimedia = true
		fetchAll(t, j, 4*test.atLeast)
		if took := j.now - Epoch; took < test.atLeast {
			t.Errorf("%+v: took only %v", test, took)
		}
	}
}

func TestTheEndOfAList(t *testing.T) {
	for name, test := range map[string]struct {
		last     func(*site)
		within   time.Duration
		requests int
	}{
		"hangs":      {func(s *site) { s.dead = hang }, 12 * time.Second, 2},
		"hangs once": {func(s *site) { s.hangs = 1 }, 13 * time.Second, 3},
		"is slow":    {func(s *site) { s.latency = 6600 * time.Millisecond }, 12 * time.Second, 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachDistance(t, func(t *testing.T, w *web, latency time.Duration) {
				var last []*site
				for i := range 300 {
					s := w.newSite(latency)
					w.addLinks(s, 1, picture)
					if i >= 270 {
						test.last(s)
						last = append(last, s)
					}
				}
				fetchAll(t, newJob(w), test.within)
				for _, s := range last {
					if s.requests > test.requests+1 || s.dead == hang && s.requests != test.requests { // a live one may serve as a control
						t.Errorf("%s was asked %d times, want %d", s.name, s.requests, test.requests)
					}
				}
			})
		})
	}
}

func TestACrawlEndsOneTimeoutAfterItsLastRow(t *testing.T) {
	for seed := range uint64(5) {
		w := newWeb(seed)
		for i := range 1500 {
			s := w.newSite(time.Duration(100+w.random.IntN(400)) * time.Millisecond)
			w.addLinks(s, 1, picture)
			if i%15 == 14 {
				s.dead = hang
			}
		}
		j := newJob(w)
		j.settings.RequestsPerSecond = 200
		fetchAll(t, j, (8+11)*time.Second)
	}
}
