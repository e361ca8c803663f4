package table

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// Shapes of text lists that are no plain table. The first edition knows none of them.

// marksOf looks at the head's columns, whether they are wanted or not. It also returns
// the decimal marks that any of them shows.
func (d *delimited) marksOf() (columns []column.Marks, shown column.Mark) {
	columns = make([]column.Marks, d.width)
	for l := d.body(bytes.NewReader(d.head.text)); ; {
		r, err := d.next(l, func(int, string) {})
		if err != nil {
			break
		}
		for i, cell := range r.cells[:min(len(r.cells), d.width)] {
			columns[i].See(column.Cell{Raw: cell, Form: column.Text})
		}
		l.drop(r.lines)
	}
	for i := range columns {
		shown |= columns[i].Shown()
	}
	return columns, shown
}

// settleDecimal chooses the form of a file's cells. Only between semicolons is 3,7 surely
// one number; elsewhere it may be two, but still casts doubt on 1.200.
func (d *delimited) settleDecimal(t *Table, decimal string) error {
	hasSemicolons := string(d.delimiter) == ";"
	t.DoubtfulMarks = hasSemicolons && decimal == "auto"
	if decimal == "comma" {
		t.Form = column.CommaText
	}
	if decimal != "auto" || d.firstEdition || d.width == 1 {
		return nil
	}
	columns, shown := d.marksOf()
	t.DoubtfulMarks = hasSemicolons && shown != column.Point && shown != column.Comma
	if shown != column.Comma {
		return nil
	}
	if hasSemicolons {
		t.Form = column.CommaText
		return nil
	}
	for _, place := range d.places {
		if cell := columns[place].Doubtful(); strings.Contains(cell, ".") {
			return DoubtfulNumber(t.Names[place], cell)
		}
	}
	return nil
}

// DoubtfulNumber is the error for a cell such as 1.200.
func DoubtfulNumber(name, cell string) error {
	return fmt.Errorf("the column %q holds %s, whose mark may be a decimal one or group thousands; give --decimal point or --decimal comma", name, cell)
}

// hasWideGaps reports whether runs of spaces part the cells. A writer that puts one space
// between cells, and so two around an empty one, gives each line as many.
func (d *delimited) hasWideGaps() bool {
	var filled []bool // by column
	single := dialect{delimiter: []byte(" ")}
	for l := d.body(bytes.NewReader(d.head.text)); ; {
		if _, err := l.peek(0); err != nil {
			return slices.Contains(filled, false)
		}
		r := single.enclosed(l, rules{})
		if !isBlank(r.cells) {
			if filled == nil {
				filled = make([]bool, len(r.cells))
			}
			if len(r.cells) != len(filled) {
				return true
			}
			for i, cell := range r.cells {
				filled[i] = filled[i] || len(cell) > 0
			}
		}
		l.drop(r.lines)
	}
}

// dropCommentSigns takes the # from the start of each line on which it names no column.
func (c candidate) dropCommentSigns() {
	for at, cells := range c.rows[:max(len(c.rows)-1, 0)] {
		if string(bytes.TrimSpace(cells[0])) == "#" && len(cells) == len(c.rows[at+1])+1 {
			c.rows[at] = cells[1:]
		}
	}
}

// startsWithHeader reports whether the first line heads the column at urlAt in other
// words than --column_names.
func (c candidate) startsWithHeader(urlAt int) bool {
	if len(c.rows) == 0 || len(c.rows[0]) <= urlAt || hasURL(c.rows[0]) {
		return false
	}
	return bytes.Contains(bytes.ToLower(c.rows[0][urlAt]), []byte("url"))
}

// withoutLabels returns a URL without what follows it after a tab, unless that holds more URLs.
func withoutLabels(cell []byte) []byte {
	url, labels, _ := bytes.Cut(bytes.TrimSpace(cell), []byte("\t"))
	if len(labels) == 0 || !isURL(url) || bytes.Contains(labels, []byte("://")) {
		return cell
	}
	return url
}

// rejoinURL mends a row whose last column has a URL with bare commas.
func (d *dialect) rejoinURL(cells [][]byte) [][]byte {
	if string(d.delimiter) != "," || d.urlAt != d.width-1 {
		return cells
	}
	start := cells[d.urlAt]
	url := bytes.Join(cells[d.urlAt:], d.delimiter)
	if !isURL(start) || endsLikePicture(start) || bytes.Contains(bytes.TrimSpace(url), []byte(" ")) {
		return cells
	}
	return append(cells[:d.urlAt], url)
}
