package writer

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// A Layout holds the options that shape a shard's files.
type Layout struct {
	// Format is webdataset, files, parquet, tfrecord or dummy.
	Format string `json:"output_format"`
	// EncodeFormat is jpg, png or webp.
	EncodeFormat string `json:"encode_format"`
	ShardDigits  int    `json:"oom_shard_count"`
	RowsPerShard int    `json:"number_sample_per_shard"`
	// Hash names the hash column; "" means none.
	Hash            string `json:"compute_hash"`
	EXIF            bool   `json:"extract_exif"`
	ResponseDetails bool   `json:"save_response_details"`
	KeepExtension   bool   `json:"keep_extension"`
}

func (l Layout) check() error {
	if _, known := formats[l.Format]; !known {
		choices := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
		return fmt.Errorf("--output_format %q is not one of %s", l.Format, choices)
	}
	if !slices.Contains(encodeFormats, l.EncodeFormat) {
		return fmt.Errorf("--encode_format %q is not one of %s", l.EncodeFormat, strings.Join(encodeFormats, ", "))
	}
	if l.ShardDigits < 1 || l.RowsPerShard < 1 {
		return fmt.Errorf("--oom_shard_count (%d) and --number_sample_per_shard (%d) must be at least 1", l.ShardDigits, l.RowsPerShard)
	}
	return nil
}

var (
	encodeFormats = []string{"jpg", "png", "webp"}
	// pictureExtensions are all that a picture in a dataset can have.
	pictureExtensions = []string{"jpg", "png", "webp", "gif", "avif", "bmp", "tiff", "tif", "jpeg", "heic", "jxl", "ico", "svg"}
)

// extension returns the extension that a picture is saved under.
func (l Layout) extension(o *Outcome) string {
	if l.KeepExtension && slices.Contains(pictureExtensions, o.Extension) {
		return o.Extension
	}
	return l.EncodeFormat
}

// Status says how a row ended.
type Status uint8

// The statuses. The zero Status is none of them.
const (
	Success Status = iota + 1
	FailedToDownload
	FailedToResize
)

var statusNames = []string{"", "success", "failed_to_download", "failed_to_resize"}

// String returns the status as the metadata spells it.
func (s Status) String() string {
	if !s.valid() {
		return fmt.Sprintf("Status(%d)", uint8(s))
	}
	return statusNames[s]
}

func (s Status) valid() bool { return s >= Success && s <= FailedToResize }

// An Outcome is what became of one row. Zeros and empty strings are saved as nulls.
type Outcome struct {
	Status Status
	// Error is the cause of a failure.
	Error string
	Image []byte
	// Extension is the picture's true one, without a dot. It counts only under
	// Layout.KeepExtension.
	Extension                     string
	Width, Height                 int
	OriginalWidth, OriginalHeight int
	EXIF, Hash                    string

	FinalURL    string
	HTTPStatus  int
	ContentType string
	Size        int64
}

// A Shard is all that Commit needs to write one.
type Shard struct {
	ID int
	// Pass is 1 at first. A retry or a repair raises it.
	Pass   int
	Layout Layout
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
}

func (s *Shard) name() ShardName { return ShardName{ID: s.ID, Digits: s.Layout.ShardDigits} }

func (s *Shard) check() error {
	if s.ID < 0 || s.Pass < 1 || s.Schema == nil || s.Records == nil || s.Outcome == nil {
		return fmt.Errorf("shard %d, pass %d: a shard needs an id from 0, a pass from 1, a schema, records and outcomes", s.ID, s.Pass)
	}
	return s.Layout.check()
}
