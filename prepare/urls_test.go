package prepare

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// twoColumns has URLs in the column "page" of every row, and in "a" of the rows that isURL picks.
func twoColumns(t *testing.T, format string, rows int, isURL func(row int) bool) string {
	var lines, objects []string
	for row := range rows {
		cell := fmt.Sprint("cat ", row)
		if isURL(row) {
			cell = "http://host.test/cat.jpg"
		}
		lines = append(lines, cell+",http://host.test/\n")
		objects = append(objects, fmt.Sprintf(`{"a": %q, "page": "http://host.test/"}`, cell))
	}
	switch format {
	case "csv":
		return "a,page\n" + strings.Join(lines, "")
	case "jsonl":
		return strings.Join(objects, "\n")
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arrow.BinaryTypes.String}, {Name: "page", Type: arrow.BinaryTypes.String}}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{"[" + strings.Join(objects, ",") + "]"})
	must(t, err)
	var file bytes.Buffer
	must(t, pqarrow.WriteTable(table, &file, 2000, nil, pqarrow.DefaultWriterProps()))
	return file.String()
}

func checkURLs(t *testing.T, c Config) error {
	list, err := OpenList(t.Context(), c, OpenOptions{})
	must(t, err)
	defer func() { _ = list.Close() }()
	return list.CheckURLs(t.Context(), nil)
}

func TestCheckURLsTellsAWrongColumnFromBadRows(t *testing.T) {
	const rows = 3000
	for _, format := range []string{"csv", "jsonl", "parquet"} {
		for name, tc := range map[string]struct {
			isURL func(row int) bool
			wrong string
		}{
			"none":                   {func(int) bool { return false }, `no URLs, but cells such as "cat 0"`},
			"strays, the first too":  {func(row int) bool { return row%200 == 0 }, `next to no URLs, but cells such as "cat 1"`},
			"bad rows at the start":  {func(row int) bool { return row > 2700 }, ""},
			"bad rows but for a few": {func(row int) bool { return row%10 == 9 }, ""},
		} {
			content := twoColumns(t, format, rows, tc.isURL)
			pipe, _ := piped(t, content, false)
			for _, list := range []string{writeFile(t, filepath.Join(t.TempDir(), "list."+format), content), pipe} {
				err := checkURLs(t, configFor(t, list, "url_col=a"))
				if tc.wrong != "" {
					wantError(t, err, tc.wrong, "--url_col page")
				} else if err != nil {
					t.Errorf("%s in %s: %v", name, list, err)
				}
			}
		}
	}
}

func TestCheckURLsDoesNotWaitForAPipeThatHasShownOne(t *testing.T) {
	pipe, _ := piped(t, urls(0, 3), true)
	must(t, checkURLs(t, configFor(t, pipe)))
}
