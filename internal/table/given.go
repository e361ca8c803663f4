package table

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// OfDatasets is Describe for the sources of an export.
func OfDatasets(rows *export.Table, options Options) (*Table, error) {
	t := &Table{Form: column.Typed, Rows: rows.Rows, Exact: !rows.Filtered}
	for _, field := range rows.Schema.Fields() {
		if !strings.HasPrefix(field.Name, export.Prefix) || slices.Contains(rows.Free, field.Name) {
			t.Names = append(t.Names, field.Name)
		}
	}
	var names []string
	for _, wanted := range options.Columns {
		name := wanted.Name
		if !rows.Schema.HasField(name) {
			places, err := locate(t.Names, []Column{wanted})
			if err != nil {
				return nil, err
			}
			name = t.Names[places[0]]
		}
		names = append(names, name)
		t.Types = append(t.Types, rows.Schema.Field(rows.Schema.FieldIndices(name)[0]).Type)
	}
	t.read = func(ctx context.Context, pass Pass) error {
		return rows.Read(ctx, names, func(columns []arrow.Array, length int) error {
			return pass.Batch(Batch{Columns: columns, Len: length})
		})
	}
	return t, nil
}
