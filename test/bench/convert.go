//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// makeSource repeats the pictures of a folder, with captions, as a source of one kind.
const makeSource = `
import glob, os, sys, pyarrow, pyarrow.parquet, webdataset
kind, pictures, rows, out = sys.argv[1], sorted(glob.glob(sys.argv[2] + "/*")), int(sys.argv[3]), sys.argv[4]
read = lambda i: open(pictures[i % len(pictures)], "rb").read()
os.makedirs(out)
for first in range(0, rows, 5000):
    numbers, part = range(first, min(first + 5000, rows)), f"{out}/{first:07d}"
    if kind == "folder":
        os.mkdir(part)
        for i in numbers:
            os.link(pictures[i % len(pictures)], f"{part}/{i}.jpg")
            open(f"{part}/{i}.txt", "w").write(f"caption {i}")
    elif kind == "tars":
        with webdataset.TarWriter(part + ".tar") as tar:
            for i in numbers:
                tar.write({"__key__": str(i), "jpg": read(i), "txt": f"caption {i}", "json": {"number": i}})
    else:
        rows_of = [{"image": {"bytes": read(i), "path": None}, "caption": f"caption {i}"} for i in numbers]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows_of), part + ".parquet", row_group_size=100)
`

// pythonConvert is the script that a user would write. It saves no metadata and no hash.
const pythonConvert = `
import glob, io, sys, webdataset
from PIL import Image, ImageOps
kind, source, out = sys.argv[1:]
def samples():
    if kind == "folder":
        for name in sorted(glob.glob(source + "/*/*.jpg")):
            yield open(name, "rb").read(), open(name[:-3] + "txt").read()
    elif kind == "tars":
        for sample in webdataset.WebDataset(sorted(glob.glob(source + "/*.tar")), shardshuffle=False):
            yield sample["jpg"], sample["txt"]
    else:
        import pyarrow.parquet
        for name in sorted(glob.glob(source + "/*.parquet")):
            for batch in pyarrow.parquet.ParquetFile(name).iter_batches(100):
                for row in batch.to_pylist():
                    yield row["image"]["bytes"], row["caption"]
with webdataset.ShardWriter(out + "/%05d.tar", maxcount=10000, verbose=0) as sink:
    for i, (picture, caption) in enumerate(samples()):
        small = io.BytesIO()
        ImageOps.pad(Image.open(io.BytesIO(picture)).convert("RGB"), (256, 256), color="white").save(small, "JPEG", quality=95)
        sink.write({"__key__": f"{i:09d}", "jpg": small.getvalue(), "txt": caption})
`

// convert exports pictures that lie in no dataset, beside a plain script.
func (b *bench) convert() error {
	if _, err := b.serve("jpeg", jpegs); err != nil {
		return err
	}
	for _, kind := range []string{"folder", "tars", "parquet"} {
		for _, rows := range []int{1000, 100_000} {
			if err := b.convertOne(kind, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) convertOne(kind string, rows int) error {
	python := toolsPython()
	source, output := filepath.Join(b.dir, "source"), filepath.Join(b.dir, "output")
	defer os.RemoveAll(source) //nolint:errcheck // scratch
	if _, err := measure(nil, python, "-c", makeSource, kind, filepath.Join(b.dir, "pictures", "jpeg"), fmt.Sprint(rows), source); err != nil {
		return err
	}
	export := []string{b.program, "export", source, "--output_folder", output, "--image_size", "256"}
	if kind == "parquet" {
		export = append(export, "--image_col", "image")
	}
	script := []string{python, "-c", pythonConvert, kind, source, output}
	runs, err := inTurns(b.runs, copying(export, output, rows), copying(script, output, rows))
	if err != nil {
		return err
	}
	ours, theirs := runs[0], runs[1]
	perPicture := func(runs []usage) float64 { return median(runs, cpuTime) * 1000 / float64(rows) }
	b.row(fmt.Sprintf("`export` of %s pictures in %s", humanize.Comma(int64(rows)), kind),
		fmt.Sprintf("%.2f ms, %.1f s, %.0f MiB", perPicture(ours), median(ours, wallTime), median(ours, peakMemory)),
		fmt.Sprintf("Pillow and webdataset: %.2f ms: %s times ours", perPicture(theirs), ratio(theirs, ours, cpuTime)), "4")
	return nil
}
