package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/where"
)

// A role is what a column is for.
type role int

const (
	roleAdditional role = iota
	roleBoxes
	roleCaption
	roleHash
	roleURL
	roleKey
	roleTested   // by --where
	roleCompared // by --unique, byte for byte
	roleJoinKey
)

// A listColumn is a column that is made of the list's cells: for the shards, or for
// choosing rows.
type listColumn struct {
	name   string
	role   role
	wanted table.Column   // as the user named it
	given  arrow.DataType // if the user gave a type
	typ    arrow.DataType

	side   *side
	from   int  // among the cells of a row of that side
	commas bool // its numbers have decimal commas
}

// listColumns is what the options want of a list.
type listColumns struct {
	condition               *where.Condition // of --where, or nil
	saved, tested, compared []*listColumn
	listKey, tableKey       *listColumn
}

func (c listColumns) all() []*listColumn {
	all := slices.Concat(c.saved, c.tested, c.compared)
	if c.listKey != nil {
		all = append(all, c.listKey, c.tableKey)
	}
	return all
}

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

// joinNames returns what the list and the table call the column of --join_on.
func joinNames(c Config) (inList, inTable string) {
	inList, inTable, _ = strings.Cut(c.JoinOn, "=")
	return strings.TrimSpace(inList), strings.TrimSpace(cmp.Or(inTable, inList))
}

// needsNames reports whether the options can be understood only with the names of the
// list's columns at hand.
func needsNames(c Config) bool {
	named := slices.Concat([]string{c.URLCol, c.CaptionCol, c.BBoxCol, c.KeyCol, c.LabelCol}, c.SaveAdditionalColumns, c.VerifyHash)
	return chooses(c) || c.URLTemplate != "" || slices.ContainsFunc(named, func(name string) bool {
		return name == "*" || strings.Contains(name, ".") || strings.Contains(strings.ToLower(name), " as ")
	})
}

func chooses(c Config) bool {
	return c.Join != "" || c.Where != "" || len(c.Unique) > 0 || c.Sample > 0 || c.Shuffle
}

// planColumns settles the columns, and what to ask of the files for them.
func (l *List) planColumns() error {
	c := l.config
	l.restart()
	l.columns = listColumns{}
	url, err := l.urlColumn()
	if err != nil {
		return err
	}
	if c.Join != "" {
		inList, inTable := joinNames(c)
		l.joined.restart()
		l.columns.listKey = l.take(&listColumn{role: roleJoinKey, wanted: table.Column{Name: inList, Flag: "--join_on"}})
		l.columns.tableKey = l.joined.take(&listColumn{role: roleJoinKey, wanted: table.Column{Name: inTable, Flag: "--join_on"}})
	}
	if err := l.planSaved(url); err != nil {
		return err
	}
	if c.Where != "" {
		l.columns.condition, err = l.parseCondition()
		if err != nil {
			return fmt.Errorf("--where: %w", err)
		}
		for _, name := range l.columns.condition.Columns {
			l.columns.tested = append(l.columns.tested, l.chooseBy(name, "--where", roleTested))
		}
	}
	for _, name := range c.Unique {
		l.columns.compared = append(l.columns.compared, l.chooseBy(name, "--unique", roleCompared))
	}
	return nil
}

// urlColumn comes first, since a file's layout is found by its first column.
func (l *List) urlColumn() (*listColumn, error) {
	url := &listColumn{name: row.URLColumn, role: roleURL, wanted: table.Column{Name: l.config.URLCol, Flag: "--url_col"}}
	if l.config.URLTemplate == "" {
		return l.take(url), nil
	}
	var err error
	l.template, err = l.parseTemplate(l.savedTemplate())
	for i, name := range l.template.names {
		l.template.from[i] = l.take(&listColumn{wanted: table.Column{Name: name, Flag: "--url_template"}}).from
	}
	url.wanted.Name = ""
	url.side = &l.side
	url.from = templateCell
	return url, err
}

// planSaved lists the shards' columns in img2dataset's order.
func (l *List) planSaved(url *listColumn) error {
	c := l.config
	additional := l.additionalColumns()
	if err := l.checkExportNames(additional); err != nil {
		return err
	}
	c.SaveAdditionalColumns = nil
	for _, column := range additional {
		c.SaveAdditionalColumns = append(c.SaveAdditionalColumns, column.name)
	}
	if err := c.Validate(); err != nil {
		return err
	}
	saved := slices.Concat(l.carriedColumns(), additional)
	add := func(name string, role role, from, flag string) {
		if from != "" {
			saved = append(saved, &listColumn{name: name, role: role, wanted: table.Column{Name: from, Flag: flag}})
		}
	}
	add(c.BBoxCol, roleBoxes, c.BBoxCol, "--bbox_col")
	add(row.CaptionColumn, roleCaption, c.CaptionCol, "--caption_col")
	if len(c.VerifyHash) == 2 {
		add(c.VerifyHash[1], roleHash, c.VerifyHash[0], "--verify_hash")
	}
	saved = append(saved, url)
	add(row.KeyColumn, roleKey, c.KeyCol, "--key_col")
	for _, column := range saved {
		if column.side == nil {
			l.sideOf(column.wanted.Name).take(column)
		}
	}
	l.columns.saved = saved
	return nil
}

