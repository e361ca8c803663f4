package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/stage"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// feed opens a claimed shard and submits the rows that it still lacks.
func (p *pipeline) feed(ctx context.Context, id int) error {
	s := &shard{id: id, start: time.Now(), waited: p.lookout.HasWaited(id)}
	s.pending.Store(1) // the feeder's own hold
	p.draining.Store(false)
	p.lot.Enter(id)
	if err := p.feedUnlessDone(ctx, s); err != nil {
		if !p.doneElsewhere(ctx, s) {
			return fmt.Errorf("shard %d: %w", id, err)
		}
		s.done = true
	}
	p.lot.Fed(id, time.Since(p.monitor.start))
	p.release(s, 1)
	return nil
}

func (p *pipeline) feedUnlessDone(ctx context.Context, s *shard) (err error) {
	if p.inspect != nil {
		p.monitor.opened(s)
		return nil
	}
	// Its last holder may have died with the commit already decided.
	if err := p.dataset.Recover(ctx, s.id); err != nil {
		return err
	}
	s.done, err = p.rows.Done(ctx, s.id)
	if err != nil || s.done {
		return err
	}
	in, err := p.openInput(ctx, s, false)
	if isShardTrouble(err) {
		s.trouble = err
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	if err := p.openShard(ctx, s, in); err != nil {
		return err
	}
	return p.feedRows(ctx, s, in)
}

// isShardTrouble reports whether an error is a done shard's own, and not the machine's.
func isShardTrouble(err error) bool {
	return errors.Is(err, writer.ErrDamaged) || errors.Is(err, writer.ErrDataMissing)
}

func (p *pipeline) openShard(ctx context.Context, s *shard, in *input) (err error) {
	lacksBoxes := p.config.BBoxCol != "" && !in.schema.HasField(p.config.BBoxCol)
	if !in.schema.HasField(row.URLColumn) || lacksBoxes {
		return errors.New("it lacks the url column, or the one that --bbox_col names")
	}
	s.layout = in.layout
	s.bans = in.bans
	s.wasSound = in.sound != nil
	s.verify = in.layout.Hash != "" && in.schema.HasField(in.layout.Hash)
	s.spool, s.notes, err = p.spools.Open(ctx, spool.Identity{ID: s.id, Pass: max(p.pass.Number, 1), Rows: in.rows}, p.limits.threads)
	if err != nil {
		return err
	}
	p.monitor.opened(s)
	return nil
}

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

// weigh returns a row's share of rowsOut, given the bytes that its supply adds.
func (p *pipeline) weigh(r *openRow, more int64) int64 {
	// The fetcher keeps an escaped copy of the URL, of up to three times its length.
	const perURLByte, perBox = 4, 32
	room := p.limits.memory.rows
	size := more + int64(rowMemory+perURLByte*max(len(r.url), len(r.fallback))+len(r.fallback)+len(r.expected)+perBox*len(r.boxes))
	return min(max(size, room/maxRowsOut+1), room)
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

func column(record arrow.Record, name string) arrow.Array {
	if at := record.Schema().FieldIndices(name); name != "" && len(at) > 0 {
		return record.Column(at[0])
	}
	return nil
}

// text copies a cell out of a column that may be absent.
func text(column arrow.Array, i int) string { return strings.Clone(borrowedText(column, i)) }

// borrowedText is valid only as long as the column.
func borrowedText(column arrow.Array, i int) string {
	if column == nil || column.IsNull(i) {
		return ""
	}
	return column.ValueStr(i)
}

// boxesAt reads a list of boxes. One that is not four numbers comes back as
// NaN, so that its row fails instead of being saved unblurred.
func boxesAt(column arrow.Array, i int) []imaging.Box {
	if column == nil || column.IsNull(i) {
		return nil
	}
	malformed := []imaging.Box{{math.NaN()}}
	outer, ok := column.(array.ListLike)
	if !ok {
		return malformed
	}
	var boxes []imaging.Box
	for b, end := outer.ValueOffsets(i); b < end; b++ {
		inner, ok := outer.ListValues().(array.ListLike)
		if !ok || inner.IsNull(int(b)) {
			return malformed
		}
		var box imaging.Box
		first, last := inner.ValueOffsets(int(b))
		if int(last-first) != len(box) {
			return malformed
		}
		for k := range box {
			box[k] = number(inner.ListValues(), int(first)+k)
		}
		boxes = append(boxes, box)
	}
	return boxes
}

func number(column arrow.Array, i int) float64 {
	if column.IsValid(i) {
		switch c := column.(type) {
		case *array.Float64:
			return c.Value(i)
		case *array.Float32:
			return float64(c.Value(i))
		case *array.Float16:
			return float64(c.Value(i).Float32())
		case *array.Int64:
			return float64(c.Value(i))
		case *array.Int32:
			return float64(c.Value(i))
		}
	}
	return math.NaN()
}

// count notes a row that needs no more work.
func (s *shard) count(status row.Status) {
	s.rows.Add(1)
	if status == row.Success {
		s.successes.Add(1)
	}
}
