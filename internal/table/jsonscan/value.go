// Package jsonscan finds the bounds of JSON values without decoding them.
//
// Unlike encoding/json it takes the NaN and Infinity that Python writes, leaves
// bytes that are not UTF-8 as they are, and keeps members in order.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds nesting. Real lists need three or four levels.
const maxDepth = 64

var (
	// ErrShort means that the data ends inside a value.
	ErrShort = errors.New("the JSON ends in the middle of a value")
	// ErrDeep means that a value is nested more than maxDepth levels.
	ErrDeep = fmt.Errorf("the JSON is nested more than %d levels deep", maxDepth)
)

func unexpected(c byte) error { return fmt.Errorf("unexpected %q in the JSON", c) }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// IsContainer reports whether text starts an array or an object.
func IsContainer(text []byte) bool { return len(text) > 0 && opens(text[0]) }

func opens(c byte) bool { return c == '[' || c == '{' }

// IsNull reports whether a well-formed value is null, or the NaN that pandas means it by.
func IsNull(value []byte) bool { return value[0] == 'n' || value[0] == 'N' }

func skipSpace(data []byte, at int) int {
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	return at
}

// Check returns an error unless data is one value, with no space around it.
func Check(data []byte) error {
	end, err := End(data)
	if err == nil && end < len(data) {
		return unexpected(data[min(skipSpace(data, end), len(data)-1)])
	}
	return err
}

// End returns where the value that starts data ends, or where it goes wrong.
func End(data []byte) (int, error) { return skipValue(data, 0, 0) }

func skipValue(data []byte, at, depth int) (int, error) {
	if at == len(data) {
		return at, ErrShort
	}
	switch data[at] {
	case '"':
		return skipString(data, at)
	case '[', '{':
		return skipContainer(data, at, depth+1)
	}
	end := at
	for end < len(data) && !isSpace(data[end]) && data[end] != ',' && data[end] != ']' && data[end] != '}' {
		end++
	}
	switch word := data[at:end]; string(word) {
	case "null", "true", "false", "NaN", "Infinity", "-Infinity":
		return end, nil
	default:
		if IsNumber(word) {
			return end, nil
		}
	}
	// It may be the start of a good word, or of a number of any length.
	if end == len(data) {
		if end-at < 32 || IsNumber(append(bytes.Clone(data[at:]), '0')) {
			return at, ErrShort
		}
	}
	return at, unexpected(data[at])
}

// IsNumber reports whether text is a number as JSON writes them, so with no
// plus sign or leading zero.
func IsNumber(text []byte) bool {
	digits := func() int {
		n := 0
		for n < len(text) && text[n]-'0' <= 9 {
			n++
		}
		text = text[n:]
		return n
	}
	take := func(a, b byte) bool {
		found := len(text) > 0 && (text[0] == a || text[0] == b)
		if found {
			text = text[1:]
		}
		return found
	}
	take('-', '-')
	if !take('0', '0') && digits() == 0 {
		return false
	}
	if take('.', '.') && digits() == 0 {
		return false
	}
	if take('e', 'E') {
		take('+', '-')
		if digits() == 0 {
			return false
		}
	}
	return len(text) == 0
}

func skipString(data []byte, start int) (int, error) {
	for at := start + 1; ; at++ {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 {
			return start, ErrShort
		}
		at += n
		slashes := 0
		for data[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at + 1, nil
		}
	}
}

// expect skips space and then one of two bytes, which it returns.
func expect(data []byte, at int, a, b byte) (int, byte, error) {
	at = skipSpace(data, at)
	if at == len(data) {
		return at, 0, ErrShort
	}
	if data[at] != a && data[at] != b {
		return at, 0, unexpected(data[at])
	}
	return at + 1, data[at], nil
}

func closerOf(opener byte) byte { return opener + 2 } // for both [ and {

func skipContainer(data []byte, at, depth int) (end int, err error) {
	if depth > maxDepth {
		return at, ErrDeep
	}
	closer := closerOf(data[at])
	at++
	for next := byte(0); next != closer; {
		// A comma after the last item does no harm.
		at = skipSpace(data, at)
		if at < len(data) && data[at] == closer {
			return at + 1, nil
		}
		if closer == '}' {
			at, _, err = expect(data, at, '"', '"')
			if err != nil {
				return at, err
			}
			at, err = skipString(data, at-1)
			if err != nil {
				return at, err
			}
			at, _, err = expect(data, at, ':', ':')
			if err != nil {
				return at, err
			}
		}
		at, err = skipValue(data, skipSpace(data, at), depth)
		if err != nil {
			return at, err
		}
		at, next, err = expect(data, at, ',', closer)
		if err != nil {
			return at, err
		}
	}
	return at, nil
}

// Items yields the names and values of an object, or nil and the elements of an
// array. The container must have passed End. A name is valid until the next.
func Items(container []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for at := 0; container[at] != closerOf(container[0]); at = skipSpace(container, at) {
			at = skipSpace(container, at+1)
			if container[at] == closerOf(container[0]) {
				return
			}
			var name []byte
			if container[0] == '{' {
				end, _ := skipString(container, at)
				name, at = Unquote(container[at:end]), skipSpace(container, skipSpace(container, end)+1)
			}
			end, _ := skipValue(container, at, 0)
			if !yield(name, container[at:end]) {
				return
			}
			at = end
		}
	}
}

// Unquote returns the text of a string value, which may share its memory. Half
// a surrogate pair becomes U+FFFD, and an unknown escape stays as it is.
func Unquote(quoted []byte) []byte {
	rest := quoted[1 : len(quoted)-1]
	var text []byte
	for {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 && text == nil {
			return rest
		} else if at < 0 {
			return append(text, rest...)
		} else if text == nil {
			text = make([]byte, 0, len(rest))
		}
		text, rest = append(text, rest[:at]...), rest[at:]
		if r, ok := codeUnit(rest); ok {
			rest = rest[6:]
			if low, ok := codeUnit(rest); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, rest = utf16.DecodeRune(r, low), rest[6:]
			}
			text = utf8.AppendRune(text, r)
		} else if i := bytes.IndexByte([]byte(`"\/bfnrt`), rest[1]); i >= 0 {
			text, rest = append(text, "\"\\/\b\f\n\r\t"[i]), rest[2:]
		} else {
			text, rest = append(text, rest[:2]...), rest[2:]
		}
	}
}

// codeUnit reads a \uXXXX escape at the start of text.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}
