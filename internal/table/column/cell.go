package column

import (
	"strconv"
	"strings"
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

// IsNull reports whether the cell has no value.
func (c Cell) IsNull() bool {
	_, present := c.direct()
	return !present
}

// FieldOf returns the place of a struct's field, in another case if need be, or -1.
func FieldOf(typ *arrow.StructType, name string) int {
	if at, found := typ.FieldIdx(name); found {
		return at
	}
	for at := range typ.NumFields() {
		if strings.EqualFold(typ.Field(at).Name, name) {
			return at
		}
	}
	return -1
}

func jsonCell(value []byte) Cell {
	if jsonscan.IsNull(value) {
		return Cell{}
	}
	return Cell{Raw: value, Form: JSON}
}

// At follows a path of names into structs or JSON objects. Where there is none it
// returns a null.
func (c Cell) At(path []string) Cell {
	for _, name := range path {
		c = c.field(name)
	}
	return c
}

func (c Cell) field(name string) Cell {
	c, present := c.direct()
	if !present {
		return Cell{}
	}
	if structs, ok := c.Values.(*array.Struct); ok {
		if at := FieldOf(structs.DataType().(*arrow.StructType), name); at >= 0 {
			return Cell{Values: structs.Field(at), Row: c.Row}
		}
	}
	if object, _ := c.bytes(); c.Form == JSON && object[0] == '{' {
		for member, value := range jsonscan.Items(object) {
			if strings.EqualFold(string(member), name) {
				return jsonCell(value)
			}
		}
	}
	return Cell{}
}

// AppendItems appends the items of a list. Any other value counts as a list of one.
func (c Cell) AppendItems(items []Cell) []Cell {
	c, present := c.direct()
	if !present {
		return items
	}
	if lists, ok := c.Values.(array.ListLike); ok {
		start, end := lists.ValueOffsets(c.Row)
		for row := start; row < end; row++ {
			items = append(items, Cell{Values: lists.ListValues(), Row: int(row)})
		}
		return items
	}
	list, _ := c.bytes()
	if c.Form != JSON || list[0] != '[' {
		return append(items, c)
	}
	for _, value := range jsonscan.Items(list) {
		items = append(items, jsonCell(value))
	}
	return items
}

// Size returns about how many bytes a Typed cell takes.
func (c Cell) Size() int {
	const ofNumber = 4
	c, present := c.direct()
	if !present {
		return ofNumber
	}
	size := 0
	switch values := c.Values.(type) {
	case array.ListLike:
		start, end := values.ValueOffsets(c.Row)
		for row := start; row < end; row++ {
			size += Cell{Values: values.ListValues(), Row: int(row)}.Size()
		}
	case *array.Struct:
		for i := range values.NumField() {
			size += Cell{Values: values.Field(i), Row: c.Row}.Size()
		}
	default:
		data, _ := c.bytes()
		size = len(data)
	}
	return max(size, ofNumber)
}
