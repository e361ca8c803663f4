// Package search is a worker's part in finding the rows that the remove command names.
// It reads one shard at a time, and saves what it found for the supervisor to decide on.
//
// It is not for users of the library. It lies outside internal only because package
// distribute needs it, and its names may change in any release.
package search

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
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
	exact   = "exact"
	Similar = "similar"
)

// Check refuses a request that names nothing or makes no sense. It reads no file.
func (r Request) Check() error {
	switch {
	case r.Duplicates != "" && r.Duplicates != exact && r.Duplicates != Similar:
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

// CauseText gives a cause as this request writes it.
func (r Request) CauseText(cause string) string {
	if r.Scrub {
		return row.Scrubbed(cause)
	}
	return cause
}

// The flags that name files.
const (
	keysFlag   = "keys"
	hashesFlag = "hashes"
	urlsFlag   = "urls"
	hostsFlag  = "hosts"
)

var causeOfFlag = map[string]string{
	keysFlag: row.CauseRemovedKey, hashesFlag: row.CauseRemovedHash, urlsFlag: row.CauseRemovedURL, hostsFlag: row.CauseRemovedHost,
}

// A Given file is one use of a flag.
type Given struct {
	Flag string `json:"flag"`
	File string `json:"file"`
	// copy is its name in the folder of a pass.
	copy string
}

// Files returns those that the request names. Of two that name a row, the earlier gives the cause.
func (r Request) Files() (files []Given) {
	for _, flag := range []Given{{Flag: keysFlag, File: r.Keys}, {Flag: hashesFlag, File: r.Hashes}, {Flag: urlsFlag, File: r.URLs}, {Flag: hostsFlag, File: r.Hosts}} {
		for i, name := range option.Each(flag.File) {
			files = append(files, Given{Flag: flag.Flag, File: name, copy: strings.TrimSuffix(fmt.Sprint(flag.Flag, "-", i), "-0")})
		}
	}
	return files
}

// Identity is the same for the same flags. No two requests that read a pipe have the same.
// A stopped pass is known by this text, so it must stay what earlier releases made it.
func (r Request) Identity() string {
	for _, given := range r.Files() {
		if path, _ := sidefile.Split(given.File); storage.IsStream(path) {
			return job.NewID()
		}
	}
	absolute := func(names string, resolve func(string) (string, error)) string {
		return mapNames(names, func(name string) string {
			name, _ = resolve(name) // failing that, it will not open either
			return name
		})
	}
	files := func(names string) string { return absolute(names, filepath.Abs) }
	fields := fmt.Sprintf("Keys:%q, URLs:%q, Hashes:%q, Hosts:%q, ", files(r.Keys), files(r.URLs), files(r.Hashes), files(r.Hosts))
	fields += fmt.Sprintf("Where:%q, MaxRepeats:%d, Duplicates:%q, ", r.Where, r.MaxRepeats, r.Duplicates)
	fields += fmt.Sprintf(`Scrub:%t, SkipMoved:%t, AllowUnmatched:false, Preview:""`, r.Scrub, r.SkipMoved)
	if r.SimilarTo != "" || r.ImageCol != "" {
		fields += fmt.Sprintf(", SimilarTo:%q, ImageCol:%q", absolute(r.SimilarTo, storage.Absolute), r.ImageCol)
	}
	return "search.Request{" + fields + "}"
}

// mapNames changes each of the names in an option that takes several.
func mapNames(several string, change func(string) string) string {
	names := option.Each(several)
	for i, name := range names {
		names[i] = change(name)
	}
	return option.Several(names...)
}
