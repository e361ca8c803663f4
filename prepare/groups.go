package prepare

import (
	"errors"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

// groupFields are the names that the JSON of a grouped sample takes for itself.
func (l *List) groupFields() []string {
	if !l.config.GroupRows {
		return nil
	}
	return []string{row.PicturesField, row.FirstRowField}
}

// isOwn reports whether a column may differ among the pictures of one row of the list.
func (l *List) isOwn(c *listColumn) bool {
	for _, j := range l.joined {
		if c.side == &j.side {
			fallsBackToOwn := c.own != nil && l.isOwn(c.own)
			return fallsBackToOwn || l.isOwn(j.listKey)
		}
	}
	if l.datasets != nil {
		name := l.index.Canonical(l.reading.Columns[c.from-firstReadCell].Name)
		return name == row.URLColumn || name == export.PositionColumn || slices.Contains(l.datasets.Own, name)
	}
	if l.regroups() {
		name := l.index.Canonical(c.wanted.Name)
		return !row.IsShared(name, slices.Index(l.header, name), slices.Index(l.header, row.PositionColumn))
	}
	if c.from < firstReadCell {
		return c.from == positionCell
	}
	return c.role == roleURL || l.listOf[c.from-firstReadCell] != nil
}

// planGroups arranges the saved columns as row.IsShared wants them, and sees to it that they end in a key.
func (l *List) planGroups(additional []*listColumn) error {
	if !l.flattens() && l.datasets == nil && !l.regroups() {
		return nil // checkGroups refuses it, unless it turns out to hold lists
	}
	saved := l.columns.saved
	rank := func(c *listColumn) int {
		switch {
		case c.name == row.PositionsColumn, c.name == row.PositionColumn:
			return 1
		case l.isOwn(c):
			return 2
		}
		return 0
	}
	first := slices.Index(saved, additional[0])
	slices.SortStableFunc(saved[first:][:len(additional)], func(a, b *listColumn) int { return rank(a) - rank(b) })
	for _, c := range saved {
		isOnce := c.role == roleCaption || c.role == roleKey
		if isOnce && l.isOwn(c) {
			return fmt.Errorf("%s %s differs among the pictures of a row, and --group_rows has one for each sample; keep it with %s instead", c.wanted.Flag, c.wanted.Name, additionalFlag)
		}
		if slices.Contains(l.groupFields(), c.name) {
			return fmt.Errorf("%s cannot hold %q, which --group_rows uses in each sample's JSON; rename it, as in '%[2]s as list_%[2]s'", additionalFlag, c.name)
		}
	}
	for _, j := range l.joined {
		if l.isOwn(j.listKey) && !l.config.JoinKeepAll {
			return fmt.Errorf("--join_on %s differs among the pictures of a row, so the join could drop a part of a sample; give --join_keep_all, and drop samples with --where", j.listKey.wanted.Name)
		}
	}
	l.columns.sample = &listColumn{role: roleJoinKey, side: &l.side, from: sourceRowCell}
	if l.datasets != nil {
		l.columns.sample.wanted = table.Column{Name: export.SampleColumn, Flag: originFlag}
		l.take(l.columns.sample)
	}
	if l.regroups() {
		l.columns.sample.from = l.savedAs(roleKey).from
	}
	l.columns.forJoins = append(l.columns.forJoins, l.columns.sample)
	if l.savedAs(roleKey) == nil {
		l.columns.saved = append(saved, &listColumn{name: row.KeyColumn, role: roleKey, side: &l.side, from: sourceRowCell})
	}
	return nil
}

// checkGroups comes once the columns are settled.
func (l *List) checkGroups() error {
	switch {
	case !l.config.GroupRows:
		return nil
	case l.columns.sample == nil:
		return errors.New("--group_rows needs several URLs in a row, and this list has one; name a column of lists with --url_col, or several as in --url_col left,right, or part a text's URLs with --split_urls always")
	}
	err := shardfile.FormatOf(l.config.OutputFormat).CheckGroups()
	if err != nil && l.datasets != nil && l.datasets.Export.HasFiles {
		return fmt.Errorf("%w, or pick one picture of each sample, as with --image_col jpg", err)
	}
	return err
}
