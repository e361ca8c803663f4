package prepare

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/coltype"
	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// A urlSource is one of the columns that --url_col or --fallback_url_col names.
type urlSource struct {
	listColumn
	// toList is the files' column and the names that lead on to a list, and inItem those
	// from each of its items to the URL. Both are nil where a row has one URL.
	toList, inItem []string
	splits         bool // the list is text that holds several URLs
}

func newURLSource(name, flag string) *urlSource {
	return &urlSource{listColumn: listColumn{role: roleURL, wanted: table.Column{Name: name, Flag: flag}}}
}

func (u *urlSource) isList() bool { return u.toList != nil }

// depth is how many names lead from the files' column to the list.
func (u *urlSource) depth() int { return len(u.toList) - 1 }

// leadsIntoList reports whether a column of the files, and a path from it, reach the source's list.
func (u *urlSource) leadsIntoList(names []string) bool {
	return u.isList() && len(names) >= len(u.toList) && slices.EqualFunc(names[:len(u.toList)], u.toList, strings.EqualFold)
}

// appendItems appends those of a row. A single URL is a list of one.
func (u *urlSource) appendItems(items, cells []column.Cell) []column.Cell {
	cell := cells[u.from]
	if u.isList() {
		cell = cell.At(u.toList[1:])
	}
	if u.splits {
		text, _ := cell.Text()
		return appendURLs(items, text)
	}
	return cell.AppendItems(items)
}

// flattens reports whether a row of the files may have several URLs.
func (s *side) flattens() bool {
	return len(s.urls) > 1 || slices.ContainsFunc(s.urls, (*urlSource).isList)
}

