package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func exportJob(source, output string, shardSize int, flags ...string) []string {
	return slices.Concat([]string{"export", source, "--output_folder", output, "--number_sample_per_shard", fmt.Sprint(shardSize)}, flags)
}

func TestKilledExportsGiveTheSameBytes(t *testing.T) {
	for name, flags := range map[string][]string{"kept": {"--shuffle"}, "made anew": {"--shuffle", "--image_size", "48"}} {
		t.Run(name, func(t *testing.T) {
			const shards = 18
			w := world(t)
			w.Run(w.Job("download", w.List("list.csv", 200, ""), "source", 20)...)
			w.Run(exportJob("source", "clean", 10, flags...)...)
			clean, random := w.Digests("clean"), rand.New(rand.NewPCG(3, 4))
			inCommit := 0
			for kills, round := 0, 0; kills < 12; round++ {
				out := fmt.Sprint("runs/", round)
				args := exportJob("source", out, 10, flags...)
				for len(w.Stats(out)) < shards {
					if !killExport(w, args, out, shards, random) {
						continue
					}
					kills++
					if staged, _ := filepath.Glob(w.Path(out, "_job/commits/*")); len(staged) > 0 {
						inCommit++
					}
					for name, sum := range w.Digests(out) {
						if want, final := clean[name]; final && sum != want {
							t.Fatalf("after kill %d, %s has its final name and other bytes", kills, name)
						}
					}
				}
				w.Run(args...)
				w.Same("clean", out)
			}
			if inCommit == 0 {
				t.Error("no kill fell in a commit")
			}
		})
	}
}

// killExport kills a run while it plans, indexes or commits, and reports whether it was in time.
func killExport(w *e2e.World, args []string, out string, shards int, random *rand.Rand) bool {
	count := func(pattern string) int {
		found, _ := filepath.Glob(w.Path(out, pattern))
		return len(found)
	}
	aim := []string{"_job/plan/preparing/*.json", "_job/sources/*", "_job/commits/*", "*_stats.json"}[random.IntN(4)]
	before, done := count(aim), count("*_stats.json")
	p := w.Start(args...)
	for start := time.Now(); count(aim) <= before && count("*_stats.json") < min(done+3, shards) && time.Since(start) < e2e.Patience; {
		time.Sleep(200 * time.Microsecond)
	}
	time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
	p.KillGroup()
	return p.Wait().Code == -1
}

