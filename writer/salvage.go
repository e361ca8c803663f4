package writer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

// A Condition is how far a row's stored state can be trusted.
type Condition int

// The conditions.
const (
	// Sound is a failed row, or a picture that is proven right.
	Sound Condition = iota
	// Unchecked is a picture that is there and decodes, but that nothing proves.
	Unchecked
	// Lost is a row that had, or may have had, a picture that is gone or damaged.
	// Its outcome has what is known, such as its hash, and no Image.
	Lost
)

// SalvageOptions give Salvage what the shard's own files may lack.
type SalvageOptions struct {
	// Listed, if set, gives the shard's rows as the plan has them, or nil. It is
	// called only if the shard's own metadata cannot be used.
	Listed func() (*Listed, error)
	// Decodes, if set, reports whether a picture that no checksum vouches for can be decoded.
	Decodes func(picture []byte) bool
	// KeptKeys says that a key tells nothing of its row's place, however it looks, as in an export.
	KeptKeys bool
}

// Listed is a shard before its download, as in a Shard. Records is read any number of times.
type Listed struct {
	Layout  shardfile.Layout
	Rows    int
	Schema  *arrow.Schema
	Records iter.Seq2[arrow.Record, error]
}

// Salvaged is what is left of a done shard. Its Layout, Schema, Records and
// outcomes fit a Shard.
type Salvaged struct {
	Layout shardfile.Layout
	Rows   int
	Schema *arrow.Schema
	// Records yields the rows in the order of the list, any number of times.
	Records iter.Seq2[arrow.Record, error]
	// Pass is the one that is done.
	Pass int
	// Notes tell the user, a line each, what was mended, lost or could not be checked.
	Notes []string

	rows  []salvagedRow
	files []io.Closer
}

// A salvagedRow is all that is kept of a row until it is asked for.
type salvagedRow struct {
	key string
	// outcome has no Status while nothing is known.
	outcome   Outcome
	condition Condition
	picture   *candidate
	noURL     bool
}

// A salvage is a Salvaged in the making. It reads the stats, the metadata and the
// samples, each as far as it can, and then judges row by row. It calls a row's stem its key.
type salvage struct {
	*Salvaged
	ctx     context.Context
	dataset *Dataset
	name    ShardName
	opts    SalvageOptions

	// stats are zero if they are damaged. A match with what is left of the file still proves another.
	stats     statsFile
	digests   map[string]shardfile.Digest
	statsText []byte

	file *watchedFile // the Parquet file, or nil
	// stored is nil if not even the Parquet file's columns are known.
	stored *Stored
	sums   footer
	// metadata says how far stored is right. It is rebuilt unless usable.
	metadata   proof
	usable     bool
	unreadable map[[2]int]bool // by row group and column
	listed     arrow.Record    // or nil
	rowOf      map[string]int

	found findings
	// err is the first failure of the store. It ends the salvage, and overrules whatever
	// was concluded from the values that could not be read.
	err error
}

// Salvage reads what is left of a done shard, and writes nothing. It holds the
// metadata in memory, but not the pictures. The caller closes it.
//
// The error matches ErrDamaged if a commit of the rest would destroy something
// that is still there, and ErrDataMissing if nothing tells of the shard's rows.
func (d *Dataset) Salvage(ctx context.Context, name ShardName, opts SalvageOptions) (*Salvaged, error) {
	s := &salvage{Salvaged: &Salvaged{}, ctx: ctx, dataset: d, name: name, opts: opts, unreadable: map[[2]int]bool{}}
	if err := s.run(s.readStats, s.readMetadata, s.gather, s.judgeRows); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s.Salvaged, nil
}

func (s *salvage) run(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil || s.err != nil {
			return cmp.Or(s.err, err)
		}
	}
	return nil
}

// fail keeps an error, if it is the first.
func (s *salvage) fail(err error) { s.err = cmp.Or(s.err, err) }

// Outcome returns what is left of a row. Its Image is valid until the next call.
// It is quickest in row order.
func (s *Salvaged) Outcome(row int) (Outcome, Condition, error) {
	if row < 0 || row >= s.Rows {
		return Outcome{}, Lost, fmt.Errorf("the shard has %d rows, and no row %d", s.Rows, row)
	}
	r := s.rows[row]
	if r.picture == nil {
		return r.outcome, r.condition, nil
	}
	picture, err := r.picture.read()
	if err == nil && sumOf(picture) != r.picture.sum {
		err = fmt.Errorf("the picture of %q changed while its shard was repaired; run the same command again", r.key)
	}
	r.outcome.Image, r.outcome.Extension = picture, r.picture.extension
	return r.outcome, r.condition, err
}

