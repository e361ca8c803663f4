package prepare

import (
	"bytes"
	"context"
	"regexp"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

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
