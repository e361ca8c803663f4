package prepare

import (
	"bytes"
	"context"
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
	converter
	list *List
	warn func(string)
	// Some of the converter's builders each.
	saved, tested, compared, score, sides, untested, identity builders
	generation                                                uint64 // seeds the hash of the identity

	filter      *where.Filter
	prefilter   *table.Prefilter // may be nil
	prefiltered bool             // it has tested the rows of this batch
	joiners     []*joiner
	grouper     *grouper // with --group_rows
	unique      *choose.Unique
	split       *choose.Split
	steps       []step      // in their order
	next        choose.Sink // what follows --unique

	read                  *cellReader
	rows                  int64 // that the list has made
	filtered              int64
	key, plainKey, packed []byte
}

type step struct {
	flag string
	choose.Finisher
}

// newChooser chains the steps, from the last to the first.
func (l *List) newChooser(ctx context.Context, space *sorter.Space, warn func(string), kept choose.Sink) (c *chooser, err error) {
	options := l.config
	c = &chooser{converter: converter{encoding: options.InputEncoding}, list: l, warn: warn, next: kept, read: l.newCellReader()}
	c.saved, c.tested, c.compared = c.build(l.columns.saved...), c.build(l.columns.tested...), c.build(l.columns.compared...)
	c.score, c.sides = c.build(l.columns.score...), c.build(l.columns.sides...)
	c.untested = slices.Concat(c.saved, c.compared, c.score, c.sides)
	draw := c.planDraw()
	if options.OnlySplit != "" {
		c.addSplit()
	}
	if options.Shuffle {
		c.prepend("", choose.Shuffle(ctx, space, draw, c.next))
	}
	if options.Sample > 0 {
		c.prepend("sample", choose.Sample(ctx, space, options.Sample, draw, c.next))
	}
	if options.Top != "" {
		rows, share, _ := config.Top(options) // the options are valid
		rank := func(packed []byte) choose.Rank { return trailerOf(packed).rank }
		c.prepend("top", choose.Top(ctx, space, rows, share, rank, c.next))
	}
	if len(options.Unique) > 0 {
		c.unique = choose.NewUnique(ctx, space, c.next)
		c.prepend("unique", c.unique)
	}
	joinStep := ""
	if options.Join != "" {
		joinStep = "join"
	}
	if options.GroupRows {
		c.grouper = &grouper{c: c, sample: c.build(l.columns.sample), last: make([][]byte, len(c.saved))}
		c.tested = append(c.tested, c.grouper.sample...)
		c.prepend(joinStep, c.grouper)
		joinStep = ""
	}
	if options.Join != "" {
		c.addJoiners(ctx, space, joinStep)
	}
	c.filter, err = l.compileFilter()
	if err != nil {
		return nil, err
	}
	c.prefilter, err = l.newPrefilter()
	return c, err
}

// prepend puts a step before the others. It is the next to take rows, unless it needs their keys.
func (c *chooser) prepend(flag string, s choose.Finisher) {
	c.steps = slices.Insert(c.steps, 0, step{flag, s})
	if plain, ok := s.(choose.Step); ok {
		c.next = plain.Add
	}
}

// addSplit makes the last step. --max_rows counts the rows of all splits together.
func (c *chooser) addSplit() {
	options := c.list.config
	splits, _ := config.Splits(options) // the options are valid
	var shares []float64
	for _, split := range splits {
		shares = append(shares, split.Share)
	}
	group := func(packed []byte) uint64 { return trailerOf(packed).group }
	c.split = choose.NewSplit(shares, config.SplitPlace(options), options.Seed, group, c.next)
	c.prepend(manifest.SplitStep, c.split)
	var dealt int64
	c.next = func(packed []byte) error {
		dealt++
		err := c.split.Add(packed)
		if err == nil && dealt == options.MaxRows {
			return errMaxRows
		}
		return err
	}
}

// planDraw has a row's random ticket depend on its URL and, in an export, its key in the source.
func (c *chooser) planDraw() choose.Draw {
	l := c.list
	draw := choose.Draw{Seed: l.config.Seed}
	draws := l.config.Shuffle || l.config.Sample > 0
	if !draws || l.drawsByPlace || l.isFirstEdition() {
		return draw
	}
	for _, b := range c.saved {
		isSourceKey := l.datasets != nil && b.name == sourceKeyColumn
		if b.role == roleURL || isSourceKey {
			c.identity = append(c.identity, b)
		}
	}
	// Each download and export adds such a column, so a sample of a sample is drawn anew.
	for _, name := range l.header {
		if name == row.KeyColumn || strings.HasSuffix(name, sourceKeyColumn) {
			c.generation++
		}
	}
	draw.Identify = func(packed []byte) uint64 { return trailerOf(packed).identity }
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
		if c.grouper == nil {
			c.rows++
		} else if id, _ := cells[c.list.columns.sample.from].Text(); !bytes.Equal(id, sample) {
			sample = append(sample[:0], id...)
			c.rows++
		}
		return take(cells)
	})
	for _, j := range c.joiners {
		if err == nil {
			err = c.readSide(ctx, j.table.newCellReader(), j.reader(j.items, j.table.tableKey, j.AddToTable))
		}
	}
	for _, s := range c.steps {
		if err == nil {
			err = s.Finish()
		}
	}
	return err
}