// additionalColumns reads --save_additional_columns, and adds the places of URLs that
// come several to a row.
func (l *List) additionalColumns() []*listColumn {
	var places []*listColumn
	named := l.originColumns()
	if l.listDepth != noList {
		for from, name := range []string{sourceRowCell: sourceRowColumn, positionCell: positionColumn} {
			if name != "" {
				places = append(places, &listColumn{name: name, given: arrow.PrimitiveTypes.Int64, side: &l.side, from: from})
			}
		}
	}
	star := -1
	for _, given := range l.config.SaveAdditionalColumns {
		name, typ := splitType(given)
		column := l.additional(name, name)
		column.given = typ
		if at := strings.LastIndex(strings.ToLower(name), " as "); at > 0 && !table.Has(l.header, name) {
			column.wanted.Name = strings.TrimSpace(name[:at])
			column.name = strings.TrimSpace(name[at+len(" as "):])
		}
		if name == "*" {
			star = len(named)
		} else if name != l.config.BBoxCol && name != "" {
			named = append(named, column)
		}
	}
	if star >= 0 {
		named = slices.Insert(named, star, l.otherColumns(slices.Concat(named, places))...)
	}
	return append(l.withLabel(named, places), places...)
}

// withLabel adds the column of --label_col, unless one of its name is saved anyway.
func (l *List) withLabel(named, places []*listColumn) []*listColumn {
	name := config.LabelColumn(l.config)
	saved := []string{"", row.URLColumn, row.CaptionColumn, l.config.BBoxCol}
	for _, column := range slices.Concat(named, places) {
		saved = append(saved, column.name)
	}
	if slices.Contains(saved, name) {
		return named
	}
	return append(named, &listColumn{name: name, wanted: table.Column{Name: l.config.LabelCol, Flag: "--label_col"}})
}

func (l *List) additional(name, from string) *listColumn {
	return &listColumn{name: name, wanted: table.Column{Name: from, Flag: "--save_additional_columns"}}
}

// otherColumns is what * stands for: every column that is not saved already.
func (l *List) otherColumns(named []*listColumn) (others []*listColumn) {
	c := l.config
	used := slices.Concat([]string{c.CaptionCol, c.BBoxCol}, c.VerifyHash[:min(len(c.VerifyHash), 1)])
	taken := append(config.ReservedNames(c.MetadataOptions), c.EncodeFormat, c.BBoxCol)
	taken = append(taken, l.exportNames()...)
	if c.URLTemplate == "" {
		used = append(used, c.URLCol)
	}
	for _, column := range named {
		used = append(used, column.wanted.Name)
		taken = append(taken, column.name)
	}
	var ofTable []string
	if l.joined != nil {
		isKey := func(name string) bool {
			return name == table.Spelled(l.joined.header, l.joined.reading.Columns[0].Name)
		}
		ofTable = slices.DeleteFunc(slices.Clone(l.joined.header), isKey)
	}
	for i, name := range used {
		used[i] = table.Spelled(slices.Concat(l.header, ofTable), name)
	}
	for _, name := range slices.Concat(l.namesToSave(), ofTable) {
		if name == "" || slices.Contains(used, name) {
			continue
		}
		column := l.additional(name, name)
		for slices.Contains(taken, column.name) {
			column.name = l.prefixFor(name) + column.name
		}
		if column.name != name && !strings.HasPrefix(column.name, sourcePrefix+sourcePrefix) {
			l.warn("the column %q is saved as %q, since the dataset has a column of that name", name, column.name)
		}
		others = append(others, column)
		used = append(used, name)
		taken = append(taken, column.name)
	}
	return others
}

func (l *List) has(name string) bool {
	return l.side.has(name) || l.joined != nil && l.joined.has(name)
}

// sideOf gives a name that both have to the table, which is what people join for.
// The key and the URL stay the list's.
func (l *List) sideOf(name string) *side {
	if l.joined == nil || !l.joined.has(name) {
		return &l.side
	}
	if l.side.has(name) && table.Has([]string{l.columns.listKey.wanted.Name, l.config.URLCol}, name) {
		return &l.side
	}
	return l.joined
}

// chooseBy finds a column to choose rows by: one of the files', or else one that is saved.
func (l *List) chooseBy(name, flag string, role role) *listColumn {
	column := &listColumn{name: name, role: role, wanted: table.Column{Name: name, Flag: flag}}
	at := slices.IndexFunc(l.columns.saved, func(saved *listColumn) bool {
		// A dataset has width, and may have LAION's WIDTH beside it.
		isOther := saved.wanted.Name != name && slices.Contains(l.header, name) && slices.Contains(l.header, saved.wanted.Name)
		return strings.EqualFold(saved.wanted.Name, name) && !isOther || saved.name == name && !l.has(name)
	})
	if at < 0 {
		return l.sideOf(name).take(column)
	}
	saved := l.columns.saved[at]
	column.side, column.from, column.given = saved.side, saved.from, saved.given
	if saved.role == roleURL {
		column.role = roleURL
	}
	return column
}
