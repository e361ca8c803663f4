package policy

import (
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

// This file is the simulated worker's shards: it claims, feeds, parks and commits them.

const (
	commitTime     = 100 * time.Millisecond
	attendInterval = 250 * time.Millisecond
	peekTime       = 20 * time.Millisecond
	idleTime       = time.Second // of a worker that finds no shard worth claiming
)

// shardState is what a job knows of its shards.
type shardState struct {
	// streamed has the plan cut as download does: only some way ahead of the workers.
	streamed bool

	patience time.Duration // of this pass
	free     shardset.Set  // not claimed
	claimed  int
	rowsDone int

	notes map[parking.Host]census.SlowHost

	usable      Time          // when every shard had been committed
	longestWait time.Duration // from a shard's last row being offered to its first commit
	putOff      int           // rows
	peeks       int
}

// shardWork is what a worker has of them.
type shardWork struct {
	lot     *parking.Lot
	lookout parking.Lookout

	next, end int // the rows of its shard that are still to be added
	hasWaited bool
	resumed   []int       // rows that have waited, likewise
	lacking   map[int]int // rows, of each shard that is not committed
	fed       map[int]Time
	slowHosts map[int]parking.Backlogs // when each shard stopped waiting
	claimAt   Time
}

func (j *job) freeShards() {
	j.free, j.claimed, j.rowsDone = shardset.Set{}, 0, 0
	for id := 0; id*j.shardSize < len(j.wanted); id++ {
		first, end := j.rowsOf(id)
		if slices.Contains(j.wanted[first:end], true) {
			j.free.Add(id)
		}
	}
}

func (j *job) rowsOf(shard int) (first, end int) {
	return shard * j.shardSize, min((shard+1)*j.shardSize, len(j.wanted))
}

func (w *worker) beginShards() {
	w.lot = &parking.Lot{Patience: w.patience, Places: w.openShards}
	w.slowHosts = map[int]parking.Backlogs{}
	w.lacking, w.fed = map[int]int{}, map[int]Time{}
}

func (w *worker) feed() {
	for added := 0; added < 64; {
		if w.next == w.end && len(w.resumed) == 0 {
			w.claim()
			return // another worker gets its turn
		}
		w.policy.SetDraining(false)
		if !w.policy.HasRoom() {
			return
		}
		if len(w.resumed) > 0 {
			w.add(w.resumed[0], true, added)
			w.resumed = w.resumed[1:]
			added++
			continue
		}
		row := w.next
		w.next++
		if w.wanted[row] {
			w.lacking[row/w.shardSize]++
			w.add(row, w.hasWaited, added)
			added++
		} else if w.records[row].success {
			w.policy.Remember(w.target(row))
		}
		if shard := row / w.shardSize; w.next == w.end {
			w.fed[shard] = w.now
			w.lot.Fed(shard, w.now)
			w.release(shard, 1) // the feeder's own hold
		}
	}
}

func (w *worker) add(row int, waited bool, place int) {
	w.policy.Outside++
	w.policy.Add(&Row{Data: row, At: w.target(row), MayWait: true, Waited: waited, Shard: row / w.shardSize}, w.now+Time(place))
}

// claim takes some time, as it does on a real store.
func (w *worker) claim() {
	if w.free.Empty() || len(w.lacking) == w.openShards {
		w.policy.SetDraining(w.free.Empty() || !w.lookout.LooksAhead())
		return
	}
	if w.now < w.claimAt || (w.workers > 1 && w.random.IntN(2) == 0) {
		return
	}
	view := parking.View{Backlogs: w.Backlogs(), Awaited: w.lot.Hosts()}
	id, found := w.lookout.Among(w.free, view).Next(0)
	switch {
	case !found || !w.isCut(id):
		w.claimAt = w.now + idleTime
	case !w.lookout.Takes(id, view, func(use func(parking.Rows)) { w.Rows(id, use) }):
		w.claimAt = w.now + peekTime
		w.peeks++
	default:
		w.hasWaited = w.lookout.HasWaited(id)
		w.free.Remove(id)
		w.claimed++
		w.next, w.end = w.rowsOf(id)
		w.lacking[id] = 1
		w.lot.Enter(id)
	}
}

// isCut has the figures of the supervisor's planner.
func (w *worker) isCut(shard int) bool {
	ahead := w.workers * min(max(50_000/w.shardSize, 2), 500)
	if w.lookout.LooksAhead() {
		ahead += 100 * w.rowsDone / w.shardSize
	}
	return !w.streamed || w.patience == 0 || shard < w.claimed+ahead
}

func (w *worker) park(v Verdict) {
	row := v.Row.Data.(int)
	if !w.lot.Add(row/w.shardSize, *v.Later, row) {
		w.release(row/w.shardSize, 1)
	}
}

func (w *worker) release(shard, holds int) {
	w.lacking[shard] -= holds
	if w.lacking[shard] > 0 {
		return
	}
	for host, rows := range w.lot.Leave(shard) {
		w.notes[host] = w.slowHosts[shard].Of[host].Note(host, len(rows))
		for _, row := range rows {
			w.wanted[row] = false
			w.putOff++
		}
	}
	if w.patience > 0 {
		w.longestWait = max(w.longestWait, w.now-w.fed[shard])
	}
	w.after(commitTime, func() { delete(w.lacking, shard) })
}

func (w *worker) attend() {
	if len(w.resumed) == 0 { // the real one is busy until it has offered them
		w.lot.Attend(w, w.now)
	}
	w.after(attendInterval, w.attend)
}

// The rest makes it a parking.Worker.

func (w *worker) Backlogs() parking.Backlogs { return w.policy.Backlogs() }
func (w *worker) Park(int, int)              {}

func (w *worker) Queued() map[int]map[parking.Host]bool { return w.policy.Queued() }

func (w *worker) Rows(shard int, use func(parking.Rows)) {
	first, end := w.rowsOf(shard)
	use(parking.Rows{Most: end - first, Origins: func(yield func(weburl.Origin) bool) {
		for row := first; row < end; row++ {
			isOfPass := w.patience > 0 || w.wanted[row]
			if isOfPass && !yield(w.target(row).URL.Origin) {
				return
			}
		}
	}})
}

func (w *worker) Resume(_ int, rows []int32) {
	for _, row := range rows {
		w.resumed = append(w.resumed, int(row))
	}
}

func (w *worker) PutOff(shard, rows int, backlogs parking.Backlogs) {
	if _, known := w.slowHosts[shard]; !known {
		w.slowHosts[shard] = backlogs
	}
	if rows > 0 {
		w.release(shard, rows)
	}
	w.policy.Recall(shard)
}
