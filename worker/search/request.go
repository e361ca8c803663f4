// Package search is a worker's part in finding the rows that the remove command names.
// It reads one shard at a time, and saves what it found for the supervisor to decide on.
package search

import (
	"errors"
	"fmt"
)

// A Request names the rows to remove. A row goes if any part names it.
type Request struct {
	// Keys, URLs, Hashes and Hosts are files, each of which may end in #COLUMN. A zero byte
	// parts several.
	Keys, URLs, Hashes, Hosts string
	// Where is a condition on the metadata.
	Where string
	// MaxRepeats, unless 0, takes every copy of a picture that has more copies. With similar
	// Duplicates, those that look alike count too.
	MaxRepeats int
	// Duplicates is "", "exact" or "similar". Of equal pictures the earliest sound one
	// stays, and of similar ones that with the most detail.
	Duplicates string

	// Scrub also blanks all of a row but its key.
	Scrub bool
	// SkipMoved trusts the metadata of a shard whose pictures were moved away.
	SkipMoved bool
	// AllowUnmatched says that a file may well name no row.
	AllowUnmatched bool
	// Preview, if set, has a dry run write the keys that would go to Preview.txt, and a page
	// of their pictures to Preview.html.
	Preview string

	// SimilarTo takes what looks like any picture of some sources, as an export has them. A zero
	// byte parts several. ImageCol is the column of pictures in those that are tables.
	SimilarTo, ImageCol string
}

// The values of Request.Duplicates.
const (
	Exact   = "exact"
	Similar = "similar"
)

// Check refuses a request that names nothing or makes no sense. It reads no file.
func (r Request) Check() error {
	switch {
	case r.Duplicates != "" && r.Duplicates != Exact && r.Duplicates != Similar:
		return fmt.Errorf("--duplicates cannot be %q; give exact or similar", r.Duplicates)
	case r.MaxRepeats < 0:
		return errors.New("--max_repeats must be at least 1")
	case r.ImageCol != "" && r.SimilarTo == "":
		return errors.New("--image_col says where the pictures of --similar_to are; give that too, or leave it out")
	case r == Request{Scrub: r.Scrub, SkipMoved: r.SkipMoved, AllowUnmatched: r.AllowUnmatched, Preview: r.Preview}:
		return errors.New("say what to remove, with --keys, --urls, --hashes, --hosts, --where, --similar_to, --max_repeats or --duplicates")
	}
	return nil
}

// SeeksCopies reports whether rows go for what other rows hold.
func (r Request) SeeksCopies() bool { return r.MaxRepeats > 0 || r.Duplicates != "" }

// CountsSimilar reports whether pictures that look alike count as repeats.
func (r Request) CountsSimilar() bool { return r.MaxRepeats > 0 && r.Duplicates == Similar }
