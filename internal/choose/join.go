package choose

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// maxCollected bounds the table's rows of one key, which are held together.
const maxCollected = 16 << 20

// padded marks the number of a row whose key has leading zeros. So a group's records sort
// as: a note of each such form, the rows without zeros, and those with them.
const padded = 1 << 63

// JoinOptions shapes a Join.
type JoinOptions struct {
	// KeepAll passes a row that the table lacks on, with nothing appended.
	KeepAll bool
	// Collect appends all the table's rows of a key, in its order, and not just the first.
	Collect bool
	// Unpad lets a number that has lost its leading zeros match the one that has them,
	// unless either side writes that number in two ways.
	Unpad bool
}

// A Join appends to each row the table's row that has its key. The rows stay in the
// order that they came.
type Join struct {
	keyed
	options   JoinOptions
	table     *sorter.Sorter
	tableRows uint64
	value     []byte

	// After Finish, Matched counts the rows that the table has, Unpadded those of them that
	// needed Unpad, and Further the table's rows that were left out for an earlier one.
	Matched, Unpadded, Further int64
}

// NewJoin returns an empty Join.
func NewJoin(ctx context.Context, space *sorter.Space, options JoinOptions, next Sink) *Join {
	return &Join{keyed: newKeyed(ctx, space, next), options: options, table: space.New(ctx)}
}

// unpad takes the leading zeros off a key that is a number.
func (j *Join) unpad(key []byte) (bare []byte, zeros byte) {
	isOther := func(r rune) bool { return r < '0' || r > '9' }
	if !j.options.Unpad || len(key) >= firstNumber || bytes.ContainsFunc(key, isOther) {
		return key, 0
	}
	bare = bytes.TrimLeft(key, "0")
	if len(bare) == 0 {
		bare = key[len(key)-1:]
	}
	return bare, byte(len(key) - len(bare))
}

// Add takes a row. An empty key matches nothing.
func (j *Join) Add(key, row []byte) error {
	number, err := j.hold(row)
	if err != nil || len(key) == 0 {
		return err
	}
	bare, zeros := j.unpad(key)
	if zeros > 0 {
		number |= padded
		if err := j.keys.Add(byKey(bare, uint64(zeros)), nil); err != nil {
			return err
		}
	}
	return j.keys.Add(byKey(bare, number), []byte{zeros})
}

// AddToTable takes a row of the table.
func (j *Join) AddToTable(key, row []byte) error {
	if len(key) == 0 {
		return nil
	}
	bare, zeros := j.unpad(key)
	j.tableRows++
	j.value = append(append(j.value[:0], zeros), row...)
	return j.table.Add(byKey(bare, j.tableRows), j.value)
}

// Finish passes the rows on.
func (j *Join) Finish() error {
	if err := j.markMatches(); err != nil {
		return err
	}
	return j.eachRow(func(row, match []byte, matched bool) error {
		switch {
		case matched:
			j.value = append(append(j.value[:0], row...), match...)
			return j.pass(j.value)
		case j.options.KeepAll:
			return j.pass(row)
		}
		return nil
	})
}

func (j *Join) markMatches() error {
	keys, table := j.keys.Sorted(), j.table.Sorted()
	more := table.Next()
	var g group
	for keys.Next() {
		if !sameKey(keys.Key, g.last) {
			g = group{inTable: g.inTable[:0]}
		}
		groupEnd := sorter.Key{keys.Key[0], keys.Key[1], math.MaxUint64}
		for more && table.Key.Compare(groupEnd) < 0 {
			if sameKey(table.Key, keys.Key) && !g.add(table.Value, j.options.Collect) {
				return fmt.Errorf("--join_collect: the table's rows of one key take more than the limit of %d MiB; check --join_on, or save fewer of its columns", maxCollected>>20)
			}
			more = table.Next()
		}
		if err := j.markIn(&g, keys); err != nil {
			return err
		}
		g.last = keys.Key
	}
	if err := closeAfter(keys, j.keys); err != nil {
		return err
	}
	return closeAfter(table, j.table)
}

// markIn takes the next of the list's records of a group.
func (j *Join) markIn(g *group, record *sorter.Reader) error {
	if record.Key[2] < firstNumber { // a note
		if record.Key != g.last {
			g.inList++
		}
		return nil
	}
	zeros := record.Value[0]
	if zeros == 0 && !g.hasBare {
		g.hasBare = true
		g.inList++
	}
	match := g.match(zeros)
	if match == nil {
		return nil
	}
	j.Matched++
	if match.zeros != zeros {
		j.Unpadded++
	}
	j.Further += match.further
	match.further = 0
	return j.mark(record.Key[2]&^padded, match.rows)
}

// A group is the keys that are equal but for leading zeros.
type group struct {
	last    sorter.Key // of the list's records
	inList  int        // how many forms of it
	hasBare bool       // is among them
	inTable []variant
	size    int
}

// A variant is the table's rows of one of those keys.
type variant struct {
	zeros   byte
	rows    []byte
	further int64
}

func (g *group) find(zeros byte) *variant {
	at := slices.IndexFunc(g.inTable, func(s variant) bool { return s.zeros == zeros })
	if at < 0 {
		return nil
	}
	return &g.inTable[at]
}

// add takes a record of the table, and reports whether there was room.
func (g *group) add(record []byte, collect bool) bool {
	zeros, row := record[0], record[1:]
	switch s := g.find(zeros); {
	case s == nil:
		g.inTable = append(g.inTable, variant{zeros: zeros, rows: slices.Clone(row)})
	case collect:
		s.rows = append(s.rows, row...)
		g.size += len(row)
	default:
		s.further++
	}
	return g.size <= maxCollected
}

func (g *group) match(zeros byte) *variant {
	isUnambiguous := g.inList == 1 && len(g.inTable) == 1
	if isUnambiguous && min(zeros, g.inTable[0].zeros) == 0 {
		return &g.inTable[0]
	}
	return g.find(zeros)
}
