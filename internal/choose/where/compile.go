package where

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A term is a part of a condition, ready to be evaluated on the filter's row.
type term struct {
	value    func() any
	typ      valueType
	itemType valueType // of a list
	columns  []int     // that it reads, sorted
	constant any       // its value, if that is written out
}

func constant(typ valueType, value any) term {
	return term{typ: typ, constant: value, value: func() any { return value }}
}

// derive makes a term of others.
func derive(typ valueType, value func() any, parts ...term) term {
	var columns []int
	for _, part := range parts {
		columns = append(columns, part.columns...)
	}
	slices.Sort(columns)
	return term{typ: typ, value: value, columns: slices.Compact(columns)}
}

// unary and binary are null where a part is.
func unary(t term, typ valueType, compute func(any) any) term {
	return derive(typ, func() any {
		value := t.value()
		if value == nil {
			return nil
		}
		return compute(value)
	}, t)
}

func binary(a, b term, typ valueType, compute func(a, b any) any) term {
	return derive(typ, func() any {
		left, right := a.value(), b.value()
		if left == nil || right == nil {
			return nil
		}
		return compute(left, right)
	}, a, b)
}

// hold returns a term for the value that t had when update was last called, so that
// it can be used many times and evaluated once.
func hold(t term) (held term, update func()) {
	var current any
	held = t
	held.value = func() any { return current }
	return held, func() { current = t.value() }
}

// after evaluates t after some updates.
func (t term) after(updates ...func()) term {
	value := t.value
	t.value = func() any {
		for _, update := range updates {
			update()
		}
		return value()
	}
	return t
}

// A compiler makes the terms of one tree.
type compiler struct {
	filter  *Filter
	dialect dialect
	names   []string
	types   []arrow.DataType
}

func (c *compiler) compile(n *node) (term, error) {
	if n.operation == "" {
		return c.leaf(n.token)
	}
	call := call{compiler: c, switches: n.switches}
	for _, arg := range n.args {
		t, err := c.compile(arg)
		if err != nil {
			return term{}, err
		}
		call.args = append(call.args, t)
	}
	run := call.run
	if c.dialect == firstEdition {
		run = call.runAsFirstEdition
	}
	t, err := run(n.operation)
	if err != nil {
		return term{}, fmt.Errorf("at %.30q%s: %w", n.at, c.describe(call.args), err)
	}
	return t, nil
}

// describe says what the first few columns of some terms hold.
func (c *compiler) describe(terms []term) string {
	columns := derive(truths, nil, terms...).columns
	var said string
	for _, at := range columns[:min(len(columns), 3)] {
		said += fmt.Sprintf(" and %q holds %s", c.names[at], typeOf(c.types[at]))
	}
	return strings.Replace(said, " and", ", where", 1)
}

func (c *compiler) leaf(t token) (term, error) {
	switch {
	case t.kind == name:
		return c.column(slices.Index(c.names, t.text)), nil
	case t.kind == text:
		return constant(texts, t.text), nil
	case t.kind == number:
		return c.number(t.text)
	case t.isNull():
		return constant(nulls, nil), nil
	}
	return constant(truths, t.text == "true"), nil
}

func (c *compiler) column(at int) term {
	filter := c.filter
	t := term{typ: typeOf(c.types[at]), columns: []int{at}, value: func() any { return filter.value(at) }}
	if list, ok := c.types[at].(*arrow.ListType); ok {
		t.itemType = typeOf(list.Elem())
	}
	return t
}

// number reads 0.1 as exactly a tenth, as SQL does. In Python it is a float.
func (c *compiler) number(digits string) (term, error) {
	const mostDigits = 40 // room for 128 bits
	rough, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return term{}, fmt.Errorf("the number %.30s is too large", digits)
	}
	floatMarks := "eE"
	if c.dialect == pandas || c.dialect == firstEdition {
		floatMarks += "."
	}
	if strings.ContainsAny(digits, floatMarks) || len(digits) > mostDigits {
		return constant(float64s, rough), nil
	}
	exact, _ := new(big.Rat).SetString(digits) // ParseFloat took it
	return constant(exacts, column.Exact(exact)), nil
}
