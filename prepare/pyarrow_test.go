package prepare

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

const sampleTable = `
import datetime, decimal, glob, os, random, sys
import pyarrow as pa, pyarrow.feather as feather, pyarrow.parquet as pq
os.chdir(sys.argv[1])
r, n = random.Random(1), 2600
def column(make, type=None):
    return pa.array([None if r.random() < 0.1 else make(i) for i in range(n)], type)
table = pa.table({
    "id": column(lambda i: r.getrandbits(64) - 2**63),
    "small": column(lambda i: i % 200 - 100, pa.int8()),
    "count": column(lambda i: i // 7, pa.int32()),
    "unsigned": column(lambda i: r.getrandbits(64), pa.uint64()),
    "score": column(lambda i: r.choice([r.random(), float("nan"), float("inf")])),
    "single": column(lambda i: r.random(), pa.float32()),
    "flag": column(lambda i: i % 3 == 0),
    "blob": column(lambda i: r.randbytes(i % 5)),
    "when": column(lambda i: i * 10**9, pa.timestamp("us", "UTC")),
    "day": column(lambda i: datetime.date(2020, 1, 1 + i % 28)),
    "price": column(lambda i: decimal.Decimal(i) / 100, pa.decimal128(9, 2)),
    "tags": column(lambda i: [None if j == 2 else f"t{j}" for j in range(i % 4)]),
    "size": column(lambda i: {"w": i, "names": ["a"] * (i % 3)}),
    "pairs": column(lambda i: [(f"k{j}", j) for j in range(i % 3)], pa.map_(pa.string(), pa.int64())),
    "boxes": column(lambda i: [[0, 0.25, 0.5, r.uniform(0.5, 1)]] * (i % 3)),
    "caption": column(lambda i: r.choice(["", "NA", f"café {i} " * (i % 9)])),
    "url": column(lambda i: f"http://h.test/{i}.jpg"),
})
`

const writeSamples = sampleTable + `
def save(name, table=table, **options):
    pq.write_table(table, name + ".parquet", **{"row_group_size": 2100, "data_page_size": 700, "write_batch_size": 300, **options})
def retyped(**types): # not by cast: pyarrow 24 crashes on compressing views made that way
    return pa.table({name: pa.array(table[name].to_pylist(), types[name]) if name in types else table[name] for name in table.column_names})
for codec in "none snappy gzip brotli zstd lz4".split():
    save(codec, compression=codec)
    save(codec + "-v2", compression=codec, data_page_version="2.0")
for version in "1.0", "2.0":
    def encoded(name, **encodings):
        save(name + version, use_dictionary=False, column_encoding=encodings, data_page_version=version)
    encoded("plain")
    encoded("split", **dict.fromkeys(["score", "single", "id", "count"], "BYTE_STREAM_SPLIT"))
    encoded("delta", **dict.fromkeys(["id", "count", "small", "unsigned", "when"], "DELTA_BINARY_PACKED"))
    encoded("prefix", **dict.fromkeys(["url", "caption", "blob"], "DELTA_BYTE_ARRAY"))
    encoded("length", **dict.fromkeys(["url", "caption", "blob"], "DELTA_LENGTH_BYTE_ARRAY"))
    encoded("rle", flag="RLE")
save("full-dictionary", dictionary_pagesize_limit=2000)
save("big-pages", data_page_size=1 << 20, row_group_size=n, write_batch_size=n)
words = pa.dictionary(pa.int32(), pa.string())
for name, other in {
    "plain": table,
    "large": retyped(url=pa.large_string(), caption=words, blob=pa.large_binary(), tags=pa.large_list(pa.large_string())),
    "view": retyped(url=pa.string_view(), caption=pa.string_view(), blob=pa.binary_view()),
}.items():
    save("types-" + name, other)
    feather.write_feather(other, name + ".feather", compression="lz4", chunksize=1500)
    with pa.ipc.new_stream(name + ".arrows", other.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as out:
        out.write_table(other, 700)
os.mkdir("refused")
save("refused/split", use_dictionary=False, column_encoding={"boxes.list.element.list.element": "BYTE_STREAM_SPLIT"})
`

