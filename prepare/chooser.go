package prepare

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/column"
	"github.com/img2dataset-go/img2dataset-go/internal/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/option"
	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/where"
)

// A chooser takes a whole list through the steps that pick and order its rows. Its
// builders hold one row at a time, and the steps see that packed into bytes.
type chooser struct {
	*converter
	list *List
	warn func(string)
	// Places among the converter's columns.
	saved, tested, compared, untested []int

	filter *where.Filter
	join   *choose.Join
	unique *choose.Unique
	steps  []step      // in their order
	next   choose.Sink // what follows --unique

	read        *cellReader
	rows        int64 // that the list has made
	filtered    int64
	key, packed []byte
}

type step struct {
	flag string
	choose.Ending
}

func (l *List) newChooser(ctx context.Context, space *sorter.Space, warn func(string), kept choose.Sink) (*chooser, error) {
	c := &chooser{converter: newConverter(l.columns.all(), l.config.InputEncoding), list: l, warn: warn, next: kept, read: l.newCellReader()}
	c.saved, c.tested, c.compared = c.places(l.columns.saved), c.places(l.columns.tested), c.places(l.columns.compared)
	c.untested = slices.Concat(c.saved, c.compared)
	options := l.config
	prepend := func(flag string, s choose.Ending) { c.steps = slices.Insert(c.steps, 0, step{flag, s}) }
	if options.Shuffle {
		shuffle := choose.Shuffle(ctx, space, options.Seed, c.next)
		c.next = shuffle.Add
		prepend("", shuffle)
	}
	if options.Sample > 0 {
		sample := choose.Sample(ctx, space, options.Sample, options.Seed, c.next)
		c.next = sample.Add
		prepend("sample", sample)
	}
	if len(options.Unique) > 0 {
		c.unique = choose.NewUnique(ctx, space, c.next)
		prepend("unique", c.unique)
	}
	if options.Join != "" {
		c.join = c.newJoin(ctx, space)
		prepend("join", c.join)
	}
	var err error
	c.filter, err = l.compileFilter()
	return c, err
}

func (c *chooser) places(columns []*listColumn) (places []int) {
	for _, wanted := range columns {
		places = append(places, slices.Index(c.columns, wanted))
	}
	return places
}

func (l *List) parseCondition() (*where.Condition, error) {
	if l.edition == manifest.FirstEdition {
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
		return nil, fmt.Errorf("--where: %w%s", err, l.adviceOnText())
	}
	return filter, nil
}

// adviceOnText is for a column that was only guessed to be text, perhaps by one odd cell.
func (l *List) adviceOnText() string {
	for _, c := range l.columns.tested {
		if c.role == roleTested && c.typ.ID() == arrow.STRING && c.side.sources[0].table.Form != column.Typed {
			return fmt.Sprintf("; if %q is meant as numbers, give --save_additional_columns %[1]s:float64, or --decimal comma for 0,5", c.name)
		}
	}
	return ""
}

func (c *chooser) run(ctx context.Context) error {
	take := c.take
	if c.join != nil {
		take = c.takeForJoin(&c.list.side, c.list.columns.listKey, c.join.Add)
	}
	err := c.readSide(ctx, c.read, func(cells []column.Cell) error {
		c.rows++
		return take(cells)
	})
	if err == nil && c.join != nil {
		table := c.list.joined
		err = c.readSide(ctx, table.newCellReader(), c.takeForJoin(table, c.list.columns.tableKey, c.join.AddToTable))
	}
	for _, s := range c.steps {
		if err == nil {
			err = s.Finish()
		}
	}
	return err
}

// take converts no more of a row than --where needs, unless that keeps it.
func (c *chooser) take(cells []column.Cell) error {
	c.resetAt(c.tested)
	c.addAt(c.tested, cells)
	if keep, err := c.test(); !keep {
		return err
	}
	c.resetAt(c.untested)
	c.addAt(c.untested, cells)
	return c.passOn()
}

func (c *chooser) resetAt(places []int) {
	for _, i := range places {
		c.builders[i].Reset()
	}
}

func (c *chooser) addAt(places []int, cells []column.Cell) {
	c.mended = false
	for _, i := range places {
		c.add(i, cells)
		if c.mended {
			c.builders[i].ReplaceCuts()
		}
	}
}

func (c *chooser) pack(into []byte, places []int) []byte {
	for _, i := range places {
		into = c.builders[i].Pack(into, 0)
	}
	return into
}

func (c *chooser) testedValue(i int) any { return c.builders[c.tested[i]].Value(0) }

func (c *chooser) test() (bool, error) {
	if c.filter == nil {
		return true, nil
	}
	keep, err := c.filter.Keeps(c.testedValue)
	if err != nil {
		return false, fmt.Errorf("--where: %w", err)
	}
	if !keep {
		c.filtered++
	}
	return keep, nil
}

func (c *chooser) passOn() error {
	c.packed = c.pack(c.packed[:0], c.saved)
	if c.unique == nil {
		return c.next(c.packed)
	}
	c.key = c.pack(c.key[:0], c.compared)
	return c.unique.Add(c.key, c.packed)
}

// placesOf returns a side's columns, but for its key.
func (c *chooser) placesOf(s *side) []int {
	return slices.DeleteFunc(slices.Concat(c.untested, c.tested), func(i int) bool { return c.columns[i].side != s })
}

func (c *chooser) newJoin(ctx context.Context, space *sorter.Space) *choose.Join {
	ofTable := c.placesOf(c.list.joined)
	for _, i := range ofTable {
		c.builders[i].AppendNull()
	}
	both := slices.Concat(c.placesOf(&c.list.side), ofTable)
	return choose.NewJoin(ctx, space, c.list.config.JoinKeepAll, c.pack(nil, ofTable), func(row []byte) error {
		c.reset()
		for _, i := range both {
			row = c.builders[i].Unpack(row)
		}
		if keep, err := c.test(); !keep {
			return err
		}
		return c.passOn()
	})
}

func (c *chooser) takeForJoin(s *side, keyColumn *listColumn, add func(key, row []byte) error) func([]column.Cell) error {
	places := c.placesOf(s)
	return func(cells []column.Cell) error {
		c.resetAt(places)
		c.addAt(places, cells)
		c.packed = c.pack(c.packed[:0], places)
		key, _ := cells[keyColumn.from].Text()
		return add(joinKey(key), c.packed)
	}
}

// progress returns the share of the rows that can still come out which have, or 0 if that is unknown.
func (c *chooser) progress() float64 {
	for _, s := range slices.Backward(c.steps) {
		if share, holdsRows := s.Progress(); holdsRows {
			return share
		}
	}
	return c.shareRead()
}

func (c *chooser) shareRead() float64 {
	rows := c.list.roughRows()
	if rows == 0 {
		return 0
	}
	return min(float64(c.read.rows)/rows, 1)
}

// dropped counts, after run, the rows that each step left out.
func (c *chooser) dropped() (counts []manifest.Dropped) {
	for _, s := range c.steps {
		if s.flag != "" {
			counts = append(counts, manifest.Dropped{Step: s.flag, Rows: s.Dropped()})
		}
	}
	if c.filter == nil {
		return counts
	}
	at := 0
	if c.join != nil {
		at = 1
	}
	return slices.Insert(counts, at, manifest.Dropped{Step: "where", Rows: c.filtered})
}
