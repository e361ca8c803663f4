package prepare

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A converter gives cells their columns' types, and tells of those that do not fit.
type converter struct {
	columns  []*listColumn
	builders []*column.Builder
	encoding string // as --input_encoding

	// Where the cells come from:
	flaws *flaws
	form  column.Form
	row   int64 // within the file

	mended bool // a string was, since the builders were reset
	// misfit is the first cell that did not fit. Its row must go no further.
	misfit error
}

func newConverter(columns []*listColumn, encoding string) *converter {
	c := &converter{columns: columns, encoding: encoding}
	for _, wanted := range columns {
		builder := column.NewBuilder(wanted.typ)
		builder.Repair = c.repair
		c.builders = append(c.builders, builder)
	}
	return c
}

func (c *converter) reset() {
	for _, builder := range c.builders {
		builder.Reset()
	}
	c.mended = false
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

// add appends a row's cell to the column at i.
func (c *converter) add(i int, cells []column.Cell) {
	wanted, builder := c.columns[i], c.builders[i]
	cell := cells[wanted.from]
	switch wanted.role {
	case roleBoxes:
		c.addBoxes(builder, cell)
	case roleURL, roleKey, roleHash:
		text := addText(builder, cell, wanted)
		if wanted.role == roleURL && wanted.side.mayHideURLs && holdsSeveralURLs(text) {
			c.flaw(flawSeveral, "its URL seems to be several, but is taken as one; to part them, give --split_urls always")
		}
	default:
		if wanted.commas && cell.Form == column.Text {
			cell.Form = column.CommaText
		}
		// A type that the user gave is a wish to convert.
		builder.Exact = wanted.given == nil && !wanted.side.isFirstEdition()
		if !builder.Append(cell) {
			c.noteMisfit(wanted, cell, builder.Exact)
		}
	}
}

func (c *converter) noteMisfit(wanted *listColumn, cell column.Cell, stops bool) {
	if stops {
		c.misfit = cmp.Or(c.misfit, c.flaws.source.blame(newMisfit(wanted, cell, c.row+1)))
		return
	}
	text, _ := cell.Text()
	c.flaw(flawType, "%.40q does not fit the column %q, which is %s, and is null; to keep such values, give it in --save_additional_columns as %[2]s:string", text, wanted.name, wanted.typ)
}

// addText returns the cell's text.
func addText(builder *column.Builder, cell column.Cell, wanted *listColumn) []byte {
	text, present := cell.Text()
	switch {
	case !present:
		builder.AppendNull()
	case wanted.role == roleHash:
		builder.AppendString(hexadecimal(text, wanted.name))
	default:
		builder.AppendString(bytes.TrimSpace(text))
	}
	return text
}

// joinKey makes 7 match the 7.0 that pandas writes once a value is missing. An empty
// cell gives nil.
func joinKey(text []byte) []byte {
	if utf8.Valid(text) {
		text = bytes.TrimSpace(text)
	}
	if whole, ok := bytes.CutSuffix(text, []byte(".0")); ok && len(bytes.TrimLeft(whole, "-0123456789")) == 0 {
		text = whole
	}
	if len(text) == 0 {
		return nil
	}
	return text
}

func (c *converter) addBoxes(builder *column.Builder, cell column.Cell) {
	if problem := wrongBoxes(builder.AppendBoxes(cell), cell); problem != "" {
		c.flaw(flawBoxes, "%s; the row fails, since it cannot be blurred", problem)
	}
}

// hexadecimal spells an expected hash as the computed one will be. Its length tells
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
		*err = c.flaws.source.blame(fmt.Errorf("the file is damaged (%v); fetch or copy it again", cause))
	}
}
