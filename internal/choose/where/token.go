package where

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

type tokenKind int

const (
	end tokenKind = iota
	word
	name // of a column; before parsing, only one in backticks
	number
	text
	symbol
)

type token struct {
	kind  tokenKind
	text  string // without its quotes
	typed string // as it stands in the condition
	rest  string // of the condition, from this token on
}

type tokenPattern struct {
	kind  tokenKind
	start *regexp.Regexp
}

var (
	// A quote is doubled in SQL, and escaped in Python. In SQL a text may end in a backslash.
	escapingText = tokenPattern{text, regexp.MustCompile(`(?s)^[rReE]?(?:'(?:[^'\\]|''|\\.)*'|"(?:[^"\\]|""|\\.)*")`)}
	plainText    = tokenPattern{text, regexp.MustCompile(`^[rR]?(?:'(?:[^']|'')*'|"(?:[^"]|"")*")`)}

	otherPatterns = []tokenPattern{
		{name, regexp.MustCompile("^`[^`]+`")},
		{number, regexp.MustCompile(`^(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`)},
		{word, regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*`)},
		{symbol, regexp.MustCompile(`^(?:==|!=|<>|<=|>=|&&|\|\||[-+*/%<>=&|~!()\[\],.])`)},
	}
)

// split returns a condition's tokens, of which the last is the end. Where a backslash
// before a quote matters, only one reading closes every quote.
func split(condition string) ([]token, error) {
	tokens, err := splitBy(escapingText, condition)
	if err != nil {
		return splitBy(plainText, condition)
	}
	return tokens, nil
}

func splitBy(texts tokenPattern, condition string) ([]token, error) {
	patterns := append([]tokenPattern{texts}, otherPatterns...)
	var tokens []token
	for {
		condition = strings.TrimLeftFunc(condition, unicode.IsSpace)
		if condition == "" {
			return append(tokens, token{}), nil
		}
		next := firstToken(patterns, condition)
		if next.kind == end {
			return nil, fmt.Errorf("cannot read %.30q; close each quote, and put an odd column name in backticks", condition)
		}
		condition = condition[len(next.typed):]
		next.text = next.unquoted()
		tokens = append(tokens, next)
	}
}

func firstToken(patterns []tokenPattern, condition string) token {
	for _, pattern := range patterns {
		if found := pattern.start.FindString(condition); found != "" {
			return token{kind: pattern.kind, typed: found, rest: condition}
		}
	}
	return token{}
}

// quoted divides a text as it was typed into the letter before it, its quote and what that encloses.
func (t token) quoted() (prefix, quote, inside string) {
	start := strings.IndexAny(t.typed, `'"`)
	return strings.ToLower(t.typed[:start]), t.typed[start : start+1], t.typed[start+1 : len(t.typed)-1]
}

// unquoted leaves each backslash in place, but for one that keeps a quote from ending the text.
func (t token) unquoted() string {
	switch t.kind {
	case name:
		return strings.Trim(t.typed, "`")
	case number:
		return strings.ReplaceAll(t.typed, "_", "")
	case text:
		_, quote, inside := t.quoted()
		if !strings.Contains(inside, quote) {
			return inside
		}
		return strings.NewReplacer(`\\`, `\\`, quote+quote, quote, `\`+quote, quote).Replace(inside)
	}
	return t.typed
}

// A scanner hands out tokens. After an error it sees only the end, so that the parser's
// methods need not return one.
type scanner struct {
	tokens []token
	err    error
	shown  dialect // by the words and symbols so far
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	s.tokens = []token{{}}
}

func (s *scanner) unexpected(wanted string) {
	if s.tokens[0].kind == end {
		s.fail("it ends where %s should come", wanted)
	}
	s.fail("%s should come at %.30q", wanted, s.tokens[0].rest)
}

func (s *scanner) take() token {
	next := s.tokens[0]
	if next.kind != end {
		s.tokens = s.tokens[1:]
	}
	return next
}

func (s *scanner) peek(ahead int) token { return s.tokens[min(ahead, len(s.tokens)-1)] }

// sees reports whether a token ahead is one of some symbols, or words in any case.
func (s *scanner) sees(ahead int, choices ...string) bool {
	t := s.peek(ahead)
	isPlain := t.kind == word || t.kind == symbol
	return isPlain && slices.Contains(choices, strings.ToLower(t.text))
}

// accept takes the next token if it is one of the choices.
func (s *scanner) accept(choices ...string) bool {
	seen := s.sees(0, choices...)
	if seen {
		s.operator()
	}
	return seen
}

// operator takes the next token as a part of the language, and returns it in lower case.
func (s *scanner) operator() string {
	next := s.take()
	s.shown |= dialectOf(next.text)
	return strings.ToLower(next.text)
}

func (s *scanner) expect(symbol string) {
	if !s.accept(symbol) {
		s.unexpected(symbol)
	}
}
