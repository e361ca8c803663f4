package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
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
	roleTested   // by --where or --by
	roleCompared // by --unique or --split, byte for byte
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

	// Of a table's column:
	collected bool // it gathers the values of all rows of a key, each of itemType
	itemType  arrow.DataType
	own       *listColumn // the list's, for a row that the table lacks; or nil
}

// awaitsCell reports whether the column is one of the files', and has not been taken yet.
func (c *listColumn) awaitsCell() bool { return c.wanted.Name != "" && c.from < firstReadCell }

// listColumns is what the options want of a list.
type listColumns struct {
	condition               *where.Condition // of --where, or nil
	saved, tested, compared []*listColumn
	score                   []*listColumn // that of --by, if any
	sides                   []*listColumn // the first that a row has settles its split
	forJoins                []*listColumn // their keys, and the list's own values
	urlSources              []*listColumn
	sample                  *listColumn // equal in the rows of a sample, with --group_rows; one of forJoins
}

func (c listColumns) all() []*listColumn {
	return slices.Concat(c.urlSources, c.saved, c.tested, c.compared, c.score, c.sides, c.forJoins)
}

// needsNames reports whether the options can be understood only with the names of the
// list's columns at hand.
func needsNames(c Config) bool {
	named := slices.Concat([]string{c.URLCol, c.CaptionCol, c.BBoxCol, c.KeyCol, c.LabelCol}, c.SaveAdditionalColumns, c.VerifyHash)
	mayBeSeveral := strings.ContainsAny(c.URLCol, ",[") || c.GroupRows
	return chooses(c) || c.URLTemplate != "" || c.FallbackURLCol != "" || mayBeSeveral || slices.ContainsFunc(named, func(name string) bool {
		return name == "*" || strings.Contains(name, ".") || strings.Contains(strings.ToLower(name), " as ")
	})
}

func chooses(c Config) bool {
	return c.Join != "" || c.Where != "" || len(c.Unique) > 0 || c.Top != "" || c.Sample > 0 || c.Shuffle || c.OnlySplit != ""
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
	l.takeURLSources(l.fallbacks)
	if err := l.planJoinKeys(); err != nil {
		return err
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
			column, err := l.chooseBy(name, "--where", roleTested)
			if err != nil {
				return err
			}
			l.columns.tested = append(l.columns.tested, column)
		}
	}
	for _, name := range c.Unique {
		column, err := l.chooseBy(name, "--unique", roleCompared)
		if err != nil {
			return err
		}
		l.columns.compared = append(l.columns.compared, column)
	}
	return cmp.Or(l.planScore(), l.planSides())
}

// urlColumn comes first, since a file's layout is found by its first column.
func (l *List) urlColumn() (*listColumn, error) {
	if l.config.URLTemplate == "" {
		l.takeURLSources(l.urls)
		return savedFrom(l.urls, row.URLColumn, l.config.URLCol), nil
	}
	var err error
	l.template, err = l.parseTemplate(l.savedTemplate())
	for i, name := range l.template.names {
		l.template.from[i] = l.take(&listColumn{wanted: table.Column{Name: l.listsOwn(name), Flag: "--url_template"}}).from
	}
	return &listColumn{name: row.URLColumn, role: roleURL, side: &l.side, from: templateCell}, err
}

// planSaved lists the shards' columns in img2dataset's order.
func (l *List) planSaved(url *listColumn) error {
	flagged, err := l.flaggedColumns(url)
	if err != nil {
		return err
	}
	additional, err := l.additionalColumns(flagged)
	if err != nil {
		return err
	}
	if err := l.checkExportNames(additional); err != nil {
		return err
	}
	c := l.config
	c.SaveAdditionalColumns = nil
	for _, column := range additional {
		c.SaveAdditionalColumns = append(c.SaveAdditionalColumns, column.name)
	}
	if err := c.Validate(); err != nil {
		return err
	}
	saved := slices.Concat(l.carriedColumns(), additional)
	for _, column := range flagged {
		saved = append(saved, column)
		saved = append(saved, l.allCaptions(column, additional)...)
	}
	for _, column := range saved {
		if column.awaitsCell() {
			column.side.take(column)
			l.planJoined(column)
		}
	}
	l.columns.saved = saved
	if !c.GroupRows {
		return nil
	}
	return l.planGroups(additional)
}

// flaggedColumns returns those that have a flag of their own, in their order.
func (l *List) flaggedColumns(url *listColumn) (flagged []*listColumn, err error) {
	c := l.config
	add := func(name string, role role, from, flag string) {
		if from != "" {
			column := &listColumn{name: name, role: role, wanted: table.Column{Name: from, Flag: flag}}
			err = cmp.Or(err, l.find(column, l.sides()))
			flagged = append(flagged, column)
		}
	}
	add(c.BBoxCol, roleBoxes, c.BBoxCol, "--bbox_col")
	add(row.CaptionColumn, roleCaption, c.CaptionCol, "--caption_col")
	if len(c.VerifyHash) == 2 {
		add(c.VerifyHash[1], roleHash, c.VerifyHash[0], "--verify_hash")
	}
	flagged = append(flagged, url)
	if l.fallbacks != nil {
		flagged = append(flagged, savedFrom(l.fallbacks, row.FallbackURLColumn, c.FallbackURLCol))
	}
	add(row.KeyColumn, roleKey, cmp.Or(c.KeyCol, l.keptKeyColumn()), "--key_col")
	return flagged, err
}

// savedAs returns the column that has a role, or nil.
func (l *List) savedAs(role role) *listColumn {
	at := slices.IndexFunc(l.columns.saved, func(c *listColumn) bool { return c.role == role })
	if at < 0 {
		return nil
	}
	return l.columns.saved[at]
}

// urlCells returns the places, among a row's cells, of its URL and then of any fallback.
func (l *List) urlCells() (places []int) {
	for _, c := range l.columns.saved {
		if c.role == roleURL {
			places = append(places, c.from)
		}
	}
	return places
}
