package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker/fetch"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
)

// A row's way through a worker, which this file follows from top to bottom:
//
//	feedRows  reads it from its shard
//	offer     passes over it if it has an outcome, from this run or an earlier one
//	admit     waits until there is room for it
//	fetch     hands its URL to the fetcher
//	process   takes the body through the stages, on a picture thread
//	save      appends the outcome to the shard's spool
//
// Once a shard's last row is saved, commit.go gives the spool to the writer.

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

// feedRows offers every row, or else those that have waited.
func (p *pipeline) feedRows(ctx context.Context, s *shard, in *input) error {
	number, waited := -1, in.waited
	for record, err := range in.records {
		if err != nil {
			return err
		}
		urls, hashes, boxes := column(record, row.URLColumn), column(record, in.layout.Hash), column(record, p.config.BBoxCol)
		fallbacks := column(record, row.FallbackURLColumn)
		for i := range int(record.NumRows()) {
			number++
			switch {
			case in.waited == nil:
			case len(waited) == 0:
				return in.supply.flush(ctx)
			case int(waited[0]) == number:
				waited = waited[1:]
			default:
				continue
			}
			r := &openRow{shard: s, url: text(urls, i), expected: text(hashes, i), boxes: boxesAt(boxes, i)}
			r.fallback = text(fallbacks, i)
			r.id = spool.RowID{Index: number, URL: spool.URLSum(r.url)}
			if err := in.offer(ctx, r); err != nil {
				return err
			}
		}
	}
	return in.supply.flush(ctx)
}

// offer gives a row to the shard's supply. That of a download admits it, and fetches it with the others of its URL.
func (in *input) offer(ctx context.Context, r *openRow) error {
	decided, was, err := in.decided(r.id.Index)
	if err != nil {
		return err
	}
	r.isNew = was.isNew()
	status := cmp.Or(decided.Status, r.shard.spool.Status(r.id))
	if status != 0 {
		r.shard.count(status)
	}
	return in.supply.offer(ctx, r, status)
}

// admit waits until there is room for one more row, and makes its shard wait for it.
// A row that is known to kill workers fails instead.
func (p *pipeline) admit(ctx context.Context, r *openRow) (admitted bool, err error) {
	if !p.rowsOut.TryAcquire(r.weight) {
		p.fetcher.Drain() // as in take
		if err := p.rowsOut.Acquire(ctx, r.weight); err != nil {
			return false, err
		}
	}
	r.shard.pending.Add(1)
	cause := stage.Blame(r.shard.notes.History(r.id))
	if cause == "" || ctx.Err() != nil {
		return ctx.Err() == nil, ctx.Err()
	}
	p.reportFailure(r, cause)
	// The supervisor hears of it now, since the next row may kill this worker too.
	if err := p.monitor.publish(ctx); err != nil {
		return false, err
	}
	return false, p.save(ctx, r, row.Outcome{Status: row.FailedToResize, Error: cause}, new([]byte))
}

// hasRoom reports whether admit would not wait.
func (p *pipeline) hasRoom(r *openRow) bool {
	free := p.rowsOut.TryAcquire(r.weight)
	if free {
		p.rowsOut.Release(r.weight)
	}
	return free
}

// weigh returns a row's share of rowsOut, given the bytes that its supply adds.
func (p *pipeline) weigh(r *openRow, more int64) int64 {
	// The fetcher keeps an escaped copy of the URL, of up to three times its length.
	const perURLByte, perBox = 4, 32
	room := p.limits.memory.rows
	size := more + int64(rowMemory+perURLByte*max(len(r.url), len(r.fallback))+len(r.fallback)+len(r.expected)+perBox*len(r.boxes))
	return min(max(size, room/maxRowsOut+1), room)
}

// fetch asks once for the URL of some rows, and then hands them to the picture threads.
// Of asked, the caller fills in how the row is to queue.
func (p *pipeline) fetch(ctx context.Context, rows []*openRow, asked fetch.ShardRow) error {
	if len(rows) == 0 {
		return nil
	}
	rows = pairTwins(rows)
	s := rows[0].shard
	asked.URL = p.templates.Reveal(rows[0].url)
	asked.Screen = p.screenFor(rows)
	asked.Shard = s.id
	err := p.fetcher.SubmitShardRow(ctx, asked, func(response *fetch.Response, err error) {
		if later, ok := errors.AsType[*fetch.Later](err); ok {
			p.park(rows, later.Host)
			return
		}
		failure, failed := errors.AsType[*fetch.Failure](err)
		if err != nil && !failed {
			p.stop(err)
			return
		}
		if response != nil {
			s.bytes.Add(int64(len(response.Body)))
		}
		d := &download{response: response, failure: failure}
		d.readers.Store(int64(len(rows)))
		for _, r := range rows {
			r.body = d.bodyFor(r)
			p.fetched <- r
		}
	})
	if err != nil {
		p.stop(err) // the fetcher's trouble is the whole run's, not this shard's
	}
	return err
}

// process takes a fetched row through the stages and into the spool.
func (p *pipeline) process(ctx context.Context, thread *stage.Thread, r *openRow, scratch *[]byte) error {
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

// complete adds to an outcome what may be saved of the response.
func (p *pipeline) complete(r *openRow, o row.Outcome) row.Outcome {
	if r.body != nil {
		o = r.body.complete(o)
	}
	o.FinalURL = p.templates.Scrub(o.FinalURL, r.url)
	return o
}
