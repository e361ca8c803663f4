package prepare

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/table"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestParquetBatchesAreBoundedInBytes(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import sys, pyarrow as pa, pyarrow.parquet as pq
urls = ["http://h.test/a.jpg"] * 400
pq.write_table(pa.table({"url": urls, "c": ["x" * 50_000] * 400}), sys.argv[1] + "/dictionary.parquet")
pq.write_table(pa.table({"url": urls, "c": [""] * 200 + ["x" * 50_000] * 200}), sys.argv[1] + "/late.parquet", use_dictionary=False)
`, dir)
	for _, name := range []string{"dictionary.parquet", "late.parquet"} {
		list, err := OpenList(t.Context(), configFor(t, filepath.Join(dir, name), "caption_col=c"), OpenOptions{})
		must(t, err)
		rows := 0
		must(t, list.files[0].table.Read(t.Context(), table.Pass{Batch: func(batch table.Batch) error {
			rows += batch.Len
			if batch.Bytes() > 3<<20 {
				t.Errorf("%s: a batch of %d rows takes %d bytes", name, batch.Len, batch.Bytes())
			}
			return nil
		}}))
		if rows != 400 {
			t.Errorf("%s: %d rows", name, rows)
		}
	}
}

func TestACutCharacterInParquet(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cut.parquet")
	testenv.Python(t, `
import sys, pyarrow as pa, pyarrow.parquet as pq
captions = pa.array([b"caf\xc3", None, b"5 \xe2\x82", b"caf\xe9"]).view(pa.string())
pq.write_table(pa.table({"url": ["u"] * 4, "c": captions}), sys.argv[1])
`, path)
	wantEqual(t, prepared(t, configFor(t, path, "caption_col=c")).rows(t), []string{"caf\ufffd|u", "(null)|u", "5 \ufffd|u", "caf\ufffd|u"})
}

// Plans of version 1 hold this digest, and would not resume under another.
func TestACutCharacterKeepsItsDigest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cut.jsonl")
	must(t, os.WriteFile(path, []byte("{\"url\":\"u\",\"c\":\"caf\xc3\"}\n"), 0o600))
	o := prepared(t, configFor(t, path, "caption_col=c"))
	wantEqual(t, o.rows(t), []string{"caf\ufffd|u"})
	wantEqual(t, []string{o.plan.Manifest().Input.Rows}, []string{"482417e6b2d05824"})
}
