package column

import (
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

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
	if value[0] == 'n' || value[0] == 'N' {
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
