package where

import (
	"slices"
	"strconv"
	"strings"
)

func (p *parser) operand() *node {
	next := p.peek(0)
	switch {
	case next.kind == name, next.isDoubleQuoted() && p.seesField(1):
		return p.column()
	case next.kind == number || next.kind == text:
		return p.leaf(p.take())
	case p.sees(0, "true", "false", "null", "none"):
		next.text = p.operator()
		return p.leaf(next)
	case p.accept("("):
		n := p.either()
		p.expect(")")
		return n
	case p.sees(0, "date", "timestamp", "timestamptz") && p.peek(1).kind == text:
		p.take()
		p.shown |= sql
		return p.apply("timestamp", p.leaf(p.take()))
	case next.kind == word && p.sees(1, "("):
		return p.call(p.operator(), nil)
	case next.kind == word && !p.sees(0, "and", "or", "not", "in", "is"):
		return p.column()
	}
	p.unexpected("a column, a number or a text")
	return &node{}
}

// column reads a name, with the dots that lead into structs.
func (p *parser) column() *node {
	column := p.take()
	column.kind = name
	parts := []string{column.text}
	for p.seesField(0) {
		p.take()
		parts = append(parts, p.take().text)
	}
	column.text = strings.Join(parts, ".")
	n := p.leaf(column)
	n.size = 1
	return n
}

// seesField reports whether a dot ahead leads to a field, and not to a method.
func (p *parser) seesField(ahead int) bool {
	isTextMethod := p.sees(ahead+1, "str") && p.sees(ahead+2, ".")
	return p.sees(ahead, ".") && !p.sees(ahead+2, "(") && !isTextMethod
}

// methods reads pandas' calls, as in .str.len().
func (p *parser) methods(n *node) *node {
	for p.accept(".") {
		p.shown |= pandas
		if !p.accept("str") {
			n = p.call("."+strings.ToLower(p.take().text), []*node{n})
		}
	}
	return n
}

// call reads the arguments of a function, or of a method, whose name starts with a dot.
func (p *parser) call(function string, args []*node) *node {
	p.expect("(")
	if function == ".isin" && p.sees(0, "(", "[") {
		n := p.among(args[0])
		p.expect(")")
		return n
	}
	args, switches := p.arguments(args)
	if operations[function].build == nil {
		function = strings.TrimPrefix(function, ".")
	}
	switch {
	case function == "between" && len(args) == 3:
		return p.between(args[0], args[1], args[2])
	case slices.Contains([]string{"notna", "notnull"}, function) && len(args) == 1:
		return p.apply("not", p.apply("isnull", args[0]))
	case !operations[function].takes(len(args), switches):
		p.fail("there is no function %s that takes these arguments; docs/choosing.md lists those that there are", strings.TrimPrefix(function, "."))
	}
	n := p.apply(function, args...)
	n.switches = switches
	if forNull, given := switches["na"]; given {
		return p.apply("coalesce", n, p.leaf(token{kind: word, text: strconv.FormatBool(forNull)}))
	}
	return n
}

// arguments reads up to the closing bracket.
func (p *parser) arguments(args []*node) ([]*node, map[string]bool) {
	switches := map[string]bool{}
	for p.err == nil && !p.accept(")") {
		if p.sees(0, "case", "regex", "na") && p.sees(1, "=") && p.sees(2, "true", "false") {
			key := strings.ToLower(p.take().text)
			p.take()
			switches[key] = strings.EqualFold(p.take().text, "true")
		} else {
			args = append(args, p.either())
		}
		if !p.sees(0, ")") {
			p.expect(",")
		}
	}
	return args, switches
}
