package loaders

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

var (
	text = arrow.BinaryTypes.String
	// untyped stands for a column that the datasets library has no one type for.
	untyped = arrow.MapOf(text, text)
)

// metadataColumns lists all of a shard's columns but the picture.
func metadataColumns(s *writer.Stored) []arrow.Field {
	columns := s.Schema.Fields()
	for _, column := range shardfile.OutcomeColumns(s.Layout) {
		if !s.Schema.HasField(column.Name) {
			columns = append(columns, arrow.Field{Name: column.Name, Type: coltype.Of(column.Type)})
		}
	}
	return columns
}

// mergeColumns returns the columns of either, each in a type that holds the values of both.
func mergeColumns(a, b []arrow.Field) []arrow.Field {
	merged := slices.Clone(a)
	for _, column := range b {
		if at := place(merged, column.Name); at >= 0 {
			merged[at].Type = commonType(merged[at].Type, column.Type)
		} else {
			merged = append(merged, column)
		}
	}
	return merged
}

func place(columns []arrow.Field, name string) int {
	return slices.IndexFunc(columns, func(column arrow.Field) bool { return column.Name == name })
}

func commonType(a, b arrow.DataType) arrow.DataType {
	both := func(is func(arrow.Type) bool) bool { return is(a.ID()) && is(b.ID()) }
	either := func(id arrow.Type) bool { return a.ID() == id || b.ID() == id }
	switch {
	case arrow.TypeEqual(a, b) || b.ID() == arrow.NULL:
		return a
	case a.ID() == arrow.NULL:
		return b
	case a.ID() == arrow.STRUCT && b.ID() == arrow.STRUCT:
		return arrow.StructOf(mergeColumns(a.(*arrow.StructType).Fields(), b.(*arrow.StructType).Fields())...)
	case a.ID() == arrow.LIST && b.ID() == arrow.LIST:
		return arrow.ListOf(commonType(a.(*arrow.ListType).Elem(), b.(*arrow.ListType).Elem()))
	case arrow.IsNested(a.ID()) || arrow.IsNested(b.ID()):
		return untyped
	case both(arrow.IsUnsignedInteger):
		return arrow.PrimitiveTypes.Uint64
	case both(arrow.IsInteger) && !either(arrow.UINT64):
		return arrow.PrimitiveTypes.Int64
	case both(isNumber) && !both(arrow.IsInteger):
		return arrow.PrimitiveTypes.Float64
	case both(isBytes):
		return arrow.BinaryTypes.Binary
	case either(arrow.BINARY) || either(arrow.FIXED_SIZE_BINARY):
		return untyped
	}
	return text
}

func isNumber(id arrow.Type) bool { return arrow.IsInteger(id) || isFloat(id) }

func isFloat(id arrow.Type) bool { return id == arrow.FLOAT16 || arrow.IsFloating(id) }

func isBytes(id arrow.Type) bool {
	return id == arrow.STRING || id == arrow.BINARY || id == arrow.FIXED_SIZE_BINARY
}

// inJSON returns the type of what Python reads from KEY.json for a column.
func inJSON(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.MapType:
		return untyped
	case *arrow.ListType:
		return arrow.ListOf(inJSON(t.Elem()))
	case *arrow.StructType:
		return arrow.StructOf(columnsInJSON(t.Fields())...)
	case *arrow.Float16Type:
		return arrow.PrimitiveTypes.Float32
	case arrow.DecimalType:
		const int64Digits = 18
		if t.GetScale() > 0 {
			return arrow.PrimitiveTypes.Float64
		}
		if t.GetPrecision()-t.GetScale() <= int64Digits {
			return arrow.PrimitiveTypes.Int64
		}
	}
	if isNumber(t.ID()) || t.ID() == arrow.BOOL || t.ID() == arrow.NULL {
		return t
	}
	return text
}

func columnsInJSON(columns []arrow.Field) []arrow.Field {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Type = inJSON(columns[i].Type)
	}
	return columns
}

// isTyped reports whether a type holds no map, at any depth.
func isTyped(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	if !ok {
		return true
	}
	return t.ID() != arrow.MAP && !slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return !isTyped(f.Type) })
}
