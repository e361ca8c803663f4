package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// testdata/v1 is a job that was stopped in version 1 of the formats: shard 0 is
// done, and the spool of shard 1 lacks one row. Its server is gone, so whatever
// is not read from those files fails. Never regenerate them.
func TestAJobOfVersion1GoesOn(t *testing.T) {
	w := world(t)
	w.Must(os.CopyFS(w.Dir, os.DirFS(repository(t)+"/testdata/v1")))
	if s := statusOf(w, "dataset"); s.Done != "0" || s.Missing != "1" {
		t.Errorf("status is %+v", s)
	}
	w.Must(os.CopyFS(w.Path("copy"), os.DirFS(w.Path("dataset"))))
	w.Start("status", "copy").Expect(0, "3 of those, in unfinished shards")
	w.Start("resume", "copy").Expect(0, "5 images from 8 rows", "This run: 1 row ")
	w.Start("worker").Expect(0, "This run: 1 row ")
	w.Start("download", "--config", "plan/config.json").Expect(0, "5 images from 8 rows")
	w.Run("retry", "dataset", "--causes", "all")
	w.Run("verify", "dataset")
	got := testenv.Python(t, `
import sys, webdataset as wds
print([(s["txt"], s["jpg"].size[0]) for s in wds.WebDataset(sys.argv[1], shardshuffle=False).decode("pil")])`, w.Path("dataset/{00000..00001}.tar"))
	if want := "[('picture 0', 16), ('picture 2', 16), ('picture 3', 16), ('picture 4', 16), ('picture 6', 16)]\n"; got != want {
		t.Errorf("got %s", got)
	}

	for file, command := range map[string][]string{"plan/config.json": {"worker"}, "dataset/_job/config.json": {"retry", "dataset"}} {
		text, err := os.ReadFile(w.Path(file))
		w.Must(err)
		w.Write(file, strings.Replace(string(text), `"format_version": 1`, `"format_version": 99`, 1))
		w.Start(command...).Expect(1, file, "version 99")
	}
}
