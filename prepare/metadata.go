package prepare

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A dataset's metadata may serve as a list. A row that was removed from that dataset
// keeps its place, so that no key shifts, but loses its URL, so that nothing fetches it.

var blockedCauses = []string{row.CauseBlocked, row.CauseBlockedURL, row.CauseBlockedHash}

// withOutcomes has a file's status and cause read after the other columns, if it has both.
func withOutcomes(ctx context.Context, file *listFile, t *table.Table, reading table.Options) (*table.Table, error) {
	var outcome []table.Column
	for _, wanted := range []string{row.StatusColumn, row.ErrorColumn} {
		at := slices.IndexFunc(t.Names, func(name string) bool { return strings.ReplaceAll(plain(name), " ", "_") == wanted })
		if at < 0 {
			return t, nil
		}
		outcome = append(outcome, table.Column{Name: t.Names[at]})
	}
	reading.Columns = slices.Concat(reading.Columns, outcome)
	return table.Describe(ctx, file, reading)
}

// wasRemoved takes the columns that withOutcomes has added, if any. A copy lacks
// its dataset's block lists, so it takes what they kept out for removed.
func (s *side) wasRemoved(outcome []arrow.Array, index int, form column.Form) bool {
	if len(outcome) == 0 {
		return false
	}
	cause, _ := column.Cell{Values: outcome[1], Row: index, Form: form}.Text()
	if len(cause) == 0 {
		return false
	}
	if s.copies && slices.Contains(blockedCauses, string(cause)) {
		return true
	}
	if !row.IsRemoved(plain(string(cause))) {
		return false
	}
	status, _ := column.Cell{Values: outcome[0], Row: index, Form: form}.Text()
	return row.ParseStatus(plain(string(status))) == row.FailedToDownload
}

// plain undoes what a spreadsheet may have done to a text's case and spaces.
func plain(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

func (s *side) tellOfRemoved(warn func(string)) {
	if rows := s.removed.Load(); rows > 0 {
		warn(fmt.Sprintf("the list's status and error_message show %d of its rows as removed; they are not downloaded, and fail with no URL", rows))
	}
}

// A list that is a dataset's metadata, and whose keys are kept, makes a copy of that
// dataset. The card of a dataset has the command.

// placeInList returns -1 for a column that the list's first file lacks.
func (l *List) placeInList(name string) int { return slices.Index(l.files[0].table.Names, name) }

func (l *List) isCopy() bool {
	isDataset := l.placeInList(row.StatusColumn) >= 0 && l.placeInList(row.ErrorColumn) >= 0
	return isDataset && l.datasets == nil && l.config.KeyCol == row.KeyColumn
}

// hashFollows reports whether a copy verifies a hash that its dataset has among the outcome's columns.
func (l *List) hashFollows() bool {
	verified := l.config.VerifyHash
	return l.copies && len(verified) == 2 && l.placeInList(verified[0]) > l.placeInList(row.StatusColumn)
}

// regroups reports whether the list has a row for each picture of a grouped dataset, and
// whether the keys and positions that tell its samples are kept.
func (l *List) regroups() bool {
	savesPositions := slices.ContainsFunc(l.columns.saved, func(c *listColumn) bool { return c.name == row.PositionColumn })
	return savesPositions && l.datasets == nil && !l.flattens() && l.config.KeyCol == row.KeyColumn
}
