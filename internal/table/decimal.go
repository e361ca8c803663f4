package table

import (
	"fmt"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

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

// marksOf looks at the head's columns, whether they are wanted or not. It also returns
// the decimal marks that any of them shows.
func (d *delimited) marksOf() (columns []column.Marks, shown column.Mark) {
	columns = make([]column.Marks, d.width)
	for l := d.body(d.head.lines()); ; {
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

// DoubtfulNumber is the error for a cell such as 1.200.
func DoubtfulNumber(name, cell string) error {
	return fmt.Errorf("the column %q holds %s, whose mark may be a decimal one or group thousands; give --decimal point or --decimal comma", name, cell)
}
