package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/census"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A monitor counts what a pipeline does, and tells the caller and the heartbeat.
type monitor struct {
	p          *pipeline
	opts       Options
	start      time.Time
	identity   job.Beat
	total      int64
	totalExact bool
	member     *census.Member // nil unless it fetches

	rows, successes atomic.Int64
	looksAhead      atomic.Bool
	read            atomic.Int64  // bytes of pictures, from an export's sources
	throttled       time.Duration // for how long DNS has been; only watch uses it

	publishing sync.Mutex // so that no heartbeat replaces a newer one

	mu      sync.Mutex
	open    map[int]*shard
	done    Progress // of the shards that this worker committed
	notices []string
	asks    census.Report
}

func newMonitor(p *pipeline, opts Options) *monitor {
	identity := job.NewBeat(opts.Name, p.job.LongestBeatInterval(opts.Workers))
	identity.Pass = p.job.PassID()
	return &monitor{
		p: p, opts: opts, start: time.Now(), open: map[int]*shard{},
		identity: identity, done: Progress{Causes: map[string]int64{}},
	}
}

func (m *monitor) id() string   { return m.identity.ID }
func (m *monitor) name() string { return m.identity.Name }

func (m *monitor) count(status writer.Status) {
	m.rows.Add(1)
	if status == writer.Success {
		m.successes.Add(1)
	}
}

func (m *monitor) notify(message string) {
	const mostInBeat = 20 // the rest is in the worker's log
	m.mu.Lock()
	if len(m.notices) < mostInBeat {
		m.notices = append(m.notices, message)
	}
	m.mu.Unlock()
	m.opts.notify(message)
}

func (m *monitor) opened(s *shard) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open[s.id] = s
}

// closed takes a shard off the open ones. stats is nil if another worker finished it.
func (m *monitor) closed(s *shard, stats *writer.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, s.id)
	if stats != nil {
		m.done.Add(*stats)
		m.p.committed.Add(s.id)
	}
}

// Add counts a done shard.
func (p *Progress) Add(stats writer.Stats) {
	p.Shards++
	p.Rows += int64(stats.Count)
	p.Successes += int64(stats.Successes)
	p.DiskBytes += shardfile.DiskBytes(stats)
	p.EmptyCaptions += int64(stats.EmptyCaptions)
	job.AddCauses(&p.Causes, stats)
}

// AddRun counts the downloads of another run.
func (p *Progress) AddRun(run Progress) {
	p.NewRows += run.NewRows
	p.NewSuccesses += run.NewSuccesses
	p.Bytes += run.Bytes
}

// AddShards counts the shards of another run too.
func (p *Progress) AddShards(run Progress) {
	p.AddRun(run)
	p.Shards += run.Shards
	p.Rows += run.Rows
	p.Successes += run.Successes
	p.DiskBytes += run.DiskBytes
	p.EmptyCaptions += run.EmptyCaptions
	if p.Causes == nil {
		p.Causes = map[string]int64{}
	}
	for cause, rows := range run.Causes {
		p.Causes[cause] += rows
	}
}

// shard returns nil for one that is not open.
func (m *monitor) shard(id int) *shard {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open[id]
}

func (m *monitor) openShards() []*shard {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.open))
}

func (m *monitor) snapshot() (job.Beat, Progress) {
	beat, fetched := m.identity, m.p.fetcher.Stats()
	beat.Seconds, beat.Rows, beat.Successes, beat.Bytes = time.Since(m.start).Seconds(), m.rows.Load(), m.successes.Load(), fetched.Bytes+m.read.Load()
	beat.LooksAhead = m.looksAhead.Load()
	beat.WaitingFor, beat.WaitingDetail = fetched.Bottleneck, fetched.Detail
	switch {
	case len(m.p.committing) == cap(m.p.committing):
		beat.WaitingFor, beat.WaitingDetail = "the disk", ""
	case len(m.p.fetched) > 2*m.p.limits.threads:
		beat.WaitingFor, beat.WaitingDetail = "CPU", ""
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	beat.Shards, beat.Notices = m.done.Shards, slices.Clone(m.notices)
	beat.Asks = m.asks
	progress := m.done
	progress.Causes = maps.Clone(m.done.Causes)
	for _, s := range m.open {
		open := job.OpenShard{ID: s.id, Successes: s.successes.Load(), Rows: s.rows.Load()}
		beat.Open = append(beat.Open, open)
		progress.Rows += open.Rows
		progress.Successes += open.Successes
	}
	progress.Total, progress.TotalExact = m.total, m.totalExact
	progress.NewRows, progress.NewSuccesses, progress.Bytes = beat.Rows, beat.Successes, beat.Bytes
	progress.Workers, progress.WaitingFor, progress.WaitingDetail = 1, beat.WaitingFor, beat.WaitingDetail
	return beat, progress
}

func (m *monitor) publish(ctx context.Context) error {
	m.publishing.Lock()
	defer m.publishing.Unlock()
	beat, _ := m.snapshot()
	return m.p.job.Beat(ctx, beat)
}

// watch keeps the heartbeat going, and the caller informed, until ctx ends.
func (m *monitor) watch(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if m.opts.Progress != nil {
		wg.Go(func() {
			for backoff.Sleep(ctx, 250*time.Millisecond) == nil {
				_, progress := m.snapshot()
				m.opts.Progress(progress)
			}
		})
	}
	wg.Go(func() {
		for backoff.Sleep(ctx, time.Second) == nil {
			m.adviseOnDNS()
		}
	})
	_ = m.followCensus(ctx) // it is tried again after each heartbeat
	err := m.p.job.KeepBeating(ctx, m.opts.Workers, func() error {
		m.report()
		if err := m.publish(ctx); err != nil {
			return err
		}
		return m.followCensus(ctx)
	})
	if err != nil {
		m.p.stop(err)
	}
}

// adviseOnDNS is called every second. It speaks once, when the DNS server has set the pace for a while.
func (m *monitor) adviseOnDNS() {
	const while = 10 * time.Second
	if m.throttled >= while || !m.p.resolver.Stats().Throttled {
		return
	}
	m.throttled += time.Second
	if m.throttled >= while {
		m.notify("the DNS server drops queries, which limits the speed; --dns recursive does without it, if the site allows DNS to the outside")
	}
}

// end frees the worker's claims, and leaves its last words for a supervisor.
func (m *monitor) end(ctx context.Context, cause error, interrupted bool) Progress {
	beat, progress := m.snapshot()
	beat.Ended, beat.Interrupted = true, interrupted
	if cause != nil && !interrupted {
		beat.Error = cause.Error()
	}
	// A bucket may put this write off until a second after the last beat.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if !m.p.supervised || m.p.job.Beat(ctx, beat) != nil {
		_ = m.p.job.Bury(ctx, beat.ID) // failing that, the claims go stale
	}
	m.leaveCensus(ctx)
	progress.Workers, progress.WaitingFor, progress.WaitingDetail = 0, "", ""
	if errors.Is(cause, row.ErrHung) {
		// The run goes on at once, and will count the open shards when they are done.
		progress.Rows, progress.Successes = m.done.Rows, m.done.Successes
	}
	return progress
}
