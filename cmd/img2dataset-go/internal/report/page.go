package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// How many lines the tables have.
const (
	shownCauses  = 15
	shownHosts   = 15
	shownWorkers = 20
	shownBuckets = 100
)

var (
	sideLabels   = []string{"under 64", "64–127", "128–255", "256–383", "384–511", "512–1023", "1024–2047", "2048 or more"}
	aspectLabels = []string{"under 0.5", "0.5–0.71 (2:3)", "0.71–0.91 (3:4)", "0.91–1.1 (square)", "1.1–1.4 (4:3)", "1.4–1.7 (3:2)", "1.7–2 (16:9)", "2 or more"}
)

// A page is all that page.html shows.
type page struct {
	Location, Written  string
	Shards, Rewritten  int
	Rows, Successes    int
	FailedToDownload   int
	FailedToResize     int
	Downloaded, OnDisk string
	Trouble            trouble

	Took, Rate, Start, End, Peak string
	Timeline                     []pillar
	Workers                      []bar
	HiddenWorkers                int
	Sizes                        []size

	Causes []bar
	// Selection is nil without a condition.
	Selection *selection

	// The rest comes from the survey.
	SurveyedShards, SurveyedRows, SurveyedSuccesses int
	MovedAway                                       int
	Hosts, Sides, Aspects, Buckets                  []bar
	Sheet, Repeats                                  []*tile
	HashName                                        string
	Numbers                                         []distribution
	HiddenNumbers                                   int
}

// A bar is a line of a table, with Count out of Of.
type bar struct {
	Label, Tag, Note string
	Count, Of        int
	// Rate and Shards are a worker's.
	Rate   string
	Shards int
	// URLs are a cause's, and AtLeast counts a histogram's bin and those above it.
	URLs    []string
	AtLeast int
	// Length is in percent of the longest.
	Length float64
}

// A size is a line of the scaling test.
type size struct {
	Workers                                 int
	Rate, Each, Bandwidth, Took, WaitingFor string
	Length                                  float64 // in percent of the fastest
}

// A pillar of the timeline has its heights in percent of the peak.
type pillar struct {
	Saved, Failed float64
	Rate          string
}

func newPage(location string, t *totals, s *survey, opts Options) *page {
	p := &page{
		Location: location, Written: moment(float64(time.Now().Unix())), Shards: t.shards, Rewritten: t.rewritten,
		Rows: t.rows, Successes: t.successes, FailedToDownload: t.failedToDownload, FailedToResize: t.failedToResize,
		Trouble: t.trouble, Causes: causeBars(t, s.examples, opts),
		SurveyedShards: s.shards, SurveyedRows: s.rows, SurveyedSuccesses: s.successes, MovedAway: s.movedAway,
		Hosts: hostBars(s.hosts), Sides: histogram(sideLabels, s.sides), Aspects: histogram(aspectLabels, s.aspects),
		Sheet: s.sheet, Repeats: s.repeats, HashName: s.hashName,
		Buckets: bucketBars(s.buckets, s.successes), HiddenNumbers: len(s.numbers.leftOut),
	}
	for _, column := range s.numbers.columns {
		p.Numbers = append(p.Numbers, column.distribution(s.successes))
	}
	if t.bytes > 0 {
		p.Downloaded = byteSize(t.bytes)
	}
	if t.diskBytes > 0 {
		p.OnDisk = byteSize(t.diskBytes)
	}
	p.setTimeline(&t.timeline)
	p.setWorkers(t.workers)
	p.setSizes(opts.Speeds)
	return p
}

func share(part, whole float64) float64 { return math.Round(1000*ratio(part, whole)) / 10 }

func scaled(bars []bar) []bar {
	longest := 0
	for _, b := range bars {
		longest = max(longest, b.Count)
	}
	for i := range bars {
		bars[i].Length = share(float64(bars[i].Count), float64(longest))
	}
	return bars
}

