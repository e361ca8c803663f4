package writer

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// KEY.json has the bytes that Python's json.dumps(row, indent=4) gives, except
// that it is always JSON: NaN and the infinities are null.

// oneLine is the depth at which nothing is indented.
const oneLine = math.MinInt32

// appendJSON appends a value that stands depth levels inside the outermost one.
func appendJSON(out []byte, v value, depth int) []byte {
	if v.null() {
		return append(out, "null"...)
	}
	if number, ok := v.signed(); ok {
		return strconv.AppendInt(out, number, 10)
	}
	if number, ok := v.float(); ok {
		return appendFloat(out, number)
	}
	if text, ok := v.quoted(); ok {
		return appendQuoted(out, text)
	}
	switch a := v.array.(type) {
	case *array.Boolean:
		return strconv.AppendBool(out, a.Value(v.index))
	case *array.Uint64:
		return strconv.AppendUint(out, a.Value(v.index), 10)
	case *array.Decimal128:
		return appendDecimal(out, a.Value(v.index).BigInt(), a.DataType())
	case *array.Decimal256:
		return appendDecimal(out, a.Value(v.index).BigInt(), a.DataType())
	case *array.Struct:
		kind := a.DataType().(*arrow.StructType)
		return appendGroup(out, "{}", a.NumField(), depth, func(out []byte, i int) []byte {
			out = append(appendQuoted(out, kind.Field(i).Name), ": "...)
			return appendJSON(out, valueAt(a.Field(i), v.index), depth+1)
		})
	}
	values, start, end, _ := v.elements()
	_, isMap := v.array.(*array.Map)
	return appendGroup(out, "[]", end-start, depth, func(out []byte, i int) []byte {
		if !isMap {
			return appendJSON(out, valueAt(values, start+i), depth+1)
		}
		return appendGroup(out, "[]", 2, depth+1, func(out []byte, side int) []byte {
			return appendJSON(out, valueAt(values.(*array.Struct).Field(side), start+i), depth+2)
		})
	})
}

func appendGroup(out []byte, brackets string, n, depth int, member func(out []byte, i int) []byte) []byte {
	if n == 0 {
		return append(out, brackets...)
	}
	out = append(out, brackets[0])
	for i := range n {
		if i > 0 {
			out = append(out, ',')
			if depth < 0 {
				out = append(out, ' ')
			}
		}
		out = member(appendIndent(out, depth+1), i)
	}
	return append(appendIndent(out, depth), brackets[1])
}

func appendIndent(out []byte, depth int) []byte {
	if depth >= 0 {
		out = append(out, '\n')
	}
	for range depth {
		out = append(out, "    "...)
	}
	return out
}

func isFinite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }

func appendFloat(out []byte, number float64) []byte {
	size := math.Abs(number)
	isTiny := size != 0 && size < 1e-4
	switch {
	case !isFinite(size):
		return append(out, "null"...)
	case isTiny || size >= 1e16:
		return strconv.AppendFloat(out, number, 'e', -1, 64)
	}
	start := len(out)
	out = strconv.AppendFloat(out, number, 'f', -1, 64)
	if bytes.IndexByte(out[start:], '.') < 0 {
		out = append(out, ".0"...)
	}
	return out
}

// appendDecimal writes every digit, with no trip through a float.
func appendDecimal(out []byte, unscaled *big.Int, kind arrow.DataType) []byte {
	scale := int(kind.(arrow.DecimalType).GetScale())
	number, negative := strings.CutPrefix(unscaled.String(), "-")
	if negative {
		out = append(out, '-')
	}
	if scale <= 0 {
		if number != "0" {
			number += strings.Repeat("0", -scale)
		}
		return append(out, number...)
	}
	number = strings.Repeat("0", max(scale+1-len(number), 0)) + number
	point := len(number) - scale
	return append(out, number[:point]+"."+number[point:]...)
}

// appendQuoted writes a JSON string in ASCII.
func appendQuoted(out []byte, text string) []byte {
	const special, letters = "\"\\\n\r\t\b\f", `"\nrtbf`
	out = append(out, '"')
	for text != "" {
		plain := 0
		for plain < len(text) && text[plain]-' ' <= '~'-' ' && text[plain] != '"' && text[plain] != '\\' {
			plain++
		}
		out, text = append(out, text[:plain]...), text[plain:]
		if text == "" {
			break
		}
		r, size := utf8.DecodeRuneInString(text)
		if i := strings.IndexByte(special, text[0]); i >= 0 {
			out = append(out, '\\', letters[i])
		} else if high, low := utf16.EncodeRune(r); high != utf8.RuneError {
			out = appendEscape(appendEscape(out, high), low)
		} else {
			out = appendEscape(out, r)
		}
		text = text[size:]
	}
	return append(out, '"')
}

func appendEscape(out []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(out, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
