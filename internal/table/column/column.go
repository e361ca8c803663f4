// Package column builds the columns of a shard from cells of any origin, and
// writes them as an Arrow file.
//
// Arrow's own builders would do, but these reuse their memory and hold equal
// bytes for equal values, whatever the source, so that rows can be digested.
package column

import (
	"encoding/binary"
	"hash"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// A Builder holds values of one plain type in Arrow's layout.
type Builder struct {
	// Repair, if set, says how to mend each string that is not UTF-8.
	Repair func([]byte) Mending
	// Exact has Append take no value that the type would change, such as 007 for a number.
	Exact bool

	typ      arrow.DataType
	id       arrow.Type
	width    int // bytes of a fixed-width value; 0 for other types
	n, nulls int
	valid    []byte
	offsets  []byte // of strings and lists, as little-endian int32
	data     []byte
	cuts     map[int]int // by row, the bytes at its end that stand for a cut character
	children []*Builder
	nodes    []*Builder // the column and all below it, in the order of Arrow's format
	root     *Builder

	scratch []byte
}

// NewBuilder returns an empty column of a type that coltype.InPlan returned.
func NewBuilder(typ arrow.DataType) *Builder {
	b := &Builder{typ: typ, id: typ.ID()}
	b.nodes = []*Builder{b}
	switch typ := typ.(type) {
	case arrow.NestedType:
		for _, field := range typ.Fields() {
			child := NewBuilder(field.Type)
			b.children = append(b.children, child)
			b.nodes = append(b.nodes, child.nodes...)
		}
	case arrow.FixedWidthDataType:
		b.width = typ.BitWidth() / 8
	}
	for _, node := range b.nodes {
		node.root = b
	}
	b.Reset()
	return b
}

func (b *Builder) hasOffsets() bool {
	return b.id == arrow.STRING || b.id == arrow.BINARY || b.id == arrow.LIST || b.id == arrow.MAP
}

// Reset empties the column and keeps its memory.
func (b *Builder) Reset() {
	b.n, b.nulls, b.valid, b.data = 0, 0, b.valid[:0], b.data[:0]
	b.cuts = nil
	if b.hasOffsets() {
		b.offsets = append(b.offsets[:0], 0, 0, 0, 0)
	}
	for _, child := range b.children {
		child.Reset()
	}
}

// Len counts the values.
func (b *Builder) Len() int { return b.n }

// Size returns about how many bytes the values take.
func (b *Builder) Size() (size int) {
	for _, node := range b.nodes {
		size += len(node.data) + len(node.offsets)
	}
	return size
}

func appendBit(bits []byte, at int, set bool) []byte {
	if at%8 == 0 {
		bits = append(bits, 0)
	}
	if set {
		bitutil.SetBit(bits, at)
	}
	return bits
}

// finish ends a value whose bytes or children have been added.
func (b *Builder) finish(valid bool) {
	switch b.id {
	case arrow.STRING, arrow.BINARY:
		b.offsets = binary.LittleEndian.AppendUint32(b.offsets, uint32(len(b.data)))
	case arrow.LIST, arrow.MAP:
		b.offsets = binary.LittleEndian.AppendUint32(b.offsets, uint32(b.children[0].n))
	}
	b.valid = appendBit(b.valid, b.n, valid)
	b.n++
}

// AppendNull adds a null.
func (b *Builder) AppendNull() {
	switch b.id {
	case arrow.BOOL:
		b.data = appendBit(b.data, b.n, false)
	case arrow.STRUCT:
		for _, child := range b.children {
			child.AppendNull()
		}
	default:
		b.data = append(b.data, make([]byte, b.width)...)
	}
	b.nulls++
	b.finish(false)
}

// AppendBytes adds a value as it is laid out.
func (b *Builder) AppendBytes(value []byte) {
	b.data = append(b.data, value...)
	b.finish(true)
}

func (b *Builder) appendBool(value bool) {
	b.data = appendBit(b.data, b.n, value)
	b.finish(true)
}

// appendBits adds the low bytes of a number.
func (b *Builder) appendBits(bits uint64) {
	b.data = binary.LittleEndian.AppendUint64(b.data, bits)[:len(b.data)+b.width]
	b.finish(true)
}

// buffers returns this node's own buffers.
func (b *Builder) buffers() [][]byte {
	buffers := make([][]byte, 1, 3)
	if b.nulls > 0 {
		buffers[0] = b.valid
	}
	if b.hasOffsets() {
		buffers = append(buffers, b.offsets)
	}
	if len(b.children) == 0 {
		buffers = append(buffers, b.data)
	}
	return buffers
}

// Digest hashes the column's memory, which is equal for equal values.
func (b *Builder) Digest(into hash.Hash) {
	for _, node := range b.nodes {
		into.Write(node.valid)
		into.Write(node.offsets)
		into.Write(node.data)
	}
}

// IsNull reports whether a row has no value.
func (b *Builder) IsNull(row int) bool { return !bitutil.BitIsSet(b.valid, row) }

// Array returns a copy of the values.
func (b *Builder) Array() arrow.Array {
	var buffers []*memory.Buffer
	for _, buffer := range b.buffers() {
		buffers = append(buffers, memory.NewBufferBytes(slices.Clone(buffer)))
	}
	var children []arrow.ArrayData
	for _, child := range b.children {
		children = append(children, child.Array().Data())
	}
	return array.MakeFromData(array.NewData(b.typ, b.n, buffers, children, b.nulls, 0))
}
