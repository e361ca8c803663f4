package parking

import (
	"maps"
	"time"
)

// A wait is what one shard has yet to get of its hosts.
type wait struct {
	left     map[Host]int // its rows in the lot
	ahead    map[Host]int // those of earlier shards
	backlogs Backlogs
}

// with adds the hosts that have all its rows inside the fetcher.
func (w wait) with(queued map[Host]bool) wait {
	left := map[Host]int{}
	for host := range queued {
		left[host] = 0
	}
	maps.Copy(left, w.left)
	w.left = left
	return w
}

func (w wait) isFor(host Host) bool {
	_, found := w.left[host]
	return found
}

func (w wait) isPaused() bool {
	for host := range w.left {
		if w.backlogs.Of[host].Paused {
			return true
		}
	}
	return false
}

// untilTurn returns how long the rows that come first are sure to take.
func (w wait) untilTurn() (longest time.Duration) {
	for host := range w.left {
		if backlog := w.backlogs.Of[host]; backlog.Steady {
			longest = max(longest, backlog.timeFor(w.ahead[host]))
		}
	}
	return longest
}

func (w wait) untilEnd() (longest time.Duration) {
	for host, rows := range w.left {
		if backlog, known := w.backlogs.Of[host]; known {
			longest = max(longest, backlog.timeFor(w.ahead[host]+rows))
		}
	}
	return longest
}

// timeFor returns how long it takes with so many more rows.
func (b Backlog) timeFor(rows int) time.Duration {
	return time.Duration(float64(b.Rows+rows) / b.PerSecond * float64(time.Second))
}
