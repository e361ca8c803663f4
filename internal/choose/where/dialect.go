package where

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A dialect is what a condition shows of the language that it was written in. It
// settles double quotes, backslashes and % of a negative number. A condition that shows
// neither or both is refused where they would differ.
type dialect int

const (
	sql dialect = 1 << iota
	pandas
	firstEdition // see first.go
)

// onlySQL has what pandas does not read, and what a Python programmer would not write.
var onlySQL = strings.Fields(`= <> null true false like ilike between matches regexp rlike
	length char_length lower upper trim least greatest coalesce ifnull mod starts_with ends_with
	regexp_matches regexp_like regexp_full_match`)

// dialectOf returns the dialect that a word or a symbol shows, if any.
func dialectOf(typed string) dialect {
	lower := strings.ToLower(typed)
	switch {
	case slices.Contains([]string{"&", "|", "~", "None"}, typed):
		return pandas
	case typed == "True" || typed == "False":
		return 0
	case slices.Contains(onlySQL, lower), slices.Contains([]string{"AND", "OR", "NOT", "IN"}, typed):
		return sql
	}
	return 0
}

// settle gives each leaf its meaning.
func (t *tree) settle(isColumn func(string) bool) error {
	if err := t.settleQuotes(isColumn); err != nil {
		return err
	}
	for _, leaf := range t.leaves {
		if leaf.isNull() {
			return fmt.Errorf("no value equals or differs from %s; write x is null, or x is not null", leaf.typed)
		}
		if leaf.kind != text {
			continue
		}
		if err := t.settleBackslashes(leaf); err != nil {
			return err
		}
	}
	return nil
}

func (t token) isNull() bool {
	return t.kind == word && slices.Contains([]string{"null", "none"}, t.text)
}

func (t token) isDoubleQuoted() bool { return t.kind == text && t.typed[0] == '"' }

// settleQuotes decides whether double quotes enclose texts or names. They do the same throughout.
func (t *tree) settleQuotes(isColumn func(string) bool) error {
	quoted := slices.DeleteFunc(slices.Clone(t.leaves), func(leaf *node) bool { return !leaf.isDoubleQuoted() })
	asTexts := t.checkColumns()
	isNoColumn := func(leaf *node) bool { return !isColumn(leaf.text) }
	switch {
	case len(quoted) == 0 || slices.ContainsFunc(quoted, isNoColumn):
		return asTexts
	case asTexts == nil && t.dialect == pandas:
		return nil
	case asTexts == nil && t.dialect != sql:
		return fmt.Errorf("%s is a column in SQL and a text in pandas; write `%s` for the column, or '%s' for the text",
			quoted[0].typed, quoted[0].text, strings.ReplaceAll(quoted[0].text, "'", "''"))
	}
	for _, leaf := range quoted {
		leaf.kind = name
	}
	return t.checkColumns()
}

// A constantError is about a test that would be the same for every row.
type constantError struct{ at string }

func (e constantError) Error() string {
	return fmt.Sprintf("the test at %.30q names no column; put a column's name in backticks, and a text in single quotes", e.at)
}

func (t *tree) checkColumns() error {
	named, err := t.root.namesColumn()
	if err == nil && !named {
		return constantError{t.root.at}
	}
	return err
}

func (n *node) namesColumn() (bool, error) {
	named := n.kind == name
	for _, arg := range n.args {
		inArg, err := arg.namesColumn()
		if err != nil {
			return false, err
		}
		named = named || inArg
	}
	if !named && operations[n.operation].isTest {
		return false, constantError{n.at}
	}
	return named, nil
}

func (t *tree) settleBackslashes(leaf *node) error {
	prefix, quote, inside := leaf.quoted()
	escaped := unescape(inside, quote)
	switch {
	case prefix == "r" || escaped == leaf.text:
		return nil
	case prefix == "" && t.dialect == sql:
		return nil
	case prefix == "" && t.dialect != pandas:
		return fmt.Errorf("a backslash in %.60s is itself in SQL and an escape in pandas; write r%.60[1]s for the first, or e%.60[1]s for the second", leaf.typed)
	case strings.Contains(escaped, "\b") && prefix == "":
		return errors.New(`in pandas '\b' is a backspace; for the edge of a word, write r'\b' or '\\b'`)
	}
	leaf.text = escaped
	return nil
}

// unescape reads a text as Python does, which keeps a backslash that starts no escape.
func unescape(inside, quote string) string {
	var unescaped strings.Builder
	for inside != "" {
		letter, _, rest, err := strconv.UnquoteChar(inside, 0)
		isQuote := strings.HasPrefix(inside, `\'`) || strings.HasPrefix(inside, `\"`) || strings.HasPrefix(inside, quote+quote)
		if isQuote {
			letter, rest = rune(inside[1]), inside[2:]
		} else if err != nil {
			letter, rest = '\\', inside[1:]
		}
		unescaped.WriteRune(letter)
		inside = rest
	}
	return unescaped.String()
}
