package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// commitShards is one committer. A commit that is under way when ctx ends may
// go on until late does.
func (p *pipeline) commitShards(ctx, late context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-p.filled:
			p.committing <- struct{}{}
			err := p.closeShard(late, s)
			<-p.committing
			if err != nil {
				p.stop(fmt.Errorf("shard %d: %w", s.id, err))
				return
			}
			<-p.shardsOpen
		}
	}
}

// closeShard finishes a shard whose rows are all there, and clears its spools away.
func (p *pipeline) closeShard(ctx context.Context, s *shard) error {
	if err := p.notePutOff(ctx, s); err != nil {
		return err
	}
	var stats *writer.Stats
	if !s.done {
		finding, err := p.rows.finish(ctx, s.id, func() (job.Finding, error) { return p.lastStep(ctx, s) })
		if err == nil {
			stats = &finding.Stats
		} else if !p.doneElsewhere(ctx, s) {
			return err
		}
	}
	p.monitor.closed(s, stats)
	if s.spool != nil {
		_ = s.spool.Close() // its rows are in the dataset
	}
	return p.spools.Clear(ctx, s.id)
}

func (p *pipeline) lastStep(ctx context.Context, s *shard) (job.Finding, error) {
	switch {
	case s.trouble != nil:
		return job.Finding{}, s.trouble
	case p.inspect != nil:
		return p.inspectStill(ctx, p.name(s.id))
	}
	return p.commit(ctx, s)
}

// inspectStill looks again at a shard that changed meanwhile, since it may have seen half of each.
func (p *pipeline) inspectStill(ctx context.Context, name writer.ShardName) (job.Finding, error) {
	var f job.Finding
	for {
		stamp, err := p.dataset.Stamp(ctx, name)
		if err != nil || stamp == f.Stamp {
			return f, err
		}
		f, err = p.inspect(ctx, name)
		if err != nil {
			return f, err
		}
		f.Stamp = stamp
	}
}

// commit writes the version that follows the one which the shard has now.
func (p *pipeline) commit(ctx context.Context, s *shard) (job.Finding, error) {
	if err := errors.Join(p.removals.Refresh(), s.spool.Unpark(ctx)); err != nil {
		return job.Finding{}, err
	}
	unchanged, err := p.findUnchanged(ctx, s)
	if err != nil {
		return job.Finding{}, err
	}
	in, err := p.openInput(ctx, s, unchanged == nil)
	if err != nil {
		return job.Finding{}, err
	}
	defer in.close() //nolint:errcheck // only read
	stats, err := p.dataset.Commit(ctx, writer.Shard{
		ID: s.id, Pass: in.version + 1, Layout: in.layout, Schema: in.schema, Records: in.confirmedRecords,
		Start: s.start, Worker: p.monitor.name(), Bytes: s.bytes.Load(), Unchanged: unchanged,
		Outcome: func(number int) (row.Outcome, error) { return in.outcome(s, number) },
	})
	if in.unrecovered > 0 {
		in.notes = append(in.notes, fmt.Sprintf("lost pictures that could not be fetched again, and are failed rows now: %d", in.unrecovered))
	}
	return job.Finding{Stats: stats, Notes: in.notes}, err
}

// confirmedRecords ends with an error unless the supply confirms what it gave.
func (in *input) confirmedRecords(yield func(arrow.Record, error) bool) {
	for record, err := range in.records {
		if !yield(record, err) || err != nil {
			return
		}
	}
	if err := in.supply.confirm(); err != nil {
		yield(nil, err)
	}
}
