package prepare

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
)

var (
	placeholder = regexp.MustCompile(`\{([^{}]+)\}`)
	// pythonField is a name, then an index or a slice, then a format.
	pythonField = regexp.MustCompile(`^(.+?)(?:\[(?:(-?\d+)|(-?\d+)?(:)(-?\d+)?)\])?(?::(?:0>?(\d{1,2}))?([dxX])?)?$`)
)

// A template makes a URL of a row's cells.
type template struct {
	texts  []string // around the names
	names  []string
	fields []field
	from   []int // each name's place among the cells
}

// A field says what is done to a cell, as in Python's f-strings. Its parts are "" if not given.
type field struct {
	sliced      bool
	start, end  string
	width, verb string
}

func (s *side) parseTemplate(text string) (template, error) {
	t := template{texts: placeholder.Split(text, -1)}
	for _, found := range placeholder.FindAllStringSubmatch(text, -1) {
		name, f := found[1], field{}
		if !s.isFirstEdition() {
			name, f = parseField(name)
		}
		t.names = append(t.names, name)
		t.fields = append(t.fields, f)
	}
	t.from = make([]int, len(t.names))
	if len(t.names) == 0 {
		return t, errors.New("--url_template names no column; put each in braces, as in 'https://host/{id}.jpg'")
	}
	return t, nil
}

func parseField(text string) (name string, f field) {
	parts := pythonField.FindStringSubmatch(text)
	if parts == nil {
		return text, f
	}
	f = field{sliced: parts[4] != "", start: parts[3], end: parts[5], width: parts[6], verb: parts[7]}
	if index, err := strconv.Atoi(parts[2]); err == nil {
		f.sliced = true
		f.start = parts[2]
		if index != -1 {
			f.end = strconv.Itoa(index + 1)
		}
	}
	return parts[1], f
}

// fill appends the URL to into. It returns nil if a cell gives nothing.
func (t template) fill(into []byte, cells []column.Cell) []byte {
	for i, from := range t.from {
		text, _ := cells[from].Text()
		text = t.fields[i].apply(text)
		if len(text) == 0 {
			return nil
		}
		into = append(append(into, t.texts[i]...), text...)
	}
	return append(into, t.texts[len(t.from)]...)
}

// apply returns nothing for a cell that is empty, or is not the integer that f asks for.
func (f field) apply(text []byte) []byte {
	if f.sliced {
		runes := bytes.Runes(text)
		start, end := sliceBound(f.start, 0, len(runes)), sliceBound(f.end, len(runes), len(runes))
		text = []byte(string(runes[start:max(start, end)]))
	}
	if len(text) == 0 || f.width+f.verb == "" {
		return text
	}
	if f.verb == "" {
		return fmt.Appendf(nil, "%0"+f.width+"s", text)
	}
	// pandas writes whole numbers as 7.0 once one of them is missing.
	number, ok := new(big.Int).SetString(string(bytes.TrimSuffix(bytes.TrimSpace(text), []byte(".0"))), 10)
	if !ok {
		return nil
	}
	return fmt.Appendf(nil, "%0"+f.width+f.verb, number)
}

// sliceBound counts a negative bound from the end.
func sliceBound(given string, otherwise, length int) int {
	at, err := strconv.Atoi(given)
	if err != nil {
		return otherwise
	}
	if at < 0 {
		at += length
	}
	return min(max(at, 0), length)
}

// savedTemplate makes the URLs of the plan and the dataset. Only a worker adds the secrets.
func (l *List) savedTemplate() string {
	template := l.config.URLTemplate
	if !l.isFirstEdition() {
		return secret.Hide(template)
	}
	const warning = "an earlier release began this job, so its url column holds the secret in --url_template; do not publish it, or start over with --incremental_mode overwrite"
	if secret.Has(template) && !slices.Contains(l.warnings, warning) {
		l.warn(warning)
	}
	return template
}
