package column

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// IsNull reports whether a row has no value.
func (b *Builder) IsNull(row int) bool { return !bitutil.BitIsSet(b.valid, row) }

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

// IsUnknown reports whether a text is blank, or one of the words that tables have for no value.
func IsUnknown(text []byte) bool { return isMissing(bytes.TrimSpace(text)) }
