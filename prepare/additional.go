package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

const additionalFlag = "--save_additional_columns"

// splitType divides an additional column given as name:type.
func splitType(given string) (string, arrow.DataType) {
	for suffix, typ := range map[string]arrow.DataType{
		":string": arrow.BinaryTypes.String, ":int64": arrow.PrimitiveTypes.Int64,
		":float64": arrow.PrimitiveTypes.Float64, ":bool": arrow.FixedWidthTypes.Boolean,
	} {
		if name, found := strings.CutSuffix(given, suffix); found && name != "" {
			return name, typ
		}
	}
	return given, nil
}

// additionalColumns reads --save_additional_columns, and adds the places of URLs that
// come several to a row. others are the columns that are saved besides.
func (l *List) additionalColumns(others []*listColumn) ([]*listColumn, error) {
	var places []*listColumn
	named := l.originColumns()
	if l.flattens() {
		names := []string{sourceRowCell: sourceRowColumn, positionCell: row.PositionColumn}
		if l.config.GroupRows {
			names[positionsCell] = row.PositionsColumn
		}
		for from, name := range names {
			if name != "" {
				places = append(places, &listColumn{name: name, given: arrow.PrimitiveTypes.Int64, side: &l.side, from: from})
			}
		}
	}
	star := -1
	for _, given := range l.config.SaveAdditionalColumns {
		name, typ := splitType(given)
		if name == "*" {
			star = len(named)
		} else if name != l.config.BBoxCol && name != "" {
			column, err := l.additional(name, typ)
			if err != nil {
				return nil, err
			}
			named = append(named, column)
		}
	}
	if star >= 0 {
		rest, err := l.otherColumns(slices.Concat(named, others, l.columns.urlSources))
		if err != nil {
			return nil, err
		}
		named = slices.Insert(named, star, rest...)
	}
	l.giveNames(slices.Concat(named, places), others)
	label, err := l.labelColumn(slices.Concat(named, places))
	return slices.Concat(named, label, places), err
}

// additional leaves list.x and table.x without a name, for giveNames.
func (l *List) additional(name string, typ arrow.DataType) (*listColumn, error) {
	column := &listColumn{name: name, given: typ, wanted: table.Column{Name: name, Flag: additionalFlag}}
	at := strings.LastIndex(strings.ToLower(name), " as ")
	renamed := at > 0 && !l.index.Has(name)
	if renamed {
		column.wanted.Name = strings.TrimSpace(name[:at])
		column.name = strings.TrimSpace(name[at+len(" as "):])
	}
	err := l.find(column, l.sides())
	if !renamed && column.wanted.Name != name {
		column.name = ""
	}
	return column, err
}

// labelColumn returns the column of --label_col, unless one of its name is saved anyway.
func (l *List) labelColumn(additional []*listColumn) ([]*listColumn, error) {
	name := config.LabelColumn(l.config)
	if slices.Contains([]string{"", row.URLColumn, row.CaptionColumn, l.config.BBoxCol}, name) {
		return nil, nil
	}
	label := &listColumn{name: name, wanted: table.Column{Name: l.config.LabelCol, Flag: "--label_col"}}
	err := l.find(label, l.sides())
	if slices.ContainsFunc(additional, func(c *listColumn) bool { return c.name == name }) {
		return nil, err
	}
	return []*listColumn{label}, err
}

// otherColumns is what * stands for: every column that is not saved already, still without a name.
func (l *List) otherColumns(saved []*listColumn) (others []*listColumn, err error) {
	type origin struct {
		side *side
		name string
	}
	originOf := func(s *side, name string) origin { return origin{s, s.index.Canonical(name)} }
	if l.isFirstEdition() && l.joined != nil { // a name is one column, whoever has it
		both := table.NewIndex(slices.Concat(l.header, l.joined[0].header))
		originOf = func(_ *side, name string) origin { return origin{name: both.Canonical(name)} }
	}
	used := map[origin]bool{}
	for _, column := range saved {
		if column.role != roleKey {
			used[originOf(column.side, column.wanted.Name)] = true
		}
	}
	for _, s := range l.sides() {
		if len(s.header) > table.MaxColumns && !l.isFirstEdition() {
			return nil, fmt.Errorf("%s has more than %d columns, the limit for saving all; name those that you need with %s", s.files[0].Name(), table.MaxColumns, additionalFlag)
		}
		for _, name := range l.namesToSave(s) {
			if name != "" && !used[originOf(s, name)] {
				others = append(others, &listColumn{side: s, wanted: table.Column{Name: name, Flag: additionalFlag}})
				used[originOf(s, name)] = true
			}
		}
	}
	return others, nil
}

// namesToSave returns the columns of a side that * may stand for.
func (l *List) namesToSave(s *side) []string {
	switch {
	case s != &l.side:
		key := s.index.Canonical(s.reading.Columns[0].Name)
		return slices.DeleteFunc(slices.Clone(s.header), func(name string) bool { return name == key })
	case l.datasets != nil:
		return l.datasets.Free
	}
	return s.header
}

// giveNames gives each column without a name the one that it has in its files, with a
// prefix if that is taken. The list's have the first pick, also among the others that are saved.
func (l *List) giveNames(columns, others []*listColumn) {
	c, sides := l.config, l.sides()
	taken := map[string]bool{c.EncodeFormat: true, c.BBoxCol: true}
	for _, name := range slices.Concat(config.ReservedNames(c), l.exportNames(), l.groupFields()) {
		taken[name] = true
	}
	for _, column := range columns {
		taken[column.name] = true
	}
	slices.SortStableFunc(columns, func(a, b *listColumn) int {
		return cmp.Compare(slices.Index(sides, a.side), slices.Index(sides, b.side))
	})
	for _, column := range columns {
		if column.name != "" {
			continue
		}
		if l.isFirstEdition() {
			_ = l.find(column, sides) // which refuses nothing in that edition
		}
		name := column.wanted.Name
		column.name = name
		isListsToo := func(other *listColumn) bool { return other.side == &l.side && other.wanted.Name == name }
		if column.side != &l.side && !l.isFirstEdition() && slices.ContainsFunc(others, isListsToo) {
			column.name = l.prefixFor(column.side) + name
		}
		for taken[column.name] {
			column.name = l.prefixFor(column.side) + column.name
		}
		taken[column.name] = true
		if column.name != name && !strings.HasPrefix(column.name, sourcePrefix+sourcePrefix) {
			l.warn("the column %q is saved as %q, since the dataset has a column of that name", name, column.name)
		}
	}
}

// prefixFor returns what to put before the name of a side's column while that is taken.
func (l *List) prefixFor(s *side) string {
	switch {
	case s == &l.side && l.datasets != nil:
		return sourcePrefix
	case l.isFirstEdition():
		return listTitle + "_"
	}
	return s.title + "_"
}
