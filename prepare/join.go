package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// captionsColumn has all that --join_collect finds, of which the first is the caption.
const captionsColumn = "captions"

// A join is a table of --join, and the columns that it is matched by.
type join struct {
	side
	listKey  *listColumn // of the list, or of an earlier table
	tableKey *listColumn
}

// joinNames returns the names of the columns that a table is matched by.
func (l *List) joinNames(place int) (inList, inTable string) {
	given := option.Each(l.config.JoinOn)
	inList, inTable, _ = strings.Cut(given[min(place, len(given)-1)], "=")
	_, inTable = l.cutTitle(strings.TrimSpace(cmp.Or(inTable, inList)))
	return strings.TrimSpace(inList), inTable
}

// readJoined finds the tables' columns, once those of the list are known.
func (l *List) readJoined(ctx context.Context) error {
	for place, j := range l.joined {
		j = &join{side: side{files: j.files, title: tableTitle(place), edition: l.edition}}
		j.reading = table.Options{Decimal: l.config.Decimal, NoURLs: true, Memory: l.reading.Memory, FirstEdition: l.reading.FirstEdition, Rank: l.ranking(place)}
		j.reading.Whole = l.scans
		l.joined[place] = j
		_, key := l.joinNames(place)
		if _, _, err := j.findNames(ctx, table.Column{Name: key, Flag: "--join_on"}, l.savesAll()); err != nil {
			return fmt.Errorf("--join: %w", err)
		}
	}
	return nil
}

// ranking says which array of a JSON object is a join's table: the one with most of the
// columns that are missing without it, and at a draw not the list itself.
func (l *List) ranking(place int) func(names []string) int {
	if l.isFirstEdition() {
		return nil
	}
	earlier := l.sides()[:1+place]
	inListsFile := l.joined[place].files[0].location == l.files[0].location
	var missing []string
	for _, name := range l.namesInOptions() {
		title, rest := l.cutTitle(name)
		isKnown := slices.ContainsFunc(earlier, func(s *side) bool { return s.has(name) })
		isMissing := title == "" && !isKnown
		if isMissing || title == tableTitle(place) {
			root, _, _ := strings.Cut(rest, ".")
			missing = append(missing, root)
		}
	}
	return func(names []string) (rank int) {
		for _, name := range missing {
			if table.Has(names, name) {
				rank += 2
			}
		}
		isList := inListsFile && !slices.ContainsFunc(names, func(name string) bool { return !l.index.Has(name) })
		if !isList {
			rank++
		}
		return rank
	}
}

// namesInOptions returns those of the columns that a table could give.
func (l *List) namesInOptions() []string {
	c := l.config
	names := slices.Concat([]string{c.CaptionCol, c.BBoxCol, c.KeyCol, c.LabelCol}, c.Unique, c.VerifyHash[:min(len(c.VerifyHash), 1)])
	for _, given := range c.SaveAdditionalColumns {
		name, _ := splitType(given)
		name, _, _ = strings.Cut(name, " as ")
		names = append(names, name)
	}
	for place := range l.joined {
		inList, _ := l.joinNames(place)
		names = append(names, inList)
	}
	if condition, _ := l.parseCondition(); condition != nil { // planColumns reports a fault
		names = append(names, condition.Columns...)
	}
	return names
}

// planJoinKeys comes before any other column of the tables is asked for.
func (l *List) planJoinKeys() error {
	for place, j := range l.joined {
		inList, inTable := l.joinNames(place)
		if l.datasets != nil && l.datasets.Datasets > 1 && strings.EqualFold(inList, row.KeyColumn) && !l.isFirstEdition() {
			return fmt.Errorf("--join_on: several sources may have the same key for different pictures; join each in an export of its own or, if they share no key, write --join_on list.key=%s", inTable)
		}
		key := &listColumn{role: roleJoinKey, wanted: table.Column{Name: inList, Flag: "--join_on"}}
		if err := l.find(key, l.sides()[:1+place]); err != nil {
			return err
		}
		if l.collects(key.side) {
			return errors.New("--join_on cannot name a column that --join_collect makes a list of; join the two tables beforehand, or leave out --join_collect")
		}
		j.restart()
		j.listKey = key.side.take(key)
		j.tableKey = j.take(&listColumn{role: roleJoinKey, wanted: table.Column{Name: inTable, Flag: "--join_on"}})
		l.columns.forJoins = append(l.columns.forJoins, j.listKey, j.tableKey)
	}
	return nil
}

func (l *List) collects(s *side) bool { return l.config.JoinCollect && s != &l.side }

// planJoined settles what a saved column of a table holds where that has several rows, or none.
func (l *List) planJoined(c *listColumn) {
	if c.side == &l.side || l.isFirstEdition() {
		return
	}
	isList := c.role == roleAdditional && c.name != config.LabelColumn(l.config) && l.collects(c.side)
	// Every box is blurred, whichever row it is in.
	c.collected = c.role == roleBoxes || isList
	names := []string{c.wanted.Name, c.name}
	if c.wanted.Flag == additionalFlag {
		names = names[1:] // only where it takes the place of the list's
	}
	if at := slices.IndexFunc(names, l.side.has); at >= 0 && l.config.JoinKeepAll {
		c.own = l.take(&listColumn{name: c.name, role: c.role, given: c.given, wanted: table.Column{Name: names[at], Flag: c.wanted.Flag}})
		l.columns.forJoins = append(l.columns.forJoins, c.own)
	}
}

// allCaptions returns the column for those that --join_collect finds, if they are a table's.
func (l *List) allCaptions(caption *listColumn, additional []*listColumn) []*listColumn {
	if caption.role != roleCaption || !l.collects(caption.side) {
		return nil
	}
	all := &listColumn{name: captionsColumn, side: caption.side, wanted: caption.wanted, given: arrow.BinaryTypes.String}
	for slices.ContainsFunc(additional, func(c *listColumn) bool { return c.name == all.name }) {
		all.name = l.prefixFor(all.side) + all.name
	}
	return []*listColumn{all}
}

// settleJoinedTypes makes room in a table's columns for the list's own values, and for several rows.
func (c listColumns) settleJoinedTypes() {
	for _, joined := range c.all() {
		if joined.own != nil && joined.role == roleAdditional {
			var both column.Guess
			both.State(joined.typ)
			both.State(joined.own.typ)
			joined.typ = both.Type()
		}
		joined.itemType = joined.typ
		if joined.collected && joined.role != roleBoxes {
			joined.typ = arrow.ListOf(joined.typ)
		}
	}
}
