package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// An openRow is one URL on its way from the feeder to the spool.
type openRow struct {
	shard    *shard
	id       spool.RowID
	url      string
	expected string // hash, under --verify_hash
	boxes    []imaging.Box
	isNew    bool  // it has never had a picture
	weight   int64 // in pipeline.rowsOut

	spareURL

	// twins are the rows that get this one's outcome, without going through the stages.
	twins []*openRow

	body body
}

func (r *openRow) suspect() bool { return r.shard.notes.History(r.id).Suspect }

// keptScratch holds most records; a larger buffer is not worth keeping.
const keptScratch = 2 << 20

// processRows is one picture thread. After quiet is closed it ends as soon as
// no row is waiting.
func (p *pipeline) processRows(ctx context.Context, number int, quiet <-chan struct{}) {
	thread := p.runner.Thread(ctx, number)
	var scratch []byte
	for ctx.Err() == nil {
		var r *openRow
		select {
		case r = <-p.fetched:
		case <-quiet:
			select {
			case r = <-p.fetched:
			default:
				return
			}
		}
		if err := p.finish(ctx, thread, r, &scratch); err != nil {
			p.stop(err)
			return
		}
		if cap(scratch) > keptScratch {
			scratch = nil
		}
	}
}

// finish takes a fetched row through the stages and into the spool.
func (p *pipeline) finish(ctx context.Context, thread *stage.Thread, r *openRow, scratch *[]byte) error {
	bytes, failure := r.body.bytes()
	if failure != nil {
		defer r.body.release()
		return p.settle(ctx, r, *failure, scratch)
	}
	s := r.shard
	task := &stage.Task{
		Work: stage.Work{Body: bytes, Layout: &s.layout, Verify: s.verify, ExpectedHash: r.expected, Boxes: r.boxes, Known: r.body.known()},
		Row:  r.id, Notes: s.notes,
		Hung: func() { p.giveUp(ctx, r) },
	}
	err := thread.Run(task)
	if errors.Is(err, row.ErrHung) {
		return err // the row is giveUp's now
	}
	defer r.body.release()
	if err == nil {
		return p.settle(ctx, r, task.Outcome, scratch)
	}
	if !p.doneElsewhere(ctx, s) {
		return err
	}
	p.closeRow(r)
	return nil
}

// giveUp fails a row that hangs, and stops the worker: only a new process gets
// back the thread and its memory.
func (p *pipeline) giveUp(ctx context.Context, r *openRow) {
	p.reportFailure(r, row.CauseTooSlow)
	if err := p.save(ctx, r, row.Outcome{Status: row.FailedToResize, Error: row.CauseTooSlow}, new([]byte)); err != nil {
		p.stop(err)
	}
	p.stop(row.ErrHung)
}

// reportFailure names a row that has cost a worker.
func (p *pipeline) reportFailure(r *openRow, cause string) {
	p.monitor.notify(fmt.Sprintf("row %d of shard %d fails with %q: %.500s", r.id.Index, r.shard.id, cause, r.url))
}

// complete adds to an outcome what may be saved of the response.
func (p *pipeline) complete(r *openRow, o row.Outcome) row.Outcome {
	if r.body != nil {
		o = r.body.complete(o)
	}
	o.FinalURL = p.templates.Scrub(o.FinalURL, r.url)
	return o
}

// save puts the outcome of a row and its twins in the spool.
func (p *pipeline) save(ctx context.Context, r *openRow, o row.Outcome, scratch *[]byte) error {
	o = r.final(p.complete(r, o))
	s := r.shard
	if !s.layout.ResponseDetails {
		o.FinalURL, o.ContentType = "", ""
	}
	if shardfile.FormatOf(s.layout.Format).StatsOnly {
		o.Image = nil
	}
	for _, each := range append([]*openRow{r}, r.twins...) {
		err := s.spool.Append(&spool.Record{RowID: each.id, Outcome: o}, scratch)
		if err != nil && !p.doneElsewhere(ctx, s) {
			return err
		}
		s.count(o.Status)
		p.monitor.count(o.Status)
	}
	p.closeRow(r)
	return nil
}

// closeRow undoes admit, for a row and its twins.
func (p *pipeline) closeRow(r *openRow) {
	for _, twin := range r.twins {
		p.closeRow(twin)
	}
	p.rowsOut.Release(r.weight)
	p.release(r.shard, 1)
}
