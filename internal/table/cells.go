package table

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

// maxCellLines is how far the closing quote of a cell is looked for.
const maxCellLines = 10_000

// A dialect says how the lines of a txt, csv or tsv list divide into cells.
type dialect struct {
	delimiter []byte // nil: a line is one cell
	quoting   string // as --quoting
	padded    bool   // spaces follow each delimiter
	wideGaps  bool   // it is padded, and the delimiter is a space too
	// What the head shows of its writer: that it leaves quotes bare, and that
	// it encloses cells that need it. Some files show both.
	bare, encloses bool
	width, urlAt   int
}

func (d *dialect) tabs() bool { return string(d.delimiter) == "\t" }

// split divides a line with no regard for quotes.
func (d *dialect) split(cells [][]byte, line []byte) [][]byte {
	if d.wideGaps {
		line = d.unpad(line)
	}
	for more := d.delimiter != nil; more; {
		var cell, rest []byte
		cell, rest, more = bytes.Cut(line, d.delimiter)
		if more {
			cells, line = append(cells, cell), d.unpad(rest)
		}
	}
	return append(cells, line)
}

func (d *dialect) unpad(text []byte) []byte {
	for d.padded && len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

// fits reports whether there is a cell for each column, and no text beyond.
func (d *dialect) fits(cells [][]byte) bool { return len(cells) >= d.width && isBlank(cells[d.width:]) }

// isRow reports whether cells fit and have a URL in its place.
func (d *dialect) isRow(cells [][]byte) bool { return d.fits(cells) && isURL(cells[d.urlAt]) }

func isBlank(cells [][]byte) bool {
	for _, cell := range cells {
		if len(bytes.TrimSpace(cell)) > 0 {
			return false
		}
	}
	return true
}

// isURL reports whether a cell looks like a link, or the path of a picture.
func isURL(cell []byte) bool {
	cell = bytes.TrimSpace(cell)
	if bytes.ContainsAny(cell, "\t\n") {
		return false
	}
	if scheme, _, found := bytes.Cut(cell[:min(len(cell), 8)], []byte("://")); found {
		switch strings.ToLower(string(scheme)) {
		case "http", "https", "file", "ftp", "s3":
			return true
		}
	}
	return endsLikePicture(cell) && !bytes.Contains(cell, []byte("://")) && bytes.Contains(cell, []byte("/"))
}

func endsLikePicture(name []byte) bool {
	return row.IsPictureName(string(name[max(0, len(name)-5):]))
}

// A record is one way to read the row that starts at the next line.
type record struct {
	cells    [][]byte
	lines    int
	stray    bool // a quote neither opens nor closes a cell
	needed   bool // a cell in quotes could not have done without them
	unclosed bool // the file ends inside quotes
	endless  bool // quotes stay open past the limits of a cell
}

// rules are what differs between two readings of a record.
type rules struct {
	oneLine   bool // no cell goes on in the next line
	backslash bool // \" is a quote, as Spark writes it
}

// enclosed reads a record in which quotes enclose cells. A quote that cannot be
// doing that is text.
func (d *dialect) enclosed(l *lines, how rules) record {
	r := record{lines: 1}
	rest, _ := l.peek(0)
	for more := true; more; {
		rest = d.unpad(rest)
		if len(rest) > 0 && rest[0] == '"' {
			if cell, after, ok := d.quotedCell(l, &r, rest[1:], how); ok {
				r.cells, more, rest = append(r.cells, cell), len(after) > 0, bytes.TrimPrefix(after, d.delimiter)
				continue
			}
		}
		cell := rest
		more = d.delimiter != nil
		if more {
			cell, rest, more = bytes.Cut(rest, d.delimiter)
		}
		r.cells, r.stray = append(r.cells, cell), r.stray || bytes.IndexByte(cell, '"') >= 0
	}
	return r
}

// quotedCell reads from after an opening quote to the closing one. It returns
// what follows that, which is nothing or starts with a delimiter.
func (d *dialect) quotedCell(l *lines, r *record, text []byte, how rules) (cell, after []byte, ok bool) {
	for used := r.lines; used < maxCellLines && len(cell) < MaxLine; {
		at := bytes.IndexByte(text, '"')
		if how.backslash {
			at = bytes.IndexAny(text, `"\`)
		}
		switch {
		case at < 0 && how.oneLine:
			return nil, nil, false
		case at < 0:
			next, err := l.peek(used)
			if err != nil {
				r.unclosed = errors.Is(err, io.EOF)
				return nil, nil, false
			}
			cell, text, used = append(append(cell, text...), '\n'), next, used+1
		case startsWithEscape(text[at:]):
			cell, text = append(append(cell, text[:at]...), text[at+1]), text[at+2:]
		case text[at] == '\\':
			cell, text = append(cell, text[:at+1]...), text[at+1:]
		default:
			after = bytes.TrimLeft(text[at+1:], " ")
			if string(d.delimiter) == " " {
				after = text[at+1:]
			}
			isDelimited := d.delimiter != nil && bytes.HasPrefix(after, d.delimiter)
			if len(after) > 0 && !isDelimited {
				return nil, nil, false
			}
			if cell == nil {
				cell = text[:at]
				holdsDelimiter := d.delimiter != nil && bytes.Contains(cell, d.delimiter)
				r.needed = r.needed || holdsDelimiter
			} else {
				cell = append(cell, text[:at]...)
				r.needed = r.needed || used == 1
			}
			r.lines = used
			return cell, after, true
		}
	}
	r.endless = true
	return nil, nil, false
}

// startsWithEscape takes text that starts with a quote or a backslash.
func startsWithEscape(text []byte) bool {
	pair := string(text[:min(len(text), 2)])
	return pair == `""` || pair == `\"` || pair == `\\`
}

// swallows reports whether the next n lines, which quotes seem to join, are
// rather rows of their own.
func (d *dialect) swallows(l *lines, n int) bool {
	isRow := func(i int) bool {
		line, _ := l.peek(i)
		cells := d.split(nil, line)
		isOuter := i == 0 || i == n-1
		isBareRow := isOuter && d.bare && d.tabs() && d.fits(cells)
		return d.isRow(cells) || isBareRow
	}
	for i := 1; i < n-1; i++ {
		if isRow(i) {
			return true
		}
	}
	return n > 1 && isRow(0) && isRow(n-1)
}

// choose returns the best reading of a record that has quotes, and whether
// another one was as good.
func (d *dialect) choose(l *lines) (r record, doubtful bool) {
	r = d.enclosed(l, rules{oneLine: d.delimiter == nil})
	if d.quoting == "standard" || d.delimiter == nil {
		return r, false
	}
	if d.swallows(l, r.lines) {
		// Only a writer of commas that has shown it knows the rules is believed.
		doubtful = d.fits(r.cells) && !d.bare
		if !doubtful || !d.encloses || d.tabs() {
			r = d.enclosed(l, rules{oneLine: true})
		}
	}
	line, _ := l.peek(0)
	isBroken := r.stray || !d.fits(r.cells)
	if isBroken && bytes.Contains(line, []byte(`\"`)) {
		if other := d.enclosed(l, rules{backslash: true}); !other.stray && d.fits(other.cells) && !d.swallows(l, other.lines) {
			return other, false
		}
	}
	quotesAreText := r.lines == 1 && d.bare && !d.encloses && d.tabs()
	if !d.fits(r.cells) || quotesAreText {
		if cells := d.split(nil, line); d.isRow(cells) {
			r.cells, r.lines = cells, 1
		}
	}
	return r, doubtful
}

// learnQuoting looks for signs of how the writer treats quotes.
func (d *delimited) learnQuoting() {
	bare := false
	for l := d.body(d.head.lines()); d.delimiter != nil; {
		line, err := l.peek(0)
		if err != nil {
			break
		}
		r := record{lines: 1}
		if bytes.IndexByte(line, '"') >= 0 {
			r = d.enclosed(l, rules{})
			if !d.fits(r.cells) {
				r = record{lines: 1}
			} else if d.swallows(l, r.lines) {
				r.needed = false // these lines can be read both ways, and show nothing
			}
		}
		endsWell := d.head.whole && !l.unended
		if r.stray {
			bare = bare || !r.unclosed || endsWell
		} else if r.needed {
			d.encloses = true
		}
		l.drop(r.lines)
	}
	d.bare = bare
}