func causeBars(t *totals, urls examples, opts Options) (bars []bar) {
	rest := t.rows - t.successes
	for _, cause := range t.shownCauses() {
		b := bar{Label: cmp.Or(cause, "(no message)"), Count: t.causes[cause].rows, Of: t.rows, URLs: urls[cause]}
		if opts.Explain != nil {
			b.Tag, b.Note = opts.Explain(cause)
		}
		bars, rest = append(bars, b), rest-b.Count
	}
	if rest > 0 {
		bars = append(bars, bar{Label: "all other causes", Count: rest, Of: t.rows})
	}
	return scaled(bars)
}

func hostBars(hosts map[string]*host) (bars []bar) {
	for _, name := range ranked(hosts, func(h *host) int { return h.failures }) {
		h := hosts[name]
		if h.failures == 0 || len(bars) == shownHosts {
			break
		}
		bars = append(bars, bar{Label: name, Note: ranked(h.causes, func(n int) int { return n })[0], Count: h.failures, Of: h.rows})
	}
	return scaled(bars)
}

func bucketBars(buckets map[string]int, pictures int) (bars []bar) {
	shapes := ranked(buckets, func(n int) int { return n })
	rest := pictures
	for _, shape := range shapes[:min(len(shapes), shownBuckets)] {
		bars = append(bars, bar{Label: shorten(shape, maxText), Count: buckets[shape], Of: pictures})
		rest -= buckets[shape]
	}
	if len(bars) > 0 && rest > 0 {
		bars = append(bars, bar{Label: "another shape, or none", Count: rest, Of: pictures})
	}
	return scaled(bars)
}

func histogram(labels []string, counts []int) (bars []bar) {
	total := 0
	for _, n := range counts {
		total += n
	}
	for i := 0; total > 0 && i < len(counts); i++ {
		bars = append(bars, bar{Label: labels[i], Count: counts[i], Of: total})
	}
	return scaled(bars)
}

func (p *page) setTimeline(t *timeline) {
	rates, peak := t.rates(), 0.0
	if len(rates) == 0 {
		return
	}
	for _, rate := range rates {
		peak = max(peak, rate.rows)
	}
	for _, rate := range rates {
		p.Timeline = append(p.Timeline, pillar{share(rate.successes, peak), share(rate.rows-rate.successes, peak), perSecond(rate.successes)})
	}
	p.Took, p.Rate, p.Peak = span(t.end-t.start), perSecond(t.rate()), perSecond(peak)
	p.Start, p.End = moment(t.start), moment(t.end)
}

// setWorkers keeps the fastest and the slowest of many.
func (p *page) setWorkers(workers map[string]*work) {
	names := ranked(workers, (*work).rate)
	p.HiddenWorkers = max(len(names)-shownWorkers, 0)
	if p.HiddenWorkers > 0 {
		names = slices.Delete(names, shownWorkers/2, shownWorkers/2+p.HiddenWorkers)
	}
	for _, name := range names {
		w := workers[name]
		p.Workers = append(p.Workers, bar{
			Label: shorten(name, maxText), Count: w.successes, Of: w.rows, Shards: w.shards,
			Rate: perSecond(w.rate()), Length: share(w.rate(), workers[names[0]].rate()),
		})
	}
}

func (p *page) setSizes(speeds []job.Speed) {
	fastest := 0.0
	for _, s := range speeds {
		fastest = max(fastest, s.ImagesPerSecond)
	}
	for _, s := range speeds {
		p.Sizes = append(p.Sizes, size{
			Workers: s.Workers, Rate: perSecond(s.ImagesPerSecond), Each: perSecond(ratio(s.ImagesPerSecond, float64(s.Workers))),
			Bandwidth: byteSize(int64(s.BytesPerSecond)) + "/s", Took: span(s.Seconds), WaitingFor: shorten(s.WaitingFor, maxText),
			Length: share(s.ImagesPerSecond, fastest),
		})
	}
}