// findURLSources settles where a row has its URLs, and learns the names of the list's columns.
func (l *List) findURLSources(ctx context.Context) error {
	c := l.config
	l.urls, l.fallbacks = nil, nil
	if c.URLTemplate == "" {
		for _, name := range l.namesIn(ctx, c.URLCol, "--url_col") {
			l.urls = append(l.urls, newURLSource(name, "--url_col"))
		}
	}
	if c.FallbackURLCol != "" {
		for _, name := range l.namesIn(ctx, c.FallbackURLCol, "--fallback_url_col") {
			l.fallbacks = append(l.fallbacks, newURLSource(name, "--fallback_url_col"))
		}
		if wanted := max(len(l.urls), 1); len(l.fallbacks) != wanted {
			return fmt.Errorf("--fallback_url_col must name as many columns as --url_col, %d and not %d; give one for each, in the same order", wanted, len(l.fallbacks))
		}
	}
	// The first comes last, as the header is to be the one that it finds.
	for i, u := range slices.Backward(slices.Concat(l.urls, l.fallbacks)) {
		file, path, err := l.findNames(ctx, u.wanted, i == 0 && l.urls != nil && l.savesAll())
		if err == nil {
			err = l.findList(ctx, u, file, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// namesIn divides a flag's value into names, unless the list has a column of just that name.
func (l *List) namesIn(ctx context.Context, given, flag string) []string {
	whole := l.listsOwn(given)
	names, err := option.ParseLists([]string{given}, false)
	if err != nil || len(names) == 0 || names[0] == given {
		return []string{whole}
	}
	for i, name := range names {
		names[i] = l.listsOwn(name)
	}
	isFound := func(name string) bool {
		_, _, err := l.findNames(ctx, table.Column{Name: name, Flag: flag}, false)
		return err == nil
	}
	lacks := func(name string) bool { return !l.side.has(name) }
	// These come first, since the header left,right also reads as that of one column.
	areColumns := isFound(names[0]) && !l.index.Has(whole) && !slices.ContainsFunc(names, lacks)
	if !areColumns && isFound(whole) {
		return []string{whole}
	}
	return names
}

// takeURLSources has them read from the files.
func (l *List) takeURLSources(sources []*urlSource) {
	for _, u := range sources {
		l.take(&u.listColumn)
		if u.isList() {
			l.listOf[u.from-firstReadCell] = u
		}
		l.columns.urlSources = append(l.columns.urlSources, &u.listColumn)
	}
}

// savedFrom returns the shards' column for some sources. Each URL is put in the cell of the first.
func savedFrom(sources []*urlSource, name, given string) *listColumn {
	saved := sources[0].listColumn
	saved.name = name
	if len(sources) > 1 {
		saved.wanted.Name = given
	}
	return &saved
}

// findList looks for a source's list in a file that is described for it. It also takes
// text for a list, if that is to be split.
func (l *List) findList(ctx context.Context, u *urlSource, file *listFile, path []string) error {
	depth, err := findListDepth(ctx, file, path, u.wanted.Flag)
	if err != nil {
		return err
	}
	if depth == noList && !l.isFirstEdition() && l.datasets == nil {
		isAuto := l.config.SplitURLs == "auto"
		isDetected := isAuto && startsWithSeveralURLs(ctx, file.table, path)
		u.splits = isDetected || l.config.SplitURLs == "always"
		l.mayHideURLs = isAuto && !u.splits
	}
	if u.splits {
		depth = len(path)
	}
	if depth != noList {
		root, _ := l.split(u.wanted.Name)
		u.toList = slices.Concat([]string{root}, path[:depth])
		u.inItem = path[depth:]
	}
	return nil
}

// findListDepth looks for a list along the path from a file's first column.
func findListDepth(ctx context.Context, file *listFile, path []string, flag string) (int, error) {
	typ, err := firstColumnType(ctx, file.table)
	if err != nil || typ == nil {
		return noList, file.annotate(err)
	}
	depth := noList
	for at := 0; err == nil; at++ {
		if list, ok := typ.(*arrow.ListType); ok && depth == noList {
			depth = at
			typ = list.Elem()
		}
		mayBeMixed := file.table.Form == column.JSON && typ.ID() == arrow.STRING
		if at == len(path) || mayBeMixed {
			return depth, nil
		}
		typ, err = typeAt(typ, path[at:at+1])
	}
	return noList, file.annotate(fmt.Errorf("%s: %w", flag, err))
}

// firstColumnType is nil for text, and for what no plan can hold.
func firstColumnType(ctx context.Context, t *table.Table) (arrow.DataType, error) {
	if t.Form == column.Typed {
		plain, _ := coltype.InPlan(t.Types[0]) // findTypes reports it
		return plain, nil
	}
	if t.Form != column.JSON {
		return nil, nil
	}
	var guess column.Guess
	_, err := previewColumn(ctx, t, 0, 1, func(_ int, cell column.Cell) { guess.See(cell) })
	return guess.Type(), err
}

// noList is the depth of a column with one URL a row.
const noList = -1

// Shops write a product's pictures into one cell, and pandas a list as its text.

// severalShare is one in how many cells must hold several URLs for a list to be split
// unasked. A crawled list has a few by accident, and its keys must not shift for those.
const severalShare = 100

// nextURL finds what may part one URL from the next, as its group.
var nextURL = regexp.MustCompile(`([\s,;|"']+)(?i:https?)://`)

// appendURLs appends the URLs in a text, which as a rule is one.
func appendURLs(urls []column.Cell, text []byte) []column.Cell {
	text = bytes.TrimSpace(text)
	if bytes.HasPrefix(text, []byte("[")) {
		text = bytes.Trim(text, `[]"' `)
	}
	start := 0
	if bytes.Count(text, []byte("://")) > 1 {
		for _, found := range nextURL.FindAllSubmatchIndex(text, -1) {
			end, next := found[2], found[3]
			if end > start && areTwoURLs(text[start:end], text[end:next], text[next:]) {
				urls = append(urls, column.Cell{Raw: text[start:end], Form: column.Text})
				start = next
			}
		}
	}
	if len(text) == 0 {
		return urls
	}
	return append(urls, column.Cell{Raw: text[start:], Form: column.Text})
}

// areTwoURLs is false where the second may be a part of the first, as in a proxy's query.
func areTwoURLs(first, gap, second []byte) bool {
	parts := bytes.SplitN(first, []byte("/"), 4)
	switch {
	case len(parts) < 4 || !isWebURL(string(first)):
		return false
	case len(gap) > 1 || gap[0] == '\n' || gap[0] == '\t':
		return true
	case bytes.Contains(parts[3], []byte("://")):
		return false
	}
	origin := first[:len(first)-len(parts[3])]
	return !bytes.Contains(first, []byte("?")) || bytes.HasPrefix(second, origin)
}

func holdsSeveralURLs(text []byte) bool {
	const shortest = len("http://a/")
	return len(text) > shortest && bytes.Contains(text[shortest:], []byte("://")) && len(appendURLs(nil, text)) > 1
}

// startsWithSeveralURLs leaves the file's faults for Write to report. It spares Parquet
// and Arrow, where a look costs a whole page or batch, and whose writers have real lists.
func startsWithSeveralURLs(ctx context.Context, t *table.Table, path []string) bool {
	if t.Form == column.Typed {
		return false
	}
	several := 0
	rows, _ := previewColumn(ctx, t, 0, leastRows, func(row int, cell column.Cell) {
		if text, _ := cell.At(path).Text(); row < leastRows && holdsSeveralURLs(text) {
			several++
		}
	})
	return several*severalShare >= min(max(rows, 1), leastRows)
}
