package table

import (
	"bytes"
	"context"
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

func describeJSON(ctx context.Context, h *head, options Options) (*Table, error) {
	text := bytes.TrimSpace(h.text)
	end, err := jsonscan.End(text)
	firstLine, _, _ := bytes.Cut(text, []byte{h.lineEnd()})
	isObject, isArray := bytes.HasPrefix(text, []byte("{")), bytes.HasPrefix(text, []byte("["))
	isWholeObject := isObject && err == nil
	isSeveral := err == nil && end < len(text)
	isLines := isSeveral && h.format == "jsonl"
	records := walkValues
	switch {
	case isArray && !isLines:
		records = walkDocument(nil, false)
	case isSeveral && isObject && end > len(firstLine): // records over several lines, as jq prints them
	case len(text) == 0, isSeveral, h.format == "jsonl" && !isWholeObject:
		records = walkLines(h.lineEnd())
	case !isObject:
		return nil, fmt.Errorf("line 1: the file does not start like JSON but with %.20q; give its format with --input_format", text)
	case !isWholeObject || !isRecord(text, options.Columns[0].Name):
		return describeObject(ctx, h, options)
	}
	return describeRecords(ctx, h, h.file, records, options)
}

// isRecord reports whether an object is one row, and not a whole list.
func isRecord(object []byte, urlName string) bool {
	flat := true
	for name, value := range jsonscan.Items(object) {
		plain := !jsonscan.IsContainer(value)
		if sameName(string(name), urlName) {
			return plain
		}
		flat = flat && plain
	}
	return flat
}

// describeRecords describes a list whose rows are objects, or bare URLs.
func describeRecords(ctx context.Context, h *head, file File, records walk, options Options) (*Table, error) {
	names, count, err := namesInRecords(ctx, h, file, records, options)
	if err != nil {
		return nil, err
	}
	t := &Table{Form: column.JSON, Names: names, Empty: count == 0, sparse: true}
	if t.Empty {
		return t, nil
	}
	places, err := locate(names, options.Columns)
	if err != nil && file.Size() > nameSearchBytes && !options.Whole {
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
		return h.stream(ctx, file, pass.Sample, func(in io.Reader) error {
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

func namesInRecords(ctx context.Context, h *head, file File, records walk, options Options) (names []string, count int, err error) {
	columns := options.Columns
	size, seen := 0, map[string]bool{}
	var firstFlaw error
	note := func(name string) {
		if !seen[name] && len(names) <= MaxColumns {
			seen[name], names = true, append(names, name)
		}
	}
	isMissing := func(c Column) bool { return !seen[c.Name] && !options.mayLack(c) && !Has(names, c.Name) }
	err = h.stream(ctx, file, true, func(in io.Reader) error {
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
	pausedLate := errors.Is(err, ErrPaused) && count > 0
	if errors.Is(err, errEnough) || errors.Is(err, io.EOF) || pausedLate {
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
