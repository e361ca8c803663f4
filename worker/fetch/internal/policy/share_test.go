package policy

import (
	"fmt"
	"testing"
	"time"
)

// The simulator fails any job that passes a cap. These tests want the caps used.

// A meter counts a job's requests in each second.
type meter []int

func (j *job) meter() *meter {
	m := &meter{}
	j.started = func(*worker, string) {
		second := int((j.now - Epoch) / time.Second)
		for len(*m) <= second {
			*m = append(*m, 0)
		}
		(*m)[second]++
	}
	return m
}

// rate returns the requests a second between two seconds.
func (m meter) rate(from, until int) float64 {
	sum := 0
	for _, n := range m[min(from, len(m)):min(until, len(m))] {
		sum += n
	}
	return float64(sum) / float64(until-from)
}

// runFor stops the job after a time.
func runFor(t *testing.T, j *job, length time.Duration) {
	t.Helper()
	j.kills = []time.Duration{length}
	j.wanted = make([]bool, len(j.links))
	for row := range j.wanted {
		j.wanted[row] = true
	}
	if _, err := j.run(false); err != nil || len(j.faults) > 0 {
		t.Fatal(err, j.faults)
	}
}

func (w *web) newWikimediaSite(latency time.Duration) *site {
	s := w.newSite(latency)
	s.name = "upload.wikimedia.org"
	w.sites[s.name] = s
	return s
}

func TestWorkersThatComeAndGoKeepToACapAndUseIt(t *testing.T) {
	for name, test := range map[string]struct {
		caps Caps
		rate float64
	}{
		"host":      {Caps{HostRate: 60}, 60},
		"requests":  {Caps{RequestsPerSecond: 60}, 60},
		"Wikimedia": {Caps{}, WikimediaRate},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWeb(1)
			w.addLinks(w.newWikimediaSite(10*time.Millisecond), 60_000, picture)
			j := newJob(w)
			j.settings.Caps = test.caps
			j.settings.Wikimedia = test.caps == Caps{}
			j.workers = 6
			j.openShards = 1
			j.late = map[int]time.Duration{1: time.Second, 2: time.Second, 3: 20 * time.Second, 4: 20 * time.Second, 5: 23 * time.Second}
			j.lives = map[int]time.Duration{1: 40 * time.Second, 2: 40 * time.Second, 3: 21 * time.Second} // the author among them
			m := j.meter()
			runFor(t, j, 100*time.Second)
			for _, span := range [][2]int{{0, 1}, {6, 20}, {29, 40}, {78, 100}} {
				if rate := m.rate(span[0], span[1]); rate < 0.85*test.rate {
					t.Errorf("%.1f requests/s in the seconds %v, want %.0f: %v", rate, span, test.rate, *m)
				}
			}
		})
	}
}

func TestAHostIsDividedAmongThoseWhoAskIt(t *testing.T) {
	for _, test := range []struct{ workers, hosts, rows, shardSize int }{{16, 8, 4000, 1000}, {256, 64, 2000, 500}} {
		t.Run(fmt.Sprint(test.workers), func(t *testing.T) {
			const hostRate = 10
			w := newWeb(1)
			for range test.hosts {
				w.addLinks(w.newSite(20*time.Millisecond), test.rows, picture)
			}
			j := newJob(w)
			j.settings.HostRate = hostRate
			j.workers = test.workers
			j.shardSize = test.shardSize
			j.openShards = test.hosts * test.rows / test.shardSize / test.workers
			m := j.meter()
			runFor(t, j, time.Minute)
			used := m.rate(15, 60) / float64(hostRate*test.hosts)
			readsEach := float64(j.reads) / float64(j.writes*test.workers)
			t.Logf("%.0f%% of what the hosts allow; %d censuses, and %.1f reads a worker for each", 100*used, j.writes, readsEach)
			if used < 0.95 || readsEach > 2.2 || j.writes > 70 {
				t.Error("want 95%, a census a period, and 2 reads")
			}
		})
	}
}

// limitedJob has workers on one host, of whom all but the first start late. It returns the host's limits.
func limitedJob(workers int, late time.Duration, limit rateLimit, perMachine bool) (*job, []*rateLimit) {
	const shardSize = 2500
	w := newWeb(1)
	w.longTails = true
	s := w.newSite(100 * time.Millisecond)
	w.addMixed(s, workers*shardSize, 0.05, notFound)
	j := newJob(w)
	j.workers = workers
	j.shardSize = shardSize
	j.openShards = 1
	j.late = map[int]time.Duration{}
	for number := 1; number < workers; number++ {
		j.late[number] = late
	}
	s.limit = new(limit)
	if !perMachine {
		return j, []*rateLimit{s.limit}
	}
	for range workers {
		s.limitsOf = append(s.limitsOf, new(limit))
	}
	return j, s.limitsOf
}

func TestWorkersLearnALimitTogether(t *testing.T) {
	for name, test := range map[string]struct {
		workers    int
		late       time.Duration
		reply      reply
		rate       float64
		flaky      float64
		perMachine bool
		// The share of the limits that is used in the second minute, and the refusals in both for each row that is served.
		leastUsed, mostRefused float64
	}{
		"late":                   {16, 20 * time.Second, tooMany, 50, 0, false, 0.9, 0.12},
		"late, refused with 403": {16, 20 * time.Second, forbidden, 50, 0, false, 0.9, 0.12},
		"together":               {16, 0, tooMany, 50, 0, false, 0.9, 0.35},
		"a limit for each":       {16, 20 * time.Second, tooMany, 10, 0, true, 0.85, 0.12},
		"errors at any rate":     {4, 0, tooMany, 50, 0.2, false, 0.8, 0.5},
	} {
		t.Run(name, func(t *testing.T) {
			j, limits := limitedJob(test.workers, test.late, rateLimit{rate: test.rate, burst: test.rate, reply: test.reply}, test.perMachine)
			j.links[0].site.flaky = test.flaky
			count := func() (served, refused float64) {
				for _, l := range limits {
					served += float64(l.requests - l.refusals)
					refused += float64(l.refusals)
				}
				return served, refused
			}
			var servedFirst float64
			j.eachTick = func(*Policy) {
				if j.now-Epoch < time.Minute {
					servedFirst, _ = count()
				}
			}
			runFor(t, j, 2*time.Minute)
			served, refused := count()
			used := (served - servedFirst) / (60 * test.rate * float64(len(limits)))
			t.Logf("%.0f%% of the limit is used, with %.2f refusals a row", 100*used, refused/served)
			if lost := j.tally().lost; used < test.leastUsed || refused/served > test.mostRefused || lost > 0 {
				t.Errorf("want %+v; %d rows are lost", test, lost)
			}
		})
	}
}

func TestDeadRowsThatLookLikeRefusalsDoNotMakeAJobCrawl(t *testing.T) {
	for seed := range uint64(4) {
		w := newWeb(seed)
		s := w.newSite(500 * time.Millisecond)
		s.away = outage{Epoch + 2*time.Second, Epoch + 4*time.Second, forbidden} // so that some such rows pass
		w.addMixed(s, 6000, 0.55, forbidden)
		j := newJob(w)
		j.workers = 4
		j.shardSize = 1500
		j.openShards = 1
		finish(t, j)
		if took := j.now - Epoch; took > 4*time.Minute {
			t.Errorf("seed %d took %v", seed, took)
		}
	}
}
