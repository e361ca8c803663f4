package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A shard is one that this worker has claimed and not yet committed.
type shard struct {
	id       int
	start    time.Time
	layout   shardfile.Layout
	bans     removed.Bans
	waited   bool         // unclaimed, for its hosts to have room
	verify   bool         // its rows carry expected hashes
	wasSound bool         // it is done, and its files that do not change can stay
	spool    *spool.Spool // nil if no row was fed
	notes    *spool.Notes
	done     bool  // another worker has finished it
	trouble  error // why it could not be fed

	// slowHosts is how they stood when it stopped waiting for them, and putOff has the numbers of their rows.
	slowHosts atomic.Pointer[parking.Backlogs]
	putOff    []int32

	pending                atomic.Int64 // rows out or parked, plus one while it is being fed
	rows, successes, bytes atomic.Int64
}

func (s *shard) sync() error {
	if s.spool == nil {
		return nil
	}
	if err := s.spool.Sync(); !errors.Is(err, os.ErrClosed) { // it may just have been committed
		return err
	}
	return nil
}

// release drops some holds on a shard, and hands it to a committer after the last.
func (p *pipeline) release(s *shard, holds int) {
	if holds > 0 && s.pending.Add(-int64(holds)) == 0 {
		p.filled <- s
	}
}

// doneElsewhere tells whether an error came from another worker finishing the
// shard and clearing away its files, which is no trouble.
func (p *pipeline) doneElsewhere(ctx context.Context, s *shard) bool {
	done, _ := p.rows.Done(ctx, s.id) // the caller has an error to report already
	return done && ctx.Err() == nil
}

// saveShards leaves the unfinished shards' rows where any later worker finds them.
func (p *pipeline) saveShards(ctx context.Context) error {
	var savers errgroup.Group
	savers.SetLimit(16)
	deadline := time.Now().Add(2 * time.Second)
	for _, s := range p.monitor.openShards() {
		if s.spool == nil {
			continue
		}
		savers.Go(func() error {
			_ = s.notes.Withdraw(ctx) // a note that stays only has its row run alone
			return errors.Join(p.spools.Share(ctx, s.id, deadline), s.sync(), s.spool.Close())
		})
	}
	return savers.Wait()
}

// count notes a row that needs no more work.
func (s *shard) count(status row.Status) {
	s.rows.Add(1)
	if status == row.Success {
		s.successes.Add(1)
	}
}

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
