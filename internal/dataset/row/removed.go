package row

import "strings"

// The causes of rows that the remove command took out.
const (
	CauseRemovedKey       = removedPrefix + "by key"
	CauseRemovedURL       = removedPrefix + "by URL"
	CauseRemovedHost      = removedPrefix + "by host"
	CauseRemovedHash      = removedPrefix + "by hash"
	CauseRemovedWhere     = removedPrefix + "by condition"
	CauseRemovedRepeat    = removedPrefix + "as a repeated picture"
	CauseRemovedDuplicate = removedPrefix + "as a duplicate"
	// CauseRemovedSimilar is for a picture that looks like one of --similar_to.
	CauseRemovedSimilar = removedPrefix + "as similar to a given picture"
	// CauseRemovedSample is for the other rows of a grouped sample.
	CauseRemovedSample = removedPrefix + "with its sample"
	// CauseRemovedBefore is for a new row with the URL or the picture of a removed one.
	CauseRemovedBefore = removedPrefix + "before, under another key"
)

const (
	removedPrefix  = "removed "
	scrubbedSuffix = " (scrubbed)"
)

// IsRemoved reports whether a cause is one of those. Such a row is never fetched again.
func IsRemoved(cause string) bool { return strings.HasPrefix(cause, removedPrefix) }

// Scrubbed marks a removed row to be written with nothing but its key, status and cause.
func Scrubbed(cause string) string { return strings.TrimSuffix(cause, scrubbedSuffix) + scrubbedSuffix }

// IsScrubbed reports whether a cause came from Scrubbed.
func IsScrubbed(cause string) bool {
	return IsRemoved(cause) && strings.HasSuffix(cause, scrubbedSuffix)
}

// Removed returns o as a failed row, without its picture.
func Removed(o Outcome, cause string) Outcome {
	if IsScrubbed(o.Error) {
		return o
	}
	o.Status = FailedToDownload
	o.Error = cause
	o.Image = nil
	return o
}
