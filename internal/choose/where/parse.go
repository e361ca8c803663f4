package where

import (
	"slices"
	"strconv"
	"strings"
)

// A node is an operation on others, or else a leaf: a column, a number, a text, true, false or null.
type node struct {
	operation string
	args      []*node
	switches  map[string]bool // of a pandas method, such as case=False
	at        string          // the condition from here on
	size      int             // the operations that a row takes

	token
}

// A tree is one condition.
type tree struct {
	root    *node
	leaves  []*node
	dialect dialect
}

// A parser reads a condition by recursive descent.
type parser struct {
	scanner
	leaves  []*node
	depth   int
	maxSize int
}

func parse(condition string, maxSize int) (*tree, error) {
	tokens, err := split(condition)
	if err != nil {
		return nil, err
	}
	p := &parser{scanner: scanner{tokens: tokens}, maxSize: maxSize}
	root := p.either()
	if p.peek(0).kind != end {
		p.unexpected("an operator")
	}
	return &tree{root: root, leaves: p.leaves, dialect: p.shown}, p.err
}

func (p *parser) apply(operation string, args ...*node) *node {
	const itemsPerOperation = 100 // a list's constants are searched, not compared in turn
	n := &node{operation: operation, args: args, size: 1 + len(args)/itemsPerOperation}
	for _, arg := range slices.Backward(args) {
		n.size += arg.size
		n.at = arg.at
	}
	if n.size > p.maxSize {
		p.fail("it has more than %d operations; %s", p.maxSize, adviceOnSize)
	}
	return n
}

func (p *parser) leaf(t token) *node {
	n := &node{token: t, at: t.rest}
	p.leaves = append(p.leaves, n)
	return n
}

func (p *parser) notIf(negated bool, n *node) *node {
	if negated {
		return p.apply("not", n)
	}
	return n
}

func (p *parser) either() *node {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.fail("it has more than %d brackets inside each other", maxDepth)
	}
	n := p.both()
	for p.accept("or", "|", "||") {
		n = p.apply("or", n, p.both())
	}
	return n
}

func (p *parser) both() *node {
	n := p.negation()
	for p.accept("and", "&", "&&") {
		n = p.apply("and", n, p.negation())
	}
	return n
}

func (p *parser) negation() *node {
	negated := false
	for p.accept("not", "~", "!") {
		negated = !negated
	}
	return p.notIf(negated, p.test())
}

var comparisons = []string{"=", "==", "!=", "<>", "<", "<=", ">", ">="}

func (p *parser) test() *node {
	left := p.sum()
	switch {
	case p.sees(0, comparisons...):
		return p.chain(left)
	case p.accept("is"):
		negated := p.accept("not")
		return p.notIf(negated, p.is(left))
	case p.accept("not"):
		return p.apply("not", p.wordTest(left))
	case p.sees(0, "in", "between", "like", "ilike", "matches", "regexp", "rlike", "~", "contains"):
		return p.wordTest(left)
	}
	return left
}

// chain reads comparisons as Python does: 1 < x < 5.
func (p *parser) chain(left *node) *node {
	operator := p.operator()
	right := p.sum()
	n := p.apply(operator, left, right)
	for p.sees(0, comparisons...) {
		p.shown |= pandas
		left = right
		operator = p.operator()
		right = p.sum()
		n = p.apply("and", n, p.apply(operator, left, right))
	}
	return n
}

func (p *parser) is(left *node) *node {
	switch {
	case p.accept("null", "none", "nan"):
		return p.apply("isnull", left)
	case p.accept("false"):
		return p.apply("is true", p.apply("not", left))
	case !p.accept("true"):
		p.unexpected("null")
	}
	return p.apply("is true", left)
}

func (p *parser) wordTest(left *node) *node {
	switch {
	case p.accept("in"):
		if p.sees(0, "(", "[") {
			return p.among(left)
		}
		return p.apply("contains", p.sum(), left)
	case p.accept("between"):
		low := p.sum()
		p.expect("and")
		return p.between(left, low, p.sum())
	case p.sees(0, "like", "ilike"):
		operator := p.operator()
		args := []*node{left, p.sum()}
		if p.accept("escape") {
			args = append(args, p.sum())
		}
		return p.apply(operator, args...)
	case p.accept("matches", "regexp", "rlike"):
		return p.apply("regexp_matches", left, p.sum())
	case !p.sees(0, "contains", "~"):
		p.unexpected("in, between or like")
	}
	operator := p.take().text
	return p.apply(strings.ToLower(operator), left, p.sum())
}

func (p *parser) between(n, low, high *node) *node {
	return p.apply("and", p.apply(">=", n, low), p.apply("<=", n, high))
}

func (p *parser) among(n *node) *node {
	closing := "]"
	if p.take().text == "(" {
		closing = ")"
	}
	args := []*node{n}
	for p.err == nil && !p.accept(closing) {
		args = append(args, p.sum())
		if !p.sees(0, closing) {
			p.expect(",")
		}
	}
	return p.apply("in", args...)
}

func (p *parser) sum() *node {
	n := p.product()
	for p.sees(0, "+", "-") {
		operator := p.operator()
		n = p.apply(operator, n, p.product())
	}
	return n
}

func (p *parser) product() *node {
	n := p.signed()
	for p.sees(0, "*", "/", "%") {
		operator := p.operator()
		n = p.apply(operator, n, p.signed())
	}
	return n
}

func (p *parser) signed() *node {
	if !p.accept("-") {
		return p.methods(p.operand())
	}
	n := p.methods(p.operand())
	if n.kind == number && !strings.HasPrefix(n.text, "-") {
		n.text = "-" + n.text
		return n
	}
	return p.apply("negative", n)
}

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
		p.fail("there is no function %s that takes these arguments; docs/lists.md lists those that there are", strings.TrimPrefix(function, "."))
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
