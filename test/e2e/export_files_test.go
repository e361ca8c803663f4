package e2e_test

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/hub"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// theirPictures saves 60 samples in each way that people's tools do. Every tenth is a PNG.
const theirPictures = `
import base64, io, json, os, sys
import pyarrow as pa, pyarrow.feather, pyarrow.parquet as pq, webdataset
from PIL import Image
os.makedirs(sys.argv[1])
os.chdir(sys.argv[1])
rows = []
for n in range(60):
    extension, file = "png" if n % 10 == 9 else "jpeg", io.BytesIO()
    Image.new("RGB", (20 + n, 20), (4 * n, 0, 0)).save(file, extension)
    rows.append(dict(n=n, caption=f"é {n}", image=file.getvalue(), extension=extension))
for name in "folder/a", "folder/b", "tars", "parquet", "arrow", "bytes", "jsonl":
    os.makedirs(name)
with webdataset.ShardWriter("tars/%02d.tar", maxcount=25, verbose=0) as tars, open("folder/metadata.jsonl", "w") as metadata, open("jsonl/0.jsonl", "w") as lines:
    for r in rows:
        tars.write({"__key__": f"{r['n']:02}", r["extension"]: r["image"], "txt": r["caption"], "cls": 1, "json": {"n": r["n"]}})
        name = f"{'ab'[r['n'] // 30]}/{r['n']:02}.{r['extension']}"
        open("folder/" + name, "wb").write(r["image"])
        print(json.dumps(dict(file_name=name, n=r["n"], caption=r["caption"])), file=metadata)
        print(json.dumps({**r, "image": base64.urlsafe_b64encode(r["image"]).decode()}), file=lines)
structs = pa.Table.from_pylist([{**r, "image": dict(bytes=r["image"], path=None)} for r in rows])
pq.write_table(structs[:35], "parquet/0.parquet", row_group_size=4)
pq.write_table(structs[35:], "parquet/1.parquet", row_group_size=4)
with pa.ipc.new_stream("arrow/0.arrow", structs.schema) as stream:
    stream.write_table(structs, max_chunksize=7)
pyarrow.feather.write_feather(pa.Table.from_pylist(rows), "bytes/0.feather")
`

var pictureSources = []string{"folder", "tars", "parquet", "arrow", "bytes", "jsonl"}

// exportPictures takes the folder of theirPictures.
func exportPictures(from, source, output string, flags ...string) []string {
	if source != "folder" && source != "tars" {
		flags = append(flags, "--image_col", "image")
	}
	return exportJob(from+"/"+source, output, 7, flags...)
}

func TestLoadersReadExportsOfEverySource(t *testing.T) {
	w := world(t)
	testenv.Python(t, theirPictures, w.Path("theirs"))
	before := w.Digests("theirs")
	for _, source := range pictureSources {
		w.Run(exportPictures("theirs", source, "new/"+source, "--shuffle", "--local_workers", "2")...)
	}
	w.Run(exportPictures("theirs", "parquet", "new/resized", "--image_size", "20", "--resize_mode", "keep_ratio")...)
	w.Env = append(w.Env, "HF_HOME="+w.Path("cache"), "HF_HUB_OFFLINE=1", "USE_TORCH=0")
	w.StartCommand(exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", `
import glob, datasets, webdataset
for name in glob.glob("new/*"):
    for samples in webdataset.WebDataset(glob.glob(name + "/*.tar"), shardshuffle=False).decode("pil"), datasets.load_dataset(name, split="train"):
        seen = []
        for sample in samples:
            picture, n = sample.get("jpg") or sample["png"], sample["json"]["n"]
            assert sample["txt"] == f"é {n}" and picture.size == (20 + n, 20) and abs(picture.getpixel((9, 9))[0] - 4 * n) < 4, (name, n)
            seen.append(n)
        assert sorted(seen) == list(range(60)), name
print(len(glob.glob("new/*")), "are read")`)).Expect(0, "7 are read")
	for name, sum := range w.Digests("theirs") {
		if before[name] != sum {
			t.Errorf("%s was written to", name)
		}
	}
	w.Start("report", "theirs/folder").Expect(1, "is not a dataset", "export")
}

func TestKilledExportsOfFilesAreResumedAndRepaired(t *testing.T) {
	w := world(t)
	testenv.Python(t, theirPictures, w.Path("theirs"))
	random := rand.New(rand.NewPCG(5, 6))
	for _, source := range []string{"folder", "tars", "parquet"} {
		clean, out := source+"-clean", source+"-killed"
		w.Run(exportPictures("theirs", source, clean, "--image_size", "16")...)
		args := exportPictures("theirs", source, out, "--image_size", "16")
		for len(w.Stats(out)) == 0 {
			killExport(w, args, out, 9, random)
		}
		w.Run("resume", out)
		w.Same(clean, out)

		w.Must(os.Truncate(w.Path(out, "00004.tar"), 100))
		w.Must(os.Remove(w.Path(out, "00005.parquet")))
		w.Run("verify", out, "--repair")
		w.Same(clean, out)
		w.Start("remove", out, "--where", "n == 3").Expect(0, "1 sample")
		w.Start("status", out).Expect(0, "59 (98.3%)")
	}
}

func TestExportReadsFilesInABucketAndOnTheHub(t *testing.T) {
	s3 := testenv.MinIO(t)
	w := e2e.New(t, standin.Options{})
	server := hub.Start(hub.Options{})
	defer server.Close()
	w.Env = append(w.Env, server.Env(w.Path("hf"))...)
	testenv.Python(t, theirPictures, w.Path("theirs"))
	bucket, err := storage.Open(t.Context(), "s3://"+s3.Bucket+"/theirs", storage.Options{S3Endpoint: s3.Endpoint})
	w.Must(err)
	files := map[string][]byte{}
	w.Must(filepath.WalkDir(w.Path("theirs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := strings.TrimPrefix(path, w.Path("theirs")+"/")
		files[name], err = os.ReadFile(path)
		w.Must(err)
		return bucket.Put(t.Context(), name, files[name], 0)
	}))
	for _, source := range []string{"folder", "tars", "parquet", "jsonl"} {
		w.Run(exportPictures("theirs", source, "disk/"+source)...)
		w.Run(exportPictures(bucket.Location(""), source, "bucket/"+source, "--s3_endpoint", s3.Endpoint)...)
		w.Same("disk/"+source, "bucket/"+source)

		// The branch moves on while the export is half done.
		server.Commit("org/set", "main", files)
		w.Run(exportPictures("hf://datasets/org/set", source, "hub/"+source, "--range", "0-2")...)
		server.Commit("org/set", "main", map[string][]byte{"README.md": nil})
		w.Run(exportPictures("hf://datasets/org/set", source, "hub/"+source)...)
		w.Same("disk/"+source, "hub/"+source)
	}
}
