package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// A walk hands each record of a JSON list to visit, and nil for a malformed one.
// It ends in an error or io.EOF.
type walk func(in io.Reader, flaw func(int, string), visit func(record []byte) error) error

// walkLines reads JSON Lines, where a bad line costs one row.
func walkLines(lineEnd byte) walk {
	return func(in io.Reader, flaw func(int, string), visit func([]byte) error) error {
		for l := newLines(in, lineEnd); ; l.drop(1) {
			line, err := l.peek(0)
			if err != nil {
				return err
			}
			line = bytes.TrimSuffix(bytes.TrimSpace(line), []byte(","))
			if len(line) == 0 {
				continue
			}
			switch err := jsonscan.Check(line); {
			case errors.Is(err, jsonscan.ErrShort) && l.cutShort(1):
				return fmt.Errorf("line %d: %w", l.number, errCutOff)
			case errors.Is(err, jsonscan.ErrDeep):
				return fmt.Errorf("line %d: %w; mend or remove the line", l.number, err)
			case err != nil:
				flaw(l.number, "it is malformed ("+err.Error()+") and is kept as a failed row")
				line = nil
			default:
				line = asRecord(line, func() int { return l.number }, flaw)
			}
			if err := visit(line); err != nil {
				return err
			}
		}
	}
}

// walkValues reads records that follow each other with only space between.
func walkValues(in io.Reader, flaw func(int, string), visit func([]byte) error) error {
	for s := jsonscan.NewStream(in, MaxLine); ; {
		value, err := s.Value()
		if err != nil {
			return located(s, err)
		}
		if err := visit(asRecord(value, s.Line, flaw)); err != nil {
			return err
		}
	}
}

// walkDocument reads the items of the top-level container, or of its member
// with some name. Documents may follow each other, as cat joins them. With
// indexed, a record that lies under a key gets that as its first member.
func walkDocument(member *string, indexed bool) walk {
	return func(in io.Reader, flaw func(int, string), visit func([]byte) error) error {
		for s := jsonscan.NewStream(in, MaxLine); ; {
			err := enter(s, member)
			for err == nil {
				var key string
				var value []byte
				key, value, err = item(s)
				if value == nil {
					break
				}
				if indexed && key != "" && value[0] == '{' {
					quoted, _ := json.Marshal(key) // a string cannot fail
					value = slices.Concat([]byte(`{"index":`), quoted, []byte(","), value[1:])
				}
				if err := visit(asRecord(value, s.Line, flaw)); err != nil {
					return err
				}
			}
			if err == nil && member != nil {
				err = s.Leave()
			}
			if err != nil {
				return located(s, err)
			}
		}
	}
}

// asRecord returns a value if it can be a row, and else reports it.
func asRecord(value []byte, line func() int, flaw func(int, string)) []byte {
	if value[0] == '{' || value[0] == '"' {
		return value
	}
	flaw(line(), "it is not a JSON object and is kept as a failed row")
	return nil
}

// enter steps into the top-level container, and on into one of its members.
func enter(s *jsonscan.Stream, member *string) error {
	err := s.Enter()
	for err == nil && member != nil {
		name, more, nextErr := s.Next()
		switch {
		case nextErr != nil:
			return nextErr
		case !more:
			return fmt.Errorf("this object has no member %q", *member)
		case name == *member:
			return s.Enter()
		}
		err = s.Skip()
	}
	return err
}

// item returns the next item of the current container, or nil at its end.
func item(s *jsonscan.Stream) (name string, value []byte, err error) {
	name, more, err := s.Next()
	if more && err == nil {
		value, err = s.Value()
	}
	return name, value, err
}

// located adds the line to an error of a stream, if there is one.
func located(s *jsonscan.Stream, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, jsonscan.ErrShort) {
		err = errCutOff
	}
	return fmt.Errorf("line %d: %w", s.Line(), err)
}

// present returns nil for a null.
func present(value []byte) []byte {
	if jsonscan.IsNull(value) {
		return nil
	}
	return value
}
