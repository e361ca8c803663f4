package writer

import (
	"encoding/base64"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A value is one cell of an Arrow array. The zero value is a null.
type value struct {
	array arrow.Array
	index int
}

// valueAt returns a cell, looking through dictionaries and other encodings.
func valueAt(a arrow.Array, i int) value {
	switch a := a.(type) {
	case *array.Null:
		return value{}
	case *array.RunEndEncoded:
		return valueAt(a.Values(), a.GetPhysicalIndex(i))
	case *array.SparseUnion:
		return valueAt(a.Field(a.ChildID(i)), i)
	case *array.DenseUnion:
		return valueAt(a.Field(a.ChildID(i)), int(a.ValueOffset(i)))
	}
	if a.IsNull(i) {
		return value{}
	}
	if dictionary, ok := a.(*array.Dictionary); ok {
		return valueAt(dictionary.Dictionary(), dictionary.GetValueIndex(i))
	}
	if a.DataType().ID() == arrow.EXTENSION {
		return valueAt(a.(array.ExtensionArray).Storage(), i)
	}
	return value{a, i}
}

func (v value) null() bool { return v.array == nil }

// The getters below say whether the value is of their kind.

func (v value) signed() (int64, bool) {
	switch a := v.array.(type) {
	case *array.Int64:
		return a.Value(v.index), true
	case *array.Int32:
		return int64(a.Value(v.index)), true
	case *array.Int16:
		return int64(a.Value(v.index)), true
	case *array.Int8:
		return int64(a.Value(v.index)), true
	case *array.Uint32:
		return int64(a.Value(v.index)), true
	case *array.Uint16:
		return int64(a.Value(v.index)), true
	case *array.Uint8:
		return int64(a.Value(v.index)), true
	case *array.Duration:
		return int64(a.Value(v.index)), true
	}
	return 0, false
}

func (v value) float() (float64, bool) {
	switch a := v.array.(type) {
	case *array.Float64:
		return a.Value(v.index), true
	case *array.Float32:
		return float64(a.Value(v.index)), true
	case *array.Float16:
		return column.Half(a.Value(v.index).Uint16()), true
	}
	return 0, false
}

func (v value) binary() ([]byte, bool) {
	if a, ok := v.array.(interface{ Value(int) []byte }); ok {
		return a.Value(v.index), true
	}
	return nil, false
}

// elements returns the members of a list, or the pairs of a map.
func (v value) elements() (values arrow.Array, start, end int, ok bool) {
	list, ok := v.array.(array.ListLike)
	if !ok {
		return nil, 0, 0, false
	}
	first, last := list.ValueOffsets(v.index)
	return list.ListValues(), int(first), int(last), true
}

// quoted returns the text of a value that JSON holds as a string. It may share
// the array's memory.
func (v value) quoted() (string, bool) {
	const clock = "15:04:05.999999999"
	switch a := v.array.(type) {
	case *array.String:
		return a.Value(v.index), true
	case *array.LargeString:
		return a.Value(v.index), true
	case *array.StringView:
		return a.Value(v.index), true
	case *array.Timestamp:
		kind := a.DataType().(*arrow.TimestampType)
		text := a.Value(v.index).ToTime(kind.Unit).Format(time.DateOnly + "T" + clock)
		if kind.TimeZone != "" {
			text += "Z"
		}
		return text, true
	case *array.Date32:
		return a.Value(v.index).FormattedString(), true
	case *array.Date64:
		return dayOf(a.Value(v.index)).FormattedString(), true
	case *array.Time32:
		return a.Value(v.index).ToTime(a.DataType().(*arrow.Time32Type).Unit).Format(clock), true
	case *array.Time64:
		return a.Value(v.index).ToTime(a.DataType().(*arrow.Time64Type).Unit).Format(clock), true
	case *array.MonthInterval, *array.DayTimeInterval, *array.MonthDayNanoInterval:
		return a.ValueStr(v.index), true
	}
	if data, ok := v.binary(); ok {
		return base64.StdEncoding.EncodeToString(data), true
	}
	return "", false
}

func dayOf(date arrow.Date64) arrow.Date32 { return arrow.Date32(date / (24 * 60 * 60 * 1000)) }

// text returns a value as a caption or a key: valid UTF-8, and empty for a null.
// It may share the array's memory.
func (v value) text() string {
	if v.null() {
		return ""
	}
	if data, ok := v.binary(); ok && utf8.Valid(data) {
		return string(data)
	}
	if text, ok := v.quoted(); ok {
		return validText(text)
	}
	return string(appendJSON(nil, v, oneLine))
}

// validText replaces what is not UTF-8, which Python refuses to read from Parquet.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string([]rune(text)) // one replacement for each byte, as in KEY.json
}

