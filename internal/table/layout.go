package table

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// layoutLines is how many lines are searched for a header and a delimiter.
const layoutLines = 100

// A candidate is the head's first lines, divided by one delimiter.
type candidate struct {
	delimiter string
	rows      [][][]byte
}

// candidates divides the first lines by each delimiter, the likeliest first.
func (d *delimited) candidates(given string) ([]candidate, error) {
	delimiters := []string{"\t", ",", ";", "|"}
	if d.head.format == "csv" {
		delimiters = []string{",", "\t", ";", "|"}
	}
	first, _ := d.body(d.head.lines()).peek(0)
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
		for l := d.body(d.head.lines()); len(c.rows) < layoutLines; l.drop(1) {
			line, err := l.peek(0)
			if err != nil {
				break
			}
			l.waiting[0] = slices.Clone(line)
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
		names[i] = mended(bytes.TrimSpace(cell))
	}
	return names
}

func hasURL(cells [][]byte) bool { return slices.ContainsFunc(cells, isURL) }

// findLayout settles the delimiter and the first row, and names the columns.
func (d *delimited) findLayout(t *Table, options Options) ([]string, error) {
	urlName, isTXT := options.Columns[0].Name, d.head.format == "txt"
	if isTXT && d.head.stated {
		return []string{urlName}, nil
	}
	candidates, err := d.candidates(options.Delimiter)
	if err != nil {
		return nil, err
	}
	c, at := findHeader(candidates, options.Columns)
	isLoneWord := at >= 0 && isTXT && len(c.rows[at]) == 1
	if at >= 0 && !isLoneWord {
		d.takeHeader(t, c, at)
		if len(options.ColumnNames) > 0 {
			return options.ColumnNames, nil
		}
		return texts(c.rows[at]), nil
	}
	c, width := mostRegular(candidates, len(options.ColumnNames))
	d.delimiter = []byte(c.delimiter)
	if len(options.ColumnNames) > 0 {
		urlAt := NewIndex(options.ColumnNames).find(urlName)
		if len(urlAt) == 1 && !options.NoURLs && !d.firstEdition && c.startsWithHeader(urlAt[0]) {
			d.takeHeader(t, c, 0)
		}
		return options.ColumnNames, nil
	}
	first := slices.IndexFunc(c.rows, func(cells [][]byte) bool { return len(cells) == width && hasURL(cells) })
	places := urlPlaces(c, width)
	isOneColumn := width == 1 && d.head.isPlain()
	if options.NoURLs {
		isDivided := slices.ContainsFunc(candidates, func(c candidate) bool { return len(c.rows) > 0 && len(c.rows[0]) > 1 })
		isPlainList := width == 1 && isTXT
		isOneColumn = isPlainList || !isDivided
	} else if d.head.isPlain() && len(options.Columns) == 1 && options.Delimiter == "" {
		isOneColumn = isOneColumn || c.hasWholeURLs(first, places, isTXT)
	}
	if isOneColumn {
		return []string{urlName}, nil
	}
	for at, cells := range c.rows {
		if at == first {
			break
		}
		fillsPlaces := len(cells) == width && !slices.ContainsFunc(places, func(i int) bool { return len(cells[i]) == 0 })
		mayBeHeader := first < 0 || fillsPlaces
		if mayBeHeader && !isBlank(cells) {
			return nil, fmt.Errorf("%w (if line %d is no header, give --column_names)", missingURLs(texts(cells), options, places), d.skip+at+1)
		}
	}
	if first < 0 {
		return []string{urlName}, nil // the head is blank
	}
	return nameByContent(width, places, options.Columns)
}

// hasWholeURLs reports whether each line is one URL, in which the delimiter is only a character. It takes
// the first row that has a URL, or -1, and the columns that have them.
func (c candidate) hasWholeURLs(first int, places []int, isTXT bool) bool {
	followsHeader := first > 0 && len(c.rows[first-1]) == len(c.rows[first])
	switch {
	case first < 0:
		return true
	case c.delimiter == "\t", followsHeader && strings.Contains(";|", c.delimiter):
		return false
	case isTXT:
		return true
	}
	return slices.Equal(places, []int{0}) && !hasWords(c)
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
			width, index := len(c.rows[at]), NewIndex(texts(c.rows[at]))
			urlAt := index.find(columns[0].Name)
			if len(urlAt) == 0 {
				continue
			}
			shape := dialect{width: width, urlAt: urlAt[0]}
			if links > 0 && slices.ContainsFunc(c.rows[:at], shape.isRow) { // no row is above the header
				break
			}
			score := width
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

func (d *delimited) takeHeader(t *Table, c candidate, at int) {
	if slices.ContainsFunc(c.rows[:at], func(cells [][]byte) bool { return !isBlank(cells) }) {
		t.Notes = append(t.Notes, fmt.Sprintf("the header is on line %d, and the lines above it are not rows", d.skip+at+1))
	}
	d.delimiter, d.skip = []byte(c.delimiter), d.skip+at
	line, _ := d.body(d.head.lines()).peek(0)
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
			isUsual := want == 0 && 2*counts[width] > links
			isFit := width == want || isUsual
			if width > 1 && isFit && counts[width] > bestCount {
				best, bestWidth, bestCount = c, width, counts[width]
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

// statedDelimiter reads the first line by which Excel tells it, or returns "".
func statedDelimiter(line []byte) string {
	named, ok := strings.CutPrefix(strings.Trim(string(line), `"`), "sep=")
	if !ok || utf8.RuneCountInString(named) != 1 {
		return ""
	}
	return named
}

// hasWideGaps reports whether runs of spaces part the cells. A writer that puts one space
// between cells, and so two around an empty one, gives each line as many.
func (d *delimited) hasWideGaps() bool {
	var filled []bool // by column
	single := dialect{delimiter: []byte(" ")}
	for l := d.body(d.head.lines()); ; {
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
