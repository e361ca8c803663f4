package exif

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// kind is one of TIFF's field types.
type kind uint16

const (
	kindByte kind = iota + 1
	kindText
	kindShort
	kindLong
	kindRatio
	kindSignedByte
	kindUndefined
	kindSignedShort
	kindSignedLong
	kindSignedRatio
	kindFloat
	kindDouble
	kindDirectory
)

// size returns the bytes of one value, or 0 for an unknown kind.
func (k kind) size() int {
	switch k {
	case kindByte, kindText, kindSignedByte, kindUndefined:
		return 1
	case kindShort, kindSignedShort:
		return 2
	case kindLong, kindSignedLong, kindFloat, kindDirectory:
		return 4
	case kindRatio, kindSignedRatio, kindDouble:
		return 8
	}
	return 0
}

type field struct {
	tag       uint16
	kind      kind
	data      []byte
	order     binary.ByteOrder
	entry, at int64 // the offsets of the field, and of its data
}

func (v field) count() int { return len(v.data) / v.kind.size() }

func (v field) isInteger() bool { return v.kind == kindShort || v.kind == kindLong }

// integer returns value i; ratios count as two values each.
func (v field) integer(i int) int64 {
	switch v.kind {
	case kindSignedByte:
		return int64(int8(v.data[i]))
	case kindShort:
		return int64(v.order.Uint16(v.data[2*i:]))
	case kindSignedShort:
		return int64(int16(v.order.Uint16(v.data[2*i:])))
	case kindSignedLong, kindSignedRatio:
		return int64(int32(v.order.Uint32(v.data[4*i:])))
	case kindByte, kindText, kindUndefined:
		return int64(v.data[i])
	}
	return int64(v.order.Uint32(v.data[4*i:]))
}

// text formats the whole field.
func (v field) text() string {
	if v.kind == kindText {
		s, _, _ := bytes.Cut(v.data[:min(len(v.data), maxTextBytes/4)], []byte{0})
		if utf8.Valid(s) {
			return string(s)
		}
		return latin1(s)
	}
	// As in exifread, a list of 1000 or more is empty and one over 50 is cut to 20.
	n, end := v.count(), "]"
	if n >= 1000 {
		n = 0
	}
	if holdsCharacters(v.tag) && v.kind.size() == 1 {
		if s := latin1(v.data[:n]); s != "" || len(bytes.Trim(v.data[:n], "\x00")) == 0 {
			return s
		}
		return v.join(n, "")
	}
	if valueNames[v.tag] != "" {
		return v.join(n, "")
	}
	if n == 1 {
		return v.value(0)
	}
	if n > 50 {
		n, end = 20, ", ... ]"
	}
	return "[" + v.join(n, ", ") + end
}

// join formats the first n values, by their names if they have any.
func (v field) join(n int, separator string) string {
	parts, names := make([]string, n), valueNames[v.tag]
	for i := range parts {
		parts[i] = nameOf(names, v.value(i))
	}
	return strings.Join(parts, separator)
}

func (v field) value(i int) string {
	switch v.kind {
	case kindRatio, kindSignedRatio:
		return ratio(v.integer(2*i), v.integer(2*i+1))
	case kindFloat:
		return float(float64(math.Float32frombits(v.order.Uint32(v.data[4*i:]))))
	case kindDouble:
		return float(math.Float64frombits(v.order.Uint64(v.data[8*i:])))
	}
	return strconv.FormatInt(v.integer(i), 10)
}

// ratio formats a fraction in its lowest terms.
func ratio(top, bottom int64) string {
	if bottom != 0 {
		divisor := top
		for rest := bottom; rest != 0; {
			divisor, rest = rest, divisor%rest
		}
		top, bottom = top/divisor, bottom/divisor
		if bottom < 0 {
			top, bottom = -top, -bottom
		}
	}
	if bottom == 1 {
		return strconv.FormatInt(top, 10)
	}
	return strconv.FormatInt(top, 10) + "/" + strconv.FormatInt(bottom, 10)
}

// float formats a number as the Python tuple of one that exifread prints.
func float(f float64) string {
	s := strconv.FormatFloat(f, 'g', -1, 64)
	needsNoExponent := math.Abs(f) >= 1e-4 && math.Abs(f) < 1e16
	if f == 0 || needsNoExponent {
		s = strconv.FormatFloat(f, 'f', -1, 64)
		if !strings.Contains(s, ".") {
			s += ".0"
		}
	}
	return "(" + s + ",)"
}

// latin1 decodes bytes, without control characters.
func latin1(b []byte) string {
	var s strings.Builder
	for _, c := range b {
		if c >= ' ' {
			s.WriteRune(rune(c))
		}
	}
	return s.String()
}

// nameOf looks a value up in a list of the form "|1=One|2=Two|".
func nameOf(names, value string) string {
	if _, rest, ok := strings.Cut(names, "|"+value+"="); ok {
		value, _, _ = strings.Cut(rest, "|")
	}
	return value
}
