package e2e_test

import (
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// throughArrow copies with Google's own C++ client, which is independent of ours.
func throughArrow(t *testing.T, gcs testenv.GCS, script string, args ...string) {
	testenv.Python(t, `
import os, sys, pyarrow.fs as fs
gcs = fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=sys.argv[1])
`+script, append([]string{strings.TrimPrefix(gcs.Emulator, "http://"), gcs.Bucket}, args...)...)
}

func TestEverythingOnGCS(t *testing.T) {
	gcs := testenv.FakeGCS(t)
	gcs.Strict.LimitWrites()
	w, holdLastRow := withLastRowHold(t)
	at := func(name string) string { return "gs://" + gcs.Bucket + "/" + name }
	list := flakyList(w)
	throughArrow(t, gcs, `
import pyarrow.csv as csv, pyarrow.parquet as pq
pq.write_table(csv.read_csv(sys.argv[3]), sys.argv[2] + "/lists/a.parquet", filesystem=gcs)`, list)

	w.Run(w.Job("download", at("lists"), at("out"), 10, "--local_workers", "2")...)
	w.Run("retry", at("out"))
	w.Start("verify", at("out")).Expect(0, "Checked 4 shards")
	w.Start("status", at("out")).Expect(0, "4 done of 4")

	w.Run(w.Job("prepare", list, at("plan"), 10, "--output_format", "files")...)
	changeNodes(w, holdLastRow, at("plan"), at("files"))

	throughArrow(t, gcs, `
for f in gcs.get_file_info(fs.FileSelector(sys.argv[2], recursive=True)):
    if f.is_file:
        os.makedirs(os.path.dirname(sys.argv[3] + "/" + f.path), exist_ok=True)
        open(sys.argv[3] + "/" + f.path, "wb").write(gcs.open_input_stream(f.path).read())`, w.Dir)
	w.Run(w.Job("download", list, "clean", 10)...)
	w.Same("clean", gcs.Bucket+"/out")
	w.Run(w.Job("download", list, "clean-files", 10, "--output_format", "files")...)
	w.Same("clean-files", gcs.Bucket+"/files")
}
