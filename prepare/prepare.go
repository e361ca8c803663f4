// Package prepare holds a job's options and cuts its lists into a plan: Arrow
// shards that workers can take one by one, beside the saved options.
//
// OpenList works out what the list is, Create starts or resumes its plan, and
// Plan.Write cuts the shards. prepare.go has a row's way, in order:
//
//	run         takes the files in turn, or all through the steps that choose rows
//	read        decodes a file into batches, with package table
//	take        deals those to shards, each of which has a task
//	writeShard  has one encoded, holds it against the ledger, and publishes it
//	addPart     turns its rows into cells, and those into typed columns
package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/apache/arrow/go/v17/arrow/array"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// OpenList finds the files of config.URLList, and detects the formats and checks
// the columns of the first few. It reads on while all URLs name loopback or, if a credential
// has no HeaderHosts, one host. It writes nothing.
func OpenList(ctx context.Context, config Config, opts OpenOptions) (*List, error) {
	l, err := newList(config, opts)
	if err != nil {
		return nil, err
	}
	err = inOrder(ctx,
		l.findFiles,     // paths, folders, globs and pipes
		l.settleScan,    // whether their start or all of them decides the columns
		l.settleColumns, // formats, names and types
		l.surveyHosts,   // which host gets a credential, and whether loopback is allowed
	)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// settleColumns follows the rules of the list's edition.
func (l *List) settleColumns(ctx context.Context) error {
	return inOrder(ctx,
		l.findColumns,      // what the options ask for, and where the first files have it
		l.checkColumns,     // that there are rows, and groups if they are wanted
		l.findSchema,       // one type for each column, in all shards
		l.fingerprintFirst, // by which a resume knows the list
	)
}

// inOrder runs steps until one fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Write cuts the list that Create was given into the shards that are wanted and
// not there, and counts the others. Several processes may write one plan at
// once. If it fails, workers that wait for a shard are told why.
//
// A pipe can only be checked against the shards cut before as it is read, so
// the error may match ErrMismatch. No shard has then been written from it.
func (p *Plan) Write(ctx context.Context, list *List, hooks Hooks) error {
	if differences := list.config.DataDifferences(p.Manifest().Options); len(differences) > 0 {
		return p.mismatch(differences...)
	}
	beat, err := p.keepAlive(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	err = p.write(ctx, list, hooks.filled(), scratchOf(beat.id))
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return cmp.Or(err, p.endBeat(err))
}

func (p *Plan) write(ctx context.Context, list *List, hooks Hooks, scratch string) error {
	for _, warning := range list.warnings {
		hooks.Warn(warning)
	}
	list.removed.Store(0)
	defer list.tellOfRemoved(hooks.Warn)
	ledger, err := openLedger(ctx, p.store, list)
	if err != nil {
		return err
	}
	written, err := p.WrittenShards(ctx)
	if err != nil {
		return err
	}
	s := &splitter{plan: p, list: list, ledger: ledger, hooks: hooks, present: shardset.Of(written...), scratch: scratch}

	surveyCtx, stopSurvey := context.WithCancel(ctx)
	defer stopSurvey()
	var surveying sync.WaitGroup
	s.underWay = sync.OnceFunc(func() { // the first shard has the machine to itself
		surveying.Go(func() { p.survey(surveyCtx, list, ledger, hooks.Warn) })
	})
	err = s.run(ctx, p.Manifest().FirstShard)
	if err != nil {
		stopSurvey()
	}
	surveying.Wait()
	if err == nil {
		return p.finish(ctx, s)
	}
	mendable := errors.As(err, new(listError)) && ctx.Err() == nil && ledger.markStopped(ctx, err) == nil
	if wayOut := list.wayToWiden(err); wayOut != nil {
		return wayOut
	}
	if mendable {
		return fmt.Errorf("%w (then run the command again: the shards so far are kept)", err)
	}
	return err
}

// run passes over the list once, and waits for the tasks that it has started.
func (s *splitter) run(ctx context.Context, firstShard int) (err error) {
	s.next, s.room = firstShard, semaphore.NewWeighted(bytesAhead)
	s.tasks, ctx = errgroup.WithContext(ctx)
	// One reader keeps about three cores busy; two more tasks wait for the disk.
	s.tasks.SetLimit(min(runtime.GOMAXPROCS(0), 4) + 2)
	if s.list.isOneFile() {
		err = s.splitChosen(ctx) // which has a chooser read the files, and takes the rows that it keeps
	} else {
		for i := 0; err == nil && i < len(s.list.files) && s.list.allowed(1, s.rows) > 0; i++ {
			err = s.splitFile(ctx, i) // which reads it, unless its shards are there
		}
	}
	if err == nil && s.next <= s.ledger.last {
		err = s.plan.mismatch(fmt.Sprintf("the list had a shard %d and now ends before it", s.ledger.last))
	}
	// Whole shards are finished even when the list fails after them.
	if failed := s.tasks.Wait(); failed != nil {
		return failed
	}
	s.underWay()
	return err
}

// read passes over a file's rows.
func (f *fileSplit) read(ctx context.Context, t *table.Table) error {
	f.flaws.note(t)
	f.form = t.Form
	err := t.Read(ctx, table.Pass{
		Every: f.list.config.NumberSamplePerShard,
		Batch: func(batch table.Batch) error {
			f.stopped = f.take(ctx, batch)
			return f.stopped
		},
		Flaw: f.flaws.addLine,
	})
	return f.end(ctx, cmp.Or(f.stopped, f.flaws.file.annotate(err)))
}

// take deals a batch to shards.
func (f *fileSplit) take(ctx context.Context, batch table.Batch) error {
	size := int64(f.list.config.NumberSamplePerShard)
	for from := 0; from < batch.Len; {
		if f.taken%size == 0 {
			if err := f.beginShard(ctx); err != nil {
				return err
			}
		}
		n := f.list.allowed(min(int64(batch.Len-from), size-f.taken%size), f.rows+f.taken)
		p := part{batch, from, from + int(n)}
		from, f.taken = p.to, f.taken+n
		err := f.send(ctx, f.task, p)
		if f.taken%size == 0 {
			f.endShard(err == nil)
		}
		if err != nil {
			return err
		}
		if f.list.allowed(1, f.rows+f.taken) == 0 {
			return errMaxRows
		}
	}
	return nil
}

// writeShard runs a task. before is that of the shard before, or nil.
func (s *splitter) writeShard(ctx context.Context, t, before *shardTask) (err error) {
	var staged storage.Staged
	if t.write {
		staged, err = s.plan.store.Stage(ctx, s.plan.shardName(t.id), s.scratch)
		if err != nil {
			return err
		}
		defer staged.Abort()
	}
	digest, err := s.fill(t, staged)
	if err != nil || !t.whole {
		return err
	}
	if err := before.awaitChecked(ctx); err != nil {
		return err
	}
	if t.digest != "" && t.digest != digest {
		return s.plan.mismatch(fmt.Sprintf("%s has changed, as rows %d to %d are not those that made shard %d",
			t.flaws.file.Name(), t.firstRow+1, t.firstRow+int64(t.rows), t.id))
	}
	close(t.checked)
	if !t.write {
		return nil
	}
	// The digest comes first, so that no worker has rows that the ledger lacks.
	if t.digest == "" {
		if err := s.ledger.putDigest(ctx, t.id, digest); err != nil {
			return err
		}
	}
	token, err := staged.Seal()
	if err != nil {
		return err
	}
	return s.plan.store.Publish(ctx, s.plan.shardName(t.id), token)
}

// fill takes a task's rows, writes them to out if that is not nil, and returns
// their digest.
func (s *splitter) fill(t *shardTask, out io.Writer) (digest string, err error) {
	if !t.needsRows() {
		<-t.parts // which only ends
		return "", nil
	}
	m, ok := s.makers.Get().(*shardMaker)
	if !ok {
		m, err = newShardMaker(s.list)
		if err != nil {
			return "", err
		}
	}
	m.begin(t, out)
	for p := range t.parts {
		if err := m.addPart(p); err != nil {
			return "", err
		}
		s.room.Release(p.weight())
	}
	defer s.makers.Put(m)
	err = m.flush()
	if err == nil && out != nil {
		err = m.encoder.End()
	}
	return hashText(m.hash.Sum64()), err
}

// addPart takes rows of a file, or those that the chooser has converted and packed.
func (m *shardMaker) addPart(p part) (err error) {
	defer m.damaged(&err)
	addCells := m.addCells
	for row := p.from; row < p.to; row++ {
		m.row = m.task.firstRow + int64(m.rows)
		switch {
		case m.groups:
			err = m.addSample(p.Columns[0].(*array.Binary).Value(row))
		case m.form == column.Packed:
			err = m.addPacked(p.Columns[0].(*array.Binary).Value(row))
		default:
			err = m.cells.read(p.Batch, row, m.form, addCells)
		}
		if err != nil {
			return err
		}
		m.rows++
	}
	return nil
}

func (m *shardMaker) addCells(cells []column.Cell) error {
	for _, b := range m.builders {
		if b.role == roleKey {
			text, _ := cells[b.from].Text()
			b.values.AppendString(m.makeKey(b, text))
		} else {
			m.add(b, cells)
		}
	}
	if m.misfit != nil {
		return m.misfit
	}
	return m.endRow()
}
