package column

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

// kinds is a set of the kinds of value seen in a column.
type kinds uint

const (
	negative kinds = 1 << iota
	whole          // an integer that a float64 holds exactly
	long           // one that it does not
	huge           // one that only a uint64 holds
	fraction
	boolean
	text
	list
	object

	number = negative | whole | long | huge | fraction
)

// maxFields is where an object is more likely a dictionary than a record.
const maxFields = 256

// A Guess finds a type that holds, with no loss, every cell that it is shown.
// Text is the type of last resort. The zero Guess has seen nothing.
type Guess struct {
	seen   kinds
	elem   *Guess
	names  []string
	fields []*Guess
	stated arrow.DataType
}

// State notes the Plain type that a file gives the column. Files that differ
// get a type wide enough for all, if there is one.
func (g *Guess) State(typ arrow.DataType) {
	g.stated = widen(cmp.Or(g.stated, typ), typ)
}

// See notes a Text or JSON cell.
func (g *Guess) See(c Cell) {
	if c, present := c.direct(); present {
		if value, _ := c.bytes(); c.Form == JSON {
			g.seeJSON(value)
		} else if c.Form == CommaText {
			g.seen |= kindOf(withPoint(nil, value))
		} else {
			g.seen |= kindOf(bytes.TrimSpace(value))
		}
	}
}

func kindOf(value []byte) kinds {
	if isMissing(value) {
		return 0
	}
	if _, ok := parseBool(value); ok {
		return boolean
	}
	if word := string(bytes.TrimPrefix(value, []byte("-"))); word == "inf" || word == "Infinity" {
		return fraction
	}
	if !jsonscan.IsNumber(value) { // so 007 and +49 stay as written
		return text
	}
	if bytes.ContainsAny(value, ".eE") {
		// Hashes such as 123e4567 look like numbers too.
		if _, err := strconv.ParseFloat(string(value), 64); err != nil {
			return text
		}
		return fraction
	}
	var sign kinds
	if value[0] == '-' {
		sign = negative
	}
	if n, err := strconv.ParseInt(string(value), 10, 64); err == nil && n >= -1<<53 && n <= 1<<53 {
		return whole | sign
	} else if err == nil {
		return long | sign
	}
	if _, err := strconv.ParseUint(string(value), 10, 64); err == nil {
		return huge
	}
	return text
}

func (g *Guess) seeJSON(value []byte) {
	switch value[0] {
	case '"':
		g.seen |= text
	case '[':
		g.seen |= list
		if g.elem == nil {
			g.elem = &Guess{}
		}
		for _, element := range jsonscan.Items(value) {
			g.elem.seeJSON(element)
		}
	case '{':
		g.seen |= object
		for name, member := range jsonscan.Items(value) {
			at := slices.Index(g.names, string(name))
			if at < 0 {
				if len(g.names) == maxFields || !utf8.Valid(name) {
					g.seen |= text
					return
				}
				at, g.names, g.fields = len(g.names), append(g.names, string(name)), append(g.fields, &Guess{})
			}
			g.fields[at].seeJSON(member)
		}
	default:
		g.seen |= kindOf(value)
	}
}

// Settled reports whether no further cell could change the type.
func (g *Guess) Settled() bool {
	families := g.seen &^ number
	if g.seen&number != 0 {
		families |= whole
	}
	fitsNoInteger := g.seen&huge != 0 && g.seen&negative != 0
	fitsNoFloat := g.seen&(long|huge) != 0 && g.seen&fraction != 0
	return g.seen&text != 0 || bits.OnesCount(uint(families)) > 1 || fitsNoInteger || fitsNoFloat
}

// Type returns the Plain type for the column.
func (g *Guess) Type() arrow.DataType {
	switch {
	case g.stated == nil:
		return g.guessed()
	case g.seen == 0:
		return g.stated
	}
	return widen(g.stated, g.guessed())
}

func (g *Guess) guessed() arrow.DataType {
	switch {
	case g.Settled(), g.seen == 0, g.seen == object && len(g.names) == 0:
		return arrow.BinaryTypes.String
	case g.seen == boolean:
		return arrow.FixedWidthTypes.Boolean
	case g.seen == list:
		return arrow.ListOf(g.elem.guessed())
	case g.seen == object:
		fields := make([]arrow.Field, len(g.names))
		for i, name := range g.names {
			fields[i] = arrow.Field{Name: name, Type: g.fields[i].guessed(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	case g.seen&fraction != 0:
		return arrow.PrimitiveTypes.Float64
	case g.seen&huge != 0:
		return arrow.PrimitiveTypes.Uint64
	}
	return arrow.PrimitiveTypes.Int64
}

// widen returns a type for the values of two. Text is the type of last resort.
func widen(a, b arrow.DataType) arrow.DataType {
	unsigned := arrow.IsUnsignedInteger(a.ID()) && arrow.IsUnsignedInteger(b.ID())
	hasUint64 := a.ID() == arrow.UINT64 || b.ID() == arrow.UINT64
	switch {
	case arrow.TypeEqual(a, b):
		return a
	case a.ID() == b.ID():
		return widenAlike(a, b)
	case unsigned && hasUint64:
		return arrow.PrimitiveTypes.Uint64
	case arrow.IsInteger(a.ID()) && arrow.IsInteger(b.ID()):
		return arrow.PrimitiveTypes.Int64
	case isPlainNumber(a.ID()) && isPlainNumber(b.ID()):
		return arrow.PrimitiveTypes.Float64
	}
	return arrow.BinaryTypes.String
}

// widenAlike is widen for types that differ in a unit, a size or what they hold.
func widenAlike(a, b arrow.DataType) arrow.DataType {
	switch a := a.(type) {
	case *arrow.TimestampType:
		return &arrow.TimestampType{Unit: max(a.Unit, b.(*arrow.TimestampType).Unit), TimeZone: a.TimeZone}
	case *arrow.FixedSizeBinaryType:
		return arrow.BinaryTypes.Binary
	case *arrow.MapType:
		other := b.(*arrow.MapType)
		return arrow.MapOf(widenInner(a.KeyType(), other.KeyType()), widenInner(a.ItemType(), other.ItemType()))
	case *arrow.ListType:
		return arrow.ListOf(widenInner(a.Elem(), b.(*arrow.ListType).Elem()))
	case *arrow.StructType:
		fields := a.Fields()
		for _, field := range b.(*arrow.StructType).Fields() {
			at := slices.IndexFunc(fields, func(known arrow.Field) bool { return known.Name == field.Name })
			if at < 0 {
				fields = append(fields, field)
			} else {
				fields[at].Type = widenInner(fields[at].Type, field.Type)
			}
		}
		return arrow.StructOf(fields...)
	}
	return arrow.BinaryTypes.String
}

// widenInner keeps the first file's type where that loses nothing, as plans that
// exist have it.
func widenInner(a, b arrow.DataType) arrow.DataType {
	if a.ID() == arrow.BINARY {
		return a
	}
	if !arrow.IsInteger(a.ID()) || !arrow.IsInteger(b.ID()) {
		return widen(a, b)
	}
	wider := a.(arrow.FixedWidthDataType).BitWidth() > b.(arrow.FixedWidthDataType).BitWidth()
	keepsSign := arrow.IsSignedInteger(a.ID()) || arrow.IsUnsignedInteger(b.ID())
	if wider && keepsSign {
		return a
	}
	return widen(a, b)
}
