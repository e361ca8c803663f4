package where

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// ParseFirstEdition reads the condition of a plan of manifest.FirstEdition, which must
// keep the rows that it was begun with. There, double quotes enclose text, a backslash
// is itself, times compare as text, % is SQL's and whole numbers wrap around.
func ParseFirstEdition(text string) (*Condition, error) {
	t, err := parse(text, math.MaxInt)
	if err != nil {
		return nil, err
	}
	t.dialect = firstEdition
	c := &Condition{}
	c.add(t)
	return c, nil
}

// runAsFirstEdition also has that edition's operators, and its rules for nulls and floats.
func (c call) runAsFirstEdition(operation string) (term, error) {
	if !slices.Contains([]string{"and", "or", "not", "is true"}, operation) {
		c.args = c.firstEditionArgs(operation)
	}
	known := slices.DeleteFunc(slices.Clone(c.args), term.isNull)
	if len(known) < len(c.args) {
		return c.with(known...).compareWithNull(operation)
	}
	switch operation {
	case "~":
		operation = "regexp_matches"
	case "trim":
		operation = "strip"
	case "like", "ilike":
		pattern, _ := c.args[1].constant.(string)
		pattern = strings.NewReplacer(`\%`, "\x00%", `\_`, "\x00_").Replace(pattern)
		c = c.with(c.args[0], constant(texts, pattern), constant(texts, "\x00"))
	}
	t, err := c.run(operation)
	if err != nil {
		return term{}, err
	}
	switch operation {
	case "is true":
		t.columns = nil
	case "isnull", "isna":
		columns := t.columns
		t = derive(truths, func() any { return c.hasNull(columns) })
	case "=", "==", "!=", "<>", "<", "<=", ">", ">=": // 0/0 is no null, and equals nothing
		t, err = coalesce(c.with(t, constant(truths, operation == "!=" || operation == "<>")))
		t = c.nullWithItsColumns(t)
	case "coalesce", "ifnull", "fillna":
		t.columns = c.args[1].columns
		t = c.nullWithItsColumns(t)
	case "least", "min", "greatest", "max":
		t = c.nullWithItsColumns(t)
	}
	return t, err
}

// firstEditionArgs makes times text, and floats float64 unless a float32 is compared with constants.
func (c call) firstEditionArgs(operation string) []term {
	variables := slices.DeleteFunc(slices.Clone(c.args), func(t term) bool { return t.constant != nil })
	keepsFloat32 := len(variables) == 1 && slices.Contains(append(comparisons, "in"), operation)
	var args []term
	for _, arg := range c.args {
		isKept := arg.typ == float32s && keepsFloat32
		if !isKept && arg.typ != exacts {
			arg.typ = arg.typ.family()
		}
		if arg.itemType != exacts {
			arg.itemType = arg.itemType.family()
		}
		args = append(args, c.nullWithItsColumns(arg))
	}
	return args
}

func (c call) hasNull(columns []int) bool {
	return slices.ContainsFunc(columns, func(at int) bool { return c.filter.value(at) == nil })
}

func (c call) nullWithItsColumns(t term) term {
	value, columns := t.value, t.columns
	t.value = func() any {
		if c.hasNull(columns) {
			return nil
		}
		return value()
	}
	return t
}

func (t term) isNull() bool { return t.typ == nulls }

// compareWithNull makes x == null, x != null or x in (1, null), of the other arguments.
func (c call) compareWithNull(operation string) (term, error) {
	if len(c.args) == 0 || !slices.Contains([]string{"=", "==", "!=", "<>", "in"}, operation) {
		return term{}, errors.New("null cannot stand here")
	}
	missing, _ := c.with(c.args[0]).runAsFirstEdition("isnull")
	switch operation {
	case "!=", "<>":
		return not(c.with(missing))
	case "in":
		found, err := c.runAsFirstEdition(operation)
		return decide(true, missing, found), err
	}
	return missing, nil
}
