// Package row says what can become of a row of a list, in the words that datasets
// keep: its key, its status, its outcome and columns, and the causes of failure.
package row

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Status says how a row ended.
type Status uint8

// The statuses. The zero Status is none of them.
const (
	Success Status = iota + 1
	FailedToDownload
	FailedToResize
)

var statusNames = []string{"", "success", "failed_to_download", "failed_to_resize"}

// String returns the status as the metadata has it.
func (s Status) String() string {
	if !Valid(s) {
		return fmt.Sprintf("Status(%d)", uint8(s))
	}
	return statusNames[s]
}

// Valid reports whether s is one of the statuses.
func Valid(s Status) bool { return s >= Success && s <= FailedToResize }

// ParseStatus undoes String. Any other text gives the zero Status.
func ParseStatus(text string) Status { return Status(max(slices.Index(statusNames, text), 0)) }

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

	// Columns holds the values of the columns that Layout.StageColumns declares:
	// each a string, an int64, a float64 or a []float64. Here only a missing one is a null.
	Columns map[string]any
}

// Set gives one of Columns its value.
func (o *Outcome) Set(column string, value any) {
	if o.Columns == nil {
		o.Columns = map[string]any{}
	}
	o.Columns[column] = value
}

// IsOriginal reports whether a stored picture is the very file that was downloaded: one that
// was never looked at, or that has its SHA-256.
func IsOriginal(o Outcome, picture []byte) bool {
	return o.OriginalWidth == 0 || o.Hash == fmt.Sprintf("%x", sha256.Sum256(picture))
}

// DecodedExtensions are the usual extensions of the formats that we decode.
var DecodedExtensions = []string{"jpg", "png", "webp", "gif", "avif", "bmp", "tiff"}

// IsPictureName reports whether a name ends, in any case, as a picture of those formats does.
func IsPictureName(name string) bool {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
	return extension == "jpeg" || extension == "tif" || slices.Contains(DecodedExtensions, extension)
}
