package table

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// arrowStream returns a stream of one column, url, whose rows are given as JSON.
func arrowStream(t *testing.T, typ arrow.DataType, rows string) []byte {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "url", Type: typ, Nullable: true}}, nil)
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	if err := w.Write(array.NewRecord(schema, []arrow.Array{values}, int64(values.Len()))); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

// A batch that spans shards is read by their tasks at once. The race detector
// checks that.
func TestABatchWithDictionariesCanBeShared(t *testing.T) {
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	for name, c := range map[string]struct {
		typ  arrow.DataType
		rows string
	}{
		"alone":       {words, `["a"]`},
		"list":        {arrow.ListOf(words), `[["a"]]`},
		"fixed list":  {arrow.FixedSizeListOf(1, words), `[["a"]]`},
		"struct":      {arrow.StructOf(arrow.Field{Name: "f", Type: words}), `[{"f": "a"}]`},
		"map":         {arrow.MapOf(arrow.BinaryTypes.String, words), `[[{"key": "k", "value": "a"}]]`},
		"runs":        {arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, words), `["a"]`},
		"empty lists": {arrow.ListOf(words), `[[]]`},
	} {
		t.Run(name, func(t *testing.T) {
			source := inMemory{"list.arrows", arrowStream(t, c.typ, c.rows)}
			table, err := Describe(t.Context(), source, Options{Columns: []Column{{"url", "--url_col"}}})
			if err != nil {
				t.Fatal(err)
			}
			plain, err := coltype.InPlan(c.typ)
			if err != nil {
				t.Fatal(err)
			}
			rows := 0
			err = table.Read(t.Context(), Pass{Batch: func(batch Batch) error {
				rows += batch.Len
				var tasks sync.WaitGroup
				for _, builder := range []*column.Builder{column.NewBuilder(plain), column.NewBuilder(plain)} {
					tasks.Go(func() {
						if !builder.Append(column.Cell{Values: batch.Columns[0]}) {
							t.Error("the value does not fit its own type")
						}
					})
				}
				tasks.Wait()
				return nil
			}})
			if err != nil || rows != 1 {
				t.Fatalf("read %d rows: %v", rows, err)
			}
		})
	}
}
