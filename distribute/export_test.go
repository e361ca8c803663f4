package distribute

import (
	"bytes"
	"fmt"
	"image/jpeg"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func TestExportKeepsBytesBetweenAnyFormats(t *testing.T) {
	formats := []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder"}
	for i, from := range formats {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			f := plainFixture(from)
			if from == "imagefolder" {
				f.layout.LabelColumn = "n"
			}
			config := exportOf(t, f.write(t))
			config.OutputFormat = formats[(i+1)%len(formats)]
			if config.OutputFormat == "imagefolder" {
				config.LabelCol = "n"
			}
			config.Shuffle = true
			_, err := Export(t.Context(), config, Options{Range: "0"})
			must(t, err)
			// Only the names of files are noted beside an index: no picture is written twice.
			extras, _ := filepath.Glob(filepath.Join(config.OutputFolder, export.IndexFolder, "*.extras"))
			if len(extras) > 0 != (from == "files" || from == "imagefolder") {
				t.Errorf("the extras are %v", extras)
			}
			rows := exported(t, config)
			if order := numbersOf(rows); slices.IsSorted(order) || !slices.Equal(slices.Sorted(slices.Values(order)), successes()) {
				t.Fatalf("the rows are %v", order)
			}
			for _, got := range rows {
				want := f.outcome(got.n)
				want.Extension = "jpg"
				if !reflect.DeepEqual(got.Outcome, want) {
					t.Errorf("row %d has another picture or outcome", got.n)
				}
				got.want(t, map[string]string{
					"key": fmt.Sprintf("%06d", got.n), "source_key": fmt.Sprintf("%06d", got.n), "caption": fmt.Sprint("caption ", got.n),
				})
			}
			if _, err := os.Stat(filepath.Join(config.OutputFolder, export.IndexFolder)); err == nil {
				t.Error("the indexes were left")
			}
		})
	}
}

// otherFixture shares little with a plain one.
func otherFixture() fixture {
	return fixture{
		layout: shardfile.Layout{Format: "webdataset", EncodeFormat: "png", ShardDigits: 2, RowsPerShard: 10, Hash: "md5", ResponseDetails: true, StageColumns: "phash:string,faces:int64"},
		fields: []arrow.Field{{Name: "score", Type: arrow.PrimitiveTypes.Float32}, {Name: "WIDTH", Type: arrow.PrimitiveTypes.Int32}, {Name: "boxes", Type: arrow.ListOf(arrow.ListOf(arrow.PrimitiveTypes.Float64))}},
		cells:  func(int) string { return `"score": 0.5, "WIDTH": 1, "boxes": [[0, 0, 1, 1]]` },
		change: func(n int, o *writer.Outcome) {
			o.HTTPStatus = 200
			o.Set("phash", fmt.Sprint("p", n))
			o.Set("faces", int64(n))
		},
	}
}

func TestExportMergesDatasetsThatDiffer(t *testing.T) {
	t.Parallel()
	first, second := plainFixture("webdataset"), otherFixture()
	first.fields = append(first.fields, arrow.Field{Name: "score", Type: arrow.PrimitiveTypes.Int64}, arrow.Field{Name: "phash", Type: arrow.PrimitiveTypes.Int64})
	first.cells = func(int) string { return `"caption": "text", "score": 3, "phash": 7` }
	config := exportOf(t, first.write(t), second.write(t))
	config.Where = "n == 0 and width == 24"
	rows := exported(t, config)
	wantRows(t, rows, 0, 0)
	const null = "(null)"
	rows[0].want(t, map[string]string{"source_dataset": "0", "caption": "text", "score": "3", "list_phash": "7", "boxes": null, "WIDTH": null})
	rows[1].want(t, map[string]string{"source_dataset": "1", "key": "1-000", "source_key": "000", "caption": null, "score": "0.5", "list_phash": null, "boxes": "[[0,0,1,1]]"})
	if got := rows[0]; got.Extension != "jpg" || got.Hash != first.outcome(0).Hash || got.Columns != nil || got.HTTPStatus != 0 {
		t.Errorf("the first has %s, %q and %v", got.Extension, got.Hash, got.Columns)
	}
	want := map[string]any{"md5": second.outcome(0).Hash, "phash": "p0", "faces": int64(0)}
	if got := rows[1]; got.Extension != "png" || got.Hash != "" || got.EXIF != "" || !reflect.DeepEqual(got.Columns, want) || got.HTTPStatus != 200 {
		t.Errorf("the second has %s, %q and %v", got.Extension, got.Hash, got.Columns)
	}

	again := exportOf(t, config.OutputFolder)
	again.Where = "source_dataset == 1"
	twice := exported(t, again)[0]
	twice.want(t, map[string]string{"key": "1-000", "source_key": "1-000", "source_source_key": "000", "source_source_dataset": "1", "source_dataset": ""})
	if !reflect.DeepEqual(twice.Outcome, rows[1].Outcome) {
		t.Errorf("a second export made it %s with %v", twice.Extension, twice.Columns)
	}
	for _, config := range []string{"parquet", "tfrecord"} {
		again.OutputFormat = config
		_, err := Export(t.Context(), again, Options{})
		wantError(t, err, "several formats", "--encode_format jpg --skip_reencode")
	}
}

