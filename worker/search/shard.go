package search

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/cursor"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/worker/likeness"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

type searcher struct {
	*Lists
	dataset *writer.Dataset
	record  *removed.Record
	// steps has the options that made its pictures, as far as they are on record.
	steps   []config.Config
	decoder *likeness.Decoder
	// decoding bounds the pictures in work, over all shards.
	decoding chan struct{}
}

// NewSearcher returns what searches one shard for a pass, and saves its Found. That fails
// only for trouble which is not the shard's own, and is safe for concurrent use.
func NewSearcher(ctx context.Context, dataset *writer.Dataset, parts []manifest.Manifest, state *job.State, pass job.Pass, record *removed.Record) (func(context.Context, writer.ShardName) (job.Finding, error), error) {
	lists, err := Open(ctx, state, pass)
	if err != nil {
		return nil, err
	}
	s := &searcher{Lists: lists, dataset: dataset, record: record, steps: []config.Config{pass.Options}}
	s.decoding = make(chan struct{}, runtime.GOMAXPROCS(0))
	for _, part := range parts {
		s.steps = append(s.steps, manifest.OriginOf(part).Steps...)
	}
	s.decoder, err = likeness.NewDecoder(pass.Options)
	return func(ctx context.Context, name writer.ShardName) (job.Finding, error) {
		found, err := s.search(ctx, name)
		if err != nil {
			return job.Finding{}, err
		}
		return job.Finding{}, found.save(ctx, state, name.ID)
	}, err
}

func (s *searcher) search(ctx context.Context, name writer.ShardName) (*Found, error) {
	r := &shardReader{searcher: s, inspections: map[int]inspection{}}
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
	phash   cell // nil if the shard has none
	// inspections has, by their numbers, the samples whose pictures were read.
	inspections map[int]inspection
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
	r.matcher = r.newMatcher(r.cursor, r.inspections)
	r.found.Matches = r.matcher.found
	if err := r.matcher.badCondition; err != nil {
		r.found.Misfit = err.Error()
		r.addGap("--where: " + r.found.Misfit)
	}
	if r.cursor.IsOurs(row.PHashColumn) {
		r.phash, _ = r.cursor.Cell(row.PHashColumn)
	}
	r.found.Grouped = shard.Layout.GroupRows
	if err := r.checkPictures(ctx, shard); err != nil {
		return err
	}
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
	return nil
}

// findNamedSamples returns the keys of the grouped samples of which the request names any row.
func (r *shardReader) findNamedSamples() (map[string]bool, error) {
	keys := map[string]bool{}
	if !r.found.Grouped {
		return keys, nil
	}
	for _, err := range r.cursor.Rows() {
		if err != nil {
			return nil, err
		}
		if named, _ := r.matcher.cause(); named != "" { // the search proper meets the error again
			keys[r.matcher.key.text()] = true
		}
	}
	return keys, nil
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

// describe returns what the metadata says of the row that the cursor is on.
func (r *shardReader) describe() Row {
	o := &r.cursor.Outcome
	found := Row{
		Number: r.cursor.Number, Key: r.matcher.key.text(), Position: r.matcher.position.number(),
		URL: removed.URLOf(r.matcher.pictureURL()), Was: stateOf(o),
	}
	if found.Was == Stored {
		found.Hash, found.Look = o.Hash, r.phash.text()
		found.Width, found.Height, found.OriginalWidth, found.OriginalHeight = o.Width, o.Height, o.OriginalWidth, o.OriginalHeight
	}
	return found
}

// readRow takes the cause for which the request names the row, or "".
func (r *shardReader) readRow(number int, named string) {
	o := &r.cursor.Outcome
	seen, isSeen := r.inspections[number]
	found := seen.Row
	if !isSeen {
		found = r.describe()
	}
	recorded := r.marks[number]
	if named != "" {
		if found.Was == RemovedBefore {
			r.marks.Add(number, o.Error)
		}
		r.marks.Add(number, r.CauseText(named))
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
	isPicture := found.Was == Stored
	if isPicture && found.Cause == "" {
		r.noteLackingHashes()
		if isSeen {
			r.noteUndecoded(seen)
		}
	}
	isCompared := isPicture || r.found.Grouped
	mayBeCopy := r.SeeksCopies() && isCompared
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
	isUnwantedPicture := r.matcher.hasHash || r.matcher.inspection().hasReference
	if hash := r.cursor.Outcome.Hash; hash != "" && isUnwantedPicture {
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
func (r *shardReader) noteLackingHashes() {
	for _, kind := range r.matcher.neededKinds {
		if lack := r.lackOf(kind); lack != "" {
			r.addGap(lack)
		}
	}
	for kind, doubt := range r.matcher.doubts {
		if r.lackOf(kind) != "" {
			r.found.Doubt = doubt
		}
	}
	countsEqual := r.SeeksCopies() && r.Duplicates != Similar
	if r.cursor.Outcome.Hash == "" && countsEqual {
		r.addGap("samples without a hash to tell equal ones by; --duplicates similar needs none")
	}
}

// lackOf says why the row cannot be held against hashes of a kind, or is "".
func (r *shardReader) lackOf(kind string) string {
	seen := r.matcher.inspection()
	switch {
	case r.matcher.hasHashOf(kind):
		return ""
	case kind != row.PDQColumn:
		return "samples without " + kind + ", which --hashes needs"
	case r.found.Moved:
		return cannotCompare
	case r.found.Damaged:
		return Damaged
	case !seen.isDecoded:
		return "samples without pdq that cannot be decoded; an export with --skip_reencode leaves them out"
	case seen.loss == likeness.NoLoss:
		return ""
	case seen.loss != likeness.Rough:
		return fmt.Sprintf("samples without pdq that are %s, so that --hashes may miss them; remove them too, or download again with --perceptual_hash pdq", seen.loss)
	case r.matcher.isRoughlyListed():
		return fmt.Sprintf("the sample %q comes near an entry of --hashes, but is stored too small to be sure; remove it with --keys", seen.Key)
	}
	return ""
}

func (r *shardReader) addGap(reason string) {
	if !slices.Contains(r.found.Gaps, reason) {
		r.found.Gaps = append(r.found.Gaps, reason)
	}
}
