package parking

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

// A Lookout passes over the shards whose hosts have no room, and leaves them to any worker
// until they do. In a sorted list such shards come in long runs, so it looks ahead in strides
// that double, and takes those between two like shards for the same.
type Lookout struct {
	runs []*run

	last   *run // of the shard that it looked at last, if it passed that over
	lastID int
	stride int
}

// A run is shards that wait for the same hosts, with the mix of the first.
type run struct {
	mix
	shards shardset.Set
}

// A View is a worker's hosts at one time.
type View struct {
	Backlogs
	// Awaited are the Hosts of its Lot. Those rows come first.
	Awaited map[Host]bool
}

func (v View) hasNoRoom(host Host) bool {
	backlog := v.Of[host]
	hasRoom := backlog.Room != 0 && !v.Awaited[host]
	return backlog.Full && !hasRoom
}

func (v View) anyIsFull() bool {
	for host := range v.Of {
		if v.hasNoRoom(host) {
			return true
		}
	}
	return false
}

// LooksAhead reports whether it has passed over any shard.
func (o *Lookout) LooksAhead() bool { return len(o.runs) > 0 }

// HasWaited reports whether a shard was passed over. Its rows then count as those that have waited.
func (o *Lookout) HasWaited(id int) bool {
	return slices.ContainsFunc(o.runs, func(r *run) bool { return r.shards.Contains(id) })
}

// Among returns those of the free shards that are worth a try now.
func (o *Lookout) Among(free shardset.Set, v View) shardset.Set {
	o.runs = slices.DeleteFunc(o.runs, func(r *run) bool { return r.shards.Within(free).Empty() })
	unseen := free
	for _, r := range o.runs {
		if r.hasOthers(v.hasNoRoom) {
			return r.shards.Within(free)
		}
		unseen = unseen.Without(r.shards)
	}
	for ; o.stride > 1 && o.LooksAhead(); o.stride /= 2 {
		if ahead := unseen.Within(shardset.From(o.lastID + o.stride)); !ahead.Empty() {
			return ahead
		}
	}
	return unseen
}

// Takes reports whether to begin a shard that Among has named. It calls read only where a host is full.
func (o *Lookout) Takes(id int, v View, read func(use func(Rows))) bool {
	if o.HasWaited(id) {
		return true
	}
	var found mix
	if v.anyIsFull() {
		read(func(rows Rows) { found = mixOf(rows, v.Backlogs, v.hasNoRoom) })
	}
	if found.hasOthers(v.hasNoRoom) {
		o.last, o.stride = nil, 1
		return true
	}
	r := o.runOf(found)
	if r == o.last {
		first := min(id, o.lastID)
		r.shards = r.shards.With(shardset.Span(first, max(id, o.lastID)-first+1))
		o.stride = 2 * max(o.stride, 1)
	} else {
		r.shards.Add(id)
		o.stride = 1
	}
	o.last, o.lastID = r, id
	return false
}

// runOf returns the run whose hosts have nearly all the rows of a mix, or a new one.
func (o *Lookout) runOf(m mix) *run {
	for _, r := range o.runs {
		if !m.hasOthers(func(host Host) bool { return r.slow[host] > 0 }) {
			return r
		}
	}
	o.runs = append(o.runs, &run{mix: m})
	return o.runs[len(o.runs)-1]
}