// Close releases the shard's files.
func (s *Salvaged) Close() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	s.files = nil
	return err
}

func (s *salvage) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) { // a search may be made twice
		s.Notes = append(s.Notes, note)
	}
}

// refuse names what a repair would destroy.
func (s *salvage) refuse(file, what string) error {
	return s.dataset.damaged(file, fmt.Errorf("%s; restore it from a copy, or move it away to give that up", what))
}

func (s *salvage) open(name string) (*watchedFile, error) {
	file, err := s.dataset.openWatched(s.ctx, name)
	if err == nil {
		s.files = append(s.files, file)
	}
	return file, err
}

func (s *salvage) readStats() error {
	if _, err := s.dataset.settledStats(s.ctx, s.name); storeError(err) != nil {
		return err
	}
	stats, err := s.dataset.readStats(s.ctx, s.name)
	s.digests, s.statsText = stats.Files, stats.text
	switch {
	case err == nil:
		s.stats, s.Pass = stats, stats.Pass
	case errors.Is(err, ErrDamaged):
		s.Pass = 1
		s.dropStats()
	}
	return storeError(err)
}

// isRecorded needs no more of the stats file than the checksum's own digits.
func (s *salvage) isRecorded(found shardfile.Digest) bool {
	return found.Size > 0 && bytes.Contains(s.statsText, []byte(`"`+found.CRC32C+`"`))
}

func (s *salvage) dropStats() {
	s.stats = statsFile{}
	s.note("%s is rebuilt from the rows", statsName(s.name))
}

// gather finds the rows and the samples. Metadata that nothing proves is given up
// if there are samples that it does not know.
func (s *salvage) gather() error {
	if err := s.run(s.findRows, s.search); err != nil {
		return err
	}
	if !s.usable {
		return s.rebuild()
	}
	if len(s.orphans()) == 0 {
		return nil
	}
	if s.metadata == proven {
		return s.refuseOrphans()
	}
	s.usable = false
	return s.gather()
}

func (s *salvage) judgeRows() error {
	var counts [Lost + 1]int
	takenBack, bare := 0, 0
	for index := range s.rows {
		r := &s.rows[index]
		failed := row.Valid(r.outcome.Status) && r.outcome.Status != Success
		s.judgeRow(index, failed)
		counts[r.condition]++
		if r.picture == nil {
			continue
		}
		if failed {
			takenBack++
		}
		if !s.usable && r.outcome.OriginalWidth == 0 {
			bare++
		}
		// An inferred layout does not know of this option.
		s.Layout.KeepExtension = s.Layout.KeepExtension || r.picture.extension != s.Layout.EncodeFormat
	}
	s.noteCount(counts[Lost], "pictures that are damaged or gone, or may be")
	s.noteCount(counts[Unchecked], "pictures that could not be checked, for lack of a checksum")
	s.noteCount(bare, "pictures whose sizes and hash are lost, unless they can be fetched again")
	s.noteCount(takenBack, "pictures of failed rows that were found and taken back")
	return nil
}

func (s *salvage) noteCount(count int, what string) {
	if count > 0 {
		s.note("%s: %d", what, count)
	}
}

func (s *salvage) judgeRow(index int, failed bool) {
	r := &s.rows[index]
	if failed && row.IsRemoved(r.outcome.Error) {
		return
	}
	r.picture, r.condition = s.bestCandidate(index, failed)
	if r.picture != nil {
		rewritten := s.sums.pictureSum(index) != 0 && s.sums.pictureSum(index) != r.picture.sum
		if r.outcome.Status != Success || rewritten {
			r.outcome = s.describe(r.key, r.outcome)
		}
		return
	}
	// Samples that are whole tell that a row had none. One without a URL cannot be fetched.
	lostNothing := failed
	if !row.Valid(r.outcome.Status) {
		lostNothing = s.found.proof == proven || r.noURL
		r.outcome = Outcome{Status: FailedToDownload, Error: row.CauseForgotten, Hash: r.outcome.Hash}
	}
	if lostNothing {
		r.condition = Sound
	}
}
