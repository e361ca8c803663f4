package column

import (
	"encoding/binary"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// A packed value stands by itself, so that rows can be sorted. It starts with a varint:
// 0 for a null, and else one more than its number of bytes or items. Equal values
// pack to equal bytes. They never outlive the process.

// span returns where a string's bytes or a list's items lie.
func (b *Builder) span(row int) (start, end int) {
	if !b.hasOffsets() {
		return row * b.width, (row + 1) * b.width
	}
	return int(binary.LittleEndian.Uint32(b.offsets[4*row:])), int(binary.LittleEndian.Uint32(b.offsets[4*row+4:]))
}

// Pack appends a row's value to packed.
func (b *Builder) Pack(packed []byte, row int) []byte {
	if b.IsNull(row) {
		return append(packed, 0)
	}
	start, end := b.span(row)
	switch b.id {
	case arrow.BOOL:
		if bitutil.BitIsSet(b.data, row) {
			return append(packed, 2)
		}
		return append(packed, 1)
	case arrow.STRUCT:
		packed = append(packed, 1)
		for _, child := range b.children {
			packed = child.Pack(packed, row)
		}
		return packed
	case arrow.LIST, arrow.MAP:
		packed = binary.AppendUvarint(packed, uint64(end-start+1))
		for item := start; item < end; item++ {
			packed = b.children[0].Pack(packed, item)
		}
		return packed
	}
	return append(binary.AppendUvarint(packed, uint64(end-start+1)), b.data[start:end]...)
}

// Unpack adds the first value of packed, and returns the rest.
func (b *Builder) Unpack(packed []byte) []byte {
	head, n := binary.Uvarint(packed)
	packed = packed[n:]
	switch {
	case head == 0:
		b.AppendNull()
	case b.id == arrow.BOOL:
		b.appendBool(head == 2)
	case b.id == arrow.STRUCT:
		for _, child := range b.children {
			packed = child.Unpack(packed)
		}
		b.finish(true)
	case len(b.children) > 0:
		for range head - 1 {
			packed = b.children[0].Unpack(packed)
		}
		b.finish(true)
	default:
		b.AppendBytes(packed[:head-1])
		packed = packed[head-1:]
	}
	return packed
}

// UnpackText returns a packed string, which is empty for a null, and the rest.
func UnpackText(packed []byte) (text, rest []byte) {
	head, n := binary.Uvarint(packed)
	end := n + max(int(head)-1, 0)
	return packed[n:end], packed[end:]
}

// AppendAll adds all the values of another column as one list. If that has the same type,
// its lists are run together.
func (b *Builder) AppendAll(items *Builder) {
	if arrow.TypeEqual(b.typ, items.typ) {
		items = items.children[0]
	}
	var packed []byte
	for row := range items.n {
		packed = items.Pack(packed[:0], row)
		b.children[0].Unpack(packed)
	}
	b.finish(true)
}
