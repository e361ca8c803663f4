package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// layoutLines is how many lines are searched for a header and a delimiter.
const layoutLines = 100

// A candidate is the head's first lines, divided by one delimiter.
type candidate struct {
	delimiter string
	rows      [][][]byte
}

func describeDelimited(h *head, format string, stated bool, options Options) (*Table, error) {
	d := &delimited{head: h, firstEdition: options.FirstEdition, dialect: dialect{quoting: options.Quoting, width: 1}}
	if !h.whole { // the last line may be half there
		h.text = h.text[:bytes.LastIndexByte(h.text, h.lineEnd())+1]
	}
	if len(h.text) == 0 {
		return nil, fmt.Errorf("line 1 is longer than the limit of %d MiB; check the file and --input_format", MaxLine>>20)
	}
	t := &Table{Form: column.Text}
	names := []string{options.Columns[0].Name}
	if format != "txt" || !stated {
		candidates, err := d.candidates(format, options.Delimiter)
		if err != nil {
			return nil, err
		}
		names, err = d.findLayout(t, candidates, format, options)
		if err != nil {
			return nil, err
		}
	}
	t.Names = names
	d.width = len(names)
	if d.width == 1 {
		d.delimiter, d.padded = nil, true // so a comma in a URL needs no quotes
	}
	var err error
	d.places, err = locate(names, options.Columns)
	if err != nil {
		return nil, err
	}
	d.urlAt = d.places[0]
	isBare := d.width == 1 || d.tabs() && d.skip == 0 && len(options.ColumnNames) == 0
	d.labelled = isBare && slices.Equal(d.places, []int{0}) && !options.NoURLs && !d.firstEdition
	d.learnQuoting()
	if err := d.settleDecimal(t, options.Decimal); err != nil {
		return nil, err
	}
	rows, err := d.tryHead()
	t.Rows, t.Empty, t.read = h.estimate(rows), h.whole && rows == 0, d.read
	return t, err
}

