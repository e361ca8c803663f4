package worker

import (
	"context"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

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
		if err := p.process(ctx, thread, r, &scratch); err != nil {
			p.stop(err)
			return
		}
		if cap(scratch) > keptScratch {
			scratch = nil
		}
	}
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
