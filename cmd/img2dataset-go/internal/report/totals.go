package report

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Bounds on memory, each far above what the page shows.
const (
	maxCauses       = 10_000 // img2dataset's messages hold URLs, so they can be countless
	maxWorkers      = 50_000
	maxSurveyShards = 256
)

// totals are what the stats files say.
type totals struct {
	Shards, Rewritten int
	Rows, Successes   int
	FailedToDownload  int
	FailedToResize    int
	Bytes, DiskBytes  int64
	Timeline          timeline
	Trouble           trouble

	causes     map[string]failures
	workers    map[string]*work
	candidates []candidate
}

// failures are the rows of one cause, and the first shard that has any.
type failures struct {
	rows  int
	first writer.ShardName
}

// work is what one worker did.
type work struct {
	Name                    string
	Shards, Rows, Successes int
	Start, End              float64
}

func (w *work) add(stats writer.Stats) {
	if w.Shards == 0 {
		w.Start = stats.StartTime
	}
	w.Shards++
	w.Rows += stats.Count
	w.Successes += stats.Successes
	w.Start, w.End = min(w.Start, stats.StartTime), max(w.End, stats.EndTime)
}

func (w *work) Seconds() float64 { return w.End - w.Start }
func (w *work) Rate() float64    { return ratio(float64(w.Successes), w.Seconds()) }

// A candidate is a shard that may be surveyed. Those of the lowest random rank are, so
// the sample is even and the same from run to run.
type candidate struct {
	name writer.ShardName
	rows int
	rank uint64
}

// trouble holds the first few reasons why shards were left out.
type trouble struct {
	Count   int
	Reasons []string
}

func (t *trouble) add(err error) {
	const shown = 5
	t.Count++
	if len(t.Reasons) < shown {
		t.Reasons = append(t.Reasons, shorten(err.Error()))
	}
}

func newTotals() *totals { return &totals{causes: map[string]failures{}, workers: map[string]*work{}} }

func (t *totals) add(name writer.ShardName, stats writer.Stats, err error) {
	if err != nil {
		t.Trouble.add(err)
		return
	}
	t.Shards++
	t.Rows += stats.Count
	t.Successes += stats.Successes
	t.FailedToDownload += stats.FailedToDownload
	t.FailedToResize += stats.FailedToResize
	t.Bytes += stats.Bytes
	t.DiskBytes += shardfile.DiskBytes(stats)
	t.addCauses(name, stats.StatusDict)
	t.addWork(stats)
	if !shardfile.FormatOf(stats.Layout.Format).StatsOnly {
		t.candidates = append(t.candidates, candidate{name, stats.Count, rand.NewPCG(uint64(name.ID), 0).Uint64()})
	}
	if len(t.candidates) > 2*maxSurveyShards {
		t.keepLowestRanks()
	}
}

func (t *totals) addCauses(shard writer.ShardName, counts map[string]int) {
	for cause, n := range counts {
		if cause == writer.Success.String() {
			continue
		}
		cause = shorten(cause)
		seen, known := t.causes[cause]
		if !known || shard.ID < seen.first.ID {
			seen.first = shard
		}
		seen.rows += n
		t.causes[cause] = seen
	}
	if len(t.causes) > 2*maxCauses {
		for _, rare := range t.rankedCauses()[maxCauses:] {
			delete(t.causes, rare)
		}
	}
}

func (t *totals) rankedCauses() []string {
	return ranked(t.causes, func(f failures) int { return f.rows })
}

func (t *totals) shownCauses() []string { return t.rankedCauses()[:min(len(t.causes), shownCauses)] }

func (t *totals) addWork(stats writer.Stats) {
	// A rewritten shard has the times of its last pass, and the pictures of all.
	if stats.Pass > 1 {
		t.Rewritten++
		return
	}
	if !t.Timeline.add(stats) {
		return
	}
	if t.workers[stats.Worker] == nil && stats.Worker != "" && len(t.workers) < maxWorkers {
		t.workers[stats.Worker] = &work{Name: stats.Worker}
	}
	if worker := t.workers[stats.Worker]; worker != nil {
		worker.add(stats)
	}
}

func (t *totals) keepLowestRanks() {
	slices.SortFunc(t.candidates, func(a, b candidate) int { return cmp.Compare(a.rank, b.rank) })
	t.candidates = t.candidates[:min(len(t.candidates), maxSurveyShards)]
}

// sample returns shards that have about so many rows together, in order of id.
func (t *totals) sample(rows int) []candidate {
	t.keepLowestRanks()
	var chosen []candidate
	for _, shard := range t.candidates {
		if rows > 0 {
			chosen = append(chosen, shard)
			rows -= min(shard.rows, maxShardRows)
		}
	}
	slices.SortFunc(chosen, func(a, b candidate) int { return cmp.Compare(a.name.ID, b.name.ID) })
	return chosen
}

// ranked returns a map's keys from the highest score down.
func ranked[V any, S cmp.Ordered](values map[string]V, score func(V) S) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(score(values[b]), score(values[a])), cmp.Compare(a, b))
	})
}
