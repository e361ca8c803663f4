package prepare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

func (l *List) parseCondition() (*where.Condition, error) {
	if l.isFirstEdition() {
		return where.ParseFirstEdition(l.config.Where)
	}
	isColumn := func(name string) bool {
		return l.has(name) || slices.ContainsFunc(l.columns.saved, func(saved *listColumn) bool { return saved.name == name })
	}
	return where.Parse(isColumn, option.Each(l.config.Where)...)
}

// compileFilter returns nil without --where.
func (l *List) compileFilter() (*where.Filter, error) {
	if l.columns.condition == nil {
		return nil, nil
	}
	var types []arrow.DataType
	for _, c := range l.columns.tested {
		types = append(types, c.typ)
	}
	filter, err := l.columns.condition.Compile(types)
	if err != nil {
		return nil, fmt.Errorf("--where: %w%s", err, adviceOnText(l.columns.tested))
	}
	return filter, nil
}

// adviceOnText is for a column that was only guessed to be text, perhaps by one odd cell.
func adviceOnText(columns []*listColumn) string {
	for _, c := range columns {
		if c.role == roleTested && c.typ.ID() == arrow.STRING && c.side.files[0].table.Form != column.Typed {
			return fmt.Sprintf("; if %q is meant as numbers, give --save_additional_columns %[1]s:float64, or --decimal comma for 0,5", c.name)
		}
	}
	return ""
}

// planScore finds the column of --by.
func (l *List) planScore() error {
	if l.config.By == "" {
		return nil
	}
	score, err := l.chooseBy(strings.TrimPrefix(l.config.By, "-"), "--by", roleTested)
	l.columns.score = []*listColumn{score}
	return err
}

// checkScore comes once the column has its type.
func (l *List) checkScore() error {
	for _, c := range l.columns.score {
		if !column.IsNumber(c.typ.ID()) {
			return fmt.Errorf("--by needs a column of numbers, and %q has other values%s", c.name, adviceOnText(l.columns.score))
		}
	}
	return nil
}

// planSides lists the column of --split_by, and then what names a row itself. That is its key,
// less the prefix that an export's further source would change, or else its URL, since a
// download's computed keys come only after the split.
func (l *List) planSides() error {
	c := l.config
	if c.OnlySplit == "" {
		return nil
	}
	addOwn := func(column *listColumn) {
		l.columns.sides = append(l.columns.sides, &listColumn{name: column.name, role: roleCompared, wanted: column.wanted, side: column.side, from: column.from})
	}
	switch {
	case c.SplitBy == config.SplitBySimilar && l.datasets == nil:
		return errors.New("--split_by similar needs the pictures; download without --split, and then split that with export")
	case c.SplitBy == config.SplitBySimilar:
		addOwn(l.exportColumn("", export.SimilarColumn))
	case c.SplitBy != "":
		by, err := l.chooseBy(c.SplitBy, "--split_by", roleCompared)
		if err != nil {
			return err
		}
		l.columns.sides = append(l.columns.sides, by)
	}
	switch {
	case c.KeyCol != "":
		addOwn(l.savedAs(roleKey))
	case l.datasets != nil:
		addOwn(l.exportColumn(row.KeyColumn, row.KeyColumn))
	}
	addOwn(l.savedAs(roleURL))
	return nil
}

// chooseBy finds a column to choose rows by: one of the files', or else one that is saved.
func (l *List) chooseBy(name, flag string, role role) (*listColumn, error) {
	column := &listColumn{name: name, role: role, wanted: table.Column{Name: name, Flag: flag}}
	if err := l.find(column, l.sides()); err != nil {
		return nil, err
	}
	s, wanted := column.side, column.wanted.Name
	isSavedName := !s.has(wanted)
	at := slices.IndexFunc(l.columns.saved, func(saved *listColumn) bool {
		if isSavedName && saved.name == name {
			return true
		}
		isOtherSides := saved.side != s && !l.isFirstEdition()
		if isOtherSides || !strings.EqualFold(saved.wanted.Name, wanted) {
			return false
		}
		// A dataset has width, and may have LAION's WIDTH beside it.
		return saved.wanted.Name == wanted || !slices.Contains(s.header, wanted) || !slices.Contains(s.header, saved.wanted.Name)
	})
	if at < 0 && isSavedName && l.datasets == nil && slices.Contains(config.AddedNames(l.config), name) {
		return nil, fmt.Errorf("%s: %q is known only once the pictures are downloaded; choose by it afterwards, with export or remove", flag, name)
	}
	if at < 0 {
		column.collected = role == roleTested && l.collects(s)
		return s.take(column), nil
	}
	saved := l.columns.saved[at]
	column.side, column.from, column.given = saved.side, saved.from, saved.given
	column.collected = role == roleTested && saved.collected && saved.role != roleBoxes
	if isSavedName {
		column.own = saved.own
	}
	if saved.role == roleURL {
		column.role = roleURL
	}
	return column, nil
}
