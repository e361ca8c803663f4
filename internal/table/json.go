package table

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// nameSearchBytes is how far records are searched for a column that the first
// ones leave out.
const nameSearchBytes = 32 << 20

var errEnough = errors.New("enough has been seen")

// A walk hands each record of a JSON list to visit, and nil for a malformed one.
// It ends in an error or io.EOF.
type walk func(in io.Reader, flaw func(int, string), visit func(record []byte) error) error

func describeJSON(ctx context.Context, h *head, format string, options Options) (*Table, error) {
	text := bytes.TrimSpace(h.text)
	if len(text) == 0 {
		return describeRecords(ctx, h, h.source, walkLines(h.lineEnd()), options)
	}
	end, err := jsonscan.End(text)
	firstLine, _, _ := bytes.Cut(text, []byte{h.lineEnd()})
	alone := err != nil || end == len(text)
	switch {
	case text[0] == '[' && (alone || format != "jsonl"):
		return describeRecords(ctx, h, h.source, walkDocument(nil, false), options)
	case !alone && end > len(firstLine) && text[0] == '{': // records over several lines, as jq prints them
		return describeRecords(ctx, h, h.source, walkValues, options)
	case format == "jsonl" && (err != nil || text[0] != '{'), !alone:
		return describeRecords(ctx, h, h.source, walkLines(h.lineEnd()), options)
	case text[0] != '{':
		return nil, fmt.Errorf("line 1: the file does not start like JSON but with %.20q; give its format with --input_format", text)
	case err == nil && isRecord(text, options.Columns[0].Name):
		return describeRecords(ctx, h, h.source, walkValues, options)
	}
	return describeObject(ctx, h, options)
}

// isRecord reports whether an object is one row, and not a whole list.
func isRecord(object []byte, urlName string) bool {
	flat := true
	for name, value := range jsonscan.Items(object) {
		plain := value[0] != '[' && value[0] != '{'
		if sameName(string(name), urlName) {
			return plain
		}
		flat = flat && plain
	}
	return flat
}

// describeRecords describes a list whose rows are objects, or bare URLs.
func describeRecords(ctx context.Context, h *head, source Source, records walk, options Options) (*Table, error) {
	names, count, err := namesInRecords(ctx, h, source, records, options)
	if err != nil {
		return nil, err
	}
	t := &Table{Form: column.JSON, Names: names, Empty: count == 0, sparse: true}
	if t.Empty {
		return t, nil
	}
	places, err := locate(names, options.Columns)
	if err != nil && source.Size() > nameSearchBytes && !options.Whole {
		return nil, fmt.Errorf("%w (if it first appears after %d MiB, give --scan_list)", err, nameSearchBytes>>20)
	}
	if err != nil {
		return nil, err
	}
	t.Rows = h.estimate(max(1, bytes.Count(h.text, []byte(`"`+names[places[0]]+`"`))))
	wanted := newMembers(names, places)
	t.read = func(ctx context.Context, pass Pass) error {
		out, row := newBatcher(pass, len(places)), make([][]byte, len(places))
		isNew := func(name []byte) bool { return options.Known != nil && !pass.Sample && options.isNew(string(name)) }
		return h.stream(ctx, source, pass.Sample, func(in io.Reader) error {
			return out.end(records(in, pass.Flaw, func(record []byte) error {
				if name := wanted.pick(row, record, isNew); name != nil {
					return &NewColumnError{Name: string(name), Row: out.rows + 1}
				}
				return out.add(row)
			}))
		})
	}
	return t, nil
}

func namesInRecords(ctx context.Context, h *head, source Source, records walk, options Options) (names []string, count int, err error) {
	columns := options.Columns
	size, seen := 0, map[string]bool{}
	var firstFlaw error
	note := func(name string) {
		if !seen[name] && len(names) <= MaxColumns {
			seen[name], names = true, append(names, name)
		}
	}
	isMissing := func(c Column) bool { return !seen[c.Name] && !options.mayLack(c) && !Has(names, c.Name) }
	err = h.stream(ctx, source, true, func(in io.Reader) error {
		return records(in, func(line int, what string) {
			if firstFlaw == nil {
				firstFlaw = fmt.Errorf("line %d: %s, but so is every row; check --input_format", line, what)
			}
		}, func(record []byte) error {
			known := len(names)
			count++
			size += len(record) + 100
			if record != nil && record[0] == '"' {
				note(columns[0].Name)
			} else if record != nil {
				for name := range jsonscan.Items(record) {
					note(string(name))
				}
			}
			suffices := len(names) > known && !options.AllNames && !slices.ContainsFunc(columns, isMissing)
			isFarEnough := size > nameSearchBytes && !options.Whole
			if suffices || isFarEnough {
				return errEnough
			}
			return nil
		})
	})
	if errors.Is(err, errEnough) || errors.Is(err, io.EOF) || errors.Is(err, ErrPaused) && count > 0 {
		err = nil
	}
	if err == nil && len(names) == 0 {
		err = firstFlaw
	}
	index := NewIndex(names)
	for _, c := range columns {
		if options.mayLack(c) && !index.Has(c.Name) && !seen[c.Name] { // a later record may have it
			seen[c.Name] = true
			names = append(names, c.Name)
		}
	}
	return names, count, err
}

// members finds the columns that a record's member may fill, however many there are.
type members struct {
	Index                  // of the wanted columns
	known map[string][]int // spares the file's usual names the folding
}

func newMembers(names []string, places []int) members {
	wanted := make([]string, len(places))
	for i, place := range places {
		wanted[i] = names[place]
	}
	m := members{NewIndex(wanted), map[string][]int{}}
	for _, name := range names {
		m.known[name] = m.byFold[fold(name)]
	}
	return m
}

// pick fills a row from a record. It stops at a member that has a value and is new, and returns its name.
func (m members) pick(row [][]byte, record []byte, isNew func(name []byte) bool) []byte {
	clear(row)
	if record == nil || record[0] == '"' {
		row[0] = record
		return nil
	}
	for name, value := range jsonscan.Items(record) {
		picked := false
		columns, isKnown := m.known[string(name)]
		if !isKnown {
			columns = m.byFold[fold(string(name))]
		}
		for _, i := range columns {
			standsIn := row[i] == nil && len(name) == len(m.names[i])
			if standsIn || string(name) == m.names[i] {
				row[i] = present(value)
				picked = true
			}
		}
		if !picked && present(value) != nil && isNew(name) {
			return name
		}
	}
	return nil
}

// present returns nil for null, and for the NaN that pandas means it by.
func present(value []byte) []byte {
	if value[0] == 'n' || value[0] == 'N' {
		return nil
	}
	return value
}

// asRecord returns a value if it can be a row, and else reports it.
func asRecord(value []byte, line func() int, flaw func(int, string)) []byte {
	if value[0] == '{' || value[0] == '"' {
		return value
	}
	flaw(line(), "it is not a JSON object and is kept as a failed row")
	return nil
}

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

// located adds the line to an error of a stream.
func located(s *jsonscan.Stream, err error) error {
	if errors.Is(err, jsonscan.ErrShort) {
		err = errCutOff
	}
	return fmt.Errorf("line %d: %w", s.Line(), err)
}
