package prepare

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/where"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A chooser takes a whole list through the steps that pick and order its rows. Its
// builders hold one row at a time, and the steps see that packed into bytes.
type chooser struct {
	*converter
	list *List
	warn func(string)
	// Places among the converter's columns.
	saved, tested, compared, score, sides, untested, identity []int
	generation                                                uint64 // seeds the hash of the identity

	filter   *where.Filter
	sieve    *table.Sieve // may be nil
	sifted   bool         // the sieve has tested the rows of this batch
	joiners  []*joiner
	gatherer *gatherer // with --group_rows
	unique   *choose.Unique
	split    *choose.Split
	steps    []step      // in their order
	next     choose.Sink // what follows --unique

	read                  *cellReader
	rows                  int64 // that the list has made
	filtered              int64
	key, plainKey, packed []byte
}

type step struct {
	flag string
	choose.Ending
}

func (l *List) newChooser(ctx context.Context, space *sorter.Space, warn func(string), kept choose.Sink) (*chooser, error) {
	c := &chooser{converter: newConverter(nil, l.config.InputEncoding), list: l, warn: warn, next: kept, read: l.newCellReader()}
	c.saved, c.tested, c.compared = c.addColumns(l.columns.saved), c.addColumns(l.columns.tested), c.addColumns(l.columns.compared)
	c.score, c.sides = c.addColumns(l.columns.score), c.addColumns(l.columns.sides)
	c.untested = slices.Concat(c.saved, c.compared, c.score, c.sides)
	options, draw := l.config, c.planDraw()
	prepend := func(flag string, s choose.Ending) { c.steps = slices.Insert(c.steps, 0, step{flag, s}) }
	if options.OnlySplit != "" {
		c.next = c.addSplit(kept)
	}
	if options.Shuffle {
		shuffle := choose.Shuffle(ctx, space, draw, c.next)
		c.next = shuffle.Add
		prepend("", shuffle)
	}
	if options.Sample > 0 {
		sample := choose.Sample(ctx, space, options.Sample, draw, c.next)
		c.next = sample.Add
		prepend("sample", sample)
	}
	if options.Top != "" {
		rows, share, _ := config.Top(options) // the options are valid
		top := choose.Top(ctx, space, rows, share, func(packed []byte) choose.Rank { return marksOf(packed).rank }, c.next)
		c.next = top.Add
		prepend("top", top)
	}
	if len(options.Unique) > 0 {
		c.unique = choose.NewUnique(ctx, space, c.next)
		prepend("unique", c.unique)
	}
	joinStep := ""
	if options.Join != "" {
		joinStep = "join"
	}
	if options.GroupRows {
		c.gatherer = &gatherer{c: c, place: c.addColumn(l.columns.sample), last: make([][]byte, len(c.saved))}
		c.tested = append(c.tested, c.gatherer.place)
		prepend(joinStep, c.gatherer)
		joinStep = ""
	}
	if options.Join != "" {
		c.addJoiners(ctx, space)
	}
	for _, j := range slices.Backward(c.joiners) {
		prepend(joinStep, j)
	}
	var err error
	c.filter, err = l.compileFilter()
	if err != nil {
		return nil, err
	}
	c.sieve, err = l.newSieve()
	return c, err
}

// addColumn returns the place of a builder for one more column.
func (c *chooser) addColumn(wanted *listColumn) int {
	builder := column.NewBuilder(wanted.typ)
	builder.Repair = c.repair
	c.columns, c.builders = append(c.columns, wanted), append(c.builders, builder)
	return len(c.columns) - 1
}

func (c *chooser) addColumns(columns []*listColumn) (places []int) {
	for _, wanted := range columns {
		places = append(places, c.addColumn(wanted))
	}
	return places
}

// planDraw has a row's luck depend on its URL and, in an export, its key in the source.
func (c *chooser) planDraw() choose.Draw {
	l := c.list
	draw := choose.Draw{Seed: l.config.Seed}
	draws := l.config.Shuffle || l.config.Sample > 0
	if !draws || l.drawsByPlace || l.isFirstEdition() {
		return draw
	}
	for _, i := range c.saved {
		isSourceKey := l.datasets != nil && c.columns[i].name == sourceKeyColumn
		if c.columns[i].role == roleURL || isSourceKey {
			c.identity = append(c.identity, i)
		}
	}
	// Each download and export adds such a column, so a sample of a sample is drawn anew.
	for _, name := range l.header {
		if name == row.KeyColumn || strings.HasSuffix(name, sourceKeyColumn) {
			c.generation++
		}
	}
	draw.Identify = func(packed []byte) uint64 { return marksOf(packed).identity }
	return draw
}

func (c *chooser) run(ctx context.Context) error {
	take := c.take
	if c.joiners != nil {
		first := c.joiners[0]
		take = first.reader(first.before, first.table.listKey, first.Add)
	}
	var sample []byte
	err := c.readSide(ctx, c.read, func(cells []column.Cell) error {
		if c.gatherer == nil {
			c.rows++
		} else if id, _ := cells[c.list.columns.sample.from].Text(); !bytes.Equal(id, sample) {
			sample = append(sample[:0], id...)
			c.rows++
		}
		return take(cells)
	})
	for _, j := range c.joiners {
		if err == nil {
			err = j.readTable(ctx)
		}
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
	if !c.sifted {
		c.resetAt(c.tested)
		c.addAt(c.tested, cells)
		if keep, err := c.test(); !keep {
			return err
		}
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
	if c.gatherer != nil {
		return c.gatherer.test()
	}
	return c.testRow()
}

func (c *chooser) testRow() (bool, error) {
	if c.filter == nil {
		return true, nil
	}
	keep, err := c.filter.Keeps(c.testedValue)
	if err != nil {
		return false, listError{fmt.Errorf("--where: %w", err)} // another spelling may take up the plan
	}
	if !keep {
		c.filtered++
	}
	return keep, nil
}

func (c *chooser) testAndPassOn() error {
	if keep, err := c.test(); !keep {
		return err
	}
	return c.passOn()
}

func (c *chooser) passOn() error {
	if c.misfit != nil {
		return c.misfit
	}
	if c.gatherer != nil {
		c.gatherer.add()
		return nil
	}
	c.packed = c.marks(0).appendTo(c.pack(c.packed[:0], c.saved))
	return c.send(c.comparedKey())
}

// send passes on what is packed. It takes the key for --unique.
func (c *chooser) send(key []byte) error {
	if c.unique == nil {
		return c.next(c.packed)
	}
	return c.unique.Add(key, c.packed)
}

// comparedKey is nil if any of its values is unknown.
func (c *chooser) comparedKey() []byte {
	c.key = c.pack(c.key[:0], c.compared)
	for rest := c.key; len(rest) > 0 && !c.list.isFirstEdition(); {
		var text []byte
		text, rest = column.UnpackText(rest)
		if column.IsUnknown(text) {
			return nil
		}
	}
	return c.key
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

// counts returns, after run, the list's rows and those that each step left out. An export's
// size filters come first, though their rows never reach the chooser.
func (c *chooser) counts() (rows int64, dropped []manifest.Dropped) {
	rows = c.rows
	if c.list.datasets != nil {
		dropped = c.list.datasets.Dropped()
	}
	for _, filter := range dropped {
		rows += filter.Rows
	}
	return rows, append(dropped, c.dropped()...)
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
	joins := len(c.joiners)
	if c.gatherer != nil {
		joins = min(joins, 1)
	}
	return slices.Insert(counts, joins, manifest.Dropped{Step: "where", Rows: c.filtered})
}
