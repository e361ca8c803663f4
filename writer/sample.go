package writer

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// A cell is one column of a sample: text, a number, or else an Arrow value,
// which may be null.
type cell struct {
	text   string
	number int64
	value  value
}

// A sample is one row on its way into the files. It is reused from row to row.
type sample struct {
	table     *table
	key       string
	extension string
	outcome   Outcome
	// cells has the metadata columns, so not the picture.
	cells []cell

	jsonNames [][]byte
	buffer    []byte
}

func newSample(t *table) *sample {
	s := &sample{table: t, cells: make([]cell, t.metadataColumns())}
	for i := range s.cells {
		s.jsonNames = append(s.jsonNames, append(appendQuoted(nil, t.schema.Field(i).Name), ": "...))
	}
	return s
}

// fill sets the cells from the key, the outcome and a row of the input.
func (s *sample) fill(record arrow.Record, index int) error {
	t, o := s.table, &s.outcome
	clear(s.cells)
	if row.IsScrubbed(o.Error) {
		*o = Outcome{Status: o.Status, Error: o.Error}
		if t.position >= 0 { // it is a part of the row's name
			s.cells[t.position].value = valueAt(record.Column(t.position), index)
		}
	} else {
		s.fillLeading(record, index)
	}
	s.cells[t.leading] = cell{text: s.key}
	err := s.fillOutcome()
	if t.savedHash >= 0 {
		moveRight(s.cells, t.expectedHash, t.savedHash)
	}
	return err
}

func (s *sample) fillLeading(record arrow.Record, index int) {
	t, o := s.table, &s.outcome
	for i := range t.leading {
		s.cells[i] = cell{value: valueAt(record.Column(i), index)}
		if v := s.cells[i].value; !v.null() && v.array.DataType().ID() != arrow.STRING && t.schema.Field(i).Type.ID() == arrow.STRING {
			if text := v.text(); text != "" {
				s.cells[i] = cell{text: text}
			}
		}
	}
	if t.expectedHash >= 0 {
		// A failed row keeps the hash it should have had, for a retry to enforce.
		expected := s.cells[t.expectedHash].String()
		if o.Status == Success {
			expected = cmp.Or(o.Hash, expected)
		}
		s.cells[t.expectedHash] = cell{text: expected}
	}
}

func (s *sample) fillOutcome() error {
	t, o := s.table, &s.outcome
	for i, column := range t.outcomes {
		c := &s.cells[t.leading+1+i]
		if column.Field == nil {
			v, err := stageValue(column, o)
			if err != nil {
				return err
			}
			c.value = v
			continue
		}
		switch field := column.Field(o).(type) {
		case *Status:
			c.text = field.String()
		case *string:
			c.text = validText(*field)
		case *int:
			c.number = int64(*field)
		case *int64:
			c.number = *field
		}
	}
	return nil
}

// stageValue turns an outcome's value for a stage's column into an Arrow value,
// which every format can write.
func stageValue(column row.Column, o *Outcome) (value, error) {
	given := o.Columns[column.Name]
	if given == nil {
		return value{}, nil
	}
	if row.TypeOf(given) != column.Type {
		return value{}, fmt.Errorf("the column %q holds %s, and was given a %T", column.Name, column.Type, given)
	}
	builder := array.NewBuilder(memory.DefaultAllocator, coltype.Of(column.Type))
	if text, ok := given.(string); ok {
		put(builder, validText(text))
	} else {
		coltype.Append(builder, column.Value(o))
	}
	return value{array: builder.NewArray()}, nil
}

func (c cell) String() string { return cmp.Or(c.text, c.value.text()) }

// caption returns the content of KEY.txt, and whether there is such a member.
func (s *sample) caption() (string, bool) {
	if s.table.caption < 0 {
		return "", false
	}
	return s.cells[s.table.caption].String(), true
}

// A singleWriter writes samples of one picture, with their files sorted by extension as webdataset has them.
type singleWriter struct{ memberWriter }

func (w singleWriter) write(s *sample) error {
	w.own(s.key)
	if s.outcome.Status != Success {
		return nil
	}
	s.buffer = appendGroup(s.buffer[:0], "{}", len(s.cells), 0, func(out []byte, i int) []byte { return s.appendField(out, i, 1) })
	jsonSize := len(s.buffer)
	caption, hasCaption := s.caption()
	s.buffer = append(s.buffer, caption...)

	members := [...]struct {
		extension string
		data      []byte
	}{{s.extension, s.outcome.Image}, {jsonExtension, s.buffer[:jsonSize]}, {textExtension, s.buffer[jsonSize:]}}
	for i := 1; i < len(members) && members[i-1].extension > members[i].extension; i++ {
		members[i-1], members[i] = members[i], members[i-1]
	}
	for _, m := range members {
		if m.extension == textExtension && !hasCaption {
			continue
		}
		if err := w.put(s.key+"."+m.extension, m.data); err != nil {
			return err
		}
	}
	return nil
}

const (
	jsonExtension = "json"
	textExtension = "txt"
)

func (s *sample) appendField(out []byte, i, depth int) []byte {
	out = append(out, s.jsonNames[i]...)
	switch c := &s.cells[i]; {
	case c.text != "":
		return appendQuoted(out, c.text)
	case c.number != 0:
		return strconv.AppendInt(out, c.number, 10)
	default:
		return appendJSON(out, c.value, depth)
	}
}

// hasEmptyCaption is false where there is no column of captions.
func (s *sample) hasEmptyCaption() bool {
	caption, hasCaption := s.caption()
	return hasCaption && strings.TrimSpace(caption) == ""
}
