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
	shards, rewritten int
	rows, successes   int
	failedToDownload  int
	failedToResize    int
	bytes, diskBytes  int64
	causes            map[string]failures
	workers           map[string]*work
	timeline          timeline
	candidates        []candidate
	trouble           trouble
}

// failures are the rows of one cause, and the first shard that has any.
type failures struct {
	rows  int
	first writer.ShardName
}

// work is what one worker did.
type work struct {
	shards, rows, successes int
	start, end              float64
}

func (w *work) add(stats writer.Stats) {
	if w.shards == 0 {
		w.start = stats.StartTime
	}
	w.shards++
	w.rows += stats.Count
	w.successes += stats.Successes
	w.start, w.end = min(w.start, stats.StartTime), max(w.end, stats.EndTime)
}

func (w *work) rate() float64 { return ratio(float64(w.successes), w.end-w.start) }

// A candidate is a shard that may be surveyed. Those of the lowest lot are, so
// the sample is even and the same from run to run.
type candidate struct {
	name writer.ShardName
	rows int
	lot  uint64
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
		t.Reasons = append(t.Reasons, shorten(err.Error(), maxText))
	}
}

func newTotals() *totals { return &totals{causes: map[string]failures{}, workers: map[string]*work{}} }

func (t *totals) add(name writer.ShardName, stats writer.Stats, err error) {
	if err != nil {
		t.trouble.add(err)
		return
	}
	t.shards++
	t.rows += stats.Count
	t.successes += stats.Successes
	t.failedToDownload += stats.FailedToDownload
	t.failedToResize += stats.FailedToResize
	t.bytes += stats.Bytes
	t.diskBytes += shardfile.DiskBytes(stats)
	t.addCauses(name, stats.StatusDict)
	t.addWork(stats)
	if !shardfile.FormatOf(stats.Layout.Format).StatsOnly {
		t.candidates = append(t.candidates, candidate{name, stats.Count, rand.NewPCG(uint64(name.ID), 0).Uint64()})
	}
	if len(t.candidates) > 2*maxSurveyShards {
		t.drawLots()
	}
}

func (t *totals) addCauses(shard writer.ShardName, counts map[string]int) {
	for cause, n := range counts {
		if cause == writer.Success.String() {
			continue
		}
		cause = shorten(cause, maxText)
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
		t.rewritten++
		return
	}
	if !t.timeline.add(stats) {
		return
	}
	if t.workers[stats.Worker] == nil && stats.Worker != "" && len(t.workers) < maxWorkers {
		t.workers[stats.Worker] = &work{}
	}
	if worker := t.workers[stats.Worker]; worker != nil {
		worker.add(stats)
	}
}

func (t *totals) drawLots() {
	slices.SortFunc(t.candidates, func(a, b candidate) int { return cmp.Compare(a.lot, b.lot) })
	t.candidates = t.candidates[:min(len(t.candidates), maxSurveyShards)]
}

// sample returns shards that have about so many rows together, in order of id.
func (t *totals) sample(rows int) []candidate {
	t.drawLots()
	var chosen []candidate
	for _, shard := range t.candidates {
		shard.rows = min(shard.rows, maxShardRows)
		if rows > 0 {
			chosen = append(chosen, shard)
			rows -= shard.rows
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
