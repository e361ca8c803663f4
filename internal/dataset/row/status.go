package row

import (
	"fmt"
	"slices"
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

// String returns the status as the metadata spells it.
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
