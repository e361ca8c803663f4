package where

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

func length(c call) (term, error) {
	t := c.args[0]
	if t.typ == lists {
		return unary(t, exacts, func(list any) any { return len(list.([]any)) }), nil
	}
	return unary(t, exacts, func(text any) any { return utf8.RuneCountInString(text.(string)) }), c.need(texts)
}

func rewrite(change func(string) string) func(call) (term, error) {
	return func(c call) (term, error) {
		return unary(c.args[0], texts, func(text any) any { return change(text.(string)) }), c.need(texts)
	}
}

// trimBlanks leaves tabs and line ends, as SQL does.
func trimBlanks(text string) string {
	return strings.TrimFunc(text, func(letter rune) bool { return unicode.Is(unicode.Zs, letter) })
}

func textTest(holds func(text, part string) bool) func(call) (term, error) {
	return func(c call) (term, error) {
		return binary(c.args[0], c.args[1], truths, func(text, part any) any { return holds(text.(string), part.(string)) }), c.need(texts)
	}
}

var errNoPattern = errors.New("a pattern must be a text in quotes")

// search looks for a regular expression, which first takes the place of %s in form.
func (c call) search(form string) (term, error) {
	pattern, ok := c.args[1].constant.(string)
	if !ok {
		return term{}, errNoPattern
	}
	if regex, given := c.switches["regex"]; given && !regex {
		pattern = regexp.QuoteMeta(pattern)
	}
	if keepCase, given := c.switches["case"]; given && !keepCase {
		form = "(?i)" + form
	}
	compiled, err := regexp.Compile(fmt.Sprintf(form, pattern))
	if err != nil {
		return term{}, err
	}
	matches := compiled.MatchString
	parsed, _ := syntax.Parse(compiled.String(), syntax.Perl) // it has compiled
	if parsed.Op == syntax.OpLiteral && parsed.Flags&syntax.FoldCase == 0 {
		literal := string(parsed.Rune)
		matches = func(text string) bool { return strings.Contains(text, literal) }
	}
	return unary(c.args[0], truths, func(text any) any { return matches(text.(string)) }), c.need(texts)
}

func tilde(call) (term, error) {
	return term{}, errors.New("~ matches a whole text in DuckDB and any part of it in PostgreSQL; " +
		"write regexp_full_match(x, 'pattern') for the first, or regexp_matches(x, 'pattern') for the second")
}

var backslashedWildcard = regexp.MustCompile(`\\[%_\\]`)

// like takes a text, a pattern and perhaps the character that escapes a wildcard.
func like(flags string) func(call) (term, error) {
	return func(c call) (term, error) {
		pattern, ok := c.args[1].constant.(string)
		if !ok {
			return term{}, errNoPattern
		}
		var wildcards []string
		if len(c.args) > 2 {
			escape, ok := c.args[2].constant.(string)
			if !ok || utf8.RuneCountInString(escape) > 1 {
				return term{}, errors.New("escape takes one character in quotes")
			}
			wildcards = escapedWildcards(regexp.QuoteMeta(escape))
		} else if backslashedWildcard.MatchString(pattern) {
			return term{}, errors.New(`a backslash before %, _ or another escapes it in PostgreSQL and is itself in DuckDB; ` +
				`after the pattern, write escape '\' for the first, or escape '' for the second`)
		}
		pattern = strings.NewReplacer(append(wildcards, "%", ".*", "_", ".")...).Replace(regexp.QuoteMeta(pattern))
		// A search is far quicker than a match of the whole text.
		pattern = "^" + pattern + "$"
		pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "^.*"), ".*$")
		return c.with(c.args[0], constant(texts, pattern)).search(flags + "%s")
	}
}

// escapedWildcards returns pairs for a strings.Replacer.
func escapedWildcards(escape string) []string {
	if escape == "" {
		return nil
	}
	return []string{escape + "%", "%", escape + "_", "_", escape + escape, escape}
}
