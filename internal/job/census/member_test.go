package census

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// A crowd is members who take their turns each second, and their Store.
type crowd struct {
	members []*Member
	beats   map[string]Report
	dead    int // further heartbeats
	census  Census
	now     time.Duration
	seen    map[string]int // the workers that each has last been told of

	lists, reads, writes int
}

func newCrowd() *crowd { return &crowd{beats: map[string]Report{}, seen: map[string]int{}} }

func (c *crowd) CountBeats(context.Context) (int, error) {
	c.lists++
	return len(c.beats) + c.dead, nil
}

func (c *crowd) Reports(context.Context, string) (map[string]Report, error) {
	c.lists++
	c.reads += len(c.beats) + c.dead
	return maps.Clone(c.beats), nil
}

func (c *crowd) Census(context.Context) (Census, error) {
	c.reads++
	return c.census, nil
}

func (c *crowd) SaveCensus(_ context.Context, census Census) error {
	c.writes++
	c.census = census
	return nil
}

func (c *crowd) DropCensus(ctx context.Context) error { return c.SaveCensus(ctx, Census{}) }

func (c *crowd) add(members int) {
	for range members {
		number := len(c.seen)
		m := &Member{ID: strconv.Itoa(number), Store: c, Random: rand.New(rand.NewPCG(uint64(number), 0)), Period: time.Second}
		c.members = append(c.members, m)
		c.beats[m.ID] = Report{Number: 1, Period: m.Period}
		c.seen[m.ID] = 0
	}
}

// keep kills all but the members for which it is true.
func (c *crowd) keep(lives func(*Member) bool) {
	all := c.members
	c.members = nil
	for _, m := range all {
		if lives(m) {
			c.members = append(c.members, m)
		} else {
			delete(c.beats, m.ID)
			c.dead++
		}
	}
}

// settle wants every member to know their number after so many turns.
func (c *crowd) settle(t *testing.T, turns int) {
	t.Helper()
	for range turns {
		c.now += time.Second
		for _, m := range c.members {
			c.beats[m.ID] = Report{Number: c.beats[m.ID].Number + 1, Period: m.Period}
			latest, err := m.Turn(t.Context(), c.now)
			if err != nil {
				t.Fatal(err)
			}
			if latest.Counts(m.ID) {
				c.seen[m.ID] = len(latest.Workers)
			}
		}
	}
	for _, m := range c.members {
		if c.seen[m.ID] != len(c.members) {
			t.Fatalf("at %v, member %s knows of %d among %d", c.now, m.ID, c.seen[m.ID], len(c.members))
		}
	}
}

func TestALoneWorkerOnlyReads(t *testing.T) {
	c := newCrowd()
	c.add(1)
	c.settle(t, 1)
	if c.lists != 1 || c.reads != 0 {
		t.Errorf("it began after %d listings and %d reads", c.lists, c.reads)
	}
	c.settle(t, 1000)
	if c.writes > 0 || c.lists > 51 || c.reads > 1050 {
		t.Errorf("%d writes, %d listings and %d reads in 1,000 turns", c.writes, c.lists, c.reads)
	}
}

func TestACrowdHasOneAuthor(t *testing.T) {
	c := newCrowd()
	c.add(500)
	c.settle(t, 10)
	if c.writes > 10 || c.reads > 2*10*500 {
		t.Errorf("%d writes and %d reads in 10 turns", c.writes, c.reads)
	}
}

func TestTheCensusOutlivesItsAuthors(t *testing.T) {
	c := newCrowd()
	c.add(1)
	c.settle(t, 5)
	c.add(99)
	c.settle(t, 3)
	c.keep(func(m *Member) bool { return !m.isAuthor() })
	c.settle(t, stalePeriods+3)

	for _, m := range c.members {
		if m.isAuthor() {
			_ = m.Leave(t.Context()) // the store never fails
			c.keep(func(other *Member) bool { return other != m })
		}
	}
	c.settle(t, 3)

	last := c.members[slices.IndexFunc(c.members, func(m *Member) bool { return !m.isAuthor() })]
	c.keep(func(m *Member) bool { return m == last })
	c.settle(t, stalePeriods+5)
	if c.census.Author != "" {
		t.Errorf("a lone worker keeps %+v", c.census)
	}
}

func TestWhatAKilledRunLeftHoldsNobodyUp(t *testing.T) {
	c := newCrowd()
	c.add(6)
	c.settle(t, 3)
	c.keep(func(*Member) bool { return false })
	c.add(1)
	c.settle(t, stalePeriods+2)
}

func TestLoneWorkersFindEachOther(t *testing.T) {
	c := newCrowd()
	c.add(1)
	c.settle(t, 1)
	delete(c.beats, "0") // it seems dead to the newcomer
	c.add(1)
	if _, err := c.members[1].Turn(t.Context(), c.now); err != nil {
		t.Fatal(err)
	}
	c.settle(t, lonePeriods+1)
}
