// Package coltype gives the Arrow types of columns, and what becomes of a list's. It is
// apart from package row so that the fetcher need not import Arrow.
package coltype

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// Of returns the Arrow type of an outcome's column.
func Of(t row.Type) arrow.DataType { return outcomeTypes[t] }

var outcomeTypes = map[row.Type]arrow.DataType{
	row.String:  arrow.BinaryTypes.String,
	row.Int32:   arrow.PrimitiveTypes.Int32,
	row.Int64:   arrow.PrimitiveTypes.Int64,
	row.Float64: arrow.PrimitiveTypes.Float64,
	row.Floats:  arrow.ListOf(arrow.PrimitiveTypes.Float64),
}

// Append adds what row.Column.Value gives to a builder of the column's type.
func Append(builder array.Builder, value any) {
	switch value := value.(type) {
	case string:
		builder.(*array.StringBuilder).Append(value)
	case float64:
		builder.(*array.Float64Builder).Append(value)
	case int:
		if narrow, ok := builder.(*array.Int32Builder); ok {
			narrow.Append(int32(value))
		} else {
			builder.(*array.Int64Builder).Append(int64(value))
		}
	case []any:
		list := builder.(*array.ListBuilder)
		list.Append(true)
		for _, item := range value {
			Append(list.ValueBuilder(), item)
		}
	default:
		builder.AppendNull()
	}
}

// Value returns a copy of a cell as row.Column.Set takes it. It is nil for a null, and for
// a type that no outcome has.
func Value(values arrow.Array, i int) any {
	if values == nil || values.IsNull(i) {
		return nil
	}
	switch values := values.(type) {
	case *array.String:
		return strings.Clone(values.Value(i))
	case *array.Int32:
		return int(values.Value(i))
	case *array.Int64:
		return int(values.Value(i))
	case *array.Float64:
		return values.Value(i)
	case *array.List:
		if items, ok := values.ListValues().(*array.Float64); ok {
			start, end := values.ValueOffsets(i)
			return slices.Clone(items.Float64Values()[start:end])
		}
	}
	return nil
}

// InPlan returns the type that a plan keeps values of typ in: one that every
// Arrow and Parquet library handles, nullable throughout.
func InPlan(typ arrow.DataType) (arrow.DataType, error) {
	var err error
	plain := simplify(typ, func(leaf arrow.DataType) arrow.DataType {
		if !inParquet(leaf) {
			err = fmt.Errorf("the type %s has no form in Parquet", leaf)
		}
		if leaf.ID() == arrow.NULL {
			return arrow.BinaryTypes.String
		}
		return leaf
	})
	if err != nil {
		return nil, err
	}
	return plain, nil
}

// InDataset returns the nearest type that comes back from a Parquet file as it
// went in. What Parquet has no type for becomes text.
func InDataset(typ arrow.DataType) arrow.DataType { return simplify(typ, storedLeaf) }

func storedLeaf(leaf arrow.DataType) arrow.DataType {
	if !inParquet(leaf) {
		return arrow.BinaryTypes.String
	}
	switch leaf := leaf.(type) {
	case *arrow.TimestampType:
		stored := &arrow.TimestampType{Unit: max(leaf.Unit, arrow.Millisecond)}
		if leaf.TimeZone != "" {
			stored.TimeZone = "UTC"
		}
		return stored
	case *arrow.Time32Type:
		return arrow.FixedWidthTypes.Time32ms
	case *arrow.Date64Type:
		return arrow.FixedWidthTypes.Date32
	}
	return leaf
}

func inParquet(leaf arrow.DataType) bool {
	switch leaf.(type) {
	case arrow.UnionType, *arrow.StructType, // a struct is a leaf only if it has no fields
		*arrow.MonthIntervalType, *arrow.DayTimeIntervalType, *arrow.MonthDayNanoIntervalType:
		return false
	}
	return true
}

// simplify replaces encodings and variants by their plain types, at any depth,
// and passes every other leaf through change.
func simplify(typ arrow.DataType, change func(leaf arrow.DataType) arrow.DataType) arrow.DataType {
	switch typ := typ.(type) {
	case arrow.ExtensionType:
		return simplify(typ.StorageType(), change)
	case *arrow.DictionaryType:
		return simplify(typ.ValueType, change)
	case *arrow.RunEndEncodedType:
		return simplify(typ.Encoded(), change)
	case *arrow.LargeStringType, *arrow.StringViewType:
		return arrow.BinaryTypes.String
	case *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64 // as Parquet holds it
	case *arrow.MapType:
		return arrow.MapOf(simplify(typ.KeyType(), change), simplify(typ.ItemType(), change))
	case arrow.ListLikeType:
		return arrow.ListOf(simplify(typ.Elem(), change))
	case *arrow.StructType:
		var fields []arrow.Field
		for _, field := range typ.Fields() {
			fields = append(fields, arrow.Field{Name: field.Name, Type: simplify(field.Type, change), Nullable: true})
		}
		if len(fields) > 0 {
			return arrow.StructOf(fields...)
		}
	}
	return change(typ)
}
