package prepare

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func startHub(t *testing.T, opts hub.Options, files map[string][]byte) *hub.Hub {
	testenv.Isolated(t)
	h := hub.Start(opts)
	t.Cleanup(h.Close)
	h.Use(t)
	h.Commit("org/set", "main", files)
	return h
}

// wideParquet has the columns url, unused and text, of which unused takes so many bytes a row.
func wideParquet(t *testing.T, rows, groupRows, unusedBytes int) []byte {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "url", Type: arrow.BinaryTypes.String}, {Name: "unused", Type: arrow.BinaryTypes.String}, {Name: "text", Type: arrow.BinaryTypes.String},
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for row := range rows {
		builder.Field(0).(*array.StringBuilder).Append(fmt.Sprintf("http://host.test/%060d.jpg", rand.Int()))
		builder.Field(1).(*array.StringBuilder).Append(strings.Repeat("x", unusedBytes))
		builder.Field(2).(*array.StringBuilder).Append(fmt.Sprintf("%60d", row))
	}
	var file bytes.Buffer
	table := array.NewTableFromRecords(schema, []arrow.Record{builder.NewRecord()})
	must(t, pqarrow.WriteTable(table, &file, int64(groupRows), parquet.NewWriterProperties(parquet.WithDictionaryDefault(false)), pqarrow.DefaultWriterProps()))
	return file.Bytes()
}

func TestHubParquetTakesFewRequests(t *testing.T) {
	for _, c := range []struct {
		name                      string
		groupRows, unusedBytes    int
		mostRequests, mostPercent int
	}{
		{"small row groups", 500, 100, 8, 110},
		{"a large unused column", 40_000, 1000, 8, 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := wideParquet(t, 40_000, c.groupRows, c.unusedBytes)
			server := startHub(t, hub.Options{}, map[string][]byte{"a.parquet": file})
			remote := prepared(t, configFor(t, "hf://datasets/org/set/a.parquet", "caption_col=text"))
			local := prepared(t, configFor(t, writeFile(t, t.TempDir()+"/a.parquet", string(file)), "caption_col=text"))
			if got, want := remote.plan.Manifest().Input, local.plan.Manifest().Input; got.Rows != want.Rows || got.All != want.All {
				t.Errorf("the Hub gave %+v and the disk %+v", got, want)
			}
			counts := server.TakeCounts()
			t.Logf("%d bytes: %+v", len(file), counts)
			if counts.API != 2 || counts.Resolve != 1 || counts.CDN > c.mostRequests || counts.Bytes > int64(len(file)*c.mostPercent/100) {
				t.Errorf("reading %d bytes took %+v", len(file), counts)
			}
		})
	}
}

func TestHubFilesFoldersAndGlobs(t *testing.T) {
	files := map[string][]byte{"README.md": nil, ".gitattributes": nil, "dataset_infos.json": []byte("{}"), "top.txt": []byte(urls(0, 1))}
	for i := range 20 {
		files[fmt.Sprintf("data/%d/%02d.txt.gz", i/10, i)] = []byte(gzipped(urls(i, i+1)))
	}
	server := startHub(t, hub.Options{PageSize: 7}, files)
	for list, rows := range map[string]string{"": urls(0, 1), "/data/1/": urls(10, 20), "/data/*": urls(0, 20), "@main/**/?5.txt.gz": urls(5, 6) + urls(15, 16)} {
		wantEqual(t, prepared(t, configFor(t, "hf://datasets/org/set"+list)).rows(t), strings.Fields(rows))
		if counts := server.TakeCounts(); counts.Resolve != len(strings.Fields(rows)) || counts.CDN > counts.Resolve {
			t.Errorf("%q took %+v", list, counts)
		}
	}
	for list, words := range map[string]string{"/data": "a glob such as", "/data/*.csv": "no file matches", "/x/y.csv": "check --url_list"} {
		_, err := OpenList(t.Context(), configFor(t, "hf://datasets/org/set"+list), OpenOptions{})
		wantError(t, err, words)
	}

	plan, config := t.TempDir(), configFor(t, "hf://datasets/org/set/data/*/*.gz")
	for _, want := range []int{20, firstFiles} { // a resume opens no file that it has finished
		_, err := prepareWith(t, plan, config, nil)
		must(t, err)
		if counts := server.TakeCounts(); counts.Resolve != want {
			t.Errorf("got %+v, want %d files opened", counts, want)
		}
	}
}

func TestHubRowsAreNotChosenTwice(t *testing.T) {
	files := map[string][]byte{"ids.txt": []byte(urls(5, 15))}
	for i := range 20 {
		files[fmt.Sprintf("data/%02d.txt.gz", i)] = []byte(gzipped(urls(i, i+1)))
	}
	server := startHub(t, hub.Options{}, files)
	server.Commit("org/table", "main", files)
	plan, config := t.TempDir(), configFor(t, "hf://datasets/org/set/data", "join=hf://datasets/org/table/ids.txt", "join_on=url")
	for _, want := range []int{20 + 1, firstFiles + 1} {
		o, err := prepareWith(t, plan, config, nil)
		must(t, err)
		wantEqual(t, o.rows(t), strings.Fields(urls(5, 15)))
		if counts, pins := server.TakeCounts(), o.plan.Manifest().Commits; counts.Resolve != want || len(pins) != 2 {
			t.Errorf("got %+v and the commits %v, want %d files opened", counts, pins, want)
		}
	}
}

func TestDanglingLinkNamedLikeItsGlob(t *testing.T) {
	link := filepath.Join(t.TempDir(), "*.parquet")
	must(t, os.Symlink("gone.parquet", link))
	_, err := OpenList(t.Context(), configFor(t, link), OpenOptions{})
	wantError(t, err, link, "link to gone.parquet")
}
