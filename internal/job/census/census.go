// Package census lets the workers of a job count each other, so that they can divide its limits.
//
// Each puts a Report in its heartbeat. One of them, the author, sums these into a Census,
// which the others read, so the cost is linear in their number. The package has no clock.
package census

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// mostHosts bounds a census, which every worker reads in each period.
const mostHosts = 2048

// A Report is what one worker asks of the web.
type Report struct {
	Number int           `json:"number"`    // counts its reports from 1
	Period time.Duration `json:"period_ns"` // between its readings of the census
	// Hosts has those of which it wants more, and those in the census that it asks.
	Hosts map[string]Use `json:"hosts,omitempty"`
}

// A Use is what a worker asks of one host.
type Use struct {
	Wanted  int     `json:"wanted,omitempty"` // rows that wait for the host's limit, if they are many
	Results Results `json:"results,omitzero"`
}

// A Host is one that is divided only among the workers that ask it.
type Host struct {
	Workers int   `json:"workers"`
	Limit   Limit `json:"limit,omitzero"`
}

// A Census is the sum of the living workers' reports. The zero one stands for none.
type Census struct {
	Author  string          `json:"author"`
	Workers map[string]int  `json:"workers"`   // the Number of each one's report, by its id
	Period  time.Duration   `json:"period_ns"` // in which every worker reads it
	Hosts   map[string]Host `json:"hosts,omitempty"`
}

// Counts reports whether a worker is among the counted.
func (c Census) Counts(id string) bool { return c.Workers[id] > 0 }

// take sums reports, which are given by their workers' ids. It carries on the limits of the last census.
func take(author string, reports map[string]Report, last Census) Census {
	c := Census{Author: author, Workers: map[string]int{}, Hosts: map[string]Host{}}
	wanted, results := map[string]int{}, map[string][]Results{}
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		report := reports[id]
		c.Workers[id] = report.Number
		c.Period = max(c.Period, report.Period)
		for name, use := range report.Hosts {
			wanted[name] += use.Wanted
			results[name] = append(results[name], use.Results)
		}
	}
	for _, name := range MostWanted(wanted, mostHosts) {
		c.Hosts[name] = Host{Workers: len(results[name]), Limit: last.Hosts[name].Limit.after(results[name])}
	}
	return c
}

// MostWanted returns up to n hosts, given the rows that are wanted of each.
func MostWanted(wanted map[string]int, n int) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(wanted)), func(name string) bool { return wanted[name] == 0 })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(wanted[b], wanted[a]), cmp.Compare(a, b)) })
	return names[:min(n, len(names))]
}

// A SlowHost is one whose rows were put off for the last pass.
type SlowHost struct {
	Name string `json:"host"`
	Rows int64  `json:"rows"`
	// PerSecond is what the whole job got to ask of it, or 0 if that is not known.
	PerSecond float64 `json:"requests_per_second"`
	// Capped says that a limit of the job set that pace, so that more workers would not help.
	Capped bool `json:"capped"`
	// Limited says that the host refused a higher one.
	Limited bool `json:"limited"`
	// Address is set if it is a server that names share.
	Address netip.AddrPort `json:"address,omitzero"`
}

// Seconds is how long its rows take, or 0 if that is not known.
func (h SlowHost) Seconds() float64 {
	if h.PerSecond == 0 {
		return 0
	}
	return float64(h.Rows) / h.PerSecond
}
