package loaders

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

const oddName = "a: \"b\"\n---\n#é\u2028"

// everyType has a column of each type that a dataset can hold. All are null in the first six rows.
func (f *fixture) everyType() arrow.Record {
	numbers := arrow.PrimitiveTypes
	var columns []arrow.Field
	values := map[string]json.RawMessage{}
	add := func(name string, kind arrow.DataType, value string) {
		columns = append(columns, column(name, kind))
		values[name] = json.RawMessage(value)
	}
	for _, kind := range []arrow.DataType{
		numbers.Int8, numbers.Int16, numbers.Int32, numbers.Int64, numbers.Uint8, numbers.Uint16, numbers.Uint32, numbers.Uint64,
		arrow.FixedWidthTypes.Float16, numbers.Float32, numbers.Float64, &arrow.Decimal256Type{Precision: 50}, &arrow.Decimal128Type{Precision: 9, Scale: 2},
	} {
		add(kind.Name(), kind, "7")
	}
	add("no", arrow.FixedWidthTypes.Boolean, "true")
	add(oddName, text, `"x"`)
	add("binary", arrow.BinaryTypes.Binary, `"/wA="`)
	add("pair", &arrow.FixedSizeBinaryType{ByteWidth: 2}, `"/wA="`)
	add("day", arrow.FixedWidthTypes.Date32, `"2024-02-29"`)
	add("time32", arrow.FixedWidthTypes.Time32ms, `"23:59:01"`)
	add("time64", arrow.FixedWidthTypes.Time64us, `"23:59:01"`)
	add("zoned", arrow.FixedWidthTypes.Timestamp_us, `"2024-02-29T01:02:03Z"`)
	add("instant", &arrow.TimestampType{Unit: arrow.Millisecond}, `"2024-02-29T01:02:03"`)
	add("boxes", arrow.ListOf(arrow.ListOf(numbers.Float64)), "[[0.5, null], []]")
	add("faces", arrow.ListOf(arrow.StructOf(column("name", text), column("dtype", arrow.ListOf(numbers.Int8)))), `[{"name": "n", "dtype": [1]}]`)
	add("map", arrow.MapOf(text, numbers.Int32), `[{"key": "k", "value": 1}]`)
	last, err := json.Marshal(values)
	f.check(err)
	return f.record(fmt.Sprintf("[{}, {}, {}, {}, {}, {}, %s, {}]", last), columns...)
}

// extend records a further list.
func (f *fixture) extend(firstShard int) {
	part, err := json.Marshal(manifest.Manifest{FormatVersion: 1, Options: config.Default(), FirstShard: firstShard})
	f.check(err)
	f.put(fmt.Sprintf("_job/config-%d.json", firstShard), string(part))
}

func TestTheDatasetsLibraryLoadsEveryKindOfDataset(t *testing.T) {
	root := t.TempDir()
	build := func(name, format string, fill func(*fixture)) {
		f := newFixture(t, filepath.Join(root, name, format), "", format)
		if format == "imagefolder" {
			f.layout.LabelColumn = "caption"
		}
		fill(f)
		f.update(true)
	}
	for _, format := range []string{"webdataset", "parquet", "files", "imagefolder", "tfrecord"} {
		// Empty shards come first, last and between, one is moved away, and names outgrow their width.
		build("gaps", format, func(f *fixture) {
			for id, successes := range map[int]int{0: 0, 1: 2, 2: 0, 3: 0, 4: 1, 100000: 2, 100001: 0} {
				f.plain(id, 1, successes)
			}
			f.put("1.tar", "a stranger's")
			f.update(false)
			for _, name := range []string{"00004", "00004.tar", "00004.parquet", "images/a/train.00004-0.jpg"} {
				f.remove(name)
			}
		})
	}
	for _, format := range []string{"webdataset", "parquet"} {
		build("types", format, func(f *fixture) { f.commit(0, 1, 7, f.everyType()) })
		build("extended", format, func(f *fixture) {
			whole, fraction := arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Float64
			f.commit(0, 1, 1, f.record(`[{"id": 1, "score": 2, "old": 3}]`, column("id", whole), column("score", whole), column("old", whole)))
			f.extend(1)
			f.commit(1, 1, 1, f.record(`[{"id": "x", "score": 0.5, "caption": "c"}]`, column("id", text), column("score", fraction), column("caption", text)))
		})
		// The library knows a dataset by the name of its folder, and these have the same counts.
		for pass := 1; pass <= 2; pass++ {
			build(fmt.Sprint("pass", pass), format, func(f *fixture) { f.plain(0, pass, 1) })
		}
	}
	build("kept", "webdataset", func(f *fixture) {
		f.layout.KeepExtension = true
		f.plain(0, 1, 2)
	})
	build("captions", "files", func(f *fixture) {
		for id, captions := range []string{`"2024-02-29"}, {"caption": "2024-03-01 10:00:00"`, `null}, {"caption": "7"`, `"gone"}, {"caption": "gone"`} {
			f.commit(id, 1, []int{2, 2, 0}[id], f.record(`[{"caption": `+captions+`}, {"caption": "failed"}]`, column("caption", text)))
		}
	})
	script, err := os.ReadFile("testdata/load.py")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Python(t, string(script), root, oddName)
}
