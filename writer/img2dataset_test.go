package writer

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// theirFolders writes, for each format, a folder as a killed img2dataset leaves
// it: shard 2 is done, in order of arrival, and shard 3 is cut off.
const theirFolders = `
import json, os, random, sys
import pyarrow as pa, pyarrow.parquet as pq, webdataset
text, number = pa.string(), pa.int32()
schema = pa.schema(dict(score=pa.float32(), caption=pa.large_string(), md5=text, url=text, key=text, status=text,
    error_message=text, width=number, height=number, original_width=number, original_height=number, exif=text))
for form in "webdataset", "files", "parquet":
    os.makedirs(f"{sys.argv[1]}/{form}/_tmp")
    os.chdir(f"{sys.argv[1]}/{form}")
    for shard in "00002", "00003":
        rows = [dict(score=0.5, caption=f"c{i}", url=f"u{i}", key=f"{shard}{i:02}", status="success", md5=f"h{i}", png=b"p%d" % i)
            if i % 3 else dict(url=f"u{i}", key=f"{shard}{i:02}", status="failed_to_download", error_message="timed out") for i in range(30)]
        random.Random(1).shuffle(rows)
        columns = schema.append(pa.field("png", pa.binary())) if form == "parquet" else schema
        pq.write_table(pa.Table.from_pylist(rows, columns), shard + ".parquet", row_group_size=4)
        samples = [dict(__key__=r["key"], png=r["png"], txt=r["caption"], json="{}") for r in rows if "png" in r]
        if form == "webdataset":
            with webdataset.TarWriter(shard + ".tar") as tar:
                for sample in samples:
                    tar.write({**sample, "json": b"{}"})
        if form == "files":
            os.mkdir(shard)
            for sample in samples:
                for extension in "png", "txt", "json":
                    open(f"{shard}/{sample['__key__']}.{extension}", "wb" if extension == "png" else "w").write(sample[extension])
    for name in "00003.parquet", "00003.tar":
        if os.path.exists(name):
            os.truncate(name, os.path.getsize(name) // 2)
    open("_tmp/3.feather", "w").close()
    json.dump(dict(count=30, successes=20, failed_to_download=10, failed_to_resize=0, duration=1.0, start_time=1.0,
        end_time=2.0, status_dict={"success": 20, "timed out": 10}), open("00002_stats.json", "w"), indent=4)
`

func copyOf(t testing.TB, folder string) *Dataset {
	d := onDisk(t)
	check(t, os.CopyFS(d.Location(), os.DirFS(folder)))
	return d
}

func TestImg2datasetsFolders(t *testing.T) {
	root := t.TempDir()
	testenv.Python(t, theirFolders, root)
	for _, format := range []string{webdatasetFormat, filesFormat, parquetFormat} {
		folder := filepath.Join(root, format)
		t.Run(format+"/retry", func(t *testing.T) { retriesTheirShard(t, copyOf(t, folder), format) })
		t.Run(format+"/finish", func(t *testing.T) { finishesTheirShard(t, copyOf(t, folder), format) })
		t.Run(format+"/clear", func(t *testing.T) {
			d := copyOf(t, folder)
			check(t, d.Clear(t.Context()))
			if left := must(os.ReadDir(d.Location())); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
	for _, h := range []harm{
		{webdatasetFormat, "00002.tar", cutHalf, "00002.tar is damaged", false, true},
		{webdatasetFormat, "00002.tar", nil, "", true, true},
		{webdatasetFormat, "00002.parquet", cutHalf, "00002.parquet is damaged", false, false},
		{webdatasetFormat, "00002_stats.json", replace(`"count": 30`, `"count": 31`), "it has 30 rows", false, false},
		{filesFormat, "00002/0000201.png", nil, `lacks sample "0000201"`, false, true},
	} {
		h.try(t, copyOf(t, filepath.Join(root, h.format)))
	}
}

func retriesTheirShard(t *testing.T, d *Dataset, format string) {
	want := shardfile.Layout{Format: format, EncodeFormat: "png", ShardDigits: 5, RowsPerShard: 100, Hash: "md5", EXIF: true}
	for pass := 1; pass <= 2; pass++ {
		wantSound(t, d)
		s := read(t, d, true)
		if s.Layout != want || s.Stats.Pass != pass || s.Rows != 30 {
			t.Fatalf("read pass %d, %d rows in %+v", s.Stats.Pass, s.Rows, s.Layout)
		}
		for record, err := range s.Records {
			check(t, err)
			for row := range int(record.NumRows()) {
				got := fmt.Sprintf("%s %s %s", record.Column(3).ValueStr(row), record.Column(4).ValueStr(row), must(s.Outcome(row)).Image)
				want := fmt.Sprintf("u%d 00002%02d ", row, row)
				if row%3 != 0 {
					want += fmt.Sprint("p", row)
				}
				if got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		}
		commit(t, d, again(s))
	}
}

func finishesTheirShard(t *testing.T, d *Dataset, format string) {
	shard := testShard(format, 30, "a")
	shard.ID, shard.Layout.RowsPerShard = 3, 100
	commit(t, d, shard)
	files := content(t, d)
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, "00002") })
	want := cleanRun(t, shard)
	delete(want, "00003/metadata.jsonl") // their shards have none
	wantSame(t, files, want)
	if _, err := os.Stat(d.store.Location(featherFolder)); err == nil {
		t.Error("_tmp is left")
	}
	// img2dataset takes each of these for the stats of a done shard.
	found := must(filepath.Glob(d.store.Location("*.json")))
	if !slices.Equal(found, []string{d.store.Location("00002_stats.json"), d.store.Location("00003_stats.json")}) {
		t.Errorf("found %q", found)
	}
}
