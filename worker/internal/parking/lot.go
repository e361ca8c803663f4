package parking

import (
	"slices"
	"sync"
	"time"
)

const (
	// mostInTurn is how many rows a host gets at once while it turns none away.
	mostInTurn = 4096
	// A shard gets this part of its patience on top, if that sees it through.
	graceShare = 6
)

// A Lot has a worker's shards, and those of their rows that the fetcher has handed back.
// It is safe for concurrent use. Times are readings of any steady clock.
type Lot struct {
	// Patience is how long a shard waits for slow hosts, from when its last row was
	// offered, before their rows are put off. With 0 it waits to the end.
	Patience time.Duration
	// Places is how many shards the worker can have. At most half of them wait so.
	Places int

	mu     sync.Mutex
	shards []*shard // in the order that they were begun
}

type shard struct {
	id   int
	rows map[Host][]int32 // by their numbers
	fed  bool             // every row has been offered once

	deadline time.Duration
	spared   bool // it had too little to commit, so only the deadline has it judged again
	putOff   bool
}

// A Worker carries out what a Lot decides.
type Worker interface {
	Backlogs() Backlogs
	// Queued returns, for each shard, the hosts that keep rows of it waiting inside the fetcher.
	Queued() map[int]map[Host]bool
	// Rows calls use with those of a shard.
	Rows(shard int, use func(Rows))
	// Resume offers some rows again. They have left the lot, and are in rising order.
	Resume(shard int, rows []int32)
	// PutOff lets a shard be committed without so many rows that lie in the lot, and has
	// the fetcher hand back the rest. It is called until the shard leaves.
	PutOff(shard, rows int, backlogs Backlogs)
	// Park is told that so many rows of a shard lie in the lot. If it has no other, it can be closed.
	Park(shard, rows int)
}

func (l *Lot) find(id int) *shard {
	return l.shards[slices.IndexFunc(l.shards, func(s *shard) bool { return s.id == id })]
}

// Enter comes before a shard's first row is offered.
func (l *Lot) Enter(id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shards = append(l.shards, &shard{id: id, rows: map[Host][]int32{}})
}

// Fed comes after its last.
func (l *Lot) Fed(id int, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.find(id)
	s.fed = true
	s.deadline = now + l.Patience
}

// Add takes a row that the fetcher has handed back, and reports whether its shard waits for it.
func (l *Lot) Add(id int, host Host, row int) (awaited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.find(id)
	s.rows[host] = append(s.rows[host], int32(row))
	return !s.putOff
}

// Leave forgets a shard that waits for no row, and returns those that were put off.
func (l *Lot) Leave(id int) (putOff map[Host][]int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.find(id)
	l.shards = slices.DeleteFunc(l.shards, func(other *shard) bool { return other == s })
	return s.rows
}

// Hosts returns those for which rows wait in the lot.
func (l *Lot) Hosts() map[Host]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	hosts := map[Host]bool{}
	for _, s := range l.shards {
		for host := range s.rows {
			if !s.putOff {
				hosts[host] = true
			}
		}
	}
	return hosts
}

// Attend does all that is due. Call it a few times a second, from one goroutine.
func (l *Lot) Attend(w Worker, now time.Duration) {
	backlogs := w.Backlogs()
	queued := sync.OnceValue(w.Queued)
	given, ahead, waiting := map[Host]int{}, map[Host]int{}, 0
	for _, s := range l.fedShards() {
		if s.putOff {
			w.PutOff(s.id, 0, backlogs)
			continue
		}
		if rows := l.takeTurn(s, backlogs, given); len(rows) > 0 {
			w.Resume(s.id, rows)
		}
		left := l.count(s)
		wait := wait{left: left, ahead: ahead, backlogs: backlogs}
		willBeLate := waiting >= l.Places/2 || now+wait.untilTurn() > s.deadline
		isHopeless := len(left) > 0 && willBeLate && !s.spared
		isLate := now >= s.deadline || isHopeless
		if l.Patience > 0 && isLate && l.isWorthCommitting(w, s, wait.with(queued()[s.id]), now) {
			w.PutOff(s.id, l.putOff(s), backlogs)
			continue
		}
		total := 0
		for host, rows := range left {
			ahead[host] += rows
			total += rows
		}
		if total > 0 {
			waiting++
			w.Park(s.id, total)
		}
	}
}

func (l *Lot) fedShards() []*shard {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.shards), func(s *shard) bool { return !s.fed })
}

// takeTurn takes the rows that their hosts have room for, after what was given to earlier shards.
func (l *Lot) takeTurn(s *shard, backlogs Backlogs, given map[Host]int) (turn []int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for host, rows := range s.rows {
		room := mostInTurn
		if backlog := backlogs.Of[host]; backlog.Full {
			room = backlog.Room
		}
		n := min(len(rows), room-given[host])
		if n == 0 {
			continue
		}
		slices.Sort(rows)
		given[host] += n
		turn = append(turn, rows[:n]...)
		s.rows[host] = rows[n:]
		if n == len(rows) {
			delete(s.rows, host)
		}
	}
	slices.Sort(turn)
	return turn
}

func (l *Lot) count(s *shard) map[Host]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[Host]int{}
	for host, rows := range s.rows {
		counts[host] = len(rows)
	}
	return counts
}

// isWorthCommitting is false of a shard that is nearly through, and of one that has little but
// the rows of the hosts that it waits for. That is no use without them, and is judged again later.
func (l *Lot) isWorthCommitting(w Worker, s *shard, wait wait, now time.Duration) (worth bool) {
	isNearlyThrough := now >= s.deadline && now+wait.untilEnd() <= s.deadline+l.Patience/graceShare
	if isNearlyThrough || len(wait.left) == 0 || wait.isPaused() {
		return false
	}
	w.Rows(s.id, func(rows Rows) { worth = mixOf(rows, wait.backlogs, wait.isFor).hasOthers(wait.isFor) })
	if !worth {
		s.spared = true
		s.deadline = now + l.Patience
	}
	return worth
}

// putOff returns how many rows the shard was waiting for.
func (l *Lot) putOff(s *shard) (total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.putOff = true
	for _, rows := range s.rows {
		total += len(rows)
	}
	return total
}
