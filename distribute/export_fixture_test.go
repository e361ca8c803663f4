package distribute

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(err.Error(), phrase) }) {
		t.Fatalf("got %v, want an error with %q", err, phrases)
	}
}

// A fixture is a dataset of three shards of ten rows, in which every fifth row failed.
type fixture struct {
	layout shardfile.Layout
	// fields follow the row's number, n. cells gives their values, as members of a JSON object.
	fields []arrow.Field
	cells  func(n int) string
	change func(n int, o *writer.Outcome)
	// host and key are for other URLs than the usual, and for given keys.
	host string
	key  func(n int) string
}

func plainFixture(format string) fixture {
	return fixture{
		layout: shardfile.Layout{Format: format, EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 10, Hash: "sha256", EXIF: true},
		fields: []arrow.Field{{Name: "caption", Type: arrow.BinaryTypes.String}},
		cells:  func(n int) string { return fmt.Sprintf(`"caption": "caption %d"`, n) },
	}
}

// successes are the numbers of a fixture's rows that have a picture.
func successes() (numbers []int) {
	for n := range 30 {
		if n%5 != 4 {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (f fixture) outcome(n int) writer.Outcome {
	if n%5 == 4 {
		return writer.Outcome{Status: writer.FailedToDownload, Error: row.CauseTimeout}
	}
	o := writer.Outcome{
		Status: writer.Success, Image: testpic.JPEG(uint64(n), 24, 16), Width: 24, Height: 16,
		OriginalWidth: 100 + 10*n, OriginalHeight: 200, EXIF: fmt.Sprintf(`{"n": %d}`, n), Hash: fmt.Sprintf("%064x", n),
	}
	if f.layout.EncodeFormat == "png" {
		o.Image = testpic.PNG(uint64(n), 24, 16)
	}
	if f.change != nil {
		f.change(n, &o)
	}
	return o
}

func (f fixture) write(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "source")
	for id := range 3 {
		f.commit(t, dir, id, 1)
	}
	return dir
}

func (f fixture) commit(t *testing.T, dir string, id, pass int) {
	t.Helper()
	fields := slices.Concat([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, f.fields, []arrow.Field{{Name: "url", Type: arrow.BinaryTypes.String}})
	if f.key != nil {
		fields = append(fields, arrow.Field{Name: "key", Type: arrow.BinaryTypes.String})
	}
	schema := arrow.NewSchema(fields, nil)
	var rows []string
	for n := 10 * id; n < 10*id+10; n++ {
		cells := f.cells(n)
		if f.key != nil {
			cells += fmt.Sprintf(`, "key": %q`, f.key(n))
		}
		rows = append(rows, fmt.Sprintf(`{"n": %d, "url": "http://%spictures.test/%[1]d", %[3]s}`, n, f.host, cells))
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	must(t, err)
	dataset, err := writer.Open(t.Context(), dir, "")
	must(t, err)
	_, err = dataset.Commit(t.Context(), writer.Shard{
		ID: id, Pass: pass, Layout: f.layout, Schema: schema,
		Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Outcome: func(index int) (writer.Outcome, error) { return f.outcome(10*id + index), nil },
	})
	must(t, err)
}

// exportOf starts the config of an export in shards of seven.
func exportOf(t *testing.T, sources ...string) prepare.Config {
	config := ExportConfig(sources...)
	config.OutputFolder = filepath.Join(t.TempDir(), "new")
	config.NumberSamplePerShard = 7
	return config
}

// A savedRow is one that was read back.
type savedRow struct {
	writer.Outcome
	n     int
	cells map[string]string // the leading columns
}

func exported(t *testing.T, config prepare.Config) []savedRow {
	t.Helper()
	_, err := Export(t.Context(), config, Options{})
	must(t, err)
	return readBack(t, config.OutputFolder)
}

// readBack also checks every shard.
func readBack(t *testing.T, dir string) (rows []savedRow) {
	t.Helper()
	dataset, err := writer.Open(t.Context(), dir, "")
	must(t, err)
	done, digits, err := job.DoneShards(t.Context(), dataset)
	must(t, err)
	for id := range done.All() {
		stored, err := dataset.Read(t.Context(), writer.ShardName{ID: id, Digits: digits}, true)
		must(t, err)
		rows = append(rows, readShard(t, stored)...)
		must(t, stored.Close())
	}
	return rows
}

func readShard(t *testing.T, stored *writer.Stored) (rows []savedRow) {
	for record, err := range stored.Records {
		must(t, err)
		for i := range int(record.NumRows()) {
			saved := savedRow{cells: map[string]string{}}
			for at, values := range record.Columns() {
				saved.cells[record.ColumnName(at)] = strings.Clone(values.ValueStr(i))
			}
			_, _ = fmt.Sscan(saved.cells["n"], &saved.n) // a test may leave the column out
			saved.Outcome, err = stored.Outcome(len(rows))
			must(t, err)
			saved.Image = slices.Clone(saved.Image)
			rows = append(rows, saved)
		}
	}
	return rows
}

func wantRows(t *testing.T, rows []savedRow, want ...int) {
	t.Helper()
	if got := numbersOf(rows); !slices.Equal(got, want) {
		t.Fatalf("got the rows %v, want %v", got, want)
	}
}

func numbersOf(rows []savedRow) (numbers []int) {
	for _, saved := range rows {
		numbers = append(numbers, saved.n)
	}
	return numbers
}

func (r savedRow) want(t *testing.T, cells map[string]string) {
	t.Helper()
	for name, want := range cells {
		if r.cells[name] != want {
			t.Errorf("row %d has %q as its %s, want %q; all are %v", r.n, r.cells[name], name, want, r.cells)
		}
	}
}
