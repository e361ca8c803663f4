package column

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"strconv"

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
			if at < 0 && (len(g.names) == maxFields || !bytes.Equal(name, Mend(name, false))) {
				g.seen |= text
				return
			} else if at < 0 {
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
	return g.seen&text != 0 || bits.OnesCount(uint(families)) > 1 ||
		g.seen&huge != 0 && g.seen&negative != 0 || g.seen&(long|huge) != 0 && g.seen&fraction != 0
}

// Type returns the Plain type for the column.
func (g *Guess) Type() arrow.DataType {
	if g.stated != nil && g.seen == 0 {
		return g.stated
	}
	guessed := g.guessed()
	if g.stated != nil {
		both := Guess{stated: g.stated}
		both.State(guessed)
		return both.stated
	}
	return guessed
}

func (g *Guess) guessed() arrow.DataType {
	switch {
	case g.Settled() || g.seen == 0 || g.seen == object && len(g.names) == 0:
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
