// Package manifest describes a plan, for those who follow a job without reading
// its list. Package prepare exports its types.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
)

const (
	// FormatVersion is the layout of the plans of downloads.
	FormatVersion = 1
	// ExportVersion is that of an export's plan, and the newest that this build reads.
	// Earlier builds must refuse one, as they would download its rows.
	ExportVersion = 2
)

var (
	// ErrNotPlan means that a folder holds no plan.
	ErrNotPlan = errors.New("not a plan")
	// ErrMismatch means that a plan is of another list, or of other options.
	ErrMismatch = errors.New("the plan is for another job")
	// ErrPastEnd means that the list has no such shard.
	ErrPastEnd = errors.New("the list has no such shard")
	// ErrNotYet means that a running prepare may still write a shard.
	ErrNotYet = errors.New("the shard has not been written yet")
)

// An Edition is a set of rules for reading a list and choosing its rows. A plan keeps
// the one that it was begun with, so that a resume or a repair gives each key the same row.
type Edition int

// The editions. docs/formats.md lists how they differ.
const (
	FirstEdition Edition = iota
	CurrentEdition
)

// A Manifest is a plan's config.json.
type Manifest struct {
	FormatVersion int           `json:"format_version"`
	Options       config.Config `json:"options"`
	// FirstShard is the id of the list's first shard; not 0 when it extends a dataset.
	FirstShard int `json:"first_shard"`
	// Shards is their number, once the manifest is Complete.
	Shards int `json:"shards"`
	// Complete says that the list has been counted. Shards may still be on their way.
	Complete bool `json:"complete"`
	// Rows is an estimate, or 0 for none, unless RowsExact is set.
	Rows      int64       `json:"rows"`
	RowsExact bool        `json:"rows_exact"`
	Input     Fingerprint `json:"input"`
	// Pictures counts the rows of the shards where --group_rows has Rows count samples.
	Pictures int64 `json:"pictures,omitempty"`
	// Commits holds the commit that is read of each ORG/NAME@REVISION on the Hub.
	Commits map[string]string `json:"commits,omitempty"`
	// ListRows is how many rows there were to choose from, and Dropped how many of them
	// each step left out. Both are set once rows have been chosen from the whole list.
	ListRows int64     `json:"list_rows,omitempty"`
	Dropped  []Dropped `json:"dropped,omitempty"`
	// FurtherTableRows counts the rows of joined tables that were left out, since an earlier one had their key.
	FurtherTableRows int64 `json:"further_table_rows,omitempty"`
	// Edition names the rules by which the list becomes rows.
	Edition Edition `json:"edition,omitempty"`
	// Loopback says that every URL names loopback, which --allow_addresses auto then allows.
	Loopback bool `json:"loopback,omitempty"`
	// Scanned says that the columns and their types are those of the whole list, and not of its start.
	Scanned bool `json:"scanned,omitempty"`
	// Copies says that the list is a dataset's metadata, whose keys are kept, and HashFollows
	// that its verified hash stays among the outcome's columns.
	Copies      bool `json:"copies,omitempty"`
	HashFollows bool `json:"hash_follows,omitempty"`
	// Export is set if the rows and pictures come from datasets, which Options.URLList names.
	Export *Export `json:"export,omitempty"`
}

// MayReachLoopback reports whether --allow_addresses auto lets the rows of m do that.
func MayReachLoopback(m Manifest) bool { return m.Loopback || m.Edition == FirstEdition }

// CheckTemplates refuses a run that lacks a secret for the URLs of these plans. Those of the
// first edition have theirs in them.
func CheckTemplates(run config.Config, plans ...Manifest) error {
	for _, m := range plans {
		var needed config.Config
		needed.URLTemplate = m.Options.URLTemplate
		needed.SecretURL = config.SecretTemplates(run)
		err := config.CheckSecrets(config.WithSecrets(needed))
		if err != nil && m.Edition != FirstEdition {
			return err
		}
	}
	return nil
}

// Export is what the plan of an export needs besides its options.
type Export struct {
	// StageColumns declares those of the sources, as a shard's layout does.
	StageColumns string `json:"stage_columns"`
	// KeyPrefixes has what goes before the keys of each source. The first edition has none.
	KeyPrefixes []string `json:"key_prefixes,omitempty"`
	// KeyCol is a source's --key_col, if it keeps such keys.
	KeyCol string `json:"key_col,omitempty"`
	// HasFiles says that a source is no dataset, but pictures, tars or tables.
	HasFiles bool `json:"has_files,omitempty"`
	// Origin is how the sources' pictures were made. Earlier releases saved none.
	Origin Origin `json:"origin,omitzero"`
}

// KeyCol returns a --key_col that some of a dataset's keys come from, or "" if all were computed.
func KeyCol(parts []Manifest) (name string) {
	for _, part := range parts {
		name = cmp.Or(part.Options.KeyCol, name)
		if part.Export != nil {
			name = cmp.Or(name, part.Export.KeyCol)
		}
	}
	return name
}

// Adjust returns c as the job of m would hold it: an export takes some options from
// its sources.
func Adjust(c config.Config, m Manifest) config.Config {
	if m.Export == nil {
		return c
	}
	if c.DisableAllReencoding {
		c.EncodeFormat = m.Options.EncodeFormat
		c.EncodeQuality = m.Options.EncodeQuality
		c.KeepExtension = m.Options.KeepExtension
		c.ColorProfiles = m.Options.ColorProfiles
	}
	c.CaptionCol = cmp.Or(c.CaptionCol, m.Options.CaptionCol)
	c.GroupRows = c.GroupRows || m.Options.GroupRows
	asked := c.MetadataOptions
	c.MetadataOptions = m.Options.MetadataOptions
	c.PerceptualHash, c.Measure = asked.PerceptualHash, asked.Measure
	c.SaveGeometry = c.SaveGeometry || asked.SaveGeometry
	return c
}

