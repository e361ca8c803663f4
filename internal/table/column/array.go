package column

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Array returns a copy of the values.
func (b *Builder) Array() arrow.Array { return array.MakeFromData(b.arrayData()) }

func (b *Builder) arrayData() arrow.ArrayData {
	var buffers []*memory.Buffer
	for _, buffer := range b.buffers() {
		buffers = append(buffers, memory.NewBufferBytes(slices.Clone(buffer)))
	}
	var children []arrow.ArrayData
	for _, child := range b.children {
		children = append(children, child.arrayData())
	}
	return array.NewData(b.typ, b.n, buffers, children, b.nulls, 0)
}