const checkPlans = sampleTable + `
want = repr(table.to_pydict())
for plan in sorted(glob.glob("*.plan")):
    shards = [pa.ipc.open_file(name).read_all() for name in sorted(glob.glob(plan + "/shards/*.arrow"))]
    got = pa.concat_tables(shards)
    got.validate(full=True)
    if got.schema != table.schema or [len(s) for s in shards] != [1100, 1100, 400] or repr(got.to_pydict()) != want:
        print(plan, "differs:", [c for c in table.column_names if got[c].type != table[c].type or repr(got[c].to_pylist()) != repr(table[c].to_pylist())])
print(len(glob.glob("*.plan")), "checked")
`

func TestPyarrowReadsBackWhatItWrote(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, writeSamples, dir)
	flags := []string{
		"save_additional_columns=id,small,count,unsigned,score,single,flag,blob,when,day,price,tags,size,pairs",
		"bbox_col=boxes", "caption_col=caption", "number_sample_per_shard=1100",
	}
	lists, err := filepath.Glob(dir + "/*.*")
	must(t, err)
	digests := map[string]bool{}
	for _, list := range lists {
		o, err := prepareWith(t, list+".plan", configFor(t, list, flags...), nil)
		if err != nil || o.warnings != "" {
			t.Errorf("%v %s", err, o.warnings)
			must(t, os.RemoveAll(list+".plan"))
			continue
		}
		digests[o.plan.Manifest().Input.Rows] = true
	}
	if got := testenv.Python(t, checkPlans, dir); got != "35 checked\n" || len(digests) != 1 {
		t.Errorf("%d digests for the same rows; pyarrow says: %s", len(digests), got)
	}

	_, err = OpenList(t.Context(), configFor(t, dir+"/refused/split.parquet", flags...), OpenOptions{})
	wantError(t, err, `"boxes"`, "BYTE_STREAM_SPLIT")
	for _, name := range []string{"snappy.parquet", "plain.feather", "plain.arrows"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		pipe, _ := piped(t, gzipped(string(data)), false)
		if !digests[prepared(t, configFor(t, pipe, flags...)).plan.Manifest().Input.Rows] {
			t.Errorf("%s has other rows through a pipe", name)
		}
		_, err = prepareWith(t, t.TempDir(), configFor(t, writeFile(t, dir+"/cut-"+name, string(data[:len(data)-8])), flags...), nil)
		wantError(t, err, "cut-"+name, "cut off")
		if name == "snappy.parquet" {
			damaged := string(data[:2000]) + strings.Repeat("\xff", 50_000) + string(data[52_000:])
			_, err = prepareWith(t, t.TempDir(), configFor(t, writeFile(t, dir+"/bad-"+name, damaged), flags...), nil)
			wantError(t, err, "bad-"+name, "damaged")
		}
	}
}

func TestFootersCountAFolderAtOnce(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import sys, pyarrow as pa, pyarrow.parquet as pq
for i in range(12):
    n = pa.array([i] * 3, pa.int8() if i == 0 else pa.int64()) if i != 1 else pa.nulls(3)
    pq.write_table(pa.table({"URL": [f"u{i}"] * 3, "n": n}), f"{sys.argv[1]}/{i:02}.parquet")
`, dir)
	list, err := OpenList(t.Context(), configFor(t, dir, "number_sample_per_shard=2", "save_additional_columns=n", "max_rows=34"), OpenOptions{})
	must(t, err)
	plan, err := Create(t.Context(), t.TempDir(), list, 100)
	must(t, err)
	must(t, plan.Write(t.Context(), list, Hooks{Wait: func(ctx context.Context, id int) error {
		for id == 101 && !plan.Manifest().Complete { // long before the last file is reached
			time.Sleep(time.Millisecond)
		}
		return ctx.Err()
	}}))
	if m := plan.Manifest(); m.Shards != 23 || m.Rows != 34 || m.Input.All == "" {
		t.Errorf("manifest: %d shards, %d rows, %+v", m.Shards, m.Rows, m.Input)
	}
	rows, _ := shardRows(t, plan, 122)
	wantEqual(t, rows, []string{"11|u11"})
	wantEqual(t, outcome{plan: plan}.columns(t, 102), []string{"n int64", "url utf8"})
}
