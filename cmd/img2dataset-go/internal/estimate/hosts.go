package estimate

import (
	"cmp"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/report"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
)

const (
	shownHosts = 5
	// leastHostRows keeps out the hosts that are in a sample by mere chance.
	leastHostRows = 3
	// Rows are put off only where they leave this share of others. A host within so much of the slowest ends with it.
	otherShare = 0.1
)

// A Host has so many rows that it may set the pace: a job lasts until its
// busiest host has served them all.
type Host struct {
	Name string `json:"host"`
	Rows Figure `json:"rows"`
	// LeastHours is what a known limit on its rate makes it take, or null.
	LeastHours *float64 `json:"least_hours"`

	SampleRows     int `json:"sample_rows"`
	SampleImages   int `json:"sample_images"`
	SampleRefusals int `json:"sample_refusals"`
}

// busiestHosts puts first those whose known limit is the longest wait.
func (s scale) busiestHosts() []Host {
	counts := map[string]hostCount{}
	for _, m := range s.run.draws {
		for name, count := range m.hosts {
			sum := counts[name]
			counts[name] = hostCount{sum.rows + count.rows, sum.images + count.images, sum.refusals + count.refusals}
		}
	}
	hosts := []Host{}
	for name, count := range counts {
		if count.rows < leastHostRows || name == report.NoHost {
			continue
		}
		rows := s.total(func(m measured) float64 { return float64(m.hosts[name].rows) }).rounded()
		host := Host{
			Name: name, Rows: rows,
			SampleRows: count.rows, SampleImages: count.images, SampleRefusals: count.refusals,
		}
		if seconds := s.leastSeconds(host); seconds > 0 {
			host.LeastHours = new(seconds / 3600)
		}
		hosts = append(hosts, host)
	}
	slices.SortFunc(hosts, func(a, b Host) int {
		return cmp.Or(cmp.Compare(b.knownHours(), a.knownHours()), cmp.Compare(b.Rows.Value, a.Rows.Value), cmp.Compare(a.Name, b.Name))
	})
	return hosts
}

// A LastPass is predicted for a host whose limit lets the other rows end first.
type LastPass struct {
	Host string `json:"host"`
	// LeastHours is when it ends, from the start of the job.
	LeastHours float64 `json:"least_hours"`
	// With more than AboveCores the other rows do end first, and the dataset is usable then.
	AboveCores float64 `json:"above_cores"`
}

// predictLastPass returns nil if no known limit will have rows put off. It takes all the hosts.
func predictLastPass(config prepare.Config, e Estimate) *LastPass {
	putsOff := config.PutOffAfter > 0 && !shardfile.FormatOf(config.OutputFormat).StatsOnly
	if !putsOff || len(e.Hosts) == 0 {
		return nil
	}
	slowest := e.Hosts[0]
	hours, others := slowest.knownHours(), e.Rows.Value
	for _, host := range e.Hosts {
		if host.knownHours() >= (1-otherShare)*hours {
			others -= host.Rows.Value
		}
	}
	if hours <= config.PutOffAfter.Hours() || hours < *e.LeastHours || others < otherShare*e.Rows.Value {
		return nil
	}
	return &LastPass{Host: slowest.Name, LeastHours: hours, AboveCores: e.CoreHours.Value * others / e.Rows.Value / hours}
}

func (h Host) knownHours() float64 {
	if h.LeastHours == nil {
		return 0
	}
	return *h.LeastHours
}

// leastSeconds is what the job's limits make a host's rows take, or 0. Wikimedia's hosts have theirs together.
func (s scale) leastSeconds(host Host) (seconds float64) {
	if s.config.WikimediaLimits && fetch.IsWikimedia(host.Name) {
		seconds = s.total(wikimediaRows).Value / fetch.WikimediaRate
	}
	if s.config.HostRate > 0 {
		seconds = max(seconds, host.Rows.Value/s.config.HostRate)
	}
	return seconds
}

func wikimediaRows(m measured) (rows float64) {
	for name, count := range m.hosts {
		if fetch.IsWikimedia(name) {
			rows += float64(count.rows)
		}
	}
	return rows
}
