package column

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// A Form says how a list's reader delivers its cells.
type Form int

const (
	// Typed cells have the Arrow type that the file gives them.
	Typed Form = iota
	// Text cells are the bytes between two delimiters.
	Text
	// JSON cells are well-formed JSON values other than null.
	JSON
	// CommaText is Text whose numbers have decimal commas.
	CommaText
	// Packed cells are whole rows of packed values.
	Packed
)

// A Cell is one value of a batch of rows, or else Raw. The zero Cell is a null.
type Cell struct {
	Values arrow.Array
	Row    int
	Form   Form
	Raw    []byte
}

// direct looks through dictionaries and the like. It reports false for a null.
func (c Cell) direct() (Cell, bool) {
	for {
		switch values := c.Values.(type) {
		case *array.String, *array.Binary: // first, as nearly all are
			return c, values.IsValid(c.Row)
		case nil:
			return c, c.Raw != nil
		case *array.Null:
			return c, false
		case *array.RunEndEncoded:
			c.Values, c.Row = values.Values(), values.GetPhysicalIndex(c.Row)
		case *array.Dictionary:
			if values.IsNull(c.Row) {
				return c, false
			}
			c.Values, c.Row = values.Dictionary(), values.GetValueIndex(c.Row)
		case array.ExtensionArray:
			c.Values = values.Storage()
		default:
			return c, values.IsValid(c.Row)
		}
	}
}

// bytes returns a string or binary value, which must not be changed.
func (c Cell) bytes() ([]byte, bool) {
	switch values := c.Values.(type) {
	case nil:
		return c.Raw, true
	case interface{ Value(int) []byte }:
		return values.Value(c.Row), true
	case interface{ Value(int) string }:
		return bytesOf(values.Value(c.Row)), true
	}
	return nil, false
}

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// Text returns the cell as text, which must not be changed, or false for a
// null. A list or an object comes as JSON.
func (c Cell) Text() ([]byte, bool) {
	c, ok := c.direct()
	if !ok {
		return nil, false
	}
	if text, ok := c.bytes(); ok {
		if c.Form == JSON && text[0] == '"' {
			text = jsonscan.Unquote(text)
		}
		return text, true
	}
	switch values := c.Values.(type) {
	case *array.Float64:
		return strconv.AppendFloat(nil, values.Value(c.Row), 'f', -1, 64), true
	case *array.Float32:
		return strconv.AppendFloat(nil, float64(values.Value(c.Row)), 'f', -1, 32), true
	}
	return []byte(c.Values.ValueStr(c.Row)), true
}

// Append adds a cell, converted to the column's type. It reports false if some
// of the value did not fit, and is null in the column. See also Exact.
func (b *Builder) Append(c Cell) bool {
	switch values := c.Values.(type) { // first, as nearly all cells of Parquet are of these
	case *array.Int64:
		if b.id == arrow.INT64 && values.IsValid(c.Row) {
			b.appendBits(uint64(values.Value(c.Row)))
			return true
		}
	case *array.Float64:
		if b.id == arrow.FLOAT64 && values.IsValid(c.Row) {
			b.appendBits(math.Float64bits(values.Value(c.Row)))
			return true
		}
	case *array.String:
		if b.id == arrow.STRING && c.Form == Typed && values.IsValid(c.Row) {
			b.AppendString(bytesOf(values.Value(c.Row)))
			return true
		}
	}
	c, ok := c.direct()
	if !ok {
		b.AppendNull()
		return true
	}
	if text, ok := c.bytes(); ok {
		if c.Form == JSON {
			return b.appendJSON(text)
		}
		if c.Form == CommaText && (arrow.IsInteger(b.id) || arrow.IsFloating(b.id)) {
			b.respelled = withPoint(b.respelled[:0], text)
			return b.appendText(b.respelled)
		}
		if b.id == arrow.FIXED_SIZE_BINARY && len(text) == b.width {
			b.AppendBytes(text)
			return true
		}
		if c.Form == Typed {
			return b.appendQuoted(text)
		}
		return b.appendText(text)
	}
	switch values := c.Values.(type) {
	case array.ListLike:
		if b.id == arrow.LIST || b.id == arrow.MAP && values.DataType().ID() == arrow.MAP {
			return b.appendList(values, c.Row)
		}
	case *array.Struct:
		if b.id == arrow.STRUCT {
			return b.appendStruct(values, c.Row)
		}
	case *array.Timestamp:
		if b.id == arrow.TIMESTAMP {
			return b.appendTimestamp(values, c.Row)
		}
	default:
		if b.width > 0 && b.sameLayout(values.DataType()) {
			at := (values.Data().Offset() + c.Row) * b.width
			b.AppendBytes(values.Data().Buffers()[1].Bytes()[at : at+b.width])
			return true
		}
	}
	if narrow, ok := c.Values.(*array.Int32); ok && b.id == arrow.INT64 { // too common to go by way of text
		b.appendBits(uint64(narrow.Value(c.Row)))
		return true
	}
	if b.id == arrow.FLOAT64 && c.Values.DataType().ID() == arrow.FLOAT32 {
		return b.appendFloat(float64(c.Values.(*array.Float32).Value(c.Row)))
	}
	text, _ := c.Text()
	return b.appendText(text)
}

func (b *Builder) sameLayout(typ arrow.DataType) bool {
	id := typ.ID()
	isNumber := arrow.IsInteger(id) || arrow.IsFloating(id)
	return id == b.id && isNumber || id == arrow.DURATION && b.id == arrow.INT64 || arrow.TypeEqual(typ, b.typ)
}

// appendTimestamp converts to the column's unit, if that loses nothing.
func (b *Builder) appendTimestamp(values *array.Timestamp, row int) bool {
	from, to := values.DataType().(*arrow.TimestampType).Unit, b.typ.(*arrow.TimestampType).Unit
	value := int64(values.Value(row))
	converted := arrow.ConvertTimestampValue(from, to, value)
	if arrow.ConvertTimestampValue(to, from, converted) != value {
		b.AppendNull()
		return false
	}
	b.appendBits(uint64(converted))
	return true
}

func (b *Builder) appendList(lists array.ListLike, row int) bool {
	fits := true
	start, end := lists.ValueOffsets(row)
	for i := start; i < end; i++ {
		fits = b.children[0].Append(Cell{Values: lists.ListValues(), Row: int(i)}) && fits
	}
	b.finish(true)
	return fits
}

func (b *Builder) appendStruct(structs *array.Struct, row int) bool {
	from, to := structs.DataType().(*arrow.StructType), b.typ.(*arrow.StructType)
	fits, used := true, 0
	for i, child := range b.children {
		at, found := from.FieldIdx(to.Field(i).Name)
		if !to.Field(0).Nullable { // the pairs of a map, whose names vary by writer
			at, found = i, true
		}
		if !found {
			child.AppendNull()
			continue
		}
		used++
		fits = child.Append(Cell{Values: structs.Field(at), Row: row}) && fits
	}
	b.finish(true)
	return fits && used == from.NumFields()
}
