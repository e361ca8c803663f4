// Package census lets the workers of a job count each other, so that they can divide its limits.
//
// Each puts a Report in its heartbeat. One of them, the author, sums these into a Census,
// which the others read, so the cost is linear in their number. The package has no clock.
package census

import (
	"cmp"
	"maps"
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

// A Use is what some workers ask of one host.
type Use struct {
	Workers int `json:"workers"`
	Wanted  int `json:"wanted,omitempty"` // rows for which an equal share of all workers is too slow
}

// A Census is the sum of the living workers' reports. The zero one stands for none.
type Census struct {
	Author  string         `json:"author"`
	Workers map[string]int `json:"workers"`   // the Number of each one's report, by its id
	Period  time.Duration  `json:"period_ns"` // in which every worker reads it
	// Hosts has those that are divided only among the workers that ask them.
	Hosts map[string]Use `json:"hosts,omitempty"`
}

// Counts reports whether a worker is among the counted.
func (c Census) Counts(id string) bool { return c.Workers[id] > 0 }

// take sums reports, which are given by their workers' ids.
func take(author string, reports map[string]Report) Census {
	c := Census{Author: author, Workers: map[string]int{}, Hosts: map[string]Use{}}
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		report := reports[id]
		c.Workers[id] = report.Number
		c.Period = max(c.Period, report.Period)
		for name, use := range report.Hosts {
			sum := c.Hosts[name]
			c.Hosts[name] = Use{Workers: sum.Workers + use.Workers, Wanted: sum.Wanted + use.Wanted}
		}
	}
	c.Hosts = MostWanted(c.Hosts, mostHosts)
	return c
}

// MostWanted returns up to n of the hosts, and none that is not wanted.
func MostWanted(hosts map[string]Use, n int) map[string]Use {
	names := slices.SortedFunc(maps.Keys(hosts), func(a, b string) int {
		return cmp.Or(cmp.Compare(hosts[b].Wanted, hosts[a].Wanted), cmp.Compare(a, b))
	})
	kept := map[string]Use{}
	for _, name := range names[:min(n, len(names))] {
		if hosts[name].Wanted > 0 {
			kept[name] = hosts[name]
		}
	}
	return kept
}