// copyTo appends the value to a builder of its storable type.
func (v value) copyTo(builder array.Builder) {
	if v.null() {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.Append(v.text())
	case *array.BinaryBuilder:
		data, _ := v.binary()
		b.Append(data)
	case *array.Int64Builder:
		number, _ := v.signed()
		b.Append(number)
	case *array.ListBuilder:
		b.Append(true)
		values, start, end, _ := v.elements()
		for i := start; i < end; i++ {
			valueAt(values, i).copyTo(b.ValueBuilder())
		}
	case *array.MapBuilder:
		b.Append(true)
		pairs, start, end, _ := v.elements()
		for i := start; i < end; i++ {
			valueAt(pairs.(*array.Struct).Field(0), i).copyTo(b.KeyBuilder())
			valueAt(pairs.(*array.Struct).Field(1), i).copyTo(b.ItemBuilder())
		}
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			valueAt(v.array.(*array.Struct).Field(i), v.index).copyTo(b.FieldBuilder(i))
		}
	default:
		v.copyFixed(builder)
	}
}

func (v value) copyFixed(b array.Builder) {
	switch a := v.array.(type) {
	case *array.Boolean:
		put(b, a.Value(v.index))
	case *array.Int8:
		put(b, a.Value(v.index))
	case *array.Int16:
		put(b, a.Value(v.index))
	case *array.Int32:
		put(b, a.Value(v.index))
	case *array.Uint8:
		put(b, a.Value(v.index))
	case *array.Uint16:
		put(b, a.Value(v.index))
	case *array.Uint32:
		put(b, a.Value(v.index))
	case *array.Uint64:
		put(b, a.Value(v.index))
	case *array.Float16:
		put(b, a.Value(v.index))
	case *array.Float32:
		put(b, a.Value(v.index))
	case *array.Float64:
		put(b, a.Value(v.index))
	case *array.Decimal128:
		put(b, a.Value(v.index))
	case *array.Decimal256:
		put(b, a.Value(v.index))
	case *array.FixedSizeBinary:
		put(b, a.Value(v.index))
	case *array.Date32:
		put(b, a.Value(v.index))
	case *array.Date64:
		put(b, dayOf(a.Value(v.index)))
	case *array.Time32:
		put(b, a.Value(v.index)*arrow.Time32(toStoredUnit(a.DataType())))
	case *array.Time64:
		put(b, a.Value(v.index))
	case *array.Timestamp:
		put(b, a.Value(v.index)*arrow.Timestamp(toStoredUnit(a.DataType())))
	default:
		panic("writer: no way to store " + a.DataType().String()) // coltype.InDataset lets through only the types above
	}
}

func put[T any](b array.Builder, v T) { b.(interface{ Append(T) }).Append(v) }

// toStoredUnit is the factor that Parquet's lack of whole seconds calls for.
func toStoredUnit(kind arrow.DataType) int {
	if kind.(arrow.TemporalWithUnit).TimeUnit() == arrow.Second {
		return 1000
	}
	return 1
}
