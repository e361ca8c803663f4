package column

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// isMissing reports whether text stands for no value among numbers. Among
// strings it is just text.
func isMissing(text []byte) bool {
	switch string(text) {
	case "", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", `\N`:
		return true
	}
	return false
}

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

// isCode reports whether a number's spelling means more than its value, as with 007 and +49.
func isCode(number []byte) bool {
	digits := bytes.TrimPrefix(number, []byte("-"))
	hasZero := len(digits) > 1 && digits[0] == '0' && !bytes.ContainsAny(digits[1:2], ".eE")
	hasPlus := number[0] == '+' && string(number) != "+Inf" // as Go spells it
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

// appendText adds what text spells, or else a null and reports false.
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
		if err == nil && (!exact || b.holdsFloat(text)) {
			return b.appendFloat(f)
		}
	case len(b.children) > 0 && (text[0] == '[' || text[0] == '{') && jsonscan.Check(text) == nil:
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
	case value[0] == 'n' || value[0] == 'N': // null, or the NaN that pandas means it by
		b.AppendNull()
		return true
	case value[0] == '[' && b.id == arrow.LIST:
		for _, element := range jsonscan.Items(value) {
			fits = b.children[0].appendJSON(element) && fits
		}
	case value[0] == '{' && b.id == arrow.STRUCT:
		for name, member := range jsonscan.Items(value) {
			at, known := b.typ.(*arrow.StructType).FieldIdx(string(name))
			if !known && jsonCell(member).IsNull() {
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
