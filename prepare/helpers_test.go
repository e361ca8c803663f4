package prepare

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/klauspost/compress/gzip"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got the error %v, want one line with %q", err, phrase)
		}
	}
}

func wantEqual[T comparable](t testing.TB, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// configFor returns the options for a list, with flags given as name=value.
func configFor(t testing.TB, list string, flags ...string) Config {
	t.Helper()
	c := DefaultConfig()
	c.URLList = []string{list}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		must(t, setOption(&c, name, value))
	}
	return c
}

// urls returns a txt list of the rows from one number up to another.
func urls(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "http://host.test/%06d.jpg\n", i)
	}
	return text.String()
}

// An outcome is what one run of prepare did.
type outcome struct {
	plan     *Plan
	written  []int
	warnings string
}

func prepareWith(t testing.TB, location string, c Config, want func(int) bool) (o outcome, err error) {
	list, err := OpenList(t.Context(), c, OpenOptions{})
	if err != nil {
		return o, err
	}
	defer func() { _ = list.Close() }()
	o.plan, err = Create(t.Context(), location, list, 0)
	if err == nil {
		err = o.plan.Write(t.Context(), list, Hooks{
			Want:    want,
			Written: func(id, _ int) { o.written = append(o.written, id) },
			Warn:    func(message string) { o.warnings += message + "\n" },
		})
	}
	return o, err
}

func prepared(t testing.TB, c Config) outcome {
	t.Helper()
	o, err := prepareWith(t, t.TempDir(), c, nil)
	must(t, err)
	return o
}

// shardRows returns each row as its cells with | between.
func shardRows(t testing.TB, plan *Plan, id int) (rows []string, schema *arrow.Schema) {
	t.Helper()
	shard, err := plan.OpenShard(t.Context(), id)
	must(t, err)
	for record, err := range shard.Records() {
		must(t, err)
		for row := range int(record.NumRows()) {
			var cells []string
			for _, values := range record.Columns() {
				cells = append(cells, values.ValueStr(row))
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
	}
	if shard.Rows() != len(rows) {
		t.Fatalf("shard %d counts %d rows and has %d", id, shard.Rows(), len(rows))
	}
	must(t, shard.Close())
	return rows, shard.Schema()
}

func (o outcome) rows(t testing.TB) (all []string) {
	t.Helper()
	m := o.plan.Manifest()
	for id := range m.Shards {
		rows, _ := shardRows(t, o.plan, id)
		all = append(all, rows...)
	}
	if !m.Complete || !m.RowsExact || m.Rows != int64(len(all)) {
		t.Fatalf("the manifest counts %d rows (complete: %v) of %d", m.Rows, m.Complete, len(all))
	}
	return all
}

func (o outcome) columns(t testing.TB, id int) (columns []string) {
	t.Helper()
	_, schema := shardRows(t, o.plan, id)
	for _, field := range schema.Fields() {
		columns = append(columns, field.Name+" "+strings.ReplaceAll(fmt.Sprint(field.Type), ", nullable", ""))
	}
	return columns
}

// piped returns the path of a pipe that delivers content, and the pipe's other
// end, which stays open if hold is set.
func piped(t testing.TB, content string, hold bool) (string, *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	go func() {
		_, _ = w.WriteString(content)
		if !hold {
			_ = w.Close()
		}
	}()
	return fmt.Sprintf("/dev/fd/%d", r.Fd()), w
}
