package prepare

import (
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// A list that is a dataset's metadata, and whose keys are kept, makes a copy of that
// dataset. The card of a dataset has the command.

// placeInList returns -1 for a column that the list's first file lacks.
func (l *List) placeInList(name string) int { return slices.Index(l.sources[0].table.Names, name) }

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
