package column

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// BoxesType is the type of a column that AppendBoxes fills.
func BoxesType() arrow.DataType { return arrow.ListOf(arrow.ListOf(arrow.PrimitiveTypes.Float64)) }

// Boxes reads a cell that holds boxes of four numbers, or one such box, as lists or as text in
// JSON's or Python's notation. It returns nil for a missing value. Anything else gives one
// empty box, which no worker will take for "nothing to blur".
func Boxes(c Cell) [][]float64 {
	c, present := c.direct()
	var boxes [][]float64
	var ok bool
	if lists, isList := c.Values.(array.ListLike); present && isList {
		boxes, ok = listedBoxes(lists, c.Row)
	} else if text, _ := c.Text(); IsUnknown(text) {
		return nil
	} else {
		boxes, ok = writtenBoxes(text)
	}
	for _, box := range boxes {
		ok = ok && len(box) == 4 && !math.IsNaN(0*(box[0]+box[1]+box[2]+box[3]))
	}
	if !ok {
		return [][]float64{nil}
	}
	return append([][]float64{}, boxes...) // none is not nil
}

// AppendBoxes adds the Boxes of a cell, and returns them.
func (b *Builder) AppendBoxes(c Cell) [][]float64 {
	boxes := Boxes(c)
	if boxes == nil {
		b.AppendNull()
		return nil
	}
	for _, box := range boxes {
		for _, number := range box {
			b.children[0].children[0].appendFloat(number)
		}
		b.children[0].finish(true)
	}
	b.finish(true)
	return boxes
}

func writtenBoxes(text []byte) ([][]float64, bool) {
	if bytes.Contains(text, []byte("null")) { // which Unmarshal would take for 0
		return nil, false
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("("), []byte("[")), []byte(")"), []byte("]"))
	var boxes [][]float64
	if json.Unmarshal(text, &boxes) == nil {
		return boxes, true
	}
	boxes = [][]float64{nil}
	return boxes, json.Unmarshal(text, &boxes[0]) == nil
}

func listedBoxes(lists array.ListLike, row int) (boxes [][]float64, ok bool) {
	start, end := lists.ValueOffsets(row)
	inner, nested := lists.ListValues().(array.ListLike)
	if !nested && end > start {
		return [][]float64{numbers(lists, row)}, true
	}
	for i := start; i < end; i++ {
		boxes = append(boxes, numbers(inner, int(i)))
	}
	return boxes, true
}

// numbers returns a list's values, with NaN for each that is no number.
func numbers(lists array.ListLike, row int) (values []float64) {
	start, end := lists.ValueOffsets(row)
	for i := int(start); i < int(end); i++ {
		number := math.NaN()
		if c, present := (Cell{Values: lists.ListValues(), Row: i}).direct(); present {
			switch items := c.Values.(type) {
			case *array.Float64:
				number = items.Value(c.Row)
			case *array.Float32:
				number = float64(items.Value(c.Row))
			default:
				_ = json.Unmarshal([]byte(items.ValueStr(c.Row)), &number) // or it stays NaN
			}
		}
		values = append(values, number)
	}
	return values
}
