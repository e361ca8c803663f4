package where

import (
	"errors"
	"slices"
	"strings"
)

// ordered converts the arguments to the type in which they are compared. Text lists and their
// datasets hold times as text, so that counts as a time beside a text that holds one.
func (c call) ordered() ([]term, error) {
	typ, err := c.common(c.args...)
	switch {
	case err != nil:
		return nil, err
	case typ == lists:
		return nil, errors.New("lists cannot be compared; write 'a' in x, or len(x)")
	case c.dialect != firstEdition && slices.ContainsFunc(c.args, term.holdsTime):
		typ = times
	}
	return convertAll(c.args, typ)
}

// comparison is true where compare gives one of some orders.
func comparison(orders ...int) func(call) (term, error) {
	return func(c call) (term, error) {
		sides, err := c.ordered()
		if err != nil {
			return term{}, err
		}
		return inOrder(sides, orders...), nil
	}
}

// inOrder takes two sides of one type.
func inOrder(sides []term, orders ...int) term {
	return binary(sides[0], sides[1], truths, func(a, b any) any { return slices.Contains(orders, compare(a, b)) })
}

// extreme makes least or greatest, which skip nulls.
func extreme(order int) func(call) (term, error) {
	return func(c call) (term, error) {
		choices, err := c.ordered()
		if err != nil {
			return term{}, err
		}
		return derive(choices[0].typ, func() any {
			var best any
			for _, choice := range choices {
				value := choice.value()
				if value == nil {
					continue
				}
				if best == nil || compare(value, best) == order {
					best = value
				}
			}
			return best
		}, choices...), nil
	}
}

// among looks for its first argument among the others. Constants are sorted and searched.
func among(c call) (term, error) {
	sought, update := hold(c.args[0])
	tests := []term{unary(sought, truths, func(any) any { return false })}
	constants := map[valueType][]any{}
	for _, item := range c.args[1:] {
		sides, err := c.with(sought, item).ordered()
		if err != nil {
			return term{}, err
		}
		if item.constant != nil {
			constants[sides[1].typ] = append(constants[sides[1].typ], sides[1].constant)
		} else {
			tests = append(tests, inOrder(sides, 0))
		}
	}
	for typ, items := range constants {
		slices.SortFunc(items, compare)
		tests = append(tests, unary(convert(sought, typ), truths, func(value any) any {
			_, found := slices.BinarySearchFunc(items, value, compare)
			return found
		}))
	}
	return decide(true, tests...).after(update), nil
}

// contains looks for an item in a list, or for a piece of a text.
func contains(c call) (term, error) {
	list := c.args[0]
	if list.typ != lists {
		return textTest(strings.Contains)(c)
	}
	sought, update := hold(c.args[1])
	var current any
	item := derive(list.itemType, func() any { return current }, list)
	equal, err := comparison(0)(c.with(item, sought))
	return binary(list, sought, truths, func(items, _ any) any {
		for _, current = range items.([]any) {
			if equal.value() == true {
				return true
			}
		}
		return false
	}).after(update), err
}
