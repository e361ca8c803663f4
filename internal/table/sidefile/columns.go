package sidefile

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
)

const (
	// sampleCells is how many of a column's cells it is judged by.
	sampleCells = 1000
	mostColumns = 10_000
	// mostNamed is how many columns a message names.
	mostNamed = 12
)

// indexName is what pandas, R and DuckDB call the numbers of rows.
var indexName = regexp.MustCompile(`^(|index|unnamed: 0|level_0|__index_level_0__|row|rowid|row_number)$`)

// A column is what a sample shows of one.
type column struct {
	name  string // "" without a header
	path  string
	place int
	cells int           // that are not blank
	fits  [Sure + 1]int // counts those that are at least so good
}

func (c *column) String() string {
	if c.name == "" {
		return strconv.Itoa(c.place + 1)
	}
	return strconv.Quote(c.name)
}

// fit is that of most of its cells.
func (c *column) fit() Fit {
	fit := Sure
	for fit > Misfit && 2*c.fits[fit] <= c.cells {
		fit--
	}
	return fit
}

// lastName leaves out the path that leads to a column of JSON.
func lastName(name string) string {
	return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
}

func (r *reader) isLikely(cell string) bool { return r.Fit(trimmed(cell)) >= Likely }

func (r *reader) rate(cell string) int {
	cell = trimmed(cell)
	if r.isHeading(cell) {
		return int(Sure)
	}
	return int(r.Fit(cell))
}

// survey finds the header and the columns.
func (r *reader) survey(ctx context.Context, scan table.Scan, from table.File) ([]*column, error) {
	var columns []*column
	var lines []table.Row
	named := map[string]*column{}
	scan.Sample = sampleCells
	scan.Visit = func(row table.Row) error {
		if row.Names == nil {
			row.Cells = slices.Clone(row.Cells)
			lines = append(lines, row)
		}
		for i, name := range row.Names {
			if named[name] == nil {
				named[name] = &column{name: name, path: row.Path, place: len(columns)}
				columns = append(columns, named[name])
			}
			r.see(named[name], row.Cells[i])
		}
		if max(len(columns), len(row.Cells)) > mostColumns {
			return fmt.Errorf("it has more than %d columns; give the %s one a line", mostColumns, r.Plural)
		}
		return nil
	}
	if err := scan.Run(ctx, from); err != nil || len(lines) == 0 {
		return columns, err
	}
	at, err := r.findHeader(lines)
	if at >= 0 {
		r.header = lines[at]
	}
	return r.columnsOf(lines[at+1:]), err
}

func (r *reader) see(c *column, cell string) {
	cell = trimmed(cell)
	if cell == "" || c.cells == sampleCells {
		return
	}
	c.cells++
	for fit := r.Fit(cell); fit > Misfit; fit-- {
		c.fits[fit]++
	}
}

func (r *reader) columnsOf(lines []table.Row) []*column {
	columns := []*column{{}}
	for place, name := range r.header.Cells {
		columns = append(columns[:place], &column{name: trimmed(name), place: place})
	}
	for _, line := range slices.DeleteFunc(lines, r.isWhole) {
		for place, cell := range line.Cells {
			if place == len(columns) {
				columns = append(columns, &column{place: place})
			}
			r.see(columns[place], cell)
		}
	}
	return columns
}

// choose returns the columns to read, which is one unless Every is set.
func (r *reader) choose(columns []*column) ([]*column, error) {
	if len(columns) == 0 {
		return nil, ErrEmpty
	}
	if r.file.Column != "" {
		return r.given(columns)
	}
	filled := filter(columns, func(c *column) bool { return c.cells > 0 })
	named := filter(columns, func(c *column) bool { return r.Heading.MatchString(lastName(c.name)) })
	if len(named) == 0 && r.OtherName != "" {
		named = filter(columns, func(c *column) bool { return strings.EqualFold(c.name, r.OtherName) })
	}
	if r.Every { // whose headings also match such as pdq_quality
		named = filter(named, func(c *column) bool { return c.cells == 0 || c.fits[Possible] > 0 })
	}
	switch {
	case len(named) > 0:
		return r.oneOf(named)
	case len(filled) == 0:
		return columns[:1], nil
	}
	for _, fit := range []Fit{Sure, Likely} {
		if fitting := filter(filled, func(c *column) bool { return c.fit() == fit }); len(fitting) > 0 {
			return r.oneOf(fitting)
		}
	}
	return r.onlyColumn(filled)
}

// onlyColumn takes a column that shows little by its content, if nothing else can be meant.
// Beside an index it must have no name, or the index might be the one.
func (r *reader) onlyColumn(filled []*column) ([]*column, error) {
	hasNames := r.header.Cells != nil || filled[0].name != ""
	others := filter(filled, func(c *column) bool { return !hasNames || !indexName.MatchString(lastName(c.name)) })
	isMeant := func(c *column) bool { return len(filled) == 1 || lastName(c.name) == "0" }
	if len(others) == 1 && isMeant(others[0]) {
		return others, nil
	}
	possible := filter(others, func(c *column) bool { return c.fits[Possible] > 0 })
	if len(possible) == 0 {
		return nil, fmt.Errorf("it has %s, and no %s in there", listed(filled), r.Plural)
	}
	return nil, fmt.Errorf("it has %s, and nothing shows which holds the %s; %s", listed(filled), r.Plural, r.naming(possible))
}

func (r *reader) oneOf(columns []*column) ([]*column, error) {
	if len(columns) > 1 && !r.Every {
		return nil, fmt.Errorf("%s could each hold the %s; %s", listed(columns), r.Plural, r.naming(columns))
	}
	return columns, nil
}

// given finds the column that the user named: by its name, or else by its number.
func (r *reader) given(columns []*column) ([]*column, error) {
	wanted := r.file.Column
	for _, isMeant := range []func(*column) bool{
		func(c *column) bool { return c.name == wanted },
		func(c *column) bool { return strings.EqualFold(c.name, wanted) },
		func(c *column) bool { return strconv.Itoa(c.place+1) == wanted },
	} {
		found := filter(columns, isMeant)
		if len(found) > 1 {
			return nil, fmt.Errorf("the columns %d and %d are both called %q; give the number of one after the #", found[0].place+1, found[1].place+1, wanted)
		}
		if len(found) == 1 {
			return found, nil
		}
	}
	return nil, fmt.Errorf("there is no column %q, but only %s", wanted, listed(columns))
}

// naming favours none of the columns, as the wrong one may delete samples.
func (r *reader) naming(columns []*column) string {
	var ways []string
	for _, c := range columns[:min(len(columns), mostNamed)] {
		ways = append(ways, shell.Word(r.file.Path+"#"+cmp.Or(c.name, c.String())))
	}
	return "name the right column after a #: " + strings.Join(ways, " or ")
}

func filter(columns []*column, keep func(*column) bool) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !keep(c) })
}

func listed(columns []*column) string {
	var names []string
	for _, c := range columns[:min(len(columns), mostNamed)] {
		names = append(names, fmt.Sprintf("%.60s", c))
	}
	last := len(names) - 1
	switch {
	case last == 0:
		return "the column " + names[0]
	case len(columns) > mostNamed:
		names[last] = "others"
	}
	return "the columns " + strings.Join(names[:last], ", ") + " and " + names[last]
}
