package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
	"github.com/img2dataset-go/img2dataset-go/internal/web/weburl"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/parking"
)

// attendInterval is well within the seconds of work that a slow host still has when it gets room.
const attendInterval = 250 * time.Millisecond

// newLot puts rows off only where a last pass can find them again, and where that lets training start.
func newLot(s *setting, l limits) *parking.Lot {
	lot := &parking.Lot{Places: l.shards}
	if s.pass.Kind == job.Download && !shardfile.FormatOf(s.config.OutputFormat).StatsOnly {
		lot.Patience = s.config.PutOffAfter
	}
	return lot
}

// park takes back rows that their host has no room for. Each keeps its hold on the shard
// until it is offered again or put off.
func (p *pipeline) park(rows []*openRow, host parking.Host) {
	for _, r := range rows {
		p.park(r.twins, host)
		if r.asks == row.FallbackURLColumn {
			p.parkedFallbacks.Store(rowKey{r.shard.id, r.id.Index}, r.retryable)
		}
		p.rowsOut.Release(r.weight)
		if !p.lot.Add(r.shard.id, host, r.id.Index) {
			p.release(r.shard, 1)
		}
	}
}

// attend sees to the shards that wait for slow hosts, until ctx ends.
func (p *pipeline) attend(ctx context.Context) {
	for backoff.Sleep(ctx, attendInterval) == nil {
		p.lot.Attend(attendant{p, ctx}, time.Since(p.monitor.start))
		if p.draining.Load() { // rows that were offered again have ended that
			p.fetcher.Drain()
		}
	}
}

// drain tells the fetcher that no more shards are coming for now, unless some only wait for room.
func (p *pipeline) drain() {
	if !p.monitor.looksAhead.Load() {
		p.draining.Store(true)
		p.fetcher.Drain()
	}
}

// An attendant is the pipeline as a parking.Worker.
type attendant struct {
	*pipeline
	ctx context.Context
}

func (a attendant) Backlogs() parking.Backlogs            { return a.fetcher.Backlogs() }
func (a attendant) Queued() map[int]map[parking.Host]bool { return a.fetcher.Queued() }
func (a attendant) Rows(id int, use func(parking.Rows))   { a.readOrigins(a.ctx, id, use) }

func (a attendant) Resume(id int, rows []int32) {
	s := a.monitor.shard(id)
	if err := a.feedAgain(a.ctx, s, rows); err != nil {
		a.blameShard(s, err)
	}
	if a.ctx.Err() == nil {
		a.release(s, len(rows))
	}
}

// blameShard ends the run, unless the error leaves the rest of the job as it is.
func (a attendant) blameShard(s *shard, err error) {
	switch {
	case a.doneElsewhere(a.ctx, s):
		s.done = true
	case isShardTrouble(err):
		s.trouble = err
	default:
		a.stop(fmt.Errorf("shard %d: %w", s.id, err))
	}
}

func (a attendant) Park(id, rows int) {
	s := a.monitor.shard(id)
	if s.pending.Load() != int64(rows) {
		return
	}
	if err := s.spool.Park(); err != nil {
		a.stop(err)
	}
}

func (a attendant) PutOff(id, rows int, backlogs parking.Backlogs) {
	s := a.monitor.shard(id)
	if s == nil { // its last rows have just come
		return
	}
	s.slowHosts.CompareAndSwap(nil, &backlogs)
	a.release(s, rows)
	a.fetcher.Recall(id)
}

func (p *pipeline) feedAgain(ctx context.Context, s *shard, rows []int32) (err error) {
	if err := s.spool.Unpark(ctx); err != nil {
		return err
	}
	in, err := p.openInput(ctx, s, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	in.waited = rows
	return p.feedRows(ctx, s, in)
}

// readOrigins gives the hosts of a shard's wanted rows. Whoever feeds a shard that cannot be read reports that.
func (p *pipeline) readOrigins(ctx context.Context, id int, use func(parking.Rows)) {
	in, err := p.rows.open(ctx, id, false)
	if err != nil {
		return
	}
	defer in.close() //nolint:errcheck // only read
	use(parking.Rows{Most: in.rows, Origins: func(yield func(weburl.Origin) bool) {
		number := 0
		for text, err := range urlsOf(in.records) {
			if err != nil {
				return
			}
			was, _ := in.past(number)
			number++
			if !was.wanted {
				continue
			}
			u, _ := weburl.Parse(text) // one that is no URL waits for nobody
			if !yield(u.Origin) {
				return
			}
		}
	}})
}

// notePutOff takes a shard out of the lot. Any rows that it leaves behind are on record before its commit.
func (p *pipeline) notePutOff(ctx context.Context, s *shard) error {
	var hosts []job.SlowHost
	for host, rows := range p.lot.Leave(s.id) {
		s.putOff = append(s.putOff, rows...)
		hosts = append(hosts, s.slowHosts.Load().Of[host].Note(host, len(rows)))
	}
	for _, number := range s.putOff {
		p.parkedFallbacks.Delete(rowKey{s.id, int(number)})
	}
	if len(hosts) == 0 || s.done {
		return nil
	}
	slices.Sort(s.putOff)
	p.toldOfPutOff.Do(func() {
		host := slices.MaxFunc(hosts, func(a, b job.SlowHost) int { return cmp.Compare(a.Rows, b.Rows) })
		p.monitor.notify(host.Name + " is slow, so shards are committed without its rows, which a last pass adds; see --put_off_after")
	})
	return p.job.NotePutOff(ctx, s.id, hosts)
}

// A chooser is the pipeline as a job.Chooser.
type chooser struct{ *pipeline }

func (c chooser) view() parking.View {
	return parking.View{Backlogs: c.fetcher.Backlogs(), Awaited: c.lot.Hosts()}
}

func (c chooser) Among(free shardset.Set) shardset.Set {
	shards := c.lookout.Among(free, c.view())
	c.monitor.looksAhead.Store(c.lookout.LooksAhead())
	return shards
}

func (c chooser) Takes(ctx context.Context, id int) bool {
	return c.lookout.Takes(id, c.view(), func(use func(parking.Rows)) { c.readOrigins(ctx, id, use) })
}
