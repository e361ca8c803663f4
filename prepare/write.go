package prepare

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

// Hooks steer and follow a Write. Any may be nil. They are called from several
// goroutines, but none of them twice at once.
type Hooks struct {
	// Want says whether a shard is to be written, or only counted. It may be
	// asked more than once, and about ids that the list turns out not to have.
	Want func(id int) bool
	// Wait is called, in order, before each wanted shard. It may block for as
	// long as it likes, to bound how far ahead the plan gets.
	Wait func(ctx context.Context, id int) error
	// Written is called, in order, once a wanted shard can be opened, also if
	// it was there before.
	Written func(id, rows int)
	// Warn takes a line about the list that the user should see.
	Warn func(message string)
}

// filled returns hooks of which none is nil.
func (h Hooks) filled() Hooks {
	if h.Want == nil {
		h.Want = func(int) bool { return true }
	}
	if h.Wait == nil {
		h.Wait = func(context.Context, int) error { return nil }
	}
	if h.Written == nil {
		h.Written = func(int, int) {}
	}
	var warning sync.Mutex
	warn := h.Warn
	h.Warn = func(message string) {
		warning.Lock()
		defer warning.Unlock()
		if warn != nil {
			warn(message)
		}
	}
	return h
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
	if ended := p.endBeat(err); err == nil {
		return ended
	}
	return err
}

func (p *Plan) write(ctx context.Context, list *List, hooks Hooks, scratch string) error {
	for _, warning := range list.warnings {
		hooks.Warn(warning)
	}
	list.removed.Store(0)
	defer list.tellOfRemoved(hooks.Warn)
	book, err := openLedger(ctx, p.store, list)
	if err != nil {
		return err
	}
	s := newSplitter(p, list, book, hooks, p.Manifest().FirstShard)
	s.present, err = p.presentShards(ctx)
	if err != nil {
		return err
	}
	s.scratch = scratch

	surveyCtx, stopSurvey := context.WithCancel(ctx)
	defer stopSurvey()
	surveyed := make(chan struct{})
	go func() {
		defer close(surveyed)
		select {
		case <-s.underWay: // the first shard has the machine to itself
			p.survey(surveyCtx, list, book, hooks.Warn)
		case <-surveyCtx.Done():
		}
	}()
	err = s.run(ctx)
	if err != nil {
		stopSurvey()
	}
	<-surveyed
	if err == nil {
		return p.finish(ctx, s)
	}
	mendable := errors.As(err, new(listError)) && ctx.Err() == nil && book.markStopped(ctx, err) == nil
	if wayOut := list.wayToWiden(err); wayOut != nil {
		return wayOut
	}
	if mendable {
		return fmt.Errorf("%w (then run the command again: the shards so far are kept)", err)
	}
	return err
}

// survey enters the totals and the fingerprint that take a look at every file.
func (p *Plan) survey(ctx context.Context, list *List, book *ledger, warn func(string)) {
	if m := p.Manifest(); len(list.sources) <= firstFiles || m.Complete && m.Input.All != "" {
		return
	}
	found, err := list.survey(ctx, book)
	if err == nil {
		err = p.update(ctx, func(m *Manifest) error {
			found.enter(m)
			m.Input.All = joinHashes(list.sources)
			return nil
		})
	}
	// Any other trouble stops the writing too, or is mended when that ends.
	if errors.As(err, new(listError)) && ctx.Err() == nil && list.config.MaxRows == 0 && book.markStopped(ctx, err) == nil {
		warn("the run will stop at a later file unless that is mended by then: " + err.Error())
	}
}

// finish enters the counts, now that all the list has been passed.
func (p *Plan) finish(ctx context.Context, s *splitter) error {
	first := p.Manifest().FirstShard
	digest, err := s.book.total(ctx, first, s.next-first)
	if err != nil {
		return err
	}
	err = p.update(ctx, func(m *Manifest) error {
		if m.Complete && m.Rows != s.rows {
			return p.mismatch(fmt.Sprintf("the list had %d rows and now has %d", m.Rows, s.rows))
		}
		totals{rows: s.rows, shards: s.next - first, exact: true}.enter(m)
		m.Input.Rows = digest
		if s.dropped != nil {
			m.ListRows = s.listRows
			m.Dropped = s.dropped
			m.FurtherTableRows = s.further
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.store.Remove(ctx, stoppedName)
}

func (p *Plan) presentShards(ctx context.Context) (shardset.Set, error) {
	var ids []int
	for entry, err := range p.store.List(ctx, shardsDir) {
		if err != nil {
			return shardset.Set{}, err
		}
		if id, err := strconv.Atoi(strings.TrimSuffix(entry.Name, shardExtension)); err == nil && id >= 0 {
			ids = append(ids, id)
		}
	}
	return shardset.Of(ids...), nil
}

// verify holds the files that may have changed against the digests of the
// shards cut from them. It writes nothing, and returns new records for those
// files. From a pipe on, it leaves that to Write.
func (p *Plan) verify(ctx context.Context, list *List, book *ledger, firstShard int) (map[int]fileRecord, error) {
	s := newSplitter(p, list, book, Hooks{Want: func(int) bool { return false }}.filled(), firstShard)
	s.verified = map[int]fileRecord{}
	err := s.run(ctx)
	if errors.Is(err, errVerified) {
		err = nil
	}
	return s.verified, err
}
