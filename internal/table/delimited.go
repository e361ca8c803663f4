package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A delimited list is a txt, csv or tsv file. encoding/csv cannot read it, since a broken
// line must cost only one row, and its bytes may not be UTF-8.
type delimited struct {
	dialect
	head   *head
	skip   int   // lines before the first row
	places []int // of the wanted columns
	// labelled says that only a line's start is wanted, and that any number of labels may follow.
	labelled     bool
	firstEdition bool

	// What the current pass has seen.
	cells, row  [][]byte
	short, long int
}

func describeDelimited(_ context.Context, h *head, options Options) (*Table, error) {
	d := &delimited{head: h, firstEdition: options.FirstEdition, dialect: dialect{quoting: options.Quoting, width: 1}}
	if !h.whole { // the last line may be half there
		h.text = h.text[:bytes.LastIndexByte(h.text, h.lineEnd())+1]
	}
	if len(h.text) == 0 {
		return nil, fmt.Errorf("line 1 is longer than the limit of %d MiB; check the file and --input_format", MaxLine>>20)
	}
	t := &Table{Form: column.Text}
	names, err := d.findLayout(t, options)
	if err != nil {
		return nil, err
	}
	t.Names, d.width = names, len(names)
	if d.width == 1 {
		d.delimiter, d.padded = nil, true // so a comma in a URL needs no quotes
	}
	d.places, err = locate(names, options.Columns)
	if err != nil {
		return nil, err
	}
	d.urlAt = d.places[0]
	isUnnamedTSV := d.tabs() && d.skip == 0 && len(options.ColumnNames) == 0
	isBare := d.width == 1 || isUnnamedTSV
	d.labelled = isBare && slices.Equal(d.places, []int{0}) && !options.NoURLs && !d.firstEdition
	d.learnQuoting()
	if err := d.settleDecimal(t, options.Decimal); err != nil {
		return nil, err
	}
	rows, err := d.tryHead()
	t.Rows, t.Empty, t.read = h.estimate(rows), h.whole && rows == 0, d.read
	return t, err
}

// tryHead counts the rows of the head, and refuses a layout that most belie.
func (d *delimited) tryHead() (rows int, err error) {
	firstFlaw := 0
	trial := *d
	// Unless the head is the whole file, an error only means that it has ended.
	stopped := trial.rows(d.body(d.head.lines()), func(line int, _ string) {
		firstFlaw = cmp.Or(firstFlaw, line)
	}, func([][]byte) error { rows++; return nil })
	if trial.long > 2 && 2*trial.long > rows {
		return rows, fmt.Errorf("line %d and most others have more than %d cells; check --delimiter and --quoting, or name every column with --column_names", firstFlaw, d.width)
	}
	if d.head.whole && !errors.Is(stopped, io.EOF) {
		return rows, stopped
	}
	return rows, nil
}

func (d delimited) read(ctx context.Context, pass Pass) error {
	return d.head.stream(ctx, d.head.file, pass.Sample, func(in io.Reader) error {
		out := newBatcher(pass, len(d.places))
		return out.end(d.rows(d.body(newLines(in, d.head.lineEnd())), pass.Flaw, out.add))
	})
}

// body passes the lines before the first row.
func (d *delimited) body(l *lines) *lines {
	for range d.skip {
		if _, err := l.peek(0); err == nil {
			l.drop(1)
		}
	}
	return l
}

// rows hands the wanted cells of each row to add, until an error or io.EOF.
func (d *delimited) rows(l *lines, flaw func(int, string), add func([][]byte) error) error {
	d.cells, d.row, d.short, d.long = nil, make([][]byte, len(d.places)), 0, 0
	for {
		r, err := d.next(l, flaw)
		if err == nil && !isBlank(r.cells) {
			err = d.pick(l, r, flaw)
			if err == nil {
				err = add(d.row)
			}
		}
		if err != nil {
			return err
		}
		l.drop(r.lines)
	}
}

func (d *delimited) next(l *lines, flaw func(int, string)) (record, error) {
	line, err := l.peek(0)
	if err != nil {
		return record{}, err
	}
	if d.quoting == "none" || bytes.IndexByte(line, '"') < 0 {
		d.cells = d.split(d.cells[:0], line)
		return record{cells: d.cells, lines: 1}, nil
	}
	r, doubtful := d.choose(l)
	switch {
	case r.unclosed && d.cutInQuotes(l):
		return r, fmt.Errorf("line %d opens a quote that the file ends inside, so it seems cut off; fetch it again, or give --quoting none if quotes are plain text", l.number)
	case r.endless && !d.firstEdition && !d.rowsFollow(l):
		return r, fmt.Errorf("line %d opens a quote that encloses more than the limit of %d MiB or %d lines; shorten the cell, or give --quoting none if quotes are plain text", l.number, MaxLine>>20, maxCellLines)
	case doubtful && r.lines > 1:
		flaw(l.number, fmt.Sprintf("its quotes enclose the next %d lines, which look like rows; if they are, give --quoting none", r.lines-1))
	case doubtful:
		flaw(l.number, "its open quote was taken as text, as the next lines look like rows; if they are part of the cell, give --quoting standard")
	}
	return r, nil
}

// rowsFollow reports whether most of the lines that have been looked at could be rows.
func (d *delimited) rowsFollow(l *lines) bool {
	rows := 0
	for _, line := range l.waiting[1:] {
		if len(d.split(nil, line)) >= d.width {
			rows++
		}
	}
	return 2*rows > len(l.waiting)
}

// cutInQuotes reports whether a quote that is open at the end shows a cut file.
func (d *delimited) cutInQuotes(l *lines) bool {
	if d.quoting == "standard" {
		return true
	}
	mayEnclose := !d.tabs() || d.encloses
	if !mayEnclose || !l.unended {
		return false
	}
	if last := len(l.waiting) - 1; last > 0 {
		return !d.fits(d.split(nil, l.waiting[last]))
	}
	return !d.bare
}

// pick fills d.row from a record, which need not have the right number of cells.
func (d *delimited) pick(l *lines, r record, flaw func(int, string)) error {
	cells, last := r.cells, len(r.cells)-1
	if d.labelled {
		d.row[0] = withoutLabels(cells[0])
		return nil
	}
	if len(cells) > d.width && !d.fits(cells) && !d.firstEdition {
		cells = d.rejoinURL(cells)
	}
	if d.width == 2 && last > 1 && d.tabs() && !d.fits(cells) && isURL(cells[d.urlAt*last]) {
		// No URL holds a tab, so the extra ones are the other cell's.
		cells = [][]byte{cells[0], bytes.Join(cells[1:], d.delimiter)}
		if d.urlAt == 1 {
			cells = [][]byte{bytes.Join(r.cells[:last], d.delimiter), r.cells[last]}
		}
	}
	for i, place := range d.places {
		d.row[i] = nil
		if place < len(cells) {
			d.row[i] = cells[place]
		}
	}
	switch {
	case d.fits(cells):
	case len(cells) > d.width:
		d.long++
		d.row[0] = nil // a delimiter may have cut it
		flaw(l.number, fmt.Sprintf("it has %d cells for %d columns and is kept as a failed row; put quotes around cells that hold %q", len(cells), d.width, d.delimiter))
	case l.cutShort(r.lines) && d.short == 0:
		return fmt.Errorf("line %d, the last, ends after %d of %d cells, so the file seems cut off; fetch it again, or end the line", l.number, len(cells), d.width)
	default:
		d.short++
		flaw(l.number, fmt.Sprintf("it has %d cells for %d columns; the rest are null", len(cells), d.width))
	}
	return nil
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
