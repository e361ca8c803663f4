package worker

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
)

// A worker that fetches tells the others what it asks, in its heartbeat, and takes its
// share of the job's limits from their census.

// joinCensus comes before the first heartbeat. No limited request starts until a census counts the worker.
func (m *monitor) joinCensus() {
	if _, fetches := m.p.bytes.(web); fetches {
		random := rand.New(rand.NewPCG(rand.Uint64(), 0))
		m.member = &census.Member{ID: m.id(), Store: m.p.job, Random: random, Period: job.BeatInterval(m.opts.Workers)}
		m.report()
	}
}

// report renews what the heartbeats say that the worker asks.
func (m *monitor) report() {
	if m.member == nil {
		return
	}
	report := m.p.fetcher.Report()
	report.Period = m.member.Period
	m.mu.Lock()
	defer m.mu.Unlock()
	m.asks = report
}

// followCensus comes after each regular heartbeat.
func (m *monitor) followCensus(ctx context.Context) error {
	if m.member == nil {
		return nil
	}
	latest, err := m.member.Turn(ctx, time.Since(m.start))
	if err == nil {
		m.p.fetcher.Follow(latest, m.id())
	}
	return err
}

func (m *monitor) leaveCensus(ctx context.Context) {
	if m.member != nil {
		_ = m.member.Leave(ctx) // failing that, the others see it stand still
	}
}
