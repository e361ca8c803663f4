package column

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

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
		if c.Form == CommaText && isPlainNumber(b.id) {
			b.scratch = withPoint(b.scratch[:0], text)
			return b.appendText(b.scratch)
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
		areMaps := b.id == arrow.MAP && values.DataType().ID() == arrow.MAP
		if b.id == arrow.LIST || areMaps {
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
	isSameNumber := typ.ID() == b.id && isPlainNumber(b.id)
	isDuration := typ.ID() == arrow.DURATION && b.id == arrow.INT64
	return isSameNumber || isDuration || arrow.TypeEqual(typ, b.typ)
}

func isPlainNumber(id arrow.Type) bool { return arrow.IsInteger(id) || arrow.IsFloating(id) }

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

// isMissing reports whether text stands for no value among numbers. Among
// strings it is just text.
func isMissing(text []byte) bool {
	switch string(text) {
	case "", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", `\N`:
		return true
	}
	return false
}

// IsUnknown reports whether a text is blank, or one of the words that tables have for no value.
func IsUnknown(text []byte) bool { return isMissing(bytes.TrimSpace(text)) }

func parseBool(text []byte) (value, ok bool) {
	value = bytes.EqualFold(text, []byte("true"))
	return value, value || bytes.EqualFold(text, []byte("false"))
}

// appendQuoted adds a value that its file says is text.
func (b *Builder) appendQuoted(text []byte) bool {
	if b.root.Exact && b.id != arrow.STRING && b.id != arrow.BINARY {
		b.AppendNull()
		return false
	}
	return b.appendText(text)
}

// isCode reports whether a number's text means more than its value, as with 007 and +49.
func isCode(number []byte) bool {
	digits := bytes.TrimPrefix(number, []byte("-"))
	hasZero := len(digits) > 1 && digits[0] == '0' && !bytes.ContainsAny(digits[1:2], ".eE")
	hasPlus := number[0] == '+' && string(number) != "+Inf" // as Go writes it
	return hasZero || hasPlus
}

// holdsFloat reports whether the column holds a number, which was read from text, unrounded.
// Only an integer has to be exact to its last digit.
func (b *Builder) holdsFloat(text []byte) bool {
	const safeDigits = 15
	isLongInteger := len(text) > safeDigits && bytes.IndexByte(text, '.') < 0 && !bytes.ContainsAny(text, "eE")
	if b.id == arrow.FLOAT64 && !isLongInteger {
		return true
	}
	f, _ := strconv.ParseFloat(string(text), 64) // it was read before
	if b.id == arrow.FLOAT32 && float64(float32(f)) != f {
		return false
	}
	return !isLongInteger || strconv.FormatFloat(f, 'f', 0, 64) == string(text)
}

// appendText adds the value that text stands for, or else a null and reports false.
func (b *Builder) appendText(text []byte) bool {
	switch b.id {
	case arrow.STRING:
		b.AppendString(text)
		return true
	case arrow.BINARY:
		b.AppendBytes(text)
		return true
	}
	text = bytes.TrimSpace(text)
	if isMissing(text) {
		b.AppendNull()
		return true
	}
	exact := b.root.Exact
	switch {
	case exact && isCode(text):
	case b.id == arrow.BOOL:
		if value, ok := parseBool(text); ok {
			b.appendBool(value)
			return true
		}
	case arrow.IsSignedInteger(b.id):
		// pandas writes whole numbers as 7.0 once one of them is missing.
		if n, err := strconv.ParseInt(string(bytes.TrimSuffix(text, []byte(".0"))), 10, b.width*8); err == nil {
			b.appendBits(uint64(n))
			return true
		}
	case arrow.IsUnsignedInteger(b.id):
		if n, err := strconv.ParseUint(string(text), 10, b.width*8); err == nil {
			b.appendBits(n)
			return true
		}
	case b.id == arrow.FLOAT32 || b.id == arrow.FLOAT64:
		f, err := strconv.ParseFloat(string(text), b.width*8)
		isRounded := exact && err == nil && !b.holdsFloat(text)
		if err == nil && !isRounded {
			return b.appendFloat(f)
		}
	case len(b.children) > 0 && jsonscan.IsContainer(text) && jsonscan.Check(text) == nil:
		return b.appendJSON(text)
	}
	b.AppendNull()
	return false
}

func (b *Builder) appendFloat(f float64) bool {
	if b.id == arrow.FLOAT32 {
		b.appendBits(uint64(math.Float32bits(float32(f))))
	} else {
		b.appendBits(math.Float64bits(f))
	}
	return true
}

// appendJSON adds a well-formed value.
func (b *Builder) appendJSON(value []byte) bool {
	fits := true
	switch {
	case value[0] == '"':
		return b.appendQuoted(jsonscan.Unquote(value))
	case jsonscan.IsNull(value):
		b.AppendNull()
		return true
	case value[0] == '[' && b.id == arrow.LIST:
		for _, element := range jsonscan.Items(value) {
			fits = b.children[0].appendJSON(element) && fits
		}
	case value[0] == '{' && b.id == arrow.STRUCT:
		for name, member := range jsonscan.Items(value) {
			at, known := b.typ.(*arrow.StructType).FieldIdx(string(name))
			if !known && jsonscan.IsNull(member) {
				continue
			}
			fits = known && b.children[at].n == b.n && b.children[at].appendJSON(member) && fits
		}
		for _, child := range b.children {
			if child.n == b.n {
				child.AppendNull()
			}
		}
	case len(b.children) > 0:
		b.AppendNull()
		return false
	default:
		return b.appendText(value)
	}
	b.finish(true)
	return fits
}
