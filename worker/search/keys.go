package search

import (
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/img2dataset-go/img2dataset-go/internal/row"
	"github.com/img2dataset-go/img2dataset-go/internal/textfile"
)

// keys is a list of them. It is safe for concurrent use.
type keys struct {
	entries map[string]*listedKey
	// numbered keys are equal whatever their leading zeros, which pandas and spreadsheets drop.
	numbered bool
}

type listedKey struct {
	text  string
	found atomic.Bool
}

var (
	memberExtension = regexp.MustCompile(`\.(jpe?g|png|webp|gif|avif|bmp|tiff?|json|txt)$`)
	webURL          = regexp.MustCompile(`(?i)^https?://`)
)

// readKeys takes from each line a key, or the path of a sample's file. Of several cells it
// takes the one under the heading "key", or else the first.
func readKeys(file io.Reader, name string, numbered bool) (keys, error) {
	k := keys{entries: map[string]*listedKey{}, numbered: numbered}
	column, delimiter := 0, ','
	lines := textfile.Lines(file)
	for number := 1; lines.Scan(); number++ {
		line := lines.Text()
		if at := strings.IndexAny(line, ",;\t"); at >= 0 && len(k.entries) == 0 && column == 0 {
			delimiter = rune(line[at])
		}
		cells := cellsOf(line, delimiter)
		heading := slices.IndexFunc(cells, func(cell string) bool { return strings.EqualFold(cell, row.KeyColumn) })
		switch {
		case heading >= 0 && len(k.entries) == 0:
			column = heading
		case column >= len(cells) || cells[column] == "" || strings.HasPrefix(line, "#"):
		case webURL.MatchString(cells[column]):
			return k, fmt.Errorf("%s, line %d: that is a URL, and no key; give such a file to --urls", name, number)
		default:
			k.add(cells[column])
		}
	}
	if err := lines.Err(); err != nil {
		return k, fmt.Errorf("%s: %w; give one key a line", name, err)
	}
	return k, nil
}

func cellsOf(line string, delimiter rune) []string {
	cells := []string{line}
	if strings.ContainsRune(line, delimiter) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma = delimiter
		reader.LazyQuotes = true
		cells, _ = reader.Read() // with lazy quotes, any line is a row
	}
	for i, cell := range cells {
		cells[i] = strings.Trim(cell, " \t\"'\u00a0")
	}
	return cells
}

func (k keys) add(text string) {
	key := text
	if memberExtension.MatchString(key) {
		key = memberExtension.ReplaceAllString(path.Base(key), "")
	}
	k.entries[k.spelled(key)] = &listedKey{text: text}
}

func (k keys) spelled(key string) string {
	if k.numbered {
		return strings.TrimLeft(key, "0")
	}
	return key
}

func (k keys) has(key string) bool {
	entry := k.entries[k.spelled(key)]
	if entry != nil {
		entry.found.Store(true)
	}
	return entry != nil
}

// unknown counts the keys that has was never asked for, and gives the least of them.
func (k keys) unknown() (count int, example string) {
	for _, entry := range k.entries {
		if entry.found.Load() {
			continue
		}
		if count == 0 || entry.text < example {
			example = entry.text
		}
		count++
	}
	return count, example
}
