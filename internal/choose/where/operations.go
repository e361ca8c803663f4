package where

import (
	"fmt"
	"math"
	"strings"
)

// An operation is an operator, a function, or a method that differs from the function of its name.
type operation struct {
	least, most int  // arguments
	isTest      bool // it gives true or false
	isSearch    bool // it takes the switches case and regex
	build       func(call) (term, error)
}

func function(args int, build func(call) (term, error)) operation {
	return operation{least: args, most: args, build: build}
}

func variadic(build func(call) (term, error)) operation {
	return operation{least: 2, most: math.MaxInt, build: build}
}

func test(args int, build func(call) (term, error)) operation {
	return operation{least: args, most: args, isTest: true, build: build}
}

func search(form string) operation {
	return operation{least: 2, most: 2, isTest: true, isSearch: true, build: func(c call) (term, error) { return c.search(form) }}
}

// operations has each under all of its names.
var operations = byEachName(map[string]operation{
	"and":                    test(2, logic(false)),
	"or":                     test(2, logic(true)),
	"not":                    test(1, not),
	"is true":                test(1, isTrue),
	"isnull,isna":            test(1, isNull),
	"coalesce,ifnull,fillna": variadic(coalesce),

	"==,=":         test(2, comparison(0)),
	"!=,<>":        test(2, comparison(-1, +1)),
	"<":            test(2, comparison(-1)),
	"<=":           test(2, comparison(-1, 0)),
	">":            test(2, comparison(+1)),
	">=":           test(2, comparison(+1, 0)),
	"in":           test(2, among),
	"contains":     test(2, contains),
	"least,min":    variadic(extreme(-1)),
	"greatest,max": variadic(extreme(+1)),
	"timestamp":    function(1, timestamp),

	"+":        function(2, sum.build),
	"-":        function(2, difference.build),
	"*":        function(2, product.build),
	"/":        function(2, quotient.build),
	"%":        function(2, remainder),
	"mod":      function(2, sqlRemainder.build),
	".mod":     function(2, pythonRemainder.build),
	"negative": function(1, negative),
	"abs":      function(1, absolute),

	"len,length,char_length": function(1, length),
	"lower":                  function(1, rewrite(strings.ToLower)),
	"upper":                  function(1, rewrite(strings.ToUpper)),
	"strip":                  function(1, rewrite(strings.TrimSpace)),
	"trim":                   function(1, rewrite(trimBlanks)),
	"startswith,starts_with": test(2, textTest(strings.HasPrefix)),
	"endswith,ends_with":     test(2, textTest(strings.HasSuffix)),

	"like":                                 test(2, like("(?s)")),
	"ilike":                                test(2, like("(?si)")),
	"~":                                    test(2, tilde),
	".contains,regexp_matches,regexp_like": search("%s"),
	".match":                               search("^(?:%s)"),
	".fullmatch,regexp_full_match":         search("^(?:%s)$"),
})

func byEachName(table map[string]operation) map[string]operation {
	byName := map[string]operation{}
	for names, o := range table {
		for name := range strings.SplitSeq(names, ",") {
			byName[name] = o
		}
	}
	return byName
}

func (o operation) takes(args int, switches map[string]bool) bool {
	for key := range switches {
		isForNulls := o.isTest && key == "na"
		if !o.isSearch && !isForNulls {
			return false
		}
	}
	return o.build != nil && args >= o.least && args <= o.most
}

// A call is an operation's arguments.
type call struct {
	*compiler
	args     []term
	switches map[string]bool
}

func (c call) run(operation string) (term, error) { return operations[operation].build(c) }

func (c call) with(args ...term) call {
	c.args = args
	return c
}

// need checks that every argument is of a family of types.
func (c call) need(family valueType) error {
	for _, arg := range c.args {
		if arg.typ.family() != family {
			return fmt.Errorf("there should be %s, not %s", family, arg.typ)
		}
	}
	return nil
}

// logic makes "and", which false decides, or "or", which true does.
func logic(deciding any) func(call) (term, error) {
	return func(c call) (term, error) { return decide(deciding, c.args...), c.need(truths) }
}

func decide(deciding any, parts ...term) term {
	otherwise := any(deciding != true)
	return derive(truths, func() any {
		result := otherwise
		for _, part := range parts {
			switch part.value() {
			case deciding:
				return deciding
			case nil:
				result = nil
			}
		}
		return result
	}, parts...)
}

func not(c call) (term, error) {
	return unary(c.args[0], truths, func(value any) any { return value != true }), c.need(truths)
}

func isTrue(c call) (term, error) {
	t := c.args[0]
	return derive(truths, func() any { return t.value() == true }, t), c.need(truths)
}

func isNull(c call) (term, error) {
	t := c.args[0]
	return derive(truths, func() any { return t.value() == nil }, t), nil
}

func coalesce(c call) (term, error) {
	typ, err := c.common(c.args...)
	if err != nil {
		return term{}, err
	}
	choices, err := convertAll(c.args, typ)
	if err != nil {
		return term{}, err
	}
	first := derive(choices[0].typ, func() any {
		for _, choice := range choices {
			if value := choice.value(); value != nil {
				return value
			}
		}
		return nil
	}, choices...)
	first.itemType = choices[0].itemType
	return first, nil
}
