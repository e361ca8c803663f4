package table

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// readLines passes over blank lines and comments, and lets each line have its own number of cells.
func (s *Scan) readLines(h *head, in io.Reader) error {
	// An estimate may be off, but it spares reading a file that is far too long.
	if err := s.checkRows(h.estimate(bytes.Count(h.text, []byte{h.lineEnd()})) / 2); err != nil {
		return err
	}
	d, count := s.bestDialect(h), 0
	return s.eachLine(d, newLines(in, h.lineEnd()), func(row Row) error {
		count++
		return s.visitAlike(row, count)
	})
}

// bestDialect takes the delimiter that gives the first lines the best cells. One that
// gives none better than the whole lines must be in most of them.
func (s *Scan) bestDialect(h *head) dialect {
	delimiters := []string{"\t", ",", ";", "|", " "}
	if first, _ := h.lines().peek(0); statedDelimiter(first) != "" {
		delimiters = []string{statedDelimiter(first)}
	}
	best := dialect{padded: true}
	bestScore, _ := s.rateDialect(best, h)
	for _, delimiter := range delimiters {
		d := dialect{delimiter: []byte(delimiter), padded: true}
		score, isRegular := s.rateDialect(d, h)
		if delimiter == " " && !isRegular {
			continue
		}
		winsTie := score == bestScore && isRegular && best.delimiter == nil && delimiter != " "
		if score > bestScore || winsTie {
			best, bestScore = d, score
		}
	}
	return best
}

func (s *Scan) rateDialect(d dialect, h *head) (score int, isRegular bool) {
	rows, divided := 0, 0
	_ = s.eachLine(d, h.lines(), func(row Row) error { // it ends with the head
		best := 0
		for _, cell := range row.Cells {
			best = max(best, s.Rate(cell))
		}
		score += best
		if len(row.Cells) > 1 {
			divided++
		}
		rows++
		if rows == layoutLines {
			return errEnough
		}
		return nil
	})
	return score, 2*divided > rows
}

func (s *Scan) eachLine(d dialect, l *lines, visit func(Row) error) error {
	var row Row
	var cells [][]byte
	var used int // lines
	for ; ; l.drop(used) {
		line, err := l.peek(0)
		if err := cmp.Or(err, s.checkRows(int64(l.number))); err != nil {
			return err
		}
		used = 1
		if l.number == 1 && statedDelimiter(line) != "" {
			continue
		}
		line = d.withoutComment(line)
		cells = d.split(cells[:0], line)
		if bytes.IndexByte(line, '"') >= 0 {
			r := s.quoted(d, l)
			cells, used = r.cells, r.lines
		}
		if isBlank(cells) || bytes.HasPrefix(cells[0], []byte("# ")) {
			continue
		}
		row.Number, row.Line, row.Cells = l.number, mended(line), row.Cells[:0]
		for _, cell := range cells {
			text := row.Line
			if len(cell) != len(line) {
				text = mended(cell)
			}
			row.Cells = append(row.Cells, text)
		}
		if err := visit(row); err != nil {
			return err
		}
	}
}

// withoutComment leaves alone a # that may be part of a table's cell.
func (d *dialect) withoutComment(line []byte) []byte {
	if d.delimiter == nil || string(d.delimiter) == " " {
		line, _, _ = bytes.Cut(bytes.TrimSpace(line), []byte(" #"))
	}
	before, _, found := bytes.Cut(line, []byte("#"))
	if !found {
		return line
	}
	standsAlone := bytes.HasPrefix(line[len(before):], []byte("# ")) && bytes.HasSuffix(before, []byte(" "))
	followsOneCell := standsAlone && !bytes.ContainsAny(before, "\t,;|\"")
	if len(bytes.TrimSpace(before)) == 0 || followsOneCell {
		return bytes.TrimSpace(before)
	}
	return line
}

// quoted lets a cell go on over lines, unless one of those is as good a row as the first.
func (s *Scan) quoted(d dialect, l *lines) record {
	r := d.enclosed(l, rules{oneLine: d.delimiter == nil})
	for i := 1; i < r.lines; i++ {
		cells := d.split(nil, l.waiting[i])
		isSought := slices.ContainsFunc(cells, func(cell []byte) bool { return s.Rate(string(cell)) > 1 })
		if isSought && len(cells) == len(r.cells) {
			return d.enclosed(l, rules{oneLine: true})
		}
	}
	return r
}

func mended(text []byte) string {
	if utf8.Valid(text) {
		return string(text)
	}
	return string(column.Mend(text, true))
}
