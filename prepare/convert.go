package prepare

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A converter gives cells their columns' types, and tells of those that do not fit.
type converter struct {
	builders builders
	encoding string // as --input_encoding

	// Where the cells come from:
	flaws *flaws
	form  column.Form
	row   int64 // within the file

	mended bool // a string was, in the row that is being loaded
	// misfit is the first cell that did not fit. Its row must go no further.
	misfit error
}

// A builder holds the converted values of one column.
type builder struct {
	*listColumn
	values *column.Builder
}

type builders []builder

func (bs builders) reset() {
	for _, b := range bs {
		b.values.Reset()
	}
}

// pack appends their first row to into.
func (bs builders) pack(into []byte) []byte {
	for _, b := range bs {
		into = b.values.Pack(into, 0)
	}
	return into
}

// unpack adds a packed row, and returns what follows it.
func (bs builders) unpack(packed []byte) []byte {
	for _, b := range bs {
		packed = b.values.Unpack(packed)
	}
	return packed
}

// of returns those whose cells come from one side.
func (bs builders) of(s *side) builders {
	return slices.DeleteFunc(slices.Clone(bs), func(b builder) bool { return b.side != s })
}

// build adds a builder for each of some columns, and returns those.
func (c *converter) build(columns ...*listColumn) (added builders) {
	for _, wanted := range columns {
		values := column.NewBuilder(wanted.typ)
		values.Repair = c.repair
		added = append(added, builder{wanted, values})
	}
	c.builders = append(c.builders, added...)
	return added
}

// load leaves some builders with just the row of these cells.
func (c *converter) load(some builders, cells []column.Cell) {
	c.mended = false
	for _, b := range some {
		b.values.Reset()
		c.add(b, cells)
		if c.mended {
			b.values.ReplaceCuts()
		}
	}
}

// flaw reports something about the current row.
func (c *converter) flaw(kind flawKind, format string, args ...any) {
	c.flaws.add(kind, func() string { return fmt.Sprintf("row %d: ", c.row+1) + fmt.Sprintf(format, args...) })
}

// repair says how to mend a string that is not UTF-8, and tells the user.
func (c *converter) repair(text []byte) column.Mending {
	c.mended = true
	how := column.MendingOf(text, c.form, c.encoding == "auto" || c.encoding == "")
	if how.Legacy && how.Cut == 0 {
		c.flaw(flawEncoding, "text that is not UTF-8 was read as Windows-1252; if that is wrong, give --input_encoding")
	} else {
		c.flaw(flawEncoding, "bytes that are not UTF-8 became U+FFFD")
	}
	return how
}

// add appends a row's cell to a builder.
func (c *converter) add(b builder, cells []column.Cell) {
	cell := cells[b.from]
	switch b.role {
	case roleBoxes:
		if problem := wrongBoxes(b.values.AppendBoxes(cell), cell); problem != "" {
			c.flaw(flawBoxes, "%s; the row fails, since it cannot be blurred", problem)
		}
	case roleURL, roleKey, roleHash:
		text, present := cell.Text()
		switch {
		case !present:
			b.values.AppendNull()
		case b.role == roleHash:
			b.values.AppendString(hexadecimal(text, b.name))
		default:
			b.values.AppendString(bytes.TrimSpace(text))
		}
		if b.role == roleURL && b.side.mayHideURLs && holdsSeveralURLs(text) {
			c.flaw(flawSeveral, "its URL seems to be several, but is taken as one; to part them, give --split_urls always")
		}
	default:
		if b.commas && cell.Form == column.Text {
			cell.Form = column.CommaText
		}
		// A type that the user gave is a wish to convert.
		b.values.Exact = b.given == nil && !b.side.isFirstEdition()
		if !b.values.Append(cell) {
			c.noteMisfit(b.listColumn, cell, b.values.Exact)
		}
	}
}

func (c *converter) noteMisfit(wanted *listColumn, cell column.Cell, stops bool) {
	text, _ := cell.Text()
	if stops {
		isInteger := cell.Form == column.Typed && cell.Values != nil && arrow.IsInteger(cell.Values.DataType().ID())
		isWidest := wanted.typ.ID() == arrow.INT64 || wanted.typ.ID() == arrow.FLOAT64
		m := &misfit{column: wanted, row: c.row + 1, text: string(text), hasNoWider: isInteger && isWidest}
		c.misfit = cmp.Or(c.misfit, c.flaws.file.annotate(m))
		return
	}
	c.flaw(flawType, "%.40q does not fit the column %q, which is %s, and is null; to keep such values, give it in --save_additional_columns as %[2]s:string", text, wanted.name, wanted.typ)
}

// hexadecimal writes an expected hash as the computed one will be. Its length tells
// raw bytes, base64 and hexadecimal apart.
func hexadecimal(hash []byte, algorithm string) []byte {
	size := 32
	switch algorithm {
	case "md5":
		size = 16
	case "sha512":
		size = 64
	}
	if len(hash) == size && !utf8.Valid(hash) {
		return hex.AppendEncode(nil, hash)
	}
	hash = bytes.TrimSpace(hash)
	if unpadded := bytes.TrimRight(hash, "="); len(unpadded) == base64.RawStdEncoding.EncodedLen(size) {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			if raw, err := encoding.AppendDecode(nil, unpadded); err == nil {
				return hex.AppendEncode(nil, raw)
			}
		}
	}
	return bytes.ToLower(hash)
}

// damaged turns a panic into an error about the file. Arrow does not check the offsets
// that it reads.
func (c *converter) damaged(err *error) {
	if cause := recover(); cause != nil {
		*err = c.flaws.file.annotate(fmt.Errorf("the file is damaged (%v); fetch or copy it again", cause))
	}
}

// wrongBoxes says what is wrong with those of a cell, or returns "".
func wrongBoxes(boxes [][]float64, cell column.Cell) string {
	const want = "each box must be [x_min, y_min, x_max, y_max] in fractions of the picture, from 0 to 1"
	for _, box := range boxes {
		switch row.BoxCause(box) {
		case row.CauseBox:
			text, _ := cell.Text()
			return fmt.Sprintf("--bbox_col holds %.40q, but %s", text, want)
		case row.CauseBoxRange:
			return fmt.Sprintf("--bbox_col holds %.6g, but %s", box, want)
		}
	}
	return ""
}
