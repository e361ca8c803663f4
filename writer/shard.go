package writer

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
)

func checkLayout(l shardfile.Layout) error {
	if traits(l).Name == "" {
		choices := strings.Join(slices.Sorted(slices.Values(shardfile.FormatNames())), ", ")
		return fmt.Errorf("--output_format %q is not one of %s", l.Format, choices)
	}
	if !slices.Contains(encodeFormats, l.EncodeFormat) {
		return fmt.Errorf("--encode_format %q is not one of %s", l.EncodeFormat, strings.Join(encodeFormats, ", "))
	}
	if l.ShardDigits < 1 || l.RowsPerShard < 1 {
		return fmt.Errorf("--oom_shard_count (%d) and --number_sample_per_shard (%d) must be at least 1", l.ShardDigits, l.RowsPerShard)
	}
	if err := traits(l).CheckGroups(); err != nil && l.GroupRows {
		return err
	}
	_, err := row.ParseColumns(l.StageColumns)
	return err
}

var (
	encodeFormats = []string{"jpg", "png", "webp"}
	// pictureExtensions are all that a picture in a dataset can have.
	pictureExtensions = []string{"jpg", "png", "webp", "gif", "avif", "bmp", "tiff", "tif", "jpeg", "heic", "jxl", "ico", "svg"}
)

// Status says how a row ended. Its String method names it as the metadata does.
type Status = row.Status

// The statuses. The zero Status is none of them.
const (
	Success          = row.Success
	FailedToDownload = row.FailedToDownload
	FailedToResize   = row.FailedToResize
)

// An Outcome is what became of one row: its Status, and its Error or its Image
// and sizes. Zeros and empty strings are saved as nulls.
type Outcome = row.Outcome

// A Shard is all that Commit needs to write one.
type Shard struct {
	ID int
	// Pass is the shard's version: 1 at first, and then one more than that which was read.
	Pass   int
	Layout shardfile.Layout
	// Schema has the leading metadata columns under their final names:
	// additional columns, boxes, caption, the expected hash (named as
	// Layout.Hash), url, and last an optional key that replaces the computed one.
	Schema *arrow.Schema
	// Records yields the rows in order. Commit uses a record only until it asks
	// for the next, and neither retains nor releases it.
	Records iter.Seq2[arrow.Record, error]
	// Outcome is called once for each row, in order. Its Image need only be
	// valid until the next call.
	Outcome func(row int) (Outcome, error)
	// Start is when work on the shard began.
	Start  time.Time
	Worker string
	// Bytes counts what was downloaded.
	Bytes int64
	// Unchanged, if set, spares files of an earlier pass. Outcomes then need no Image.
	Unchanged *Unchanged
}

func (s *Shard) check() error {
	if s.ID < 0 || s.Pass < 1 || s.Schema == nil || s.Records == nil || s.Outcome == nil {
		return fmt.Errorf("shard %d, pass %d: a shard needs an id from 0, a pass from 1, a schema, records and outcomes", s.ID, s.Pass)
	}
	return checkLayout(s.Layout)
}

// Unchanged names the files of a done shard that a further pass leaves alone.
type Unchanged struct {
	earlier  Stats
	metadata bool // as well as the samples
}

// KeepWhatCan is for a pass that changes no successful row of the shard with the given
// stats, and with sameRows no other row either. It returns nil if every file must be
// written all the same: where pictures and changed rows share a file, and where
// img2dataset wrote them, in another order.
func KeepWhatCan(earlier Stats, sameRows bool) *Unchanged {
	holdsFailedRows := traits(earlier.Layout).InColumn || earlier.Layout.GroupRows
	samplesChange := holdsFailedRows && !sameRows
	if earlier.FormatVersion == 0 || samplesChange {
		return nil
	}
	return &Unchanged{earlier: earlier, metadata: sameRows}
}

func keysOf(name ShardName, l shardfile.Layout) *row.Keys {
	keys := row.NewKeys(name.Digits, l.RowsPerShard)
	keys.Begin(name.ID)
	return keys
}
