package report

import (
	"cmp"
	"slices"
	"time"
)

// How many lines the tables have.
const (
	shownCauses  = 15
	shownHosts   = 15
	shownWorkers = 20
	shownBuckets = 100
)

// A page is all that page.html shows. Its methods make the tables.
type page struct {
	Options
	*totals
	Location string
	Survey   *survey
	// Selection is nil without a condition.
	Selection *selection
}

// A bar is a line of a table, with Count out of Of.
type bar struct {
	Label, Tag, Note string
	Count, Of        int
	// URLs are a cause's, and AtLeast counts a histogram's bin and those above it.
	URLs    []string
	AtLeast int
	// Length is in percent of the longest.
	Length float64
}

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

func (*page) Written() string { return timestamp(float64(time.Now().Unix())) }

func (p *page) Causes() (bars []bar) {
	rest := p.Rows - p.Successes
	for _, cause := range p.shownCauses() {
		b := bar{Label: cmp.Or(cause, "(no message)"), Count: p.causes[cause].rows, Of: p.Rows, URLs: p.Survey.examples[cause]}
		if p.Explain != nil {
			b.Tag, b.Note = p.Explain(cause)
		}
		bars, rest = append(bars, b), rest-b.Count
	}
	if rest > 0 {
		bars = append(bars, bar{Label: "all other causes", Count: rest, Of: p.Rows})
	}
	return scaled(bars)
}

// Workers keeps the fastest and the slowest of many.
func (p *page) Workers() (workers []*work) {
	for _, name := range ranked(p.workers, (*work).Rate) {
		workers = append(workers, p.workers[name])
	}
	if hidden := p.HiddenWorkers(); hidden > 0 {
		return slices.Delete(workers, shownWorkers/2, shownWorkers/2+hidden)
	}
	return workers
}

func (p *page) HiddenWorkers() int { return max(len(p.workers)-shownWorkers, 0) }

// TopSpeed is the most images a second at any size of the job.
func (p *page) TopSpeed() (top float64) {
	for _, s := range p.Speeds {
		top = max(top, s.ImagesPerSecond)
	}
	return top
}

func (s *survey) Hosts() (bars []bar) {
	for _, name := range ranked(s.hosts, func(h *host) int { return h.failures }) {
		h := s.hosts[name]
		if h.failures == 0 || len(bars) == shownHosts {
			break
		}
		bars = append(bars, bar{Label: name, Note: ranked(h.causes, itself)[0], Count: h.failures, Of: h.rows})
	}
	return scaled(bars)
}

func (s *survey) Buckets() (bars []bar) {
	shapes, rest := ranked(s.buckets, itself), s.Successes
	for _, shape := range shapes[:min(len(shapes), shownBuckets)] {
		bars = append(bars, bar{Label: shorten(shape), Count: s.buckets[shape], Of: s.Successes})
		rest -= s.buckets[shape]
	}
	if len(bars) > 0 && rest > 0 {
		bars = append(bars, bar{Label: "another shape, or none", Count: rest, Of: s.Successes})
	}
	return scaled(bars)
}

func itself(n int) int { return n }

func (s *survey) Sides() []bar {
	return histogram(s.sides, "under 64", "64–127", "128–255", "256–383", "384–511", "512–1023", "1024–2047", "2048 or more")
}

func (s *survey) Aspects() []bar {
	return histogram(s.aspects, "under 0.5", "0.5–0.71 (2:3)", "0.71–0.91 (3:4)", "0.91–1.1 (square)",
		"1.1–1.4 (4:3)", "1.4–1.7 (3:2)", "1.7–2 (16:9)", "2 or more")
}

func histogram(counts []int, labels ...string) (bars []bar) {
	total := 0
	for _, n := range counts {
		total += n
	}
	for i := 0; total > 0 && i < len(counts); i++ {
		bars = append(bars, bar{Label: labels[i], Count: counts[i], Of: total})
	}
	return scaled(bars)
}
