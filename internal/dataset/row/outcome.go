package row

import (
	"crypto/sha256"
	"fmt"
)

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
