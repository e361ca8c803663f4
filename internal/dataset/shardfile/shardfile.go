// Package shardfile describes a shard's files, for those who follow a dataset
// without reading or writing its pictures. Package writer exports these types.
package shardfile

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// ErrDamaged means that a file can be read but is not what was written.
var ErrDamaged = errors.New("damaged")

// StatsSuffix follows a shard's name in the name of the file that makes it done.
const StatsSuffix = "_stats.json"

// A Name is a shard's id and the width it is padded to in file names.
type Name struct{ ID, Digits int }

// String returns the start of the shard's file names, such as 00007.
func (n Name) String() string { return fmt.Sprintf("%0*d", n.Digits, n.ID) }

// CutName splits a file name after its leading number.
func CutName(file string) (name Name, suffix string, ok bool) {
	suffix = strings.TrimLeft(file, "0123456789")
	number := file[:len(file)-len(suffix)]
	id, err := strconv.Atoi(number)
	return Name{ID: id, Digits: len(number)}, suffix, err == nil
}

// A Layout holds the options that shape a shard's files.
type Layout struct {
	// Format is the name of one of Formats.
	Format string `json:"output_format"`
	// EncodeFormat is jpg, png or webp.
	EncodeFormat string `json:"encode_format"`
	ShardDigits  int    `json:"oom_shard_count"`
	RowsPerShard int    `json:"number_sample_per_shard"`
	// Hash names the hash column; "" means none.
	Hash string `json:"compute_hash"`
	// HashFollows saves an expected hash in the place of a computed one, so that a copy
	// which verifies its pictures has the bytes of a dataset that did not.
	HashFollows     bool `json:"hash_follows,omitempty"`
	EXIF            bool `json:"extract_exif"`
	ResponseDetails bool `json:"save_response_details"`
	KeepExtension   bool `json:"keep_extension"`
	// StageColumns declares further columns, as in "phash:string,faces:int64".
	// Their values are in Outcome.Columns.
	StageColumns string `json:"stage_columns,omitempty"`
	// LabelColumn names the leading column that gives an imagefolder its classes.
	LabelColumn string `json:"label_col,omitempty"`
	// GroupRows makes one sample of neighbouring rows with the same given key and a
	// rising "position". RowsPerShard then counts samples.
	GroupRows bool `json:"group_rows,omitempty"`
}

// Stats is a shard's stats file. img2dataset writes the fields up to StatusDict.
type Stats struct {
	Count            int `json:"count"`
	Successes        int `json:"successes"`
	FailedToDownload int `json:"failed_to_download"`
	FailedToResize   int `json:"failed_to_resize"`
	// Duration is in seconds, and the times in Unix seconds.
	Duration  float64 `json:"duration"`
	StartTime float64 `json:"start_time"`
	EndTime   float64 `json:"end_time"`
	// StatusDict counts rows by their error message, or as "success".
	StatusDict map[string]int `json:"status_dict"`

	// FormatVersion is 0 for a shard of img2dataset's, which has no Layout or Files.
	FormatVersion int    `json:"format_version"`
	Pass          int    `json:"pass"`
	Worker        string `json:"worker"`
	// Bytes counts what was downloaded.
	Bytes int64 `json:"bytes"`
	// KeyClashes counts rows whose given key an earlier row of the shard had
	// taken. They were saved with their computed key appended.
	KeyClashes int    `json:"key_clashes,omitempty"`
	Layout     Layout `json:"layout,omitzero"`
	// With Layout.GroupRows, Samples counts those that have a picture, and Positions is
	// one more than the highest position of a picture.
	Samples   int `json:"samples,omitempty"`
	Positions int `json:"positions,omitempty"`
	// EmptyCaptions counts the saved samples whose caption is null, empty or only white space.
	EmptyCaptions int `json:"empty_captions,omitempty"`
	// CaptionsFile says that the shard's folder has a metadata.jsonl whenever it has a picture.
	CaptionsFile bool `json:"captions_file,omitempty"`
	// FromImg2dataset says that img2dataset made an earlier version, whose pictures may have stayed.
	FromImg2dataset bool `json:"from_img2dataset,omitempty"`
	// Files describes the shard's other files, by name.
	Files map[string]Digest `json:"files"`
}

// ByImg2dataset reports whether img2dataset may have made some of a shard's pictures.
func ByImg2dataset(stats Stats) bool { return stats.FormatVersion == 0 || stats.FromImg2dataset }

// DiskBytes returns the size of a shard's files as they were written, less the
// stats file. It is 0 for a shard of img2dataset's, which records no sizes.
func DiskBytes(stats Stats) int64 {
	var bytes int64
	for _, file := range stats.Files {
		bytes += file.Size
	}
	return bytes
}

// A Digest is the size and checksum of a file or a folder.
type Digest struct {
	Size int64 `json:"size"`
	// CRC32C is the Castagnoli checksum, as eight hex digits.
	CRC32C string `json:"crc32c"`
}

// OutcomeColumns lists the columns that follow the key in a shard, whose layout has been checked.
func OutcomeColumns(l Layout) []row.Column {
	stages, _ := row.ParseColumns(l.StageColumns)
	return row.Choice{EXIF: l.EXIF, Hash: l.Hash, ResponseDetails: l.ResponseDetails, Stages: stages}.Columns()
}

// Rows are those of a done shard, without its pictures.
type Rows struct {
	Count   int
	Stats   Stats
	Layout  Layout
	Records iter.Seq2[arrow.Record, error]
	Close   func() error
}