// candidates divides the first lines by each delimiter, the likeliest first.
func (d *delimited) candidates(format, given string) ([]candidate, error) {
	delimiters := []string{"\t", ",", ";", "|"}
	if format == "csv" {
		delimiters = []string{",", "\t", ";", "|"}
	}
	first, _ := d.body(bytes.NewReader(d.head.text)).peek(0)
	if named := statedDelimiter(first); named != "" {
		delimiters, d.skip = []string{named}, 1
	}
	switch {
	case given == `\t` || given == "tab":
		delimiters = []string{"\t"}
	case utf8.RuneCountInString(given) > 1 || strings.ContainsAny(given, "\"\r\n"):
		return nil, fmt.Errorf("--delimiter cannot be %q; give one character other than a quote, or tab", given)
	case given != "":
		delimiters = []string{given}
	}
	d.wideGaps = given == " " && !d.firstEdition && d.hasWideGaps()
	d.padded = d.wideGaps
	var candidates []candidate
	for _, delimiter := range delimiters {
		c, trial := candidate{delimiter: delimiter}, dialect{delimiter: []byte(delimiter), padded: delimiter != " " || d.wideGaps, wideGaps: d.wideGaps}
		for l := d.body(bytes.NewReader(d.head.text)); len(c.rows) < layoutLines; l.drop(1) {
			line, err := l.peek(0)
			if err != nil {
				break
			}
			l.waiting[0] = append([]byte{}, line...)
			cells := trial.split(nil, l.waiting[0])
			if d.quoting != "none" && bytes.IndexByte(line, '"') >= 0 {
				cells = trial.enclosed(l, rules{oneLine: true}).cells
			}
			c.rows, l.waiting[0] = append(c.rows, cells), line // the cells keep the copy
		}
		if !d.firstEdition {
			c.dropCommentSigns()
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func texts(cells [][]byte) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = string(column.Mend(bytes.TrimSpace(cell), true))
	}
	return names
}

func hasURL(cells [][]byte) bool { return slices.ContainsFunc(cells, isURL) }

// findLayout settles the delimiter and the first row, and names the columns.
func (d *delimited) findLayout(t *Table, candidates []candidate, format string, options Options) ([]string, error) {
	plain := (format == "txt" || format == "") && len(options.Columns) == 1 && options.Delimiter == ""
	if c, at := findHeader(candidates, options.Columns); at >= 0 && (format != "txt" || len(c.rows[at]) > 1) {
		d.takeHeader(t, c, at)
		if len(options.ColumnNames) > 0 {
			return options.ColumnNames, nil
		}
		return texts(c.rows[at]), nil
	}
	c, width := mostRegular(candidates, len(options.ColumnNames))
	d.delimiter = []byte(c.delimiter)
	if len(options.ColumnNames) > 0 {
		urlAt := find(options.ColumnNames, options.Columns[0].Name)
		if len(urlAt) == 1 && !options.NoURLs && !d.firstEdition && c.startsWithHeader(urlAt[0]) {
			d.takeHeader(t, c, 0)
		}
		return options.ColumnNames, nil
	}
	first := slices.IndexFunc(c.rows, func(cells [][]byte) bool { return len(cells) == width && hasURL(cells) })
	places := urlPlaces(c, width)
	bareURLs := first < 0 || c.delimiter != "\t" && (format == "txt" || slices.Equal(places, []int{0}) && !hasWords(c))
	if first > 0 && len(c.rows[first-1]) == width && (c.delimiter == ";" || c.delimiter == "|") {
		bareURLs = false // the line above is a header
	}
	bareIDs := options.NoURLs && !slices.ContainsFunc(candidates, func(c candidate) bool { return len(c.rows) > 0 && len(c.rows[0]) > 1 })
	if width == 1 && format != "csv" && format != "tsv" && (!options.NoURLs || format == "txt") || plain && bareURLs && !options.NoURLs || bareIDs {
		return []string{options.Columns[0].Name}, nil
	}
	for at, cells := range c.rows {
		if at == first {
			break
		}
		if !isBlank(cells) && (first < 0 || len(cells) == width && !slices.ContainsFunc(places, func(i int) bool { return len(cells[i]) == 0 })) {
			return nil, fmt.Errorf("%w (if line %d is no header, give --column_names)", missingURLs(texts(cells), options, places), d.skip+at+1)
		}
	}
	if first < 0 {
		return []string{options.Columns[0].Name}, nil // the head is blank
	}
	return nameByContent(width, places, options.Columns)
}

// hasWords reports whether most lines have spaces after their first cell, as
// captions do and the rest of a URL with a comma does not.
func hasWords(c candidate) bool {
	count := 0
	for _, cells := range c.rows {
		if slices.ContainsFunc(cells[1:], func(cell []byte) bool { return bytes.Contains(bytes.TrimSpace(cell), []byte(" ")) }) {
			count++
		}
	}
	return 2*count > len(c.rows)
}

// findHeader returns the line that best names the columns, or -1.
func findHeader(candidates []candidate, columns []Column) (best candidate, bestAt int) {
	bestAt, bestScore := -1, 0
	for _, c := range candidates {
		links := 0 // a title may cite its source, but more are rows
		for at := 0; at < len(c.rows) && links < 2; at++ {
			if hasURL(c.rows[at]) {
				links++
				continue
			}
			names := texts(c.rows[at])
			if len(find(names, columns[0].Name)) == 0 {
				continue
			}
			if links > 0 && !isAboveHeader(c.rows[:at], len(names), find(names, columns[0].Name)[0]) {
				break
			}
			score, index := len(names), NewIndex(names)
			for _, wanted := range columns {
				score += 1000 * min(1, len(index.find(wanted.Name)))
			}
			if score > bestScore {
				best, bestAt, bestScore = c, at, score
			}
		}
	}
	return best, bestAt
}

// isAboveHeader reports whether no line could be a row under a header below it.
func isAboveHeader(lines [][][]byte, width, urlAt int) bool {
	shape := dialect{width: width, urlAt: urlAt}
	return !slices.ContainsFunc(lines, shape.isRow)
}

func (d *delimited) takeHeader(t *Table, c candidate, at int) {
	if slices.ContainsFunc(c.rows[:at], func(cells [][]byte) bool { return !isBlank(cells) }) {
		t.Notes = append(t.Notes, fmt.Sprintf("the header is on line %d, and the lines above it are not rows", d.skip+at+1))
	}
	d.delimiter, d.skip = []byte(c.delimiter), d.skip+at
	line, _ := d.body(bytes.NewReader(d.head.text)).peek(0)
	if c.delimiter != " " {
		d.padded = bytes.Count(line, d.delimiter) == bytes.Count(line, []byte(c.delimiter+" "))
	}
	d.skip++
}

// mostRegular returns the delimiter that gives the most lines a URL and the
// same number of cells, and that number. want, if not 0, is what it must be.
func mostRegular(candidates []candidate, want int) (best candidate, bestWidth int) {
	best, bestWidth = candidates[0], 1
	bestCount := 0
	for _, c := range withDecimalCommasLast(candidates) {
		counts, links := map[int]int{}, 0
		for _, cells := range c.rows {
			if hasURL(cells) || want > 0 {
				counts[len(cells)]++
				links++
			}
		}
		for _, cells := range c.rows {
			width := len(cells)
			if count := counts[width]; width > 1 && count > bestCount && (width == want || want == 0 && 2*count > links) {
				best, bestWidth, bestCount = c, width, count
			}
		}
	}
	return best, bestWidth
}

// withDecimalCommasLast puts the comma last if each stands between two digits, so that
// another delimiter wins where both are as regular.
func withDecimalCommasLast(candidates []candidate) []candidate {
	at := slices.IndexFunc(candidates, func(c candidate) bool { return c.delimiter == "," })
	if at < 0 {
		return candidates
	}
	isDigit := func(text []byte) bool { return len(text) == 1 && '0' <= text[0] && text[0] <= '9' }
	for _, cells := range candidates[at].rows {
		for i, after := range cells[1:] {
			before := cells[i]
			if !isDigit(before[max(len(before)-1, 0):]) || !isDigit(after[:min(len(after), 1)]) {
				return candidates
			}
		}
	}
	return slices.Concat(candidates[:at], candidates[at+1:], candidates[at:at+1])
}

// urlPlaces returns the columns that hold URLs about as often as any does.
func urlPlaces(c candidate, width int) (places []int) {
	counts := make([]int, width)
	for _, cells := range c.rows {
		for i, cell := range cells {
			if len(cells) == width && isURL(cell) {
				counts[i]++
			}
		}
	}
	for i, count := range counts {
		if 2*count > slices.Max(counts) {
			places = append(places, i)
		}
	}
	return places
}

// nameByContent names the columns of a list with no header, if it takes no guess.
func nameByContent(width int, places []int, columns []Column) ([]string, error) {
	names := make([]string, width)
	for i := range names {
		names[i] = "column" + strconv.Itoa(i+1)
	}
	if len(places) > 1 {
		return nil, fmt.Errorf("line 1 is no header, and both column %d and column %d hold URLs; name all %d with --column_names, calling the right one %s",
			places[0]+1, places[1]+1, width, columns[0].Name)
	}
	names[places[0]] = columns[0].Name
	for _, wanted := range columns {
		if width == 2 && wanted.Flag == "--caption_col" && wanted.Name != columns[0].Name {
			names[1-places[0]] = wanted.Name
		}
	}
	for _, wanted := range columns {
		if !slices.Contains(names, wanted.Name) {
			return nil, fmt.Errorf("line 1 is no header, so nothing says which column is %s %q; name all %d, as in --column_names %s",
				wanted.Flag, wanted.Name, width, strings.Join(names, ","))
		}
	}
	return names, nil
}

// learnQuoting looks for signs of how the writer treats quotes.
func (d *delimited) learnQuoting() {
	bare := false
	for l := d.body(bytes.NewReader(d.head.text)); d.delimiter != nil; {
		line, err := l.peek(0)
		if err != nil {
			break
		}
		r := reading{lines: 1}
		if bytes.IndexByte(line, '"') >= 0 {
			r = d.enclosed(l, rules{})
			if !d.fits(r.cells) {
				r = reading{lines: 1}
			} else if d.swallows(l, r.lines) {
				r.needed = false // these lines can be read both ways, and show nothing
			}
		}
		bare = bare || r.stray && (!r.unclosed || d.head.whole && !l.unended)
		d.encloses = d.encloses || r.needed && !r.stray
		l.drop(r.lines)
	}
	d.bare = bare
}

// tryHead counts the rows of the head, and refuses a layout that most belie.
func (d *delimited) tryHead() (rows int, err error) {
	firstFlaw := 0
	trial := *d
	// Unless the head is the whole file, an error only means that it has ended.
	stopped := trial.rows(d.body(bytes.NewReader(d.head.text)), func(line int, _ string) {
		if firstFlaw == 0 {
			firstFlaw = line
		}
	}, func([][]byte) error { rows++; return nil })
	if trial.long > 2 && 2*trial.long > rows {
		return rows, fmt.Errorf("line %d and most others have more than %d cells; check --delimiter and --quoting, or name every column with --column_names", firstFlaw, d.width)
	}
	if d.head.whole && !errors.Is(stopped, io.EOF) {
		return rows, stopped
	}
	return rows, nil
}
