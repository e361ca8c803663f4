package sources

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A fixture makes sources in one folder, and opens them for an export.
type fixture struct {
	*testing.T
	root    string
	config  config.Config
	layout  shardfile.Layout // of the next shard
	notices []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, root: t.TempDir(), config: config.Default()}
	f.layout = shardfile.Layout{Format: "webdataset", EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 100}
	f.config.OutputFolder, f.config.ScratchDir = f.path("out"), t.TempDir()
	f.config.SaveAdditionalColumns, f.config.DisableAllReencoding, f.config.ResizeMode = []string{"*"}, true, "no"
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, name) }

// photo is the same picture for each width.
func photo(width int) string { return string(testpic.JPEG(uint64(width), width, 40)) }

// write takes names and contents in turn.
func (f *fixture) write(files ...string) {
	for file := range slices.Chunk(files, 2) {
		f.check(os.MkdirAll(filepath.Dir(f.path(file[0])), 0o777))
		f.check(os.WriteFile(f.path(file[0]), []byte(file[1]), 0o666))
	}
}

func (f *fixture) tarOf(files ...string) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for file := range slices.Chunk(files, 2) {
		f.check(w.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := w.Write([]byte(file[1]))
		f.check(err)
	}
	f.check(w.Close())
	return out.String()
}

// record makes rows from JSON objects. columns is like "n:int caption".
func (f *fixture) record(columns, rows string) arrow.Record {
	types := map[string]arrow.DataType{
		"": arrow.BinaryTypes.String, "int": arrow.PrimitiveTypes.Int64, "float": arrow.PrimitiveTypes.Float64, "bytes": arrow.BinaryTypes.Binary,
	}
	var fields []arrow.Field
	for field := range strings.FieldsSeq(columns) {
		name, kind, _ := strings.Cut(field, ":")
		fields = append(fields, arrow.Field{Name: name, Type: types[kind], Nullable: true})
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	f.check(err)
	return record
}

// commit writes the next version of a dataset's shard, with a photo of each width. A width of 0 fails.
func (f *fixture) commit(name string, id int, record arrow.Record, widths ...int) {
	f.Helper()
	dataset := f.dataset(name)
	version, err := dataset.Version(f.Context(), shardfile.Name{ID: id, Digits: 5})
	f.check(err)
	_, err = dataset.Commit(f.Context(), writer.Shard{
		ID: id, Pass: version + 1, Layout: f.layout, Schema: record.Schema(),
		Records: func(yield func(arrow.Record, error) bool) { yield(record, nil) },
		Outcome: func(i int) (row.Outcome, error) {
			if widths[i] == 0 {
				return row.Outcome{Status: row.FailedToDownload, Error: "timed out"}, nil
			}
			return row.Outcome{
				Status: row.Success, Image: []byte(photo(widths[i])), Hash: fmt.Sprint(f.layout.Hash, "-", widths[i]),
				Width: widths[i], Height: 40, OriginalWidth: 2 * widths[i], OriginalHeight: 80,
			}, nil
		},
	})
	f.check(err)
}

// plain commits rows whose keys tell their widths.
func (f *fixture) plain(name string, id int, widths ...int) {
	f.Helper()
	var rows []string
	for _, width := range widths {
		rows = append(rows, fmt.Sprintf(`{"url": "http://a.test/%d", "key": "k%[1]d"}`, width))
	}
	f.commit(name, id, f.record("url key", "["+strings.Join(rows, ",")+"]"), widths...)
}

func (f *fixture) dataset(name string) *writer.Dataset {
	dataset, err := writer.Open(f.Context(), f.path(name), "")
	f.check(err)
	return dataset
}

func (f *fixture) configFor(names ...string) config.Config {
	c := f.config
	for _, name := range names {
		c.URLList = append(c.URLList, f.path(name))
	}
	return c
}

func (f *fixture) notify(message string) { f.notices = append(f.notices, message) }

func (f *fixture) tryOpen(names ...string) (*export.Table, config.Config, error) {
	c := f.configFor(names...)
	table, c, err := Open(f.Context(), c, KeyPrefixes(f.Context(), c.URLList, nil, nil), storage.NewHub(nil, nil), f.notify)
	if err == nil {
		f.Cleanup(table.Close)
	}
	return table, c, err
}

func (f *fixture) open(names ...string) *export.Table {
	f.Helper()
	table, _, err := f.tryOpen(names...)
	f.check(err)
	return table
}

// tryRead gives each row as its cells with spaces between, and "-" for a null.
func (f *fixture) tryRead(table *export.Table, columns string) (rows []string, err error) {
	err = table.Read(f.Context(), strings.Fields(columns), func(arrays []arrow.Array, length int) error {
		for i := range length {
			var cells []string
			for _, values := range arrays {
				text, present := column.Cell{Values: values, Row: i}.Text()
				if !present {
					text = []byte("-")
				}
				cells = append(cells, string(text))
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		return nil
	})
	return rows, err
}

func (f *fixture) read(table *export.Table, columns string) []string {
	f.Helper()
	rows, err := f.tryRead(table, columns)
	f.check(err)
	return rows
}

func (f *fixture) expectRows(table *export.Table, columns string, want ...string) {
	f.Helper()
	if got := f.read(table, columns); !slices.Equal(got, want) {
		f.Errorf("%s:\n got %q\nwant %q", columns, got, want)
	}
}

func (f *fixture) expect(what string, got any, want string) {
	f.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		f.Errorf("%s: got %v, want %s", what, got, want)
	}
}
