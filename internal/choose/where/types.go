package where

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
)

// A valueType says what a term's values are. Any of them may be nil, for a null.
type valueType int

// The numbers are in the order in which they widen.
const (
	exacts   valueType = iota // int, or else *big.Rat
	float16s                  // float64, rounded to fewer bits
	float32s
	float64s
	truths // bool
	texts  // string
	times  // string, see sortableTime
	lists  // []any
	nulls  // the word null, which only the first edition takes
)

func typeOf(typ arrow.DataType) valueType {
	switch typ.ID() {
	case arrow.FLOAT16:
		return float16s
	case arrow.FLOAT32:
		return float32s
	case arrow.FLOAT64:
		return float64s
	case arrow.BOOL:
		return truths
	case arrow.STRING:
		return texts
	case arrow.TIMESTAMP, arrow.DATE32, arrow.DATE64:
		return times
	case arrow.LIST:
		return lists
	}
	return exacts
}

func (t valueType) String() string {
	return [...]string{"numbers", "numbers", "numbers", "numbers", "true or false", "text", "times", "lists", "null"}[t]
}

// family returns the widest of the types that can be compared with this one.
func (t valueType) family() valueType {
	switch {
	case t < float64s:
		return float64s
	case t == times:
		return texts
	}
	return t
}

// common returns the type in which terms are compared or computed. A number that is
// written out takes the type of the columns, or a float32 of 0.3 would be more than 0.3.
func (c *compiler) common(terms ...term) (valueType, error) {
	widest := terms[0].typ
	var ofColumns []valueType
	for _, t := range terms {
		if t.typ.family() != widest.family() {
			return 0, fmt.Errorf("%s cannot go with %s", widest, t.typ)
		}
		widest = max(widest, t.typ)
		if len(t.columns) > 0 {
			ofColumns = append(ofColumns, t.typ)
		}
	}
	own := slices.Max(append(ofColumns, exacts))
	switch {
	case own != float16s && own != float32s:
		return widest, nil
	case !slices.Contains(ofColumns, exacts):
		return own, nil
	case c.dialect == pandas:
		return float64s, nil
	}
	return float32s, nil
}

// convertAll is convert for several terms. It refuses a constant that should be a time and is none.
func convertAll(terms []term, to valueType) ([]term, error) {
	converted := make([]term, len(terms))
	for i, t := range terms {
		if text, ok := t.constant.(string); ok && to == times {
			var err error
			t, err = timeConstant(text)
			if err != nil {
				return nil, err
			}
		}
		converted[i] = convert(t, to)
	}
	return converted, nil
}

// convert gives a term another type of its family.
func convert(t term, to valueType) term {
	var change func(any) any
	switch {
	case to == times:
		change = func(value any) any { return sortableTime(value.(string)) }
	case to < truths && to != t.typ:
		change = func(value any) any { return round(toFloat(value), to) }
	default:
		return t
	}
	if t.constant != nil {
		return constant(to, change(t.constant))
	}
	return unary(t, to, change)
}

// compare orders two values of one type, which is not that of lists.
func compare(a, b any) int {
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case string:
		return cmp.Compare(a, b.(string))
	case bool:
		return cmp.Compare(strconv.FormatBool(a), strconv.FormatBool(b.(bool)))
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b)
		}
	}
	return toBig(a).Cmp(toBig(b))
}

func toBig(exact any) *big.Rat {
	if whole, ok := exact.(int); ok {
		return new(big.Rat).SetInt64(int64(whole))
	}
	return exact.(*big.Rat)
}

// timePattern is ISO 8601 as SQL and pandas take it: the date, the clock and the zone.
var timePattern = regexp.MustCompile(`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(\.\d+)?)?)? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?)?$`)

// parseTime reads a date or a time. One without a zone is in UTC.
func parseTime(text string) (time.Time, bool) {
	for _, usual := range []string{time.DateTime, time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(usual, text); err == nil {
			return at, true
		}
	}
	parts := timePattern.FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, false
	}
	whole := fmt.Sprintf("%s-%02s-%02sT%02s:%02s:%02s%s%s:%02s",
		parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7], cmp.Or(parts[8], "+00"), parts[9])
	at, err := time.Parse(time.RFC3339, whole)
	return at, err == nil
}

// sortableTime gives each instant one canonical form, which sorts as text. What is no time stays as it is.
func sortableTime(text string) string {
	at, ok := parseTime(text)
	if !ok {
		return text
	}
	return strings.TrimSuffix(at.UTC().Format(time.DateTime+".999999999"), " 00:00:00")
}

func (t term) holdsTime() bool {
	text, _ := t.constant.(string)
	_, ok := parseTime(text)
	return ok
}

var (
	yearOnly  = regexp.MustCompile(`^\d{4}$`)
	monthOnly = regexp.MustCompile(`^\d{4}[-/]\d\d?$`)
)

// timeConstant checks a text that is compared with times. A year or a month stands for its first day.
func timeConstant(text string) (term, error) {
	if yearOnly.MatchString(text) {
		text += "-01"
	}
	if monthOnly.MatchString(text) {
		text += "-01"
	}
	if _, ok := parseTime(text); !ok {
		return term{}, fmt.Errorf("%.40q is no time; write it as '2021-03-01' or '2021-03-01 08:00:00+01:00'", text)
	}
	return constant(times, sortableTime(text)), nil
}

// timestamp makes SQL's timestamp '2021-03-01'.
func timestamp(c call) (term, error) {
	text, _ := c.args[0].constant.(string)
	return timeConstant(text)
}
