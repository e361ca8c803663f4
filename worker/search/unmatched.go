package search

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/removed"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/worker/internal/optout"
)

// Unmatched is a file that names no row of those that were read.
type Unmatched struct {
	Given
	// Entry is one of the file's. InDataset is what a row has in its place, if any has.
	Entry     string `json:"entry"`
	InDataset string `json:"in_dataset"`
	// MayBeGone says that rows were removed earlier, which may no longer show a match.
	MayBeGone bool `json:"may_be_gone"`
	// Allowed is the request's AllowUnmatched, for a command that resumes it.
	Allowed bool `json:"-"`
}

// matches says which files name rows.
type matches struct {
	// Files has the places in the request of those that do.
	Files map[int]bool
	// Examples has, by flag, what one row has.
	Examples map[string]string
	// Earlier has the causes of rows that were removed before.
	Earlier map[string]bool
}

func newMatches() matches {
	return matches{Files: map[int]bool{}, Examples: map[string]string{}, Earlier: map[string]bool{}}
}

// Note takes in what was found in a shard.
func (l *Lists) Note(found *Found) {
	for _, file := range l.files {
		for _, key := range found.Keys {
			file.keys.has(key)
		}
	}
	maps.Copy(l.matches.Files, found.Matches.Files)
	maps.Copy(l.matches.Earlier, found.Matches.Earlier)
	for flag, example := range found.Matches.Examples {
		if known := l.matches.Examples[flag]; known == "" || example < known {
			l.matches.Examples[flag] = example
		}
	}
}

// UnknownKeys tells, for each file of which some keys were noted, of those that were not.
func (l *Lists) UnknownKeys() (notices []string) {
	for _, file := range l.files {
		count, example := file.keys.unknown()
		if count > 0 && count < len(file.keys.entries) {
			notices = append(notices, fmt.Sprintf("no row has %d of the %d keys in %s, such as %.80q", count, len(file.keys.entries), file.File, example))
		}
	}
	return notices
}

// Unmatched returns the files that name no row, once all shards are noted. A row that has been
// scrubbed no longer shows what named it. So it asks the record too, and notes the result in the draft.
func (l *Lists) Unmatched(ctx context.Context, record *removed.Record, draft *removed.Draft) ([]Unmatched, error) {
	unmatched := []Unmatched{}
	if l.isEarlier {
		return unmatched, nil
	}
	for i, file := range l.files {
		checksum, err := file.checksum(ctx)
		if err != nil {
			return nil, err
		}
		before := record.Matched(checksum)
		matched := l.matches.Files[i] || slices.Contains(before, true)
		// Every listed hash is banned, so a ban shows less of a hash than of a URL.
		tookHashes := l.matches.Earlier[row.CauseRemovedHash] || l.matches.Earlier[row.Scrubbed(row.CauseRemovedHash)]
		hashBansTell := tookHashes && len(before) == 0
		bansTell := file.Flag == urlsFlag || hashBansTell
		if !matched && bansTell {
			matched, err = file.namesBanned(ctx, record)
			if err != nil {
				return nil, err
			}
		}
		draft.Matched[checksum] = matched
		if !matched {
			unmatched = append(unmatched, Unmatched{
				Allowed: l.AllowUnmatched,
				Given:   file.Given, Entry: file.example, InDataset: l.matches.Examples[file.Flag],
				MayBeGone: len(l.matches.Earlier) > 0 && file.Flag != keysFlag,
			})
		}
	}
	return unmatched, nil
}

// namesBanned reports whether an entry is among the URLs or hashes that removals keep out.
func (l *list) namesBanned(ctx context.Context, record *removed.Record) (bool, error) {
	bans, err := record.Bans(0, true)
	if err != nil {
		return false, err
	}
	for hash := range l.hashes.Exact {
		if bans.OfHash(hash) != "" {
			return true, nil
		}
	}
	if l.Flag != urlsFlag || !bans.HasURLs() {
		return false, nil
	}
	isBanned := false
	err = sidefile.Read(ctx, l.file, optout.URLFile, func(e sidefile.Entry) error {
		whole, bare := optout.Readings(e)
		isBanned = isBanned || bans.OfURL(whole) != "" || bans.OfURL(bare) != ""
		return nil
	})
	return isBanned, err
}
