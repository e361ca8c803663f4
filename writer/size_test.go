package writer

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

func TestLongNestedTextIsBatchedByBytes(t *testing.T) {
	const rows = 100
	schema := arrow.NewSchema([]arrow.Field{
		nullable("notes", arrow.StructOf(nullable("lines", arrow.ListOf(arrow.BinaryTypes.String)))),
		nullable(row.URLColumn, arrow.BinaryTypes.String),
	}, nil)
	row := `{"notes": {"lines": ["` + strings.Repeat("x", 100_000) + `"]}, "url": "u"}`
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+row+"]"))
	check(t, err)
	d, shard := onDisk(t), testShard(parquetFormat, rows, "a")
	shard.Schema = schema
	shard.Records = func(yield func(arrow.Record, error) bool) {
		for range rows {
			if !yield(record, nil) {
				return
			}
		}
	}
	commit(t, d, shard)

	stored := read(t, d, false)
	if groups := len(stored.file.starts[1:]); groups != 2 {
		t.Errorf("10 MB are in %d row groups", groups)
	}
	total := int64(0)
	for record, err := range stored.Records {
		check(t, err)
		total += record.NumRows()
		if record.NumRows() > 11 {
			t.Errorf("a record holds %d rows of 100 KB", record.NumRows())
		}
	}
	if total != rows {
		t.Errorf("%d rows came back", total)
	}
}
