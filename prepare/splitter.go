package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

var (
	errVerified = errors.New("no later shard can or needs to be checked")
	errMaxRows  = errors.New("--max_rows is reached")
)

// A splitter passes once over a list, deals its rows to shards as img2dataset
// does, and starts a task for each shard that needs writing or checking.
type splitter struct {
	plan    *Plan
	list    *List
	ledger  *ledger
	hooks   Hooks
	present shardset.Set
	scratch string
	// verified, if not nil, takes the files' records in place of the ledger.
	verified map[int]fileRecord
	// underWay is called when a task is done, or none is coming soon.
	underWay func()

	tasks  *errgroup.Group
	room   *semaphore.Weighted // what is left of bytesAhead
	makers sync.Pool
	latest *shardTask
	next   int   // the id of the shard that is being filled, or comes next
	rows   int64 // in the files that have been passed

	// Once rows have been chosen from all of the list:
	listRows int64
	dropped  []manifest.Dropped
	further  int64
}

// A fileSplit is the splitting of one file.
type fileSplit struct {
	*splitter
	flaws *flaws
	form  column.Form
	// trusted says that the file is as it was when its digests were made.
	trusted  bool
	taken    int64
	pictures int64      // in the samples that were taken, with --group_rows
	task     *shardTask // of the shard that is being filled; nil if it needs none
	stopped  error      // why take stopped, which is no fault of the file
}

func (s *splitter) splitFile(ctx context.Context, index int) error {
	src := s.list.files[index]
	canVerify := s.next <= s.ledger.last && src.pipe == nil
	if s.verified != nil && !canVerify {
		return errVerified
	}
	record, saved, err := s.ledger.file(ctx, index, src)
	if err != nil {
		return err
	}
	record.FirstShard = s.next
	f := &fileSplit{splitter: s, trusted: saved != nil && saved.FirstShard == s.next}
	f.flaws = newFlaws(src, s.hooks.Warn)
	if f.trusted && saved.Rows != uncounted {
		if skipped, err := f.skip(ctx, saved.Rows); skipped || err != nil {
			return err
		}
	} else if f.trusted && s.verified != nil {
		return errVerified // no later file was begun
	}
	t, err := s.list.describe(ctx, src)
	if err != nil {
		return err
	}
	skipped := false
	if t.Exact {
		skipped, err = f.skip(ctx, s.list.allowed(t.Rows, s.rows))
	}
	if !skipped && err == nil && !f.trusted && s.next > s.ledger.last {
		err = s.note(ctx, index, record) // there is nothing yet that it could differ from
	}
	if !skipped && err == nil {
		err = f.read(ctx, t)
	}
	if err == nil {
		record.Rows = f.taken
	} else if !errors.Is(err, errVerified) {
		return err
	}
	// A record says that the file is unchanged, so its shards' checks come first.
	if err := s.latest.awaitChecked(ctx); err != nil {
		return err
	}
	return cmp.Or(s.note(ctx, index, record), err)
}

func (s *splitter) note(ctx context.Context, index int, record fileRecord) error {
	if s.verified != nil {
		s.verified[index] = record
		return nil
	}
	return s.ledger.putFile(ctx, index, record)
}

// consider returns what is to be done about a shard.
func (f *fileSplit) consider(ctx context.Context, id int) (task *shardTask, err error) {
	task = &shardTask{id: id, form: f.form, flaws: f.flaws, firstRow: f.taken, wanted: f.hooks.Want(id)}
	task.write = task.wanted && !f.present.Contains(id)
	if task.write || !f.trusted {
		task.digest, err = f.ledger.digest(ctx, id)
	}
	return task, err
}

// skip passes a file of so many rows without reading it, if no shard needs them.
func (f *fileSplit) skip(ctx context.Context, rows int64) (bool, error) {
	end := f.next + f.list.shardsFor(rows)
	for id := f.next; id < end; id++ {
		if task, err := f.consider(ctx, id); err != nil || task.needsRows() {
			return false, err
		}
	}
	for ; f.next < end; f.next++ {
		task := &shardTask{id: f.next, flaws: f.flaws, wanted: f.present.Contains(f.next) && f.hooks.Want(f.next)}
		task.rows = int(min(rows-f.taken, int64(f.list.config.NumberSamplePerShard)))
		f.taken += int64(task.rows)
		if task.wanted {
			if err := f.start(ctx, task); err != nil {
				return false, err
			}
			task.end(true)
		}
	}
	f.rows += rows
	return true, nil
}

// end takes why reading has stopped, and returns what of that is an error.
func (f *fileSplit) end(ctx context.Context, err error) error {
	if errors.Is(err, errMaxRows) {
		err = nil
	}
	if f.taken%int64(f.list.config.NumberSamplePerShard) != 0 { // each file starts a new shard
		f.endShard(err == nil)
	}
	f.rows += f.taken
	if err == nil {
		err = f.latest.awaitChecked(ctx)
	}
	f.flaws.total()
	return err
}

func (f *fileSplit) beginShard(ctx context.Context) error {
	if f.verified != nil && f.next > f.ledger.last {
		return errVerified
	}
	if m := f.plan.Manifest(); f.verified == nil && m.Complete && f.next >= m.FirstShard+m.Shards {
		return f.plan.mismatch(fmt.Sprintf("the list had %d rows and now has more", m.Rows))
	}
	task, err := f.consider(ctx, f.next)
	isIdle := !task.wanted && !task.needsRows()
	if err != nil || isIdle {
		f.underWay()
		return err
	}
	if err := f.start(ctx, task); err != nil {
		return err
	}
	f.task = task
	return nil
}

func (f *fileSplit) endShard(whole bool) {
	if f.task != nil {
		f.task.end(whole)
	}
	f.task = nil
	f.next++
}

// verify holds the files that may have changed against the digests of the
// shards cut from them. It writes nothing, and returns new records for those
// files. From a pipe on, it leaves that to Write.
func (p *Plan) verify(ctx context.Context, list *List, ledger *ledger, firstShard int) (map[int]fileRecord, error) {
	hooks := Hooks{Want: func(int) bool { return false }}.filled()
	s := &splitter{plan: p, list: list, ledger: ledger, hooks: hooks, verified: map[int]fileRecord{}, underWay: func() {}}
	err := s.run(ctx, firstShard)
	if errors.Is(err, errVerified) {
		err = nil
	}
	return s.verified, err
}
