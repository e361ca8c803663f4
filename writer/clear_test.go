package writer

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/test/kit/storagetest"
)

// strangers returns files that are named like a dataset's but belong to none here.
func strangers(t testing.TB) map[string]string {
	var list, archive bytes.Buffer
	record := texts([]string{"url"}, []string{"u"})
	check(t, pqarrow.WriteTable(array.NewTableFromRecords(record.Schema(), []arrow.Record{record}), &list, 1, nil, pqarrow.DefaultWriterProps()))
	writer := tar.NewWriter(&archive)
	check(t, writer.WriteHeader(&tar.Header{Name: "thesis.pdf"}))
	check(t, writer.Close())
	other := testShard(webdatasetFormat, 3, "a")
	other.ID = 1
	return map[string]string{
		"00000.parquet":           list.String(),
		"part-1.parquet":          list.String(),
		"00001.parquet":           cleanRun(t, other)["00001.parquet"], // another dataset's metadata, as a list
		"00007.tar":               archive.String(),
		"2024_stats.json":         `{"rain": 3}`,
		"2024/1.jpg":              "holiday",
		"00002/notes.txt":         "mine",
		"00002/sub/000020000.jpg": "mine",
		"00002.tar.sha1":          "mine",
		"_tmp/draft.txt":          "mine",
	}
}

func TestClearCutShortAtEachStep(t *testing.T) {
	for _, format := range realFormats {
		for step := 1; ; step++ {
			d := onDisk(t)
			commit(t, d, shardOf(format, texts([]string{"url", "key"}, []string{"u", "given"}), "a"))
			whole := snapshot(t, d, "")
			view, store, _ := faulty(d, storagetest.Fault{At: step, Crash: true})
			err := view.Clear(t.Context())
			if !store.Struck() {
				break
			}
			if !errors.Is(err, storagetest.ErrInjected) {
				t.Fatalf("%s, step %d: %v", format, step, err)
			}
			if left := snapshot(t, d, ""); left["00002_stats.json"] != "" {
				maps.DeleteFunc(left, func(name, _ string) bool { return strings.HasPrefix(name, jobFolder) })
				wantSame(t, left, whole)
			}
			check(t, d.Clear(t.Context()))
			wantSame(t, snapshot(t, d, ""), nil)
		}
	}
}

func TestClearKeepsTheRecordsOfRunningCommands(t *testing.T) {
	eachStore(t, func(t *testing.T, fresh func() *Dataset) {
		d := fresh()
		commit(t, d, testShard(webdatasetFormat, 5, "a"))
		want := map[string]string{"_job/overwrite.json": "{}", "_job/runs/a": "beat"}
		for name, data := range want {
			putFile(t, d, name, data)
		}
		putFile(t, d, "_job/config.json", "{}")
		putFile(t, d, "_job/plan/config.json", "{}")
		check(t, d.Clear(t.Context()))
		wantSame(t, snapshot(t, d, ""), want)
	})
}
