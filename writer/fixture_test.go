package writer

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	webdatasetFormat  = "webdataset"
	filesFormat       = "files"
	parquetFormat     = "parquet"
	tfrecordFormat    = "tfrecord"
	imageFolderFormat = "imagefolder"
	dummyFormat       = "dummy"
)

var (
	allFormats  = slices.Sorted(slices.Values(shardfile.FormatNames()))
	realFormats = slices.DeleteFunc(slices.Clone(allFormats), func(name string) bool { return shardfile.FormatOf(name).StatsOnly })
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onDisk(t testing.TB) *Dataset { return must(Open(t.Context(), t.TempDir(), "")) }

// inBatches yields a record in slices of a given size.
func inBatches(record arrow.Record, size int64) iter.Seq2[arrow.Record, error] {
	return func(yield func(arrow.Record, error) bool) {
		for start := int64(0); start < record.NumRows(); start += size {
			if !yield(record.NewSlice(start, min(start+size, record.NumRows())), nil) {
				return
			}
		}
	}
}

// texts makes a record of string columns from a header and rows.
func texts(names []string, rows ...[]string) arrow.Record {
	var fields []arrow.Field
	for _, name := range names {
		fields = append(fields, nullable(name, arrow.BinaryTypes.String))
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, row := range rows {
		for i, text := range row {
			b.Field(i).(*array.StringBuilder).Append(text)
		}
	}
	return b.NewRecord()
}

// testOutcome fails rows 1 and 3 of every five. The flavour shows in pictures
// and metadata alike, so that a mix of two attempts can be seen.
func testOutcome(row int, flavour string) Outcome {
	switch row % 5 {
	case 1:
		return Outcome{Status: FailedToDownload, Error: "HTTP Error 404: Not Found"}
	case 3:
		return Outcome{Status: FailedToResize, Error: "Image decoding error"}
	}
	picture := []byte(strings.Repeat(fmt.Sprintf("%s picture %d;", flavour, row), 20+row%40))
	return Outcome{
		Status: Success, Image: picture, Width: 256, Height: 128, OriginalWidth: 500 + row, OriginalHeight: 250,
		EXIF: `{"Image Make": "Zeiß"}`, Hash: fmt.Sprintf("%x", sha256.Sum256(picture)),
	}
}

func testLayout(format string) shardfile.Layout {
	l := shardfile.Layout{Format: format, EncodeFormat: "jpg", ShardDigits: 5, RowsPerShard: 10000, Hash: "sha256", EXIF: true}
	if traits(l).NeedsLabels() {
		l.LabelColumn = "url" // which every shard has
	}
	return l
}

var testName = ShardName{ID: 2, Digits: 5}

func shardOf(format string, record arrow.Record, flavour string) Shard {
	return Shard{
		ID: testName.ID, Pass: 1, Layout: testLayout(format), Schema: record.Schema(), Records: inBatches(record, 700),
		Outcome: func(row int) (Outcome, error) { return testOutcome(row, flavour), nil },
		Start:   time.Now().Add(-time.Second), Worker: flavour, Bytes: 1234,
	}
}

func testShard(format string, rows int, flavour string) Shard {
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		nullable("id", arrow.PrimitiveTypes.Int64), nullable("similarity", arrow.PrimitiveTypes.Float64),
		nullable("caption", arrow.BinaryTypes.String), nullable("url", arrow.BinaryTypes.String),
	}, nil))
	for row := range rows {
		b.Field(0).(*array.Int64Builder).Append(1<<62 + int64(row))
		b.Field(1).(*array.Float64Builder).Append(float64(row) / 4)
		if row == 2 {
			b.Field(2).AppendNull()
		} else {
			b.Field(2).(*array.StringBuilder).Append(fmt.Sprintf("6\" nails\n№%d 🔨", row))
		}
		b.Field(3).(*array.StringBuilder).Append(fmt.Sprintf("http://host%d.test/%d.jpg", row%3, row))
	}
	return shardOf(format, b.NewRecord(), flavour)
}

func commit(t testing.TB, d *Dataset, shard Shard) Stats {
	t.Helper()
	stats, err := d.Commit(t.Context(), shard)
	check(t, err)
	return stats
}

// snapshot returns the content of every file under a folder. The empty folders
// of attempts, which only a disk has, show as files without content.
func snapshot(t testing.TB, d *Dataset, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for entry, err := range d.store.List(t.Context(), folder) {
		check(t, err)
		name := path.Join(folder, entry.Name)
		if !entry.IsDir {
			files[name] = string(must(d.readFile(t.Context(), name, maxJSONBytes)))
			continue
		}
		maps.Copy(files, snapshot(t, d, name))
		if folder == commitsFolder {
			files[name] = ""
		}
	}
	return files
}

// content is a snapshot without the stats files, whose times differ from run to run.
func content(t testing.TB, d *Dataset) map[string]string {
	t.Helper()
	files := snapshot(t, d, "")
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, statsSuffix) })
	return files
}

func names(files map[string]string) []string { return slices.Sorted(maps.Keys(files)) }

func wantSame(t testing.TB, got, want map[string]string) {
	t.Helper()
	if !slices.Equal(names(got), names(want)) {
		t.Fatalf("files are %q, want %q", names(got), names(want))
	}
	for name := range want {
		if got[name] != want[name] {
			t.Fatalf("%s differs:\n%.600q\nwant\n%.600q", name, got[name], want[name])
		}
	}
}

// cleanRun returns the content that one undisturbed commit gives.
func cleanRun(t testing.TB, shard Shard) map[string]string {
	t.Helper()
	d := onDisk(t)
	commit(t, d, shard)
	return content(t, d)
}

// eachStore runs a test on a disk, on MinIO and on the emulator of GCS.
// fresh returns a new, empty dataset.
func eachStore(t *testing.T, test func(t *testing.T, fresh func() *Dataset)) {
	t.Run("disk", func(t *testing.T) { test(t, func() *Dataset { return onDisk(t) }) })
	t.Run("s3", func(t *testing.T) {
		server := testenv.MinIO(t)
		test(t, func() *Dataset {
			return must(Open(t.Context(), "s3://"+server.Bucket+"/"+rand.Text(), server.Endpoint))
		})
	})
	t.Run("gs", func(t *testing.T) {
		server := testenv.FakeGCS(t)
		test(t, func() *Dataset { return must(Open(t.Context(), "gs://"+server.Bucket+"/"+rand.Text(), "")) })
	})
}
