package prepare

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestHugeCellsAreRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.Python(t, `
import os, sys, pyarrow as pa, pyarrow.feather as feather, pyarrow.parquet as pq
os.chdir(sys.argv[1])
def table(size):
    return pa.table({"url": ["http://a/1", "http://a/2"], "note": [{"text": "a"}, {"text": "x" * (size << 20)}]})
pq.write_table(table(17), "cell.parquet")
feather.write_feather(table(90), "cell.arrow")
with pa.ipc.new_stream("cell.arrows", table(0).schema) as out:
    out.write_table(table(90))
pq.write_table(table(257), "page.parquet", use_dictionary=False, write_statistics=False, compression="zstd")
`, dir)
	for _, tc := range []struct{ name, memory, want string }{
		{"cell.parquet", "0", `row 2: its cell in "note" takes 17 MiB, and the limit is 16 MiB`},
		{"cell.arrow", "0", "row 2: its cell"},
		{"cell.arrow", "256MiB", "a record batch takes 90 MiB or more"},
		{"cell.arrows", "256MiB", "a record batch takes 90 MiB or more"},
		{"page.parquet", "0", "takes 257 MiB, and the limit is 256 MiB"},
	} {
		_, err := preparedAs(t, configFor(t, dir+"/"+tc.name, "save_additional_columns=note", "max_memory="+tc.memory), OpenOptions{})
		wantError(t, err, tc.name, tc.want)
	}
	wantEqual(t, prepared(t, configFor(t, dir+"/page.parquet")).rows(t), []string{"http://a/1", "http://a/2"})
	_, err := preparedAs(t, configFor(t, dir+"/cell.parquet", "save_additional_columns=note"), inFirstEdition())
	must(t, err)
}
