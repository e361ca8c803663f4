package where

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	seed       = flag.Int("seed", 1, "of the generated conditions")
	conditions = flag.Int("conditions", 500, "how many to generate in each dialect")
)

func readTable(t *testing.T, path string) table {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // only read
	reader, err := ipc.NewFileReader(file)
	if err != nil {
		t.Fatal(err)
	}
	record, err := reader.Record(0)
	if err != nil {
		t.Fatal(err)
	}
	read := table{types: map[string]arrow.DataType{}, rows: make([]map[string]any, record.NumRows())}
	for i := range read.rows {
		read.rows[i] = map[string]any{}
	}
	for at, field := range record.Schema().Fields() {
		read.types[field.Name] = column.ValueType(field.Type)
		builder := column.NewBuilder(read.types[field.Name])
		for i, row := range read.rows {
			builder.Append(column.Cell{Values: record.Column(at), Row: i})
			row[field.Name] = builder.Value(i)
		}
	}
	return read
}

func TestConditionsAgreeWithDuckDBAndPandas(t *testing.T) {
	script, err := os.ReadFile("testdata/oracle.py")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "table.arrow")
	answers := testenv.Python(t, string(script), path, fmt.Sprint(*seed), fmt.Sprint(*conditions))
	rows := readTable(t, path)
	telling := map[string]int{} // conditions that keep some rows and not all
	for line := range strings.Lines(answers) {
		var want struct {
			Language, Condition string
			Rows                []int
		}
		if err := json.Unmarshal([]byte(line), &want); err != nil {
			t.Fatal(err)
		}
		if want.Rows == nil {
			continue
		}
		if len(want.Rows) > 0 && len(want.Rows) < len(rows.rows) {
			telling[want.Language]++
		}
		if got, err := rows.kept(rows.parse, want.Condition); err != nil || !slices.Equal(got, want.Rows) {
			t.Errorf("%s keeps %d rows, and in %s %d; %v", want.Condition, len(got), want.Language, len(want.Rows), err)
		}
	}
	t.Log("telling conditions:", telling)
	if min(telling["sql"], telling["pandas"]) < *conditions/2 {
		t.Errorf("of %d conditions each, too few tell rows apart: %v", *conditions, telling)
	}
}
