package where

import (
	"fmt"
	"slices"
	"strings"
)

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
