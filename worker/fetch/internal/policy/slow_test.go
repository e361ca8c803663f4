package policy

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	jobRows   = flag.Int("job_rows", 48_000, "the rows of the jobs with slow hosts")
	jobShards = flag.Int("job_shards", 480, "their shards; 100M rows make 10,000")
)

// eachCrew runs a large job with few and with many workers.
func eachCrew(t *testing.T, scenario func(t *testing.T, newLargeJob func(*web) *job)) {
	t.Helper()
	for _, workers := range []int{1, 16, 256} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			scenario(t, func(w *web) *job {
				j := newJob(w)
				j.workers, j.shardSize, j.streamed = workers, *jobRows / *jobShards, true
				j.longest = 30 * 24 * time.Hour
				return j
			})
		})
	}
}

// addOneSlow spreads rows over many hosts, but gives one in so many to a slow one, or to none.
func (w *web) addOneSlow(rows, every int, slow *site) {
	var sites []*site
	for range 300 {
		sites = append(sites, w.newSite(100*time.Millisecond))
	}
	for row := range rows {
		switch {
		case row%every != 0:
			w.addLinks(sites[row%len(sites)], 1, picture)
		case slow != nil:
			w.addLinks(slow, 1, picture)
		}
	}
}

// timeOfOthers returns how long the rows of all other sites took.
func (j *job) timeOfOthers(slow *site) (took time.Duration) {
	for row, r := range j.records {
		if j.links[row].site != slow {
			took = max(took, r.at-Epoch)
		}
	}
	return took
}

func TestWikimediaHoldsUpNoOtherRow(t *testing.T) {
	testenv.Slow(t)
	const every = 20
	eachCrew(t, func(t *testing.T, newLargeJob func(*web) *job) {
		w := newWeb(1)
		w.addOneSlow(*jobRows, every, nil)
		j := newLargeJob(w)
		j.settings.Wikimedia = true
		j.shardSize -= j.shardSize / every
		finish(t, j)
		without := j.timeOfOthers(nil)

		w = newWeb(1)
		slow := w.newWikimediaSite(100 * time.Millisecond)
		w.addOneSlow(*jobRows, every, slow)
		j = newLargeJob(w)
		j.settings.Wikimedia = true
		j.lastWorkers = 1
		least := seconds(float64(*jobRows) / every / WikimediaRate)
		fetchAll(t, j, least*5/4+time.Minute)
		with := j.timeOfOthers(slow)
		t.Logf("the others took %v, and %v without; usable after %v; longest wait %v; %d rows put off; Wikimedia allows the end after %v",
			with, without, j.usable-Epoch, j.longestWait, j.putOff, least)
		if without < with*9/10 || j.longestWait > 72*time.Second {
			t.Error("it held them up")
		}
	})
}

// sortedWeb has twelve hosts, one after the other.
func sortedWeb(rows int) *web {
	const hosts = 12
	w := newWeb(1)
	for range hosts {
		w.addLinks(w.newSite(100*time.Millisecond), rows/hosts, picture)
	}
	return w
}

// rateFor makes a host's rows take five minutes, or else is 120 a second.
func rateFor(w *web) (perSecond float64, least time.Duration) {
	rows := float64(len(w.links) / len(w.sites))
	perSecond = min(rows/333, 120)
	return perSecond, seconds(rows / perSecond)
}

func TestASortedListGetsWhatItsHostsAllow(t *testing.T) {
	testenv.Slow(t)
	eachCrew(t, func(t *testing.T, newLargeJob func(*web) *job) {
		w := sortedWeb(*jobRows)
		j := newLargeJob(w)
		rate, least := rateFor(w)
		j.settings.HostRate = rate
		fetchAll(t, j, least*5/4)
		t.Logf("%.1f%% of what the hosts allow; %d looks ahead", 100*least.Seconds()/(j.now-Epoch).Seconds(), j.peeks)
		if j.putOff > *jobRows/50 {
			t.Errorf("%d rows were put off, though their shards have no others", j.putOff)
		}
	})
}

func TestASortedListGoesOnPastHostsWithLimitsOfTheirOwn(t *testing.T) {
	w := sortedWeb(*jobRows)
	rate, least := rateFor(w)
	for _, s := range w.sites {
		s.limit = &rateLimit{rate: rate, burst: rate, reply: tooMany}
	}
	w.sites["h2.test"].away = outage{Epoch + time.Minute, Epoch + 150*time.Second, unavailable}
	j := newJob(w)
	j.shardSize = *jobRows / *jobShards
	fetchAll(t, j, 2*least)
}

func TestShardsOfOneSlowHostAreNeverPutOff(t *testing.T) {
	for _, hostRate := range []float64{0, 18, 30} { // it may wait for either limit, or both
		w := newWeb(1)
		w.addLinks(w.newWikimediaSite(100*time.Millisecond), 10_000, picture)
		j := newJob(w)
		j.settings.Wikimedia, j.settings.HostRate = true, hostRate
		j.shardSize = 2500
		fetchAll(t, j, 11*time.Minute)
		if j.putOff > 0 {
			t.Errorf("%d rows were put off under a rate of %v", j.putOff, hostRate)
		}
	}
}

func TestAHostAndItsServerBothHandRowsBack(t *testing.T) {
	w := newWeb(1)
	w.addOneSlow(24_000, 20, w.newWikimediaSite(50*time.Millisecond))
	j := newJob(w)
	j.workers, j.shardSize, j.openShards = 16, 1500, 1
	j.settings.Wikimedia, j.settings.HostRate = true, 30
	fetchAll(t, j, 3*time.Minute)
}

func TestACrowdThatIsRefusedWith403LosesNoRow(t *testing.T) {
	w := newWeb(1)
	s := w.newSite(100 * time.Millisecond)
	s.limit = &rateLimit{rate: 100, burst: 100, reply: forbidden}
	w.addLinks(s, 12_800, picture)
	j := newJob(w)
	j.workers, j.shardSize, j.openShards = 128, 100, 1
	if n := finish(t, j); n.lost > 0 {
		t.Errorf("%d live rows failed for good", n.lost)
	}
}

func TestOneWorkerKeepsManyHostsAtTheirRates(t *testing.T) {
	testenv.Slow(t)
	const rows, rate = 240_000, 120
	for _, shardSize := range []int{100, 10_000} {
		j := newJob(sortedWeb(rows))
		j.shardSize, j.settings.HostRate, j.streamed = shardSize, rate, true
		fetchAll(t, j, seconds(rows/12/rate)*5/4)
	}
}
