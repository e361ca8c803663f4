package column

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/float16"
)

// ValueType returns the type that a column is best built in for Value.
func ValueType(typ arrow.DataType) arrow.DataType {
	switch id := typ.ID(); {
	case slices.Contains(ownValueTypes, id):
		return typ
	case arrow.IsInteger(id):
		return arrow.PrimitiveTypes.Int64
	case id == arrow.DECIMAL256:
		return arrow.PrimitiveTypes.Float64
	case id == arrow.LIST:
		return arrow.ListOf(ValueType(typ.(*arrow.ListType).Elem()))
	}
	return arrow.BinaryTypes.String
}

var ownValueTypes = []arrow.Type{
	arrow.UINT64, arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64, arrow.DECIMAL128, arrow.BOOL, arrow.TIMESTAMP, arrow.DATE32, arrow.DATE64,
}

// Value returns a row of a column of a ValueType as an int, a *big.Rat for any other exact
// number, a float64, a bool, a string or a list of such. A date or a time is text, in UTC. A null or NaN is nil.
func (b *Builder) Value(row int) any {
	if b.IsNull(row) {
		return nil
	}
	start, end := b.span(row)
	switch b.id {
	case arrow.BOOL:
		return bitutil.BitIsSet(b.data, row)
	case arrow.STRING:
		return string(b.data[start:end])
	case arrow.LIST:
		items := make([]any, end-start)
		for i := range items {
			items[i] = b.children[0].Value(start + i)
		}
		return items
	case arrow.FLOAT16:
		return unlessNaN(Half(binary.LittleEndian.Uint16(b.data[start:])))
	case arrow.FLOAT32:
		return unlessNaN(float64(math.Float32frombits(binary.LittleEndian.Uint32(b.data[start:]))))
	case arrow.DATE32:
		return arrow.Date32(binary.LittleEndian.Uint32(b.data[start:])).FormattedString()
	}
	bits := binary.LittleEndian.Uint64(b.data[start:])
	switch {
	case b.id == arrow.FLOAT64:
		return unlessNaN(math.Float64frombits(bits))
	case b.id == arrow.DATE64:
		return arrow.Date64(bits).FormattedString()
	case b.id == arrow.TIMESTAMP:
		return arrow.Timestamp(bits).ToTime(b.typ.(*arrow.TimestampType).Unit).Format(time.DateTime + ".999999999")
	case b.id == arrow.DECIMAL128:
		digits := decimal128.New(int64(binary.LittleEndian.Uint64(b.data[start+8:])), bits).BigInt()
		number, _ := new(big.Rat).SetString(fmt.Sprintf("%de%d", digits, -b.typ.(*arrow.Decimal128Type).Scale))
		return Exact(number)
	case b.id == arrow.UINT64 && bits > math.MaxInt64:
		return new(big.Rat).SetUint64(bits)
	}
	return int(bits)
}

// Exact returns a number as Value does.
func Exact(number *big.Rat) any {
	if number.IsInt() && number.Num().IsInt64() {
		return int(number.Num().Int64())
	}
	return number
}

// IsNumber tells whether Value gives numbers for a ValueType.
func IsNumber(id arrow.Type) bool {
	return isPlainNumber(id) || id == arrow.FLOAT16 || id == arrow.DECIMAL128
}

// AsFloat returns the float nearest to a Value, if that is a number.
func AsFloat(value any) (nearest float64, isNumber bool) {
	switch value := value.(type) {
	case int:
		return float64(value), true
	case float64:
		return value, true
	case *big.Rat:
		nearest, _ = value.Float64()
		return nearest, true
	}
	return 0, false
}

// Half returns the value of a float16. Arrow's own gives almost 0 for any below 6.1e-5.
func Half(bits uint16) float64 {
	const exponent, fraction = 0x7c00, 0x03ff
	value := float64(float16.FromBits(bits).Float32())
	if bits&exponent == 0 {
		return math.Copysign(math.Ldexp(float64(bits&fraction), -24), value)
	}
	return value
}

func unlessNaN(number float64) any {
	if math.IsNaN(number) {
		return nil
	}
	return number
}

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
