package prepare

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/img2dataset-go/img2dataset-go/internal/choose"
	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A joiner is the chooser's step for one table.
type joiner struct {
	*choose.Join
	table  *join
	c      *chooser
	key    builders // the one that the list is matched by
	before builders // that a row comes with
	added  []joinedColumn
	items  builders     // those of added
	next   func() error // takes the row that the builders hold
	packed []byte
}

// A joinedColumn is the builders for one column of a table.
type joinedColumn struct {
	whole *column.Builder
	items *column.Builder // a value for each of the table's rows; the same as whole, unless it is collected
	own   *column.Builder // the list's value, for a row that the table lacks; or nil
}

// addJoiners chains one for each table, the last of which ends in --where.
func (c *chooser) addJoiners(ctx context.Context, space *sorter.Space, flag string) {
	l := c.list
	for _, table := range l.joined {
		c.joiners = append(c.joiners, &joiner{table: table, c: c, key: c.build(table.listKey), next: c.takeJoined})
	}
	used := slices.Concat(c.untested, c.tested)
	for _, j := range c.joiners[1:] {
		used = append(used, j.key...)
	}
	c.joiners[0].before = used.of(&l.side)
	for _, j := range c.joiners {
		options := choose.JoinOptions{KeepAll: l.config.JoinKeepAll, Unpad: !l.isFirstEdition()}
		for _, whole := range used.of(&j.table.side) {
			j.addColumn(whole)
			options.Collect = options.Collect || whole.collected
		}
		j.Join = choose.NewJoin(ctx, space, options, j.takeMatched)
	}
	for i, j := range c.joiners[1:] {
		earlier := c.joiners[i]
		j.before = slices.Concat(earlier.before, used.of(&earlier.table.side))
		earlier.next = j.takeBuilt
	}
	for _, j := range slices.Backward(c.joiners) {
		c.prepend(flag, j)
	}
}

func (j *joiner) addColumn(whole builder) {
	itemsFrom := func(origin *listColumn) builder {
		items := *whole.listColumn
		items.typ, items.side, items.from, items.commas = whole.itemType, origin.side, origin.from, origin.commas
		return j.c.build(&items)[0]
	}
	items := whole
	if whole.collected {
		items = itemsFrom(whole.listColumn)
	}
	added := joinedColumn{whole: whole.values, items: items.values}
	if whole.own != nil {
		own, first := itemsFrom(whole.own), j.c.joiners[0]
		first.before = append(first.before, own)
		added.own = own.values
	}
	j.added, j.items = append(j.added, added), append(j.items, items)
}

// reader returns what packs some columns of a row's cells for add.
func (j *joiner) reader(some builders, key *listColumn, add func(key, row []byte) error) func([]column.Cell) error {
	return func(cells []column.Cell) error {
		j.c.load(some, cells)
		j.packed = some.pack(j.packed[:0])
		text, _ := cells[key.from].Text()
		return add(joinKey(text), j.packed)
	}
}

// takeBuilt takes a row from the join before.
func (j *joiner) takeBuilt() error {
	j.packed = j.before.pack(j.packed[:0])
	key, _ := column.UnpackText(j.key.pack(nil))
	return j.Add(joinKey(key), j.packed)
}

// takeMatched takes a row, followed by any number of the table's.
func (j *joiner) takeMatched(row []byte) error {
	j.c.builders.reset()
	row = j.before.unpack(row)
	matched := len(row) > 0
	for len(row) > 0 {
		row = j.items.unpack(row)
	}
	for _, added := range j.added {
		hasOwn := !matched && added.own != nil && !added.own.IsNull(0)
		if hasOwn {
			added.items.Unpack(added.own.Pack(nil, 0))
		}
		if !matched && !hasOwn {
			added.whole.AppendNull()
		} else if added.whole != added.items {
			added.whole.AppendAll(added.items)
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
			c.warn(j.table.files[0].Name() + " has none of the list's keys; check --join_on")
		}
		if j.Unpadded > 0 {
			c.warn(fmt.Sprintf("%s: %d rows were matched by keys that lack their leading zeros on one side", j.table.files[0].Name(), j.Unpadded))
		}
	}
	return further
}

// joinKey makes 7 match the 7.0 that pandas writes once a value is missing. An empty
// cell gives nil.
func joinKey(text []byte) []byte {
	if utf8.Valid(text) {
		text = bytes.TrimSpace(text)
	}
	if whole, ok := bytes.CutSuffix(text, []byte(".0")); ok && len(bytes.TrimLeft(whole, "-0123456789")) == 0 {
		text = whole
	}
	if len(text) == 0 {
		return nil
	}
	return text
}