func TestAnExportNeverAsksTheWeb(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", w.List("list.csv", 40, ""), "source", 20, "--resize_mode", "center_crop")...)
	w.Run("remove", "source", "--where", "caption == 'picture 3, é'")
	// A request would go by this proxy, wherever the flags lead.
	w.Env = append(w.Env, "http_proxy="+w.Web.ProxyURL(), "https_proxy="+w.Web.ProxyURL())
	asked := w.Web.Requests() + w.Web.DNSQueries()

	w.Start(exportJob("source", "new", 10, "--min_image_size", "1")...).Expect(0, "35 images from 35 rows", "--min_image_size dropped 0")
	w.Run(exportJob("source", "webp", 50, "--encode_format", "webp", "--output_format", "files")...)
	testenv.Python(t, `
import glob, json, sys, PIL.Image, webdataset
def samples(name):
    return list(webdataset.WebDataset(sorted(glob.glob(f"{sys.argv[1]}/{name}/*.tar")), shardshuffle=False))
old, new = samples("source"), samples("new")
assert len(new) == 35 and [(s["jpg"], s["txt"]) for s in old] == [(s["jpg"], s["txt"]) for s in new]
assert json.load(open(sys.argv[1] + "/new/sizes.json")) == {"00000.tar": 10, "00001.tar": 10, "00002.tar": 10, "00003.tar": 5}
assert {PIL.Image.open(name).size for name in glob.glob(sys.argv[1] + "/webp/*/*.webp")} == {(64, 64)}`, w.Dir)
	for _, dataset := range []string{"new", "webp"} {
		card, err := os.ReadFile(w.Path(dataset, "README.md"))
		w.Must(err)
		_, command, _ := strings.Cut(string(card), "img2dataset-go export")
		command, _, _ = strings.Cut(command, "```")
		w.Run(slices.Concat([]string{"export", "--output_folder", "by-card-" + dataset}, strings.Fields(strings.ReplaceAll(command, `\`, "")))...)
		w.Same(dataset, "by-card-"+dataset)
	}

	w.Run("remove", "new", "--where", "source_key == '0000001'")
	want := w.Digests("new")
	w.Must(os.Remove(w.Path("new/00000.parquet")))
	w.Must(os.Remove(w.Path("new/00001.tar")))
	w.Run(append([]string{"verify", "new", "--repair"}, w.Network()...)...)
	for _, tar := range []string{"00000.tar", "00001.tar"} {
		if w.Digests("new")[tar] != want[tar] {
			t.Errorf("the repair made another %s", tar)
		}
	}
	w.Start(append([]string{"retry", "new", "--causes", "all"}, w.Network()...)...).Expect(0, "Nothing to retry")
	w.Start("status", "new").Expect(0, "4 done of 4", "34 (97.1%)")
	w.Start("report", "new", "--output", "-").Expect(0, "picture 5, é")
	if now := w.Web.Requests() + w.Web.DNSQueries(); now != asked || exists(w.Path("new/_job/controls.json")) {
		t.Errorf("%d requests and lookups were made, or controls kept", now-asked)
	}
}

// Its rows are in order of arrival, its tars have PAX headers, and its Parquet files compress pictures.
const theirDatasets = `
import json, os, random, sys
import pyarrow as pa, pyarrow.parquet as pq, webdataset
text, number = pa.string(), pa.int32()
for form in "webdataset", "files", "parquet":
    os.makedirs(f"{sys.argv[1]}/{form}")
    os.chdir(f"{sys.argv[1]}/{form}")
    schema = pa.schema(dict(caption=text, url=text, key=text, status=text, error_message=text, width=number, height=number,
        original_width=number, original_height=number, exif=text, sha256=text, **({"jpg": pa.binary()} if form == "parquet" else {})))
    for shard in "00000", "00001":
        rows = [dict(caption=f"c{shard}{i}", url=f"u{i}", key=f"{shard}{i:02}", status="success", sha256=f"h{i}", jpg=f"c{shard}{i}".encode() * 50)
            if i % 3 else dict(url=f"u{i}", key=f"{shard}{i:02}", status="failed_to_download", error_message="timed out") for i in range(30)]
        random.Random(1).shuffle(rows)
        pq.write_table(pa.Table.from_pylist(rows, schema), shard + ".parquet", row_group_size=4)
        samples = [dict(__key__=r["key"], jpg=r["jpg"], txt=r["caption"].encode(), json=b"{}") for r in rows if "jpg" in r]
        if form == "webdataset":
            with webdataset.TarWriter(shard + ".tar") as tar:
                for sample in samples:
                    tar.write(sample)
        if form == "files":
            os.mkdir(shard)
            for sample in samples:
                for extension in "jpg", "txt", "json":
                    open(f"{shard}/{sample['__key__']}.{extension}", "wb").write(sample[extension])
        json.dump(dict(count=30, successes=20, failed_to_download=10, failed_to_resize=0, duration=1.0, start_time=1.0,
            end_time=2.0, status_dict={"success": 20, "timed out": 10}), open(shard + "_stats.json", "w"))
`

func TestExportReadsImg2datasetsFolders(t *testing.T) {
	w := world(t)
	testenv.Python(t, theirDatasets, w.Dir)
	args := exportJob("webdataset", "new", 50, "files", "parquet", "--shuffle", "--output_format", "parquet")
	w.Start(append(slices.Clone(args), "--min_image_size", "5", "--output_folder", "sized")...).Expect(1, "does not record", "--skip_reencode")
	w.Write("files/_tmp/2.feather", "")
	w.Start(args...).Expect(1, "files is unfinished, as it lacks shard 2")
	w.Must(os.RemoveAll(w.Path("files/_tmp")))
	w.Run(args...)
	testenv.Python(t, `
import glob, sys, pyarrow.parquet as pq
rows = pq.read_table(glob.glob(sys.argv[1] + "/*.parquet")).to_pylist()
assert len({(r["source_dataset"], r["source_key"]) for r in rows}) == len(rows) == 120
assert all(r["jpg"] == r["caption"].encode() * 50 and r["sha256"] == f"h{int(r['source_key'][5:])}" for r in rows)`, w.Path("new"))
}

func TestExportThroughBuckets(t *testing.T) {
	s3 := testenv.MinIO(t)
	w := e2e.New(t, standin.Options{})
	w.Run(w.Job("download", w.List("list.csv", 40, ""), "source", 20)...)
	at := func(name string) string { return "s3://" + s3.Bucket + "/" + name }
	for output, route := range map[string][]string{"clean": {"one", "two"}, "new": {at("one"), at("two")}} {
		route = slices.Concat([]string{"source"}, route, []string{output})
		for i, flags := range []string{"--output_format webdataset", "--shuffle --output_format parquet", "--shuffle --seed 2"} {
			w.Run(exportJob(route[i], route[i+1], 15, append(strings.Fields(flags), "--s3_endpoint", s3.Endpoint)...)...)
		}
	}
	w.Same("clean", "new")

	w.Run(exportJob("source", at("splits"), 15, "--split", "a=0.5,b=0.5", "--s3_endpoint", s3.Endpoint)...)
	w.Start("status", at("splits"), "--s3_endpoint", s3.Endpoint).Expect(1, at("splits/a")+", "+at("splits/b"))
	bucket, err := storage.Open(t.Context(), at("splits"), storage.Options{S3Endpoint: s3.Endpoint})
	w.Must(err)
	_, err = bucket.Stat(t.Context(), "README.md")
	w.Must(err)
}
