// Package removal decides, from what a search found in each shard, which rows go, and
// records them. Workers then rewrite the shards, as in any other pass.
package removal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// ErrRequest marks a request that cannot be carried out, however often it is tried.
var ErrRequest = errors.New("--where")

// A Dataset is what a removal works on.
type Dataset struct {
	Shards *writer.Dataset
	Job    *job.State
	Config config.Config
	// Done is all its done shards, and Within those that the user wants looked at.
	Done, Within shardset.Set
	// Search has what was found in those.
	Search *job.State
	// Workers share a large search for near hashes.
	Workers *similar.Workers
	// Gallery, if set, has the pictures of --similar_to for the preview.
	Gallery *Gallery
	// LogFolder holds its workers' logs.
	LogFolder string
	Notify    func(format string, args ...any)
}

type decision struct {
	Dataset
	lists  *search.Lists
	record *removed.Record
	rows   *rows

	mu      sync.Mutex
	found   *Findings
	changes *changes
	copies  *copies // nil unless any are wanted
	draft   *removed.Draft
	grouped shardset.Set
	// misfit stands if the condition fits no shard.
	misfit, refusal, doubt string
	conditionFits          bool
}

// Decide finds the rows to remove, and unless dry records them. From then on no
// commit can keep them. The findings include what earlier removals left undone.
func Decide(ctx context.Context, d Dataset, lists *search.Lists, dry bool) (*Findings, error) {
	space := &sorter.Space{Dir: cmp.Or(d.Config.ScratchDir, os.TempDir())}
	defer space.Close() //nolint:errcheck // only scratch
	space.FirstSpill = func(int64) error {
		d.Notify("sorting in %s, which needs about 120 bytes a row; --scratch_dir names another folder", space.Dir)
		return nil
	}
	record, err := removed.Open(ctx, d.Job.Store())
	if err != nil {
		return nil, err
	}
	s := &decision{
		Dataset: d, lists: lists, record: record, changes: &changes{sorter: space.New(ctx)},
		rows:  &rows{Dataset: d, ctx: ctx, shards: map[int]*foundShard{}},
		found: &Findings{tallies: map[int]*Counts{}, gaps: map[string]shardset.Set{}},
		draft: removed.NewDraft(d.Job.Store(), d.Done, lists.Scrub),
	}
	defer s.draft.Abort()
	if lists.SeeksCopies() {
		s.copies = newCopies(ctx, lists.Request, space, d.Workers, s.changes, s.draft.BanHash)
	}
	if err := s.takeAll(ctx); err != nil {
		return nil, err
	}
	if dry {
		err = s.preview(ctx)
	} else {
		err = s.mark(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := s.conclude(ctx); err != nil || dry {
		return s.found, err
	}
	// This comes first, since a run that is cut short after the record may find nothing left to do.
	if !s.found.changed.Empty() {
		if err := d.dropCopies(ctx, s.found.changed, lists.Scrub); err != nil {
			return nil, err
		}
	}
	return s.found, s.draft.Publish(ctx)
}

func (s *decision) takeAll(ctx context.Context) error {
	readers, reading := errgroup.WithContext(ctx)
	readers.SetLimit(16)
	searched := s.Done.Within(s.Within)
	for id := range searched.All() {
		readers.Go(func() error {
			found, err := search.Load(reading, s.Search, id)
			if err != nil {
				return err
			}
			marks, err := s.record.Marks(reading, id)
			if err != nil {
				return err
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.take(id, found, marks)
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	switch {
	case s.refusal != "":
		return fmt.Errorf("%w %s", ErrRequest, s.refusal)
	case s.misfit != "" && !s.conditionFits:
		return fmt.Errorf("%w: %s", ErrRequest, s.misfit)
	case s.copies == nil:
		return nil
	}
	return s.copies.finish(s.rows)
}

// take has the marks of now, since another removal may have come after the search.
func (s *decision) take(id int, found *search.Found, marks removed.Marks) error {
	for _, reason := range found.Gaps {
		s.found.addGap(id, reason)
	}
	if found.Moved {
		s.found.moved.Add(id)
	}
	if found.Damaged {
		s.found.damaged.Add(id)
	}
	s.found.Rows += found.Read
	if found.Read > 0 && found.Misfit == "" {
		s.conditionFits = true
	}
	s.misfit = cmp.Or(s.misfit, found.Misfit)
	s.refusal = cmp.Or(s.refusal, found.Refusal)
	s.doubt = cmp.Or(s.doubt, found.Doubt)
	s.lists.Note(found)
	for _, url := range found.URLs {
		s.draft.BanURL(url)
	}
	for _, hash := range found.Hashes {
		s.draft.BanHash(hash)
	}
	isTrusted := !found.Moved || s.lists.SkipMoved
	isSound := isTrusted && !found.Damaged
	for i := range found.Rows {
		r := &found.Rows[i]
		if r.Cause == "" && marks[r.Number] != "" {
			r.Cause, r.Recorded = marks[r.Number], true
		}
		var err error
		if r.Cause != "" {
			err = s.changes.add(change{place: placeOf(id, r.Number), cause: r.Cause, was: r.Was, recorded: r.Recorded})
		}
		if s.copies != nil && r.Was == search.Stored && !r.Recorded {
			// A part of a sample counts as a repeat, but displaces no other.
			err = errors.Join(err, s.copies.add(pictureOf(id, *r, isSound && !found.Grouped)))
		}
		if err != nil {
			return err
		}
	}
	if !found.Grouped {
		return nil
	}
	s.grouped.Add(id)
	if s.lists.Duplicates == "" {
		return nil
	}
	return s.copies.addSamples(id, found.Rows, isSound)
}

// mark enters the new changes in the draft, and bans every listed hash: its row may be
// gone without a trace, or be yet to come.
func (s *decision) mark(ctx context.Context) error {
	err := s.eachShard(func(shard int, changes []change) error {
		marks := removed.Marks{}
		for _, c := range changes {
			if !c.recorded {
				marks[c.place.number()] = c.cause
			}
			if c.url != 0 {
				s.draft.BanURL(c.url)
			}
		}
		return s.draft.Mark(ctx, shard, marks)
	})
	if err != nil {
		return err
	}
	bans, err := s.record.Bans(0, true)
	for hash := range s.lists.ExactHashes {
		s.draft.BanHash(hash)
	}
	s.draft.SkipBanned(bans)
	return err
}

// conclude sorts out the shards that cannot be rewritten, and names what was not seen.
func (s *decision) conclude(ctx context.Context) error {
	f := s.found
	f.Rewrite = f.changed.Without(f.moved).Without(f.damaged)
	f.gaps[Moved] = f.moved.Within(f.changed)
	if !s.lists.SkipMoved {
		f.gaps["moved away; nothing in the metadata matches, and --skip_moved trusts that"] = f.moved.Without(f.changed)
	}
	unfinished, err := s.unfinished(ctx)
	if err != nil {
		return err
	}
	f.gaps["unfinished; finish the download"] = unfinished.Within(s.Within)
	if s.lists.Unread != "" {
		f.gaps[s.lists.Unread] = s.Done.Within(s.Within)
	}
	for _, notice := range append(s.lists.UnknownKeys(), s.doubt) {
		if notice != "" {
			s.Notify("%s", notice)
		}
	}
	if s.draft.Overflowed {
		s.Notify("only %d of the removed URLs or hashes are kept out of rows that are added later; give such a download the block lists too", removed.MaxBans)
	}
	f.Unmatched, err = s.lists.Unmatched(ctx, s.record, s.draft)
	return err
}
