package search

import (
	"context"
	"errors"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/cursor"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

type searcher struct {
	*Lists
	dataset *writer.Dataset
	record  *removed.Record
	hasher  *likeness.Hasher // nil unless similar pictures are wanted
}

// NewSearcher returns what searches one shard for a pass, and saves its Found. That fails
// only for trouble which is not the shard's own, and is safe for concurrent use.
func NewSearcher(ctx context.Context, dataset *writer.Dataset, state *job.State, pass job.Pass, record *removed.Record) (func(context.Context, writer.ShardName) (job.Finding, error), error) {
	lists, err := Open(ctx, state, pass)
	if err != nil {
		return nil, err
	}
	s := &searcher{Lists: lists, dataset: dataset, record: record}
	if lists.Duplicates == Similar {
		s.hasher, err = likeness.New(pass.Options)
	}
	return func(ctx context.Context, name writer.ShardName) (job.Finding, error) {
		found, err := s.search(ctx, name)
		if err != nil {
			return job.Finding{}, err
		}
		return job.Finding{}, found.save(ctx, state, name.ID)
	}, err
}

func (s *searcher) search(ctx context.Context, name writer.ShardName) (*Found, error) {
	r := &shardReader{searcher: s}
	err := r.read(ctx, name)
	switch {
	case errors.Is(err, writer.ErrDamaged): // what its metadata named cannot be trusted
		return &Found{Gaps: []string{Damaged}}, nil
	case errors.Is(err, writer.ErrDataMissing):
		return &Found{Gaps: []string{"no metadata, as it was moved away or the format is dummy"}}, nil
	}
	return &r.found, err
}

// A shardReader is the search of one shard.
type shardReader struct {
	*searcher
	found   Found
	cursor  *cursor.Cursor
	matcher *matcher
	marks   removed.Marks
	// look is the perceptual hash. It is nil if the shard has none.
	look cell
}

func (r *shardReader) read(ctx context.Context, name writer.ShardName) (err error) {
	r.marks, err = r.record.Marks(ctx, name.ID)
	if err != nil {
		return err
	}
	shard, err := r.dataset.Read(ctx, name, false)
	if err != nil {
		return err
	}
	defer shard.Close() //nolint:errcheck // only read
	if err := shard.CheckMetadata(); err != nil {
		return err
	}
	r.cursor = &cursor.Cursor{Layout: shard.Layout, Schema: shard.Schema, Records: shard.Records, OutcomeOf: shard.Outcome}
	r.matcher = r.newMatcher(r.cursor)
	r.found.Doubt, r.found.Matches = r.matcher.doubt, r.matcher.found
	if err := r.matcher.badCondition; err != nil {
		r.found.Misfit = err.Error()
		r.addGap("--where: " + r.found.Misfit)
	}
	if r.cursor.IsOurs(similar.Column) {
		r.look, _ = r.cursor.Cell(similar.Column)
	}
	r.found.Grouped = shard.Layout.GroupRows
	namedSamples, err := r.findNamedSamples()
	if err != nil {
		return err
	}
	for number, err := range r.cursor.Rows() {
		if err != nil {
			return err
		}
		named, err := r.matcher.cause()
		if err != nil {
			r.found.Refusal = err.Error()
			return nil
		}
		if named == "" && r.found.Grouped && namedSamples[r.matcher.key.text()] {
			named = row.CauseRemovedSample
		}
		r.readRow(number, named)
		r.found.Read++
	}
	return r.checkPictures(ctx, shard)
}

// checkPictures reads them whole where the metadata may not tell what is there: the copy
// that stays must be sound, and an earlier version may have come back from a backup.
func (r *shardReader) checkPictures(ctx context.Context, shard *writer.Stored) error {
	err := shard.CheckDataSize()
	mayBeOutdated := shard.Stats.Pass > 1 || shard.Stats.FormatVersion == 0
	if err == nil && (r.SeeksCopies() || mayBeOutdated) {
		err = Locate(shard, r.found.Rows, func(located *Row, picture []byte) error { return r.hash(ctx, located, picture) })
	}
	switch {
	case errors.Is(err, writer.ErrDataMissing):
		r.found.Moved = true
		if r.hasher != nil {
			r.addGap("moved away, so that its pictures cannot be compared; bring them back")
		}
	case errors.Is(err, writer.ErrDamaged):
		r.found.Damaged = true
		r.addGap(Damaged)
	default:
		return err
	}
	return nil
}

// hash gives a sample its perceptual hash if the metadata has none.
func (r *shardReader) hash(ctx context.Context, located *Row, picture []byte) (err error) {
	if r.hasher == nil || located.Look != "" || located.Cause != "" {
		return nil
	}
	located.Look, err = r.hasher.Of(ctx, located.With(picture))
	if err != nil {
		r.addGap("some pictures cannot be decoded, and were compared only byte for byte")
	}
	return ctx.Err()
}

// Spelled gives a cause as this request writes it.
func (r Request) Spelled(cause string) string {
	if r.Scrub {
		return row.Scrubbed(cause)
	}
	return cause
}

func stateOf(o *row.Outcome) State {
	switch {
	case o.Status == row.Success:
		return Stored
	case row.IsRemoved(o.Error):
		return RemovedBefore
	}
	return Failed
}

// lags reports whether a row's metadata does not yet follow its mark, if it has one.
func lags(o *row.Outcome, mark string) bool {
	if mark == "" || row.IsScrubbed(o.Error) {
		return false
	}
	return !row.IsRemoved(o.Error) || row.IsScrubbed(mark)
}

// readRow takes the cause for which the request names the row, or "".
func (r *shardReader) readRow(number int, named string) {
	o := &r.cursor.Outcome
	found := Row{Number: number, Key: r.matcher.key.text(), URL: removed.URLOf(r.matcher.pictureURL()), Was: stateOf(o)}
	recorded := r.marks[number]
	if named != "" {
		if found.Was == RemovedBefore {
			r.marks.Add(number, o.Error)
		}
		r.marks.Add(number, r.Spelled(named))
	}
	if mark := r.marks[number]; lags(o, mark) {
		found.Cause, found.Recorded = mark, mark == recorded
	}
	if found.Was == RemovedBefore {
		r.found.Matches.Earlier[o.Error] = true
	}
	if named != row.CauseRemovedSample { // such a picture did nothing wrong, and other samples may need it
		r.noteBans(found)
	}
	found.Position = r.matcher.position.number()
	isPicture := found.Was == Stored
	if isPicture && found.Cause == "" {
		r.noteLackingHashes(o)
	}
	if isPicture {
		found.Hash, found.Look = o.Hash, r.look.text()
		found.Width, found.Height, found.OriginalWidth, found.OriginalHeight = o.Width, o.Height, o.OriginalWidth, o.OriginalHeight
	}
	mayBeCopy := r.SeeksCopies() && (isPicture || r.found.Grouped)
	if found.Cause != "" || mayBeCopy {
		r.found.Rows = append(r.found.Rows, found)
	}
}

func (r *shardReader) noteBans(found Row) {
	if r.matcher.hasKey {
		r.found.Keys = append(r.found.Keys, found.Key)
	}
	if r.matcher.hasKey && r.found.Grouped {
		r.found.Keys = append(r.found.Keys, r.matcher.stem())
	}
	if hash := r.cursor.Outcome.Hash; hash != "" && r.matcher.hasHash {
		r.found.Hashes = append(r.found.Hashes, hash)
	}
	if found.Cause == "" || found.Recorded {
		return
	}
	for _, url := range []string{r.matcher.url.text(), r.matcher.fallback.text()} {
		if url != "" {
			r.found.URLs = append(r.found.URLs, removed.URLOf(url))
		}
	}
}

// noteLackingHashes looks at each sample, since an export fills a column only for the
// sources that had it.
func (r *shardReader) noteLackingHashes(o *row.Outcome) {
	for _, kind := range r.matcher.neededKinds {
		if r.matcher.hashCells[kind].text() == "" {
			r.addGap("samples without " + kind + ", which --hashes needs")
		}
	}
	if o.Hash == "" && (r.MaxRepeats > 0 || r.Duplicates == Exact) {
		r.addGap("samples without a hash to tell equal ones by; --duplicates similar needs none")
	}
}

func (r *shardReader) addGap(reason string) {
	if !slices.Contains(r.found.Gaps, reason) {
		r.found.Gaps = append(r.found.Gaps, reason)
	}
}
