package prepare

import (
	"context"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A joiner is the chooser's step for one table.
type joiner struct {
	*choose.Join
	table *join
	c     *chooser
	// Places among the chooser's columns: of those that a row comes with, and of the table's.
	before []int
	added  []joinedColumn
	key    int
	next   func() error // takes the row that the builders hold
	packed []byte
}

// A joinedColumn is the places of the builders for one column of a table.
type joinedColumn struct {
	whole int
	items int // a value for each of the table's rows; the same as whole, unless it is collected
	own   int // the list's value, for a row that the table lacks; or -1
}

// addJoiners chains one for each table, the last of which ends in --where.
func (c *chooser) addJoiners(ctx context.Context, space *sorter.Space) {
	l := c.list
	for _, table := range l.joined {
		c.joiners = append(c.joiners, &joiner{table: table, c: c, key: c.addColumn(table.listKey), next: c.testAndPassOn})
	}
	used := slices.Concat(c.untested, c.tested)
	for _, j := range c.joiners[1:] {
		used = append(used, j.key)
	}
	placesOf := func(s *side) []int {
		return slices.DeleteFunc(slices.Clone(used), func(i int) bool { return c.columns[i].side != s })
	}
	first := c.joiners[0]
	first.before = placesOf(&l.side)
	for _, j := range c.joiners {
		options := choose.JoinOptions{KeepAll: l.config.JoinKeepAll, Unpad: !l.isFirstEdition()}
		for _, i := range placesOf(&j.table.side) {
			added := c.joinedColumn(i)
			j.added = append(j.added, added)
			options.Collect = options.Collect || added.items != added.whole
			if added.own >= 0 {
				first.before = append(first.before, added.own)
			}
		}
		j.Join = choose.NewJoin(ctx, space, options, j.takeMatched)
	}
	for i, j := range c.joiners[1:] {
		earlier := c.joiners[i]
		j.before = slices.Concat(earlier.before, placesOf(&earlier.table.side))
		earlier.next = j.takeBuilt
	}
}

func (c *chooser) joinedColumn(place int) joinedColumn {
	added := joinedColumn{whole: place, items: place, own: -1}
	whole := c.columns[place]
	itemsFrom := func(origin *listColumn) int {
		items := *whole
		items.typ, items.side, items.from, items.commas = whole.itemType, origin.side, origin.from, origin.commas
		return c.addColumn(&items)
	}
	if whole.collected {
		added.items = itemsFrom(whole)
	}
	if whole.own != nil {
		added.own = itemsFrom(whole.own)
	}
	return added
}

// reader returns what packs some columns of a row's cells for add.
func (j *joiner) reader(places []int, key *listColumn, add func(key, row []byte) error) func([]column.Cell) error {
	return func(cells []column.Cell) error {
		j.c.resetAt(places)
		j.c.addAt(places, cells)
		j.packed = j.c.pack(j.packed[:0], places)
		text, _ := cells[key.from].Text()
		return add(joinKey(text), j.packed)
	}
}

func (j *joiner) readTable(ctx context.Context) error {
	var places []int
	for _, added := range j.added {
		places = append(places, added.items)
	}
	return j.c.readSide(ctx, j.table.newCellReader(), j.reader(places, j.table.tableKey, j.AddToTable))
}

// takeBuilt takes a row from the join before.
func (j *joiner) takeBuilt() error {
	j.packed = j.c.pack(j.packed[:0], j.before)
	key, _ := column.UnpackText(j.c.builders[j.key].Pack(nil, 0))
	return j.Add(joinKey(key), j.packed)
}

// takeMatched takes a row, followed by any number of the table's.
func (j *joiner) takeMatched(row []byte) error {
	builders := j.c.builders
	j.c.reset()
	for _, i := range j.before {
		row = builders[i].Unpack(row)
	}
	matched := len(row) > 0
	for len(row) > 0 {
		for _, added := range j.added {
			row = builders[added.items].Unpack(row)
		}
	}
	for _, added := range j.added {
		whole, items := builders[added.whole], builders[added.items]
		hasOwn := !matched && added.own >= 0 && !builders[added.own].IsNull(0)
		if hasOwn {
			items.Unpack(builders[added.own].Pack(nil, 0))
		}
		if !matched && !hasOwn {
			whole.AppendNull()
		} else if whole != items {
			whole.AppendAll(items)
		}
	}
	return j.next()
}

// finishJoins returns how many of the tables' rows were left out for an earlier one of their key.
func (c *chooser) finishJoins() (further int64) {
	for _, j := range c.joiners {
		if !c.list.config.JoinCollect {
			further += j.Further
		}
		if j.Matched == 0 && c.list.config.JoinKeepAll {
			c.warn(j.table.sources[0].Name() + " has none of the list's keys; check --join_on")
		}
		if j.Unpadded > 0 {
			c.warn(fmt.Sprintf("%s: %d rows were matched by keys that lack their leading zeros on one side", j.table.sources[0].Name(), j.Unpadded))
		}
	}
	return further
}
