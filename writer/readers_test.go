package writer

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// The programs that people train with read what we write.
func TestPythonReadsEveryFormat(t *testing.T) {
	var folders []string
	for _, format := range []string{webdatasetFormat, filesFormat, parquetFormat} {
		d := onDisk(t)
		commit(t, d, testShard(format, groupRows/8, "a"))
		folders = append(folders, d.Location())
	}
	testenv.Python(t, `
import hashlib, json, os, sys, tarfile
import pyarrow.parquet as pq
import webdataset
tars, files, parquet = sys.argv[1:]

table = pq.read_table(tars + "/00002.parquet")
assert [(f.name, str(f.type)) for f in table.schema] == [
    ("id", "int64"), ("similarity", "double"), ("caption", "string"), ("url", "string"), ("key", "string"),
    ("status", "string"), ("error_message", "string"), ("width", "int32"), ("height", "int32"),
    ("original_width", "int32"), ("original_height", "int32"), ("exif", "string"), ("sha256", "string")], table.schema
rows = table.to_pylist()
assert [r["key"] for r in rows] == ["00002%04d" % i for i in range(256)]
assert [r["id"] for r in rows] == [2**62 + i for i in range(256)]
assert rows[1] == dict(id=2**62 + 1, similarity=0.25, caption='6" nails\n№1 🔨', url="http://host1.test/1.jpg",
    key="000020001", status="failed_to_download", error_message="HTTP Error 404: Not Found", width=None,
    height=None, original_width=None, original_height=None, exif=None, sha256=None), rows[1]
good = [r for r in rows if r["status"] == "success"]

def check(row, sample):
    assert hashlib.sha256(sample["jpg"]).hexdigest() == row["sha256"]
    assert sample["json"] == json.dumps(row, indent=4).encode(), sample["json"]
    assert sample["txt"] == (row["caption"] or "").encode()

for row, sample in zip(good, webdataset.WebDataset(tars + "/00002.tar", shardshuffle=False), strict=True):
    assert sample["__key__"] == row["key"]
    check(row, sample)
members = [r["key"] + "." + e for r in good for e in ("jpg", "json", "txt")]
assert tarfile.open(tars + "/00002.tar").getnames() == members
assert os.path.getsize(tars + "/00002.tar") % 10240 == 0

assert pq.read_table(files + "/00002.parquet") == table
assert sorted(os.listdir(files + "/00002")) == members + ["metadata.jsonl"]
assert [json.loads(line) for line in open(files + "/00002/metadata.jsonl")] == [
    dict(file_name=r["key"] + ".jpg", text=r["caption"] or "") for r in good]
for row in good:
    check(row, {e: open(f"{files}/00002/{row['key']}.{e}", "rb").read() for e in ("jpg", "json", "txt")})

whole = pq.read_table(parquet + "/00002.parquet")
assert whole.drop_columns("jpg") == table and whole.schema.names[-1] == "jpg"
assert [p and hashlib.sha256(p).hexdigest() for p in whole["jpg"].to_pylist()] == [r["sha256"] for r in rows]

stats = json.load(open(tars + "/00002_stats.json"))
assert [stats[k] for k in ("count", "successes", "failed_to_download", "failed_to_resize")] == [256, 154, 51, 51]
assert stats["status_dict"] == {"success": 154, "HTTP Error 404: Not Found": 51, "Image decoding error": 51}
assert abs(stats["end_time"] - stats["start_time"] - stats["duration"]) < 0.1 and stats["duration"] >= 1
`, folders...)
}
