package removal

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A Dataset is what a removal works on.
type Dataset struct {
	Shards *writer.Dataset
	Job    *job.State
	Config config.Config
	// Done is all its done shards, and Within those that the user wants looked at.
	Done, Within shardset.Set
	// LogFolder holds its workers' logs.
	LogFolder string

	Notify func(format string, args ...any)
	// Progress hears how many shards have been read.
	Progress func(shards int)
}

// A survey reads the metadata of every shard once.
type survey struct {
	Dataset
	lists  *Lists
	record *removed.Record
	hasher *likeness.Hasher // nil unless similar pictures are wanted

	mu      sync.Mutex
	found   *Findings
	changes *changes
	copies  *copies // nil unless any are wanted
	draft   *removed.Draft
	read    int // shards
	// badCondition stands if the condition fits no shard.
	badCondition  error
	conditionFits bool
	doubt         string
}

// Decide finds the rows to remove, and unless dry records them. From then on no
// commit can keep them. The findings include what earlier removals left undone.
func Decide(ctx context.Context, d Dataset, lists *Lists, dry bool) (*Findings, error) {
	space := &sorter.Space{Dir: cmp.Or(d.Config.ScratchDir, os.TempDir())}
	defer space.Close() //nolint:errcheck // only scratch
	space.FirstSpill = func(int64) error {
		d.Notify("sorting in %s, which needs about 120 bytes a row; --scratch_dir names another folder", space.Dir)
		return nil
	}
	s, err := newSurvey(ctx, d, lists, space)
	if err != nil {
		return nil, err
	}
	defer s.draft.Abort()
	if err := s.readAll(ctx); err != nil {
		return nil, err
	}
	draft := s.draft
	if dry {
		draft = nil
	}
	if err := s.changes.enter(ctx, s.found, draft); err != nil {
		return nil, err
	}
	if err := s.conclude(ctx); err != nil || dry || s.found.changed.Empty() {
		return s.found, err
	}
	// This comes first, since a run that is cut short after the record may find nothing left to do.
	if err := d.dropCopies(ctx, s.found.changed, lists.Scrub); err != nil {
		return nil, err
	}
	return s.found, s.draft.Publish(ctx)
}

func newSurvey(ctx context.Context, d Dataset, lists *Lists, space *sorter.Space) (*survey, error) {
	s := &survey{
		Dataset: d, lists: lists, changes: &changes{sorter: space.New(ctx)},
		found: &Findings{tallies: map[int]*Counts{}, gaps: map[string]shardset.Set{}},
		draft: removed.NewDraft(d.Job.Store(), d.Done, lists.Scrub),
	}
	if lists.MaxRepeats > 0 || lists.Duplicates != "" {
		drop := func(p place, cause string) error { return s.changes.add(p, change{cause: lists.spelled(cause)}) }
		s.copies = newCopies(ctx, lists.Request, space, drop, s.draft.BanHash)
	}
	var err error
	if lists.Duplicates == similarCopies {
		if err := d.checkSize(ctx); err != nil {
			return nil, err
		}
		s.hasher, err = likeness.New(d.Config)
		if err != nil {
			return nil, err
		}
	}
	s.record, err = removed.Open(ctx, d.Job.Store())
	return s, err
}

// checkSize refuses a search for similar pictures that would never end.
func (d Dataset) checkSize(ctx context.Context) error {
	var pictures int64
	err := d.Shards.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, _ error) {
		if d.Within.Contains(name.ID) {
			pictures += int64(stats.Successes)
		}
	})
	return cmp.Or(err, similar.Check(pictures))
}

func (s *survey) readAll(ctx context.Context) error {
	readers, reading := errgroup.WithContext(ctx)
	readers.SetLimit(max(runtime.GOMAXPROCS(0), 4))
	wanted := s.Done.Within(s.Within)
	for id := range wanted.All() {
		readers.Go(func() error { return s.readShard(reading, id) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	if s.badCondition != nil && !s.conditionFits {
		return fmt.Errorf("--where: %w", s.badCondition)
	}
	if s.copies == nil {
		return nil
	}
	return s.copies.finish()
}

// conclude sorts out the shards that cannot be rewritten, and names what was not seen.
func (s *survey) conclude(ctx context.Context) error {
	f := s.found
	f.Rewrite = f.changed.Without(f.moved)
	f.gaps["moved away, with rows to remove; bring the pictures back"] = f.moved.Within(f.changed)
	if !s.lists.SkipMoved {
		f.gaps["moved away; nothing in the metadata matches, and --skip_moved trusts that"] = f.moved.Without(f.changed)
	}
	unfinished, err := s.unfinished(ctx)
	f.gaps["unfinished; finish the download"] = unfinished.Within(s.Within)
	if count, example := s.lists.keys.unknown(); count > 0 {
		s.Notify("no row has %d of the %d keys in %s, such as %.80q", count, len(s.lists.keys.entries), s.lists.Keys, example)
	}
	if s.doubt != "" {
		s.Notify("%s", s.doubt)
	}
	if s.draft.Forgetful {
		s.Notify("only %d of the removed URLs or hashes are kept out of rows that are added later; give such a download the block lists too", removed.MaxBans)
	}
	return err
}
