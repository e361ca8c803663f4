package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// While nothing has worked for deadStart, the plan runs deadStartRows ahead. Workers
// look there for a live row, which shows that the others are merely dead.
const (
	deadStart     = 3 * time.Second
	deadStartRows = 2_000_000
)

// While workers look for the shards of other hosts, the plan is cut lookAheadSpeed times as
// fast as it is downloaded. It stays smaller than the dataset.
const lookAheadSpeed = 100

// A Planner writes the plan a bounded way ahead of the workers, and deletes its
// shards as they are done.
type Planner struct {
	plan  *prepare.Plan
	want  shardset.Set
	probe int // a done shard to write again, or -1

	mu      sync.Mutex
	written shardset.Set // and not yet done
	room    int          // how many of those there may be
	failed  bool
	changed chan struct{}
}

// NewPlanner ties the writing of the supervisor's plan to its workers' pace. Unless the
// plan is on record, it first writes the done shard by which job.Join checks the dataset.
func NewPlanner(s *Supervisor, isRecorded bool) *Planner {
	plan := s.Plan
	p := &Planner{plan: plan, want: s.todo.Clone(), probe: -1, changed: make(chan struct{}, 1)}
	if id, ok := job.Probe(s.before, plan.Manifest().FirstShard); ok && !isRecorded {
		p.probe = id
	}
	// Each worker finds its next shards ready: two, or many if they are small.
	rows := 50_000
	if !storage.IsLocal(s.Location) {
		rows *= 5 // news from a bucket is that much older
	}
	ahead := min(max(rows/s.Config.NumberSamplePerShard, 2), 500)
	p.room = ahead
	began := time.Now()
	s.looked = func() {
		dead := time.Since(began) > deadStart && len(s.open) > 0 && s.progress().Successes == 0
		p.update(func() {
			p.room = s.held() + s.abandoned.Len() + ahead*max(s.crew.count(launcher.Running), 1)
			if dead {
				p.room += min(deadStartRows/s.Config.NumberSamplePerShard, 2000)
			}
			if slices.ContainsFunc(s.workers, func(w job.Worker) bool { return w.LooksAhead }) {
				p.room += lookAheadSpeed * int(s.progress().NewRows) / s.Config.NumberSamplePerShard
			}
			if p.failed { // finish what was cut, as no more will come
				s.todo = s.todo.Within(p.written)
			}
		})
	}
	s.finished = func(ctx context.Context, id int) error {
		p.update(func() { p.written.Remove(id) })
		return plan.RemoveShard(ctx, id)
	}
	return p
}

func (p *Planner) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Write writes the plan. It runs beside the supervisor.
func (p *Planner) Write(ctx context.Context, list *prepare.List, warn func(string)) error {
	err := p.plan.Write(ctx, list, prepare.Hooks{
		Want: func(id int) bool { return p.want.Contains(id) || id == p.probe },
		Wait: p.wait,
		Warn: warn,
	})
	p.update(func() { p.failed = err != nil })
	return err
}

func (p *Planner) wait(ctx context.Context, id int) error {
	for p.want.Contains(id) {
		p.mu.Lock()
		free := p.written.Len() < p.room || id < p.probe
		if free {
			p.written.Add(id)
		}
		p.mu.Unlock()
		if free {
			break
		}
		select {
		case <-p.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
