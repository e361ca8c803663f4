package supervisor

import (
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A member is a worker of this launch, as its launcher and its heartbeat show it.
type member struct {
	launcher.Worker
	beat        job.Worker // the latest; its ID is empty until there is one
	notices     int        // already passed on
	silentSince time.Time
	dismissed   bool // cancelled as one too many
}

// crew is the supervisor's record of its workers.
type crew struct {
	members map[string]*member
	gone    job.Beat // the sums of the workers that have ended
	told    map[string]bool
	changed bool // a worker has ended since the last review

	toStart  int  // workers to start
	withheld int  // replacements that the budgets below do not allow for now
	size     int  // that was wanted when workers were last started
	started  bool // the first ones are under way
	alive    bool // a worker has got as far as a heartbeat
	waited   bool // for workers that are not ours
	advanced bool // a shard was done in this round of workers

	// Each of these is held against a budget of --max_shard_retry per worker.
	unproductive int // workers that achieved nothing, since a shard was last done
	failed       int // workers that stopped on an error of their own, of late

	failedAt time.Time // the last of those

	pictureDeaths int         // that cost nothing, since a shard was last done
	unseenDeaths  map[int]int // by shard: deaths in a row whose notes were out of reach

	deaths    map[int]int // by shard: workers that died on it
	shardsAt  int         // the done shards at the last review
	lastError error
}

func newCrew() crew {
	return crew{members: map[string]*member{}, told: map[string]bool{}, deaths: map[int]int{}, unseenDeaths: map[int]int{}}
}

func (c *crew) note(workers []launcher.Worker) {
	for _, w := range workers {
		m := c.members[w.Name]
		if m == nil {
			if c.told[w.Name] {
				continue // reported as ended once more
			}
			m = &member{}
			c.members[w.Name] = m
		}
		m.Worker = w
		c.changed = c.changed || w.State == launcher.Ended
	}
}

// match gives each member its newest heartbeat. A requeued one has had several.
func (c *crew) match(beats []job.Worker) {
	for _, beat := range beats {
		m := c.members[beat.Name]
		if m == nil {
			continue
		}
		if beat.ID != m.beat.ID {
			if beat.Time.Before(m.beat.Time) {
				continue
			}
			c.retire(m)
		}
		m.beat, c.alive = beat, true
	}
}

// retire moves a member's counts to the sums.
func (c *crew) retire(m *member) {
	addCounts(&c.gone, m.beat.Beat)
	m.beat, m.notices = job.Worker{}, 0
}

func addCounts(sums *job.Beat, beat job.Beat) {
	sums.Rows += beat.Rows
	sums.Successes += beat.Successes
	sums.Bytes += beat.Bytes
	sums.Seconds += beat.Seconds
}

// sums adds up all the workers so far.
func (c *crew) sums() job.Beat {
	sums := c.gone
	for _, m := range c.members {
		addCounts(&sums, m.beat.Beat)
	}
	return sums
}

func (c *crew) count(state launcher.State) int {
	n := 0
	for _, m := range c.members {
		if m.State == state {
			n++
		}
	}
	return n
}

// justEmptied reports whether the last worker has ended since the last review.
func (c *crew) justEmptied() bool { return c.changed && c.count(launcher.Ended) == len(c.members) }

func (c *crew) addTo(p *worker.Progress) {
	sums := c.sums()
	p.NewRows, p.NewSuccesses, p.Bytes = sums.Rows, sums.Successes, sums.Bytes
	votes := map[string]int{}
	for _, m := range c.members {
		if m.State != launcher.Running {
			continue
		}
		p.Workers++
		if reason := m.beat.WaitingFor; reason != "" {
			votes[reason]++
			if votes[reason] > votes[p.WaitingFor] {
				p.WaitingFor, p.WaitingDetail = reason, m.beat.WaitingDetail
			}
		}
	}
	if p.Workers == 0 && c.count(launcher.Pending) > 0 {
		p.WaitingFor = "the scheduler"
	}
}
