// Package where filters rows by a condition, written as for pandas' query or as in SQL.
//
// A condition is split into tokens, parsed into a tree, settled in one dialect, and
// compiled for the types of its columns. A null is neither true nor false, as in SQL.
package where

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

const (
	// maxBytes bounds a condition's text, and maxOperations the work on each row.
	maxBytes      = 1 << 20
	maxOperations = 10000
	// maxDepth bounds the brackets inside each other.
	maxDepth = 100

	adviceOnSize = "to keep rows by many values, write x in (1, 2, 3), or --join a table of them"
)

// A Condition is one or several, all of which a row must meet.
type Condition struct {
	// Columns are the names that it uses.
	Columns []string
	parts   []*tree
}

// Parse reads conditions, each in its own dialect. IsColumn tells whether the rows have
// a column, for a name in double quotes.
func Parse(isColumn func(name string) bool, texts ...string) (*Condition, error) {
	c := &Condition{}
	for _, text := range texts {
		if len(text) > maxBytes {
			return nil, fmt.Errorf("it is longer than %d MiB; %s", maxBytes>>20, adviceOnSize)
		}
		t, err := parse(text, maxOperations)
		if err != nil {
			return nil, err
		}
		if err := t.settle(isColumn); err != nil {
			return nil, err
		}
		c.add(t)
	}
	return c, nil
}

// Check finds the mistakes that do not depend on the columns.
func Check(text string) error {
	_, err := Parse(func(string) bool { return false }, text)
	if _, depends := errors.AsType[constantError](err); depends {
		return nil
	}
	return err
}

func (c *Condition) add(t *tree) {
	c.parts = append(c.parts, t)
	for _, leaf := range t.leaves {
		if leaf.kind == name && !slices.Contains(c.Columns, leaf.text) {
			c.Columns = append(c.Columns, leaf.text)
		}
	}
}

// A Filter is a condition, ready for rows. It is not safe for concurrent use.
type Filter struct {
	parts []term
	value func(column int) any // of the row that is being tested
	// A % that may be of either dialect is tried as SQL's. If that is in doubt, it is also tried as Python's.
	asPython, inDoubt bool
}

// Compile checks the condition, given the column.ValueType of each of its Columns.
func (c *Condition) Compile(types []arrow.DataType) (*Filter, error) {
	f := &Filter{}
	for _, t := range c.parts {
		compiler := compiler{filter: f, dialect: t.dialect, names: c.Columns, types: types}
		whole, err := compiler.compile(&node{operation: "is true", args: []*node{t.root}, at: t.root.at})
		if err != nil {
			return nil, err
		}
		f.parts = append(f.parts, whole)
	}
	return f, nil
}

var errRemainder = errors.New("% of a negative number is another in SQL than in pandas; " +
	"write mod(x, 10) for SQL's, in which -7 gives -7, or x.mod(10) for pandas', in which it gives 3")

// Keeps reports whether the condition is true of a row. Value gives the row's value of
// each of the Columns, as column.Builder.Value does, whenever that is needed.
func (f *Filter) Keeps(value func(column int) any) (bool, error) {
	f.value = value
	f.asPython = false
	f.inDoubt = false
	keeps := f.holds()
	f.asPython = true
	if f.inDoubt && f.holds() != keeps {
		return false, errRemainder
	}
	return keeps, nil
}

func (f *Filter) holds() bool {
	for _, part := range f.parts {
		if part.value() != true {
			return false
		}
	}
	return true
}
