package policy

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many generated webs to simulate")
	firstSeed = flag.Uint64("first_seed", 0, "the seed of the first")
	traced    = flag.Bool("trace_requests", false, "print each simulated request and verdict")
)

// A report is what a download and one retry came to.
type report struct {
	*job
	misses map[string]string // the aims that it missed, and by how much
	tally                    // of the download
	took   time.Duration
}

// simulate runs a download and one retry over a generated web.
func simulate(seed uint64) report {
	j := drawJob(seed)
	r := report{job: j, misses: map[string]string{}}
	if *traced {
		j.trace = func(format string, args ...any) { fmt.Printf(format+"\n", args...) }
		j.describe()
	}
	kills := len(j.kills)
	if err := j.download(); err != nil {
		j.fault("download: %v", err)
	}
	r.took, r.tally = j.now-Epoch, j.tally()
	r.judgeDownload(kills)
	if err := j.retry(); err != nil {
		j.fault("retry: %v", err)
	}
	r.judgeRetry(kills)
	return r
}

func (j *job) describe() {
	j.trace("%v: %d workers, %d rows in shards of %d (%d), kills %v, %+v", j.features, j.workers, len(j.links), j.shardSize, j.openShards, j.kills, j.settings)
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

// missing counts the live rows that have no picture, but for those that could be had at some times only.
func (r *report) missing(kills int) (n int) {
	for row, l := range r.links {
		s := l.site
		neverWorked := s.away.until > 0 && !s.workedFirst
		fitful := s.limit != nil && s.limit.quota > 0 || kills > 0 && (s.oneUse || s.away.until > 0 || s.limit != nil && s.limit.ban > 0) || neverWorked
		if r.isLive(row) && !r.records[row].success && !fitful {
			n++
		}
	}
	return n
}

func (r *report) judgeDownload(kills int) {
	rows := len(r.links)
	if missing := r.missing(kills); missing > r.live/200+2 {
		r.misses["fetched"] = fmt.Sprintf("%d of %d live rows are missing", missing, r.live)
	}
	if kills > 0 {
		return
	}
	if r.took > r.timeAllowed() {
		r.misses["time"] = fmt.Sprintf("took %v of %v", r.took, r.timeAllowed())
	}
	if r.took > r.timeAllowed()+r.timeToLearn() {
		r.misses["time to learn"] = r.misses["time"]
	}
	if r.tally.refusals > rows/5+r.workers*64 {
		r.misses["refusals"] = fmt.Sprintf("%d refusals for %d rows", r.tally.refusals, rows)
	}
	plain := !slices.ContainsFunc(r.features, func(name string) bool {
		return !slices.Contains([]string{"crawl", "live", "dead rows", "slow", "dead hosts", "bad neighbours"}, name)
	})
	if plain && len(r.outages) == 0 && r.extraRequests() > rows/10+r.workers*16 {
		r.misses["requests"] = fmt.Sprintf("%d extra requests for %d rows", r.extraRequests(), rows)
	}
}

func (r *report) judgeRetry(kills int) {
	lost := 0
	for row, record := range r.records {
		if !record.done {
			r.fault("row %d has no verdict", row)
		}
		if r.isLive(row) && !record.success && !record.retryable && (kills == 0 || !r.links[row].site.oneUse) {
			lost++
		}
	}
	r.lost = lost
	if lost > 0 {
		r.misses["any lost"] = fmt.Sprintf("%d of %d live rows failed for good", lost, r.live)
	}
	if lost > r.live/200+2 {
		r.misses["lost"] = r.misses["any lost"]
	}
	if missing := r.missing(kills); missing > r.live/200+2 {
		r.misses["retried"] = fmt.Sprintf("%d of %d live rows are missing after a retry", missing, r.live)
	}
}

func TestGeneratedWebs(t *testing.T) {
	missed := map[string]int{}
	live, lost := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		r := simulate(seed)
		live += r.live
		lost += r.lost
		if len(r.faults) > 0 {
			missed["fault"]++
			t.Errorf("-first_seed %d -seeds 1 -trace_requests: %v %s", seed, r.features, strings.Join(r.faults[:1], "; "))
		}
		for _, aim := range slices.Sorted(maps.Keys(r.misses)) {
			missed[aim]++
			t.Logf("MISS %s: seed %d %q w%d o%d: %s", aim, seed, r.features, r.workers, len(r.outages), r.misses[aim])
		}
	}
	t.Logf("of %d webs: %v; %d of %d live rows lost", *seeds, missed, lost, live)
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(10) {
		a, b := simulate(seed), simulate(seed)
		if a.now != b.now || a.requests != b.requests || !slices.Equal(a.records, b.records) {
			t.Errorf("seed %d took %v and %d requests, and then %v and %d", seed, a.now-Epoch, a.requests, b.now-Epoch, b.requests)
		}
	}
}
