// Package export is what the planner and the workers of an export agree on: the
// columns that lead from a plan's row to its picture, and how to tell that a source
// is still what was planned from.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A plan's shard starts with columns for the worker alone, whose names have Prefix.
// After these two, each holds the outcome column of that name, as the source has it.
const (
	Prefix      = "export:"
	ShardColumn = Prefix + "shard" // a Shard, as text
	RowColumn   = Prefix + "row"   // the row's number in that shard
)

// PlaceColumn is a place.Place, as text, and null in a row of a dataset. A plan has it only
// if manifest.Export.HasFiles.
const PlaceColumn = Prefix + "place"

// These say which of a sample's pictures a row is, how many places that has, and a number
// that only the rows of that sample share.
const (
	PositionColumn  = Prefix + "position"
	PositionsColumn = Prefix + "positions"
	SampleColumn    = Prefix + "sample"
)

// DatasetColumn is the place of a row's dataset among the sources, from 0.
const DatasetColumn = Prefix + "dataset"

// KeyColumn is a row's key, after the prefix of its dataset.
const KeyColumn = Prefix + "key"

// SimilarColumn has a number that a row shares with those whose pictures look like its own.
// Reading it takes a pass over all rows.
const SimilarColumn = Prefix + "similar"

// SourceKeyColumn has the key that a sample had in its source.
const SourceKeyColumn = "source_key"

// IndexFolder is where the new dataset notes the places of the sources' pictures,
// until the export is finished.
const IndexFolder = job.Folder + "/sources"

// A Table is the successful rows of the sources, as one list.
type Table struct {
	// Name is for messages.
	Name string
	// Schema has every column of any source, and those with Prefix.
	Schema *arrow.Schema
	// Free names the columns that came from a list, and Carried those for the worker.
	Free, Carried []string
	// Own names those that may differ among the pictures of a sample.
	Own      []string
	Datasets int
	// Rows counts the successes, of which Filtered says that some may be left out.
	Rows     int64
	Filtered bool
	// Fingerprint changes when any source's rows or pictures do.
	Fingerprint string
	Export      manifest.Export
	// Read passes over some columns of the rows. The arrays stay valid, and their
	// types are those of each source, which Schema's can hold.
	Read func(ctx context.Context, columns []string, batch func(columns []arrow.Array, rows int) error) error
	// Dropped counts the rows that the filters left out of the last Read.
	Dropped func() []manifest.Dropped
	// Hub has read the sources that lie there.
	Hub *storage.Hub
	// Close frees what Read needs.
	Close func()
}

// A Shard is one state of a source's shard.
type Shard struct {
	Dataset int // its place among the sources
	Name    shardfile.Name
	State   uint64
}

// String is fit for a file's name.
func (s Shard) String() string { return fmt.Sprintf("%d-%s-%016x", s.Dataset, s.Name, s.State) }

// ParseShard undoes String.
func ParseShard(text string) (s Shard, err error) {
	if _, err := fmt.Sscanf(text, "%d-%d-%x", &s.Dataset, &s.Name.ID, &s.State); err != nil || s.Dataset < 0 {
		return s, fmt.Errorf("%q names no shard of a source", text)
	}
	s.Name.Digits = len(strings.Split(text, "-")[1])
	return s, nil
}

// StateOf identifies a shard's content. A repair that brings back the same bytes
// leaves it as it was.
func StateOf(stats shardfile.Stats) uint64 {
	if len(stats.Files) == 0 { // img2dataset's
		return xxh3.HashString(fmt.Sprint(stats.Count, stats.Successes, stats.StartTime, stats.EndTime))
	}
	return xxh3.HashString(fmt.Sprint(stats.Files)) // a map is printed in the order of its keys
}

// CheckSettled refuses a source on which a further pass is under way. Its shards
// are about to change, and may still hold samples that are to be removed.
func CheckSettled(ctx context.Context, source *job.State) error {
	passes, err := source.Passes(ctx)
	for _, pass := range passes {
		goesOn := pass.Kind == job.Last || !pass.Kind.IsStep()
		if goesOn && pass.Kind != job.Verify {
			return fmt.Errorf("%s has a %s under way, which must end before the export; if it was stopped, finish it: %s",
				source.Store().Location(""), pass.Kind.Name(), source.Command("resume"))
		}
	}
	return cmp.Or(err, source.CheckNoOverwrite(ctx))
}

// Changed is the error for a source's shard that is not in the state that was planned.
func Changed(source string, name shardfile.Name) error {
	return fmt.Errorf("shard %d of %s has changed since the export was planned, as by retry or remove; export again with --incremental_mode overwrite", name.ID, source)
}

// Explain adds the way out to an error that may be about damage in a source.
func Explain(err error, source string) error {
	if !errors.Is(err, shardfile.ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w; before you export again, mend it: %s", err, hint.Dataset{Location: source}.Command("verify", "--repair"))
}
