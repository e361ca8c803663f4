package column

import (
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Load fills an empty column with a whole array of numbers or text, for Value alone.
// It does nothing, and reports false, if any value would have to be converted or mended.
func (b *Builder) Load(values arrow.Array) bool {
	data := values.Data()
	text, isText := values.(*array.String)
	switch {
	case data.Offset() == 0 && b.width > 0 && b.sameLayout(values.DataType()):
		b.data = append(b.data, data.Buffers()[1].Bytes()[:values.Len()*b.width]...)
	case data.Offset() == 0 && b.id == arrow.STRING && isText && isSound(text):
		b.offsets = append(b.offsets[:0], data.Buffers()[1].Bytes()...)
		b.data = append(b.data, data.Buffers()[2].Bytes()...)
	default:
		return false
	}
	b.n, b.nulls = values.Len(), values.NullN()
	b.valid = append(b.valid, make([]byte, (b.n+7)/8)...)
	if b.nulls == 0 {
		bitutil.SetBitsTo(b.valid, 0, int64(b.n), true)
	} else {
		copy(b.valid, values.NullBitmapBytes())
	}
	return true
}

// isSound reports whether every value is UTF-8: all together are, and none starts inside a character.
func isSound(text *array.String) bool {
	all := text.Data().Buffers()[2].Bytes()
	for _, start := range text.ValueOffsets() {
		if int(start) < len(all) && !utf8.RuneStart(all[start]) {
			return false
		}
	}
	return utf8.Valid(all)
}
