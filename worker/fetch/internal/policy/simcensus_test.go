package policy

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

// This file is the simulated workers' census, and the check of the whole job's caps.

// beatPatience is how long a worker that was killed still counts.
const beatPatience = 30 * time.Second

// A meeting is what the workers of a run share.
type meeting struct {
	late  map[int]time.Duration // how much later some workers start
	lives map[int]time.Duration // after how long some are killed, while the rest go on

	beats         map[string]beat
	census        census.Census
	reads, writes int                // of the census, and reads of heartbeats
	paces         map[string]*bucket // by host, "Wikimedia", and "" for all requests
	started       func(w *worker, host string)
}

type beat struct {
	census.Report
	at Time
}

func (m *meeting) clearMeeting() {
	m.beats = map[string]beat{}
	m.census = census.Census{}
	m.paces = map[string]*bucket{}
}

// simulatedStore takes no time, and never fails.
type simulatedStore struct{ *job }

func (s simulatedStore) CountBeats(context.Context) (int, error) { return len(s.beats), nil }

func (s simulatedStore) Reports(context.Context, string) (map[string]census.Report, error) {
	reports := map[string]census.Report{}
	for id, b := range s.beats {
		s.reads++
		if s.now-b.at < beatPatience {
			reports[id] = b.Report
		}
	}
	return reports, nil
}

func (s simulatedStore) Census(context.Context) (census.Census, error) {
	s.reads++
	return s.census, nil
}

func (s simulatedStore) SaveCensus(_ context.Context, c census.Census) error {
	s.writes++
	s.census = c
	return nil
}

func (s simulatedStore) DropCensus(ctx context.Context) error {
	return s.SaveCensus(ctx, census.Census{})
}

// joinCensus starts a worker's heartbeats, at the pace of a real job of that size.
func (w *worker) joinCensus() {
	period := max(time.Duration(w.workers)*10*time.Millisecond, time.Second)
	random := rand.New(rand.NewPCG(uint64(w.now), uint64(w.number)))
	w.member = census.Member{ID: strconv.Itoa(w.number), Store: simulatedStore{w.job}, Random: random, Period: period}
	var turn func()
	turn = func() {
		report := w.policy.Report(w.now)
		report.Period = w.member.Period
		w.beats[w.member.ID] = beat{report, w.now}
		latest, _ := w.member.Turn(context.Background(), w.now)
		w.policy.Follow(latest, w.member.ID, w.now)
		w.after(period, turn)
	}
	turn()
	if life := w.lives[w.number]; life > 0 {
		w.after(life, func() { w.ended = true })
	}
}

func (w *worker) leaveCensus() {
	delete(w.beats, w.member.ID)
	_ = w.member.Leave(context.Background())
}

// A bucket holds all the workers together to a rate.
type bucket struct{ empty Time }

// keepsTo allows each worker one request ahead of its time, and what a timer that is 10 ms late makes up for.
func (j *job) keepsTo(key string, rate float64) bool {
	if rate == 0 {
		return true
	}
	b := j.paces[key]
	if b == nil {
		b = &bucket{}
		j.paces[key] = b
	}
	allowed := b.empty <= j.now+10*time.Millisecond+seconds(float64(j.workers-1)/rate)
	b.empty = max(b.empty, j.now) + seconds(1/rate)
	return allowed
}

func (w *worker) checkCaps(name string) {
	w.open++
	w.openTo[name]++
	if w.started != nil {
		w.started(w, name)
	}
	caps := &w.settings
	switch {
	case caps.MaxInFlight > 0 && w.open > caps.MaxInFlight:
		w.fault("%d requests are open", w.open)
	case caps.HostConcurrency > 0 && w.openTo[name] > caps.HostConcurrency:
		w.fault("%d requests are open to %s", w.openTo[name], name)
	case !w.keepsTo("", caps.RequestsPerSecond):
		w.fault("requests come too fast")
	case !w.keepsTo(name, caps.HostRate):
		w.fault("requests to %s come too fast", name)
	case caps.Wikimedia && IsWikimedia(name) && !w.keepsTo("Wikimedia", WikimediaRate):
		w.fault("requests to Wikimedia come too fast")
	}
}
