package policy

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	seeds     = flag.Uint64("seeds", 600, "how many generated webs to simulate")
	firstSeed = flag.Uint64("first_seed", 0, "the seed of the first")
	traced    = flag.Bool("trace_requests", false, "print each simulated request and verdict")
)

// A fault fails the test at once: a run that does not end or gives up, a row with no verdict
// or with two, a cap that is passed. The aims are judged for each web too, but a sample can
// be unlucky, so each may be missed in some share of the webs.
const (
	aimFetched  = "99.5% of the live rows at once"
	aimRetried  = "99.5% of them after a retry"
	aimNotLost  = "no live row fails for good"
	aimTime     = "the time allowed"
	aimLearning = "the time allowed, and that to find a ban"
	aimRefusals = "one refusal in five rows"
	aimRequests = "1.1 requests a row where there is no limit"
)

var mostMissed = map[string]float64{
	aimFetched: 0.04, aimRetried: 0.012, aimNotLost: 0.012, aimTime: 0.11, aimLearning: 0.025, aimRefusals: 0.06, aimRequests: 0.01,
}

// What each worker may spend before it knows anything, which a short list cannot make up for.
const (
	firstRefusals = 64
	firstLooks    = 16
	unluckyRows   = 2
)

// A report is what a download and one retry came to.
type report struct {
	*job
	tally                    // of the download
	killed bool              // which costs time, and leaves the next run knowing nothing
	misses map[string]string // the aims that it missed, and by how much
}

// simulate runs a download and one retry over a generated web.
func simulate(seed uint64) report {
	j := drawJob(seed)
	r := report{job: j, killed: len(j.kills) > 0, misses: map[string]string{}}
	if *traced {
		j.trace = func(format string, args ...any) { fmt.Printf(format+"\n", args...) }
		j.describe()
	}
	if err := j.download(); err != nil {
		j.fault("download: %v", err)
	}
	r.tally = j.tally()
	r.judgeRows(aimFetched)
	if !r.killed {
		r.judgeCost()
	}
	if err := j.retry(); err != nil {
		j.fault("retry: %v", err)
	}
	r.judgeRows(aimRetried)
	r.judgeVerdicts()
	return r
}

func (j *job) describe() {
	j.trace("%v: %d workers, %d rows in shards of %d (%d open), kills %v, %+v", j.features, j.workers, len(j.links), j.shardSize, j.openShards, j.kills, j.settings)
	j.trace("DNS %+v, NAT %+v, bandwidth %.0f", j.dns, j.nat, j.bandwidth)
	for _, outage := range j.outages {
		j.trace("outage from %v to %v: %s", outage.from-Epoch, outage.until-Epoch, outage.reply.outcome().Cause)
	}
	rows := map[*site]int{}
	for _, l := range j.links {
		rows[l.site]++
		if rows[l.site] == 40 {
			j.trace("%+v %+v", *l.site, l.site.limit)
		}
	}
}

// isFitful reports whether a site's rows could be had at some times only, so that they need merely stay retryable.
func (r *report) isFitful(s *site) bool {
	hasLimit := s.limit != nil
	stops := s.away.until > 0 || (hasLimit && s.limit.ban > 0)
	neverWorked := s.away.until > 0 && !s.workedFirst
	return neverWorked || (hasLimit && s.limit.quota > 0) || (r.killed && (stops || s.oneUse))
}

func (r *report) judgeRows(aim string) {
	missing := 0
	for row, l := range r.links {
		if r.isLive(row) && !r.records[row].success && !r.isFitful(l.site) {
			missing++
		}
	}
	if missing > r.live/200+unluckyRows {
		r.misses[aim] = fmt.Sprintf("%d of %d live rows are missing", missing, r.live)
	}
}

func (r *report) judgeCost() {
	n := r.tally
	rows, took, allowed := len(r.links), r.now-Epoch, r.timeAllowed()
	for aim, most := range map[string]time.Duration{aimTime: allowed, aimLearning: allowed + r.timeToLearn()} {
		if took > most {
			r.misses[aim] = fmt.Sprintf("took %v of %v", took, most)
		}
	}
	if n.refusals > rows/5+r.workers*firstRefusals {
		r.misses[aimRefusals] = fmt.Sprintf("%d refusals for %d rows", n.refusals, rows)
	}
	hasLimit := slices.ContainsFunc(r.features, func(name string) bool {
		return !slices.Contains([]string{"crawl", "live", "dead rows", "slow", "dead hosts", "bad neighbours"}, name)
	})
	if !hasLimit && len(r.outages) == 0 && r.extraRequests() > rows/10+r.workers*firstLooks {
		r.misses[aimRequests] = fmt.Sprintf("%d extra requests for %d rows", r.extraRequests(), rows)
	}
}

func (r *report) judgeVerdicts() {
	r.lost = 0
	for row, record := range r.records {
		if !record.done {
			r.fault("row %d has no verdict", row)
		}
		spent := r.killed && r.links[row].site.oneUse
		if r.isLive(row) && !record.success && !record.retryable && !spent {
			r.lost++
		}
	}
	if r.lost > 0 {
		r.misses[aimNotLost] = fmt.Sprintf("%d of %d live rows failed for good", r.lost, r.live)
	}
}

func TestGeneratedWebs(t *testing.T) {
	testenv.Slow(t)
	missed := map[string]int{}
	live, lost := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		r := simulate(seed)
		live += r.live
		lost += r.lost
		if len(r.faults) > 0 {
			t.Errorf("-first_seed %d -seeds 1 -trace_requests: %q %s", seed, r.features, r.faults[0])
		}
		for _, aim := range slices.Sorted(maps.Keys(r.misses)) {
			missed[aim]++
			t.Logf("seed %d %q missed %q: %s", seed, r.features, aim, r.misses[aim])
		}
	}
	for _, aim := range slices.Sorted(maps.Keys(mostMissed)) {
		t.Logf("%d of %d webs missed %q", missed[aim], *seeds, aim)
		if float64(missed[aim]) > mostMissed[aim]*float64(*seeds) {
			t.Errorf("that is more than %.1f%%", 100*mostMissed[aim])
		}
	}
	t.Logf("%d of %d live rows failed for good", lost, live)
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(10) {
		a, b := simulate(seed), simulate(seed)
		if a.now != b.now || a.requests != b.requests || !slices.Equal(a.records, b.records) {
			t.Errorf("seed %d took %v and %d requests, and then %v and %d", seed, a.now-Epoch, a.requests, b.now-Epoch, b.requests)
		}
	}
}
