package worker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

const (
	// maxRowsOut bounds the rows between the feeder and the spool. Their bodies
	// are bounded in bytes by the fetcher; this leaves room for the many that
	// only wait for a slow host.
	maxRowsOut = 1 << 17
	// grace is how long a worker that must stop goes on with rows that are
	// downloaded and with commits. It leaves time to save within 5 s.
	grace = 1500 * time.Millisecond
	// syncInterval is the most work that a power loss costs.
	syncInterval = 5 * time.Second
)

type pipeline struct {
	*setting
	tools
	limits  limits
	spools  spool.Folder
	monitor *monitor

	lot          *parking.Lot
	lookout      parking.Lookout // the feeder's
	draining     atomic.Bool
	toldOfPutOff sync.Once
	// parkedFallbacks has, by rowKey, the spareURL.retryable of each row that waits for its fallback's host.
	parkedFallbacks sync.Map

	// stop ends the run; the first cause wins.
	stop context.CancelCauseFunc

	rowsOut *semaphore.Weighted // in bytes, and never more than maxRowsOut rows
	// Each of these is a semaphore: send to take a place, receive to free it.
	shardsOpen chan struct{}
	committing chan struct{}

	fetched chan *openRow // has room for every row that is out, so sends never block
	filled  chan *shard
}

func newPipeline(s *setting, opts Options, stages []stage.Maker) (*pipeline, error) {
	c, l, stages := s.bytes.tune(s.config, limitsFor(s.config, opts.Assignment), stages)
	l.commits = min(l.commits, cmp.Or(s.maxCommits, l.commits))
	if s.loopback {
		c.AllowAddresses = trust.WithLoopback(c.AllowAddresses)
	}
	p := &pipeline{
		setting: s, limits: l, lot: newLot(s, l),
		rowsOut: semaphore.NewWeighted(l.memory.rows), fetched: make(chan *openRow, maxRowsOut),
		shardsOpen: make(chan struct{}, l.shards), filled: make(chan *shard, l.shards),
		committing: make(chan struct{}, l.commits),
	}
	p.monitor = newMonitor(p, opts)
	var err error
	p.tools, err = newTools(c, l, stages, fetch.Options{
		Notify: p.monitor.notify, Explore: p.explore, TempDir: spool.TempDir(s.job, c.SpoolDir),
		Shared: !s.pass.Kind.Fills() || opts.Range != "" || max(opts.Workers, opts.WorldSize) > 1,
		Again:  !s.pass.Kind.Fills(), Slow: s.slowHosts,
	})
	if err != nil {
		return nil, err
	}
	s.stageColumns = row.FormatColumns(p.runner.Columns())
	return p, nil
}

// join refuses a dataset that the rows do not belong in.
func (p *pipeline) join(ctx context.Context) error {
	if p.monitor.opts.Launch == "" {
		if err := p.job.CheckNoOverwrite(ctx); err != nil {
			return err
		}
	}
	return p.rows.join(ctx)
}

func (p *pipeline) run(parent context.Context, queue *job.Queue) (Progress, error) {
	var err error
	p.spools, err = spool.NewFolder(parent, p.job, p.config.SpoolDir, p.monitor.id())
	if err != nil {
		return Progress{}, err
	}
	if err := p.spools.Create(); err != nil {
		return Progress{}, err
	}
	controls, err := p.recallControls(parent)
	if err != nil {
		return Progress{}, err
	}
	p.monitor.joinCensus()
	if err := p.monitor.publish(parent); err != nil {
		return Progress{}, err
	}
	// Only now can an overwrite see this worker. Its supervisor has looked already.
	if !p.supervised {
		if err := p.join(parent); err != nil {
			return p.monitor.end(parent, err, false), err
		}
	}
	ctx, stop := context.WithCancelCause(parent)
	p.stop = stop
	late, endLate := context.WithCancel(context.WithoutCancel(ctx))
	defer endLate()

	var chores, threads sync.WaitGroup
	chores.Go(func() { p.monitor.watch(ctx) })
	chores.Go(func() { p.runner.Watch(ctx) })
	chores.Go(func() { p.syncSpools(ctx) })
	chores.Go(func() { p.attend(ctx) })
	chores.Go(func() { p.keepControls(ctx, late, controls) })
	if process.Owned(ctx) {
		chores.Go(func() { paceCollector(ctx) })
	}
	for range p.limits.commits {
		chores.Go(func() { p.commitShards(ctx, late) })
	}
	quiet := make(chan struct{})
	for number := range p.limits.threads {
		threads.Go(func() { p.processRows(late, number, quiet) })
	}

	stop(cmp.Or(p.work(ctx, queue), errStopped))

	defer time.AfterFunc(grace, endLate).Stop()
	p.fetcher.Close()
	close(quiet)
	processed := make(chan struct{})
	go func() {
		threads.Wait()
		close(processed)
	}()
	select {
	case <-processed:
	case <-late.Done(): // a codec cannot be interrupted, so leave it behind
	}
	chores.Wait()

	cause := context.Cause(ctx)
	if errors.Is(cause, errStopped) {
		cause = nil
	}
	// An interrupted worker has no error of its own, and another can take its place.
	byCaller := cause != nil && errors.Is(cause, context.Cause(parent))
	interrupted := byCaller || errors.Is(cause, row.ErrHung)
	hasFailed := cause != nil && !interrupted
	if err := p.saveShards(context.WithoutCancel(ctx)); err != nil && !hasFailed {
		cause, interrupted = err, false
	}
	return p.monitor.end(context.WithoutCancel(ctx), cause, interrupted), cause
}

// work feeds shard after shard, then waits until all are committed.
func (p *pipeline) work(ctx context.Context, queue *job.Queue) error {
	for {
		// A shard is begun only while a committer is free, so that a slow
		// disk holds back the downloads and spools do not pile up.
		if err := cmp.Or(p.take(ctx, p.shardsOpen), p.take(ctx, p.committing)); err != nil {
			return err
		}
		<-p.committing
		id, err := queue.Next(ctx)
		if errors.Is(err, job.ErrNoMore) {
			break
		}
		if err == nil {
			err = p.feed(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	for range cap(p.shardsOpen) - 1 {
		if err := p.take(ctx, p.shardsOpen); err != nil {
			return err
		}
	}
	p.spools.Tidy(ctx, p.rows)
	return p.rows.leave(ctx)
}

// take waits for a place in a semaphore.
func (p *pipeline) take(ctx context.Context, places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return ctx.Err()
	default:
	}
	// The place may be held by rows whose outcome waits for more rows to come.
	p.drain()
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pipeline) syncSpools(ctx context.Context) {
	for backoff.Sleep(ctx, syncInterval) == nil {
		for _, s := range p.monitor.openShards() {
			if err := s.sync(); err != nil && !p.doneElsewhere(ctx, s) {
				p.stop(err)
			}
		}
	}
}
