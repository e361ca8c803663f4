package census

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	// A census that stands still for stalePeriods has lost its author.
	stalePeriods = 3
	// About so many offer to take its place in the first period, and so many times more in each of the next.
	candidates = 4
	// A lone worker counts again after lonePeriods, in case a newcomer has taken it for dead.
	lonePeriods = 20
	// longestPeriod keeps a worker that was suspended from making the others wait as long.
	longestPeriod = 20 * time.Second
)

// A Store is where the workers meet.
type Store interface {
	// CountBeats returns the number of heartbeats, alive or not.
	CountBeats(ctx context.Context) (int, error)
	// Reports returns those of the living workers by their ids, for the worker self.
	Reports(ctx context.Context, self string) (map[string]Report, error)
	Census(ctx context.Context) (Census, error)
	SaveCensus(ctx context.Context, c Census) error
	DropCensus(ctx context.Context) error
}

// A Member is one worker's part in keeping the census. It is not safe for concurrent use.
type Member struct {
	ID     string
	Store  Store
	Random *rand.Rand
	// Period is the time between its turns: as expected at first, and then as measured.
	Period time.Duration

	workers int // as far as it knows
	last    Census
	changed time.Duration // when it first read that
	turned  time.Duration
	offers  int // how many are expected to take a census in this period
}

// Turn returns the latest census, or the zero one if there is no news. Call it after each
// heartbeat, with the reading of a steady clock. As a worker is published before it
// looks, at most one of those that start together finds itself alone.
func (m *Member) Turn(ctx context.Context, now time.Duration) (Census, error) {
	if m.workers > 0 {
		m.Period = min(now-m.turned, longestPeriod)
	}
	m.turned = now
	if m.workers == 0 {
		beats, err := m.Store.CountBeats(ctx)
		if err != nil {
			return Census{}, err
		}
		m.workers = max(beats, 1)
		m.changed = now
		if m.workers == 1 {
			return m.alone(), nil
		}
	}
	c, err := m.Store.Census(ctx)
	if err != nil {
		return Census{}, err
	}
	m.note(c, now)
	isLeftOver := m.workers == 1 && !c.Counts(m.ID)
	switch {
	case isLeftOver && now-m.changed < lonePeriods*m.Period:
		return Census{}, nil
	case isLeftOver, m.isAuthor(), m.takesOver(now):
		return m.take(ctx, now)
	case c.Counts(m.ID):
		m.workers = len(c.Workers)
	}
	return c, nil
}

func (m *Member) alone() Census { return Census{Author: m.ID, Workers: map[string]int{m.ID: 1}} }

func (m *Member) isAuthor() bool { return m.last.Author == m.ID }

// note keeps track of whether the census moves on.
func (m *Member) note(c Census, now time.Duration) {
	if c.Author != m.last.Author || c.Workers[c.Author] != m.last.Workers[c.Author] {
		m.changed = now
		m.offers = 0
	}
	m.last = c
}

// takesOver draws lots for the place of an author who is missing.
func (m *Member) takesOver(now time.Duration) bool {
	if now-m.changed < stalePeriods*m.last.Period {
		return false
	}
	m.offers = min(max(m.offers, 1)*candidates, m.workers)
	return m.Random.IntN(m.workers) < m.offers
}

// take makes a census. A worker that is alone keeps none.
func (m *Member) take(ctx context.Context, now time.Duration) (Census, error) {
	reports, err := m.Store.Reports(ctx, m.ID)
	if _, found := reports[m.ID]; err != nil || !found {
		return Census{}, err
	}
	m.workers = len(reports)
	m.changed = now
	if m.workers > 1 {
		m.last = take(m.ID, reports, m.last)
		return m.last, m.Store.SaveCensus(ctx, m.last)
	}
	if m.last.Author != "" {
		err = m.Store.DropCensus(ctx)
	}
	m.last = Census{}
	return m.alone(), err
}

// Leave takes away this worker's census, if it is the author, so that another takes over at once.
func (m *Member) Leave(ctx context.Context) error {
	if m.isAuthor() {
		return m.Store.DropCensus(ctx)
	}
	return nil
}
