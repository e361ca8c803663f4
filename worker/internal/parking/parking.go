// Package parking keeps slow hosts from holding up a worker. Rows that their host has no
// room for wait in a Lot as mere numbers, and a Lookout steers the worker past shards
// that would only wait. It has no I/O or clock, so the fetcher's simulator runs it too.
package parking

import (
	"iter"
	"math"
	"net/netip"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
)

// A Host is what rows wait for: a name and its port, or a server that names share, which has none.
type Host struct {
	Name string
	Port uint16
}

// A Backlog is the rows that wait for a host inside the fetcher.
type Backlog struct {
	Rows      int
	PerSecond float64 // that this worker gets to ask
	Steady    bool    // that is not likely to rise much
	// Full says that it turns rows away. It then has Room for so many that have waited.
	Full bool
	Room int
	// Askers counts the workers that ask the host. If it is Capped, more of them would get no more.
	Askers int
	Capped bool
	// Limited says that it has refused a higher pace.
	Limited bool
	// Paused says that it has stopped working. The fetcher ends its rows if that lasts.
	Paused bool
	// Address is set for a server.
	Address netip.AddrPort
}

// Note describes a host that so many rows were put off for.
func (b Backlog) Note(host Host, rows int) census.SlowHost {
	pace := math.Round(100*b.PerSecond*float64(b.Askers)) / 100
	return census.SlowHost{Name: host.Name, Rows: int64(rows), PerSecond: pace, Capped: b.Capped, Limited: b.Limited, Address: b.Address}
}

// Backlogs are those of all the hosts that keep rows waiting.
type Backlogs struct {
	Of map[Host]Backlog
	// Servers has the names that wait for a server which they share.
	Servers map[weburl.Origin]Host
}

// slowHostOf returns which of some slow hosts a row waits for: its own, or else its server.
func (b Backlogs) slowHostOf(origin weburl.Origin, isSlow func(Host) bool) (Host, bool) {
	if own := (Host{origin.Host, origin.Port}); isSlow(own) {
		return own, true
	}
	server, shared := b.Servers[origin]
	return server, shared && isSlow(server)
}

// Rows are those that a pass wants of one shard.
type Rows struct {
	// Most is no less than their number.
	Most    int
	Origins iter.Seq[weburl.Origin]
}

// A shard is worth beginning, and worth committing early, if one row in otherShare is of other hosts than slow ones.
const otherShare = 10

// A mix counts the rows of a shard, in all and for each slow host.
type mix struct {
	rows int
	slow map[Host]int
}

// mixOf stops reading once it has seen enough rows of other hosts.
func mixOf(rows Rows, backlogs Backlogs, isSlow func(Host) bool) mix {
	m, others := mix{slow: map[Host]int{}}, 0
	for origin := range rows.Origins {
		m.rows++
		if host, waits := backlogs.slowHostOf(origin, isSlow); waits {
			m.slow[host]++
		} else {
			others++
		}
		if others*otherShare >= rows.Most {
			break
		}
	}
	return m
}

// hasOthers reports whether enough of the rows are of other hosts than some.
func (m mix) hasOthers(isSlow func(Host) bool) bool {
	others := m.rows
	for host, rows := range m.slow {
		if isSlow(host) {
			others -= rows
		}
	}
	return others*otherShare >= m.rows
}
