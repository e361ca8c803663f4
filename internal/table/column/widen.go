package column

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// widen returns a type for the values of two. Text is the type of last resort.
func widen(a, b arrow.DataType) arrow.DataType {
	isNumber := func(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) }
	unsigned := arrow.IsUnsignedInteger(a.ID()) && arrow.IsUnsignedInteger(b.ID())
	switch {
	case arrow.TypeEqual(a, b):
		return a
	case a.ID() == b.ID():
		return widenAlike(a, b)
	case unsigned && (a.ID() == arrow.UINT64 || b.ID() == arrow.UINT64):
		return arrow.PrimitiveTypes.Uint64
	case arrow.IsInteger(a.ID()) && arrow.IsInteger(b.ID()):
		return arrow.PrimitiveTypes.Int64
	case isNumber(a) && isNumber(b):
		return arrow.PrimitiveTypes.Float64
	}
	return arrow.BinaryTypes.String
}

// widenAlike is widen for types that differ in a unit, a size or what they hold.
func widenAlike(a, b arrow.DataType) arrow.DataType {
	switch a := a.(type) {
	case *arrow.TimestampType:
		return &arrow.TimestampType{Unit: max(a.Unit, b.(*arrow.TimestampType).Unit), TimeZone: a.TimeZone}
	case *arrow.FixedSizeBinaryType:
		return arrow.BinaryTypes.Binary
	case *arrow.MapType:
		other := b.(*arrow.MapType)
		return arrow.MapOf(widenInner(a.KeyType(), other.KeyType()), widenInner(a.ItemType(), other.ItemType()))
	case *arrow.ListType:
		return arrow.ListOf(widenInner(a.Elem(), b.(*arrow.ListType).Elem()))
	case *arrow.StructType:
		fields := a.Fields()
		for _, field := range b.(*arrow.StructType).Fields() {
			at := slices.IndexFunc(fields, func(known arrow.Field) bool { return known.Name == field.Name })
			if at < 0 {
				fields = append(fields, field)
			} else {
				fields[at].Type = widenInner(fields[at].Type, field.Type)
			}
		}
		return arrow.StructOf(fields...)
	}
	return arrow.BinaryTypes.String
}

// widenInner keeps the first file's type where that loses nothing, as plans that
// exist have it.
func widenInner(a, b arrow.DataType) arrow.DataType {
	if a.ID() == arrow.BINARY {
		return a
	}
	if !arrow.IsInteger(a.ID()) || !arrow.IsInteger(b.ID()) {
		return widen(a, b)
	}
	wider := a.(arrow.FixedWidthDataType).BitWidth() > b.(arrow.FixedWidthDataType).BitWidth()
	if wider && (arrow.IsSignedInteger(a.ID()) || arrow.IsUnsignedInteger(b.ID())) {
		return a
	}
	return widen(a, b)
}
