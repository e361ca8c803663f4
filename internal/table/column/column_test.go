package column

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// FuzzCells checks that the guessed type holds every cell, and that Arrow can
// read what is built from them.
func FuzzCells(f *testing.F) {
	f.Add("1\n-2\nNA\n1e5", false)
	f.Add("18446744073709551615\n7\n[[0,0,1,1]]", false)
	f.Add(`{"a":[1,null,2.5],"b":{"c":true}}`+"\n"+`{"b":null,"d":[[]]}`, true)
	f.Fuzz(func(t *testing.T, lines string, isJSON bool) {
		cells, form := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary), Text
		for line := range strings.SplitSeq(lines, "\n") {
			if !isJSON || jsonscan.Check([]byte(line)) == nil {
				cells.AppendString(strings.TrimSpace(line))
			}
		}
		if isJSON {
			form = JSON
		}
		values := cells.NewArray()
		var guess Guess
		for row := range values.Len() {
			guess.See(Cell{Values: values, Row: row, Form: form})
		}
		columns := []*Builder{NewBuilder(guess.Type()), NewBuilder(BoxesType())}
		columns[0].Exact = true
		for row := range values.Len() {
			// Only a name that an object has twice may lose a value.
			if !columns[0].Append(Cell{Values: values, Row: row, Form: form}) && strings.Count(values.(*array.Binary).ValueString(row), ":") < 2 {
				t.Errorf("cell %d does not fit %s", row, guess.Type())
			}
			columns[1].AppendBoxes(Cell{Values: values, Row: row, Form: form})
		}

		var file bytes.Buffer
		encoder, err := NewEncoder(arrow.NewSchema([]arrow.Field{{Name: "a", Type: guess.Type(), Nullable: true}, {Name: "b", Type: BoxesType(), Nullable: true}}, nil))
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		check(err)
		encoder.Begin(&file)
		check(encoder.Batch(columns))
		check(encoder.End())
		reader, err := ipc.NewFileReader(bytes.NewReader(file.Bytes()))
		check(err)
		record, err := reader.Record(0)
		check(err)
		rows, err := Rows(bytes.NewReader(file.Bytes()), int64(file.Len()))
		check(err)
		if rows != values.Len() || record.Column(0).Len() != rows || record.Column(1).Len() != rows {
			t.Errorf("%d cells became %d rows: %v", values.Len(), rows, record)
		}
	})
}