// Dropped counts the rows that one step of choosing left out.
type Dropped struct {
	Step string `json:"step"` // the name of its flag
	Rows int64  `json:"rows"`
}

// NoURLStep is the Step of rows whose list of URLs holds none.
const NoURLStep = "url_col"

// SplitStep is that of the rows that went to the other splits.
const SplitStep = "split"

// A Fingerprint tells lists apart by content alone, not by name or date. A hash
// is "" while it is unknown, and counts only where both lists have it.
type Fingerprint struct {
	Files int `json:"files"`
	// Start is a hash of the first bytes, which even a pipe has.
	Start string `json:"start,omitempty"`
	// First and All are hashes of the sizes and samples of the first few files,
	// and of all.
	First string `json:"first,omitempty"`
	All   string `json:"all,omitempty"`
	// Rows is a digest of every row, once every shard has been written.
	Rows string `json:"rows,omitempty"`
	// Mended identifies earlier states of the list that stopped on an error, and
	// whose shards this one was found to share.
	Mended []string `json:"mended,omitempty"`
}

// Parse reads a config.json. location is for messages.
func Parse(data []byte, location string) (Manifest, error) {
	var m Manifest
	var version struct {
		Number int `json:"format_version"`
	}
	if err := json.Unmarshal(data, &version); err != nil || version.Number < 1 {
		return m, fmt.Errorf("%s is %w's config.json; give the folder that prepare wrote", location, ErrNotPlan)
	}
	if version.Number > ExportVersion {
		return m, fmt.Errorf("%s has format version %d, and this build knows only up to version %d; use a newer img2dataset-go", location, version.Number, ExportVersion)
	}
	m.Options = config.Default()
	err := json.Unmarshal(data, &m)
	if err == nil {
		err = m.Options.Validate()
	}
	if err == nil && m.Edition > CurrentEdition {
		return Manifest{}, fmt.Errorf("%s is of edition %d, and this build knows only up to edition %d; use a newer img2dataset-go", location, m.Edition, CurrentEdition)
	}
	if err == nil && min(m.FirstShard, m.Shards) < 0 {
		err = errors.New("a count is negative")
	}
	if err == nil && (m.Export != nil) != (m.FormatVersion == ExportVersion) {
		err = errors.New("its format version does not say rightly whether it is an export")
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("%s is damaged: %w; restore it, or prepare the list again in a new folder", location, err)
	}
	return m, nil
}

// Differences names what makes m another job than saved: a changed list, or
// changed options that shape the data. It does not compare FirstShard.
func (m Manifest) Differences(saved Manifest) []string {
	switch {
	case m.Export != nil && saved.Export == nil:
		return []string{"it was a download and is now an export"}
	case m.Export == nil && saved.Export != nil:
		return []string{"it was an export and is now a download"}
	case m.Export != nil && m.Input.First != saved.Input.First:
		return []string{"the sources are others, or have changed since the export began, as by retry, remove, extend or a new file"}
	}
	if slices.Contains(m.Input.Mended, State(saved)) || slices.Contains(saved.Input.Mended, State(m)) {
		return ReadLike(m.Options, saved.Options).DataDifferences(saved.Options)
	}
	differ := func(a, b string) bool { return a != b && a != "" && b != "" }
	now, was := m.Input, saved.Input
	differences := m.Options.DataDifferences(saved.Options)
	countsDiffer := m.Complete && saved.Complete && m.Rows != saved.Rows
	rowsDiffer := countsDiffer || differ(now.Rows, was.Rows)
	switch {
	case now.Files != was.Files:
		return append(differences, fmt.Sprintf("the list's number of files was %d and is now %d", was.Files, now.Files))
	case differ(now.Start, was.Start) || differ(now.First, was.First) || differ(now.All, was.All):
		return append(differences, "the list's content has changed")
	case len(differences) == 0 && rowsDiffer:
		return append(differences, "the list's rows have changed")
	}
	return differences
}

// PicksSameRows reports whether m is saved's list again, and differs at most in its
// order, in where it stops and in what is kept of each row.
func PicksSameRows(m, saved Manifest) bool {
	now, was := &m.Options, saved.Options
	now.CaptionCol = was.CaptionCol
	now.SaveAdditionalColumns = was.SaveAdditionalColumns
	now.KeyCol = was.KeyCol
	now.BBoxCol = was.BBoxCol
	now.MaxRows = was.MaxRows
	now.Shuffle = was.Shuffle
	now.Unique = was.Unique
	m.Complete = false // so the numbers of rows may differ
	return len(m.Differences(saved)) == 0
}

// State identifies the list and how it is read, by what is known from the start.
func State(m Manifest) string {
	return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprint(m.Input.Files, m.Input.Start, m.Input.First, Reading(m.Options, m.Edition))))
}

// Reading formats the options that an error in the list may call for.
func Reading(c config.Config, edition Edition) string {
	options := []any{c.ColumnNames, c.Delimiter, c.Quoting, c.InputEncoding}
	if edition != FirstEdition {
		options = append(options, c.Where)
	}
	return fmt.Sprintf("%q", options)
}

// ReadLike returns c with those options of other.
func ReadLike(c, other config.Config) config.Config {
	c.ColumnNames, c.Delimiter, c.Quoting, c.InputEncoding = other.ColumnNames, other.Delimiter, other.Quoting, other.InputEncoding
	c.Where = other.Where
	return c
}
