package writer

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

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

// setStageValue undoes stageValue.
func setStageValue(column row.Column, o *Outcome, v value) {
	if v.null() {
		return
	}
	switch column.Type {
	case row.Int64:
		number, _ := v.signed()
		o.Set(column.Name, number)
	case row.Float64:
		number, _ := v.float()
		o.Set(column.Name, number)
	case row.Floats:
		column.Set(o, coltype.Value(v.array, v.index))
	default:
		o.Set(column.Name, strings.Clone(v.text()))
	}
}

// inferStageColumns finds them in a file of ours whose stats file is damaged.
// They are those after the key that the rest of the layout does not account for.
func (s *Stored) inferStageColumns() error {
	known, err := outcomeColumns(s.Layout)
	if err != nil || !s.file.writtenByGo() {
		return err
	}
	isKnown := map[string]bool{}
	for _, column := range known {
		isKnown[column.Name] = true
	}
	var columns []row.Column
	for _, field := range s.file.schema.Fields()[s.file.column(row.KeyColumn)+1:] {
		for _, kind := range row.StageTypes() {
			if !isKnown[field.Name] && arrow.TypeEqual(field.Type, coltype.Of(kind)) {
				columns = append(columns, row.Column{Name: field.Name, Type: kind})
			}
		}
	}
	s.Layout.StageColumns = row.FormatColumns(columns)
	return nil
}
