package column

import (
	"bytes"
	"regexp"

	"github.com/img2dataset-go/img2dataset-go/internal/table/jsonscan"
)

var (
	// commaNumber is a number as much of Europe writes it: 0,31 or 1.200 or 1.200,5.
	commaNumber = regexp.MustCompile(`^-?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+)?$`)
	// eitherNumber has a mark that may be a decimal one or group thousands.
	eitherNumber = regexp.MustCompile(`^-?[1-9]\d{0,2}(?:(?:\.\d{3})+|,\d{3})$`)
)

// withPoint appends a commaNumber as Go reads it. One that already has a decimal
// point becomes unreadable, since its points might as well group thousands.
func withPoint(into, text []byte) []byte {
	text = bytes.TrimSpace(text)
	number := into
	for _, c := range text {
		if c == ',' {
			number = append(number, '.')
		} else if c != '.' {
			number = append(number, c)
		}
	}
	isPlain := len(number) == len(text) && jsonscan.IsNumber(number) // which spares most the slow match
	if isPlain || commaNumber.Match(text) {
		return number
	}
	return bytes.ReplaceAll(text, []byte("."), []byte(".."))
}

// A Mark is a set of decimal marks.
type Mark int

// The decimal marks.
const (
	Point Mark = 1 << iota
	Comma
)

// Marks finds out which decimal mark a column of text has. The zero value has seen nothing.
type Marks struct {
	// AsCommas is the guess if that is the comma.
	AsCommas Guess

	shown    Mark // both, once it is no column of numbers
	doubtful string
}

// See notes a Text cell.
func (m *Marks) See(c Cell) {
	text, _ := c.Text()
	text = bytes.TrimSpace(text)
	hasComma := bytes.Contains(text, []byte(","))
	switch {
	case m.Settled() || isMissing(text):
		return
	case eitherNumber.Match(text):
		if m.doubtful == "" || hasComma {
			m.doubtful = string(text)
		}
	case commaNumber.Match(text):
		if hasComma {
			m.shown |= Comma
		}
	case jsonscan.IsNumber(text):
		m.shown |= Point
	default:
		m.shown = Point | Comma
	}
	c.Form = CommaText
	m.AsCommas.See(c)
}

// Settled reports whether the column is known to hold more than numbers with one mark.
func (m *Marks) Settled() bool { return m.shown == Point|Comma }

// Shown returns the one mark that the column has, or 0.
func (m *Marks) Shown() Mark {
	if m.Settled() {
		return 0
	}
	return m.shown
}

// Doubtful returns a cell such as 1.200, if no other shows what its mark means, or "".
func (m *Marks) Doubtful() string {
	if m.shown != 0 {
		return ""
	}
	return m.doubtful
}