func TestExportChoosesRows(t *testing.T) {
	t.Parallel()
	config := exportOf(t, plainFixture("webdataset").write(t))
	config.Join = filepath.Join(t.TempDir(), "table.csv")
	table := "id,better,width,group\n"
	for n := range 25 {
		table += fmt.Sprintf("%06d,better %[1]d,1,%d\n", n, n/2)
	}
	must(t, os.WriteFile(config.Join, []byte(table), 0o666))
	config.JoinOn, config.CaptionCol = "key=id", "better"
	config.MinImageSize = 120 // of the original: the stored are all smaller
	config.MaxAspectRatio = 1.6
	config.Where = "sha256 != '" + fmt.Sprintf("%064x", 6) + "'"
	config.Unique = []string{"group"}
	rows := exported(t, config)
	wantRows(t, rows, 3, 5, 7, 8, 10, 12, 15, 16, 18, 20, 22)
	rows[0].want(t, map[string]string{"caption": "better 3", "source_caption": "caption 3", "table_width": "1"})
	if rows[0].Width != 24 {
		t.Errorf("the table's width, %d, passed for the picture's", rows[0].Width)
	}

	few := exportOf(t, config.URLList...)
	few.Sample, few.MaxRows = 9, 8
	few.SaveAdditionalColumns, few.KeyCol, few.CaptionCol, few.ExtractEXIF = nil, "key", "exif", true
	rows = exported(t, few)
	if last := rows[len(rows)-1]; len(rows) != 8 || len(last.cells) != 4 || last.cells["key"] != last.cells["source_key"] || last.cells["caption"] != last.EXIF {
		t.Errorf("the last of %d rows has %v", len(rows), last.cells)
	}
}

func TestExportMakesPicturesAnew(t *testing.T) {
	t.Parallel()
	f := otherFixture()
	change := f.change
	f.change = func(n int, o *writer.Outcome) {
		change(n, o)
		if n == 11 {
			o.Image = []byte("<html>")
		}
	}
	config := exportOf(t, f.write(t))
	config.DisableAllReencoding, config.ResizeMode, config.ImageSize = false, "keep_ratio", 8
	config.MinImageSize = 50
	result, err := Export(t.Context(), config, Options{})
	if err != nil || result.Rows != 24 || result.Causes[row.CauseDecode] != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	for _, got := range readBack(t, config.OutputFolder) {
		want := f.outcome(got.n)
		if got.Hash != want.Hash || got.OriginalWidth != want.OriginalWidth || !reflect.DeepEqual(got.Columns, want.Columns) {
			t.Errorf("row %d no longer describes its download: %d, %s, %v", got.n, got.OriginalWidth, got.Hash, got.Columns)
		}
		size, err := jpeg.DecodeConfig(bytes.NewReader(got.Image))
		if got.n != 11 && (err != nil || size.Width != 12 || got.Width != 12 || got.Height != 8) || got.n == 11 && got.Error != row.CauseDecode {
			t.Errorf("row %d: %v, %v, %q", got.n, size, err, got.Error)
		}
	}
}

func TestRetryOfAnExportTakesFromItsSources(t *testing.T) {
	t.Parallel()
	f := plainFixture("webdataset")
	f.change = func(n int, o *writer.Outcome) {
		if n == 12 {
			o.Image = testpic.JPEG(1, 100, 100)
		}
	}
	config := exportOf(t, f.write(t))
	config.DisableAllReencoding, config.MaxPixels, config.Shuffle = false, 1000, true
	before := exported(t, config)
	config, err := SavedConfig(t.Context(), config.OutputFolder, "")
	must(t, err)
	config.MaxPixels = 10_000
	result, err := Retry(t.Context(), config, []string{"all"}, Options{})
	if err != nil || result.NewRows != 1 || result.NewSuccesses != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	for i, got := range readBack(t, config.OutputFolder) {
		if got.n == 12 && got.Width != 100 || got.n != 12 && !reflect.DeepEqual(got, before[i]) {
			t.Errorf("row %d is %d wide, with %q", got.n, got.Width, got.Error)
		}
	}
	if left, _ := filepath.Glob(config.OutputFolder + "/_job/*/shards/*"); len(left) > 0 {
		t.Errorf("%v were left", left)
	}
}

func TestExportExtendsAndOverwrites(t *testing.T) {
	t.Parallel()
	first := plainFixture("webdataset").write(t)
	config := exportOf(t, first)
	config.Where = "n < 3"
	exported(t, config)
	config.Where = "n > 26"
	_, err := Export(t.Context(), config, Options{})
	wantError(t, err, "--where was n < 3")
	config.IncrementalMode = "extend"
	wantRows(t, exported(t, config), 0, 1, 2, 27, 28)
	wantRows(t, exported(t, config), 0, 1, 2, 27, 28)

	download := config
	download.URLList, download.Where = []string{filepath.Join(first, "00000.parquet")}, ""
	_, err = Download(t.Context(), download, Options{DryRun: &strings.Builder{}})
	wantError(t, err, "only export can extend it")
	reverse := exportOf(t, config.OutputFolder)
	reverse.OutputFolder, reverse.IncrementalMode = first, "extend"
	_, err = Export(t.Context(), reverse, Options{})
	wantError(t, err, "export cannot extend it")

	config.IncrementalMode = "overwrite"
	wantRows(t, exported(t, config), 27, 28)
}
