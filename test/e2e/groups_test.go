package e2e_test

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// groupedJob downloads documents in shards of three. A picture is its name, then ? and a query; - is a null.
func groupedJob(w *e2e.World, output string, documents []string, more ...string) []string {
	var list []byte
	for i, document := range documents {
		id, pictures, _ := strings.Cut(document, ":")
		var images []any
		for position, picture := range strings.Fields(pictures) {
			if picture == "-" {
				images = append(images, nil)
			} else {
				images = append(images, w.Web.URL("http", fmt.Sprintf("h%d-%d.test", i, position), "/pic/"+picture))
			}
		}
		line, err := json.Marshal(map[string]any{"id": id, "caption": "text " + id, "images": images})
		w.Must(err)
		list = append(append(list, line...), '\n')
	}
	flags := []string{"--group_rows", "--url_col", "images", "--key_col", "id"}
	return w.Job("download", w.Write(output+".jsonl", string(list)), output, 3, append(flags, more...)...)
}

// expectSamples takes those of each tar, as in "a.0 a.1 b.0 | c.2". Each must end in its JSON and text.
func expectSamples(w *e2e.World, dataset, want string) {
	w.T.Helper()
	names, _ := filepath.Glob(w.Path(dataset, "*.tar"))
	var shards []string
	for _, name := range names {
		archive := tar.NewReader(strings.NewReader(readText(w, filepath.Join(dataset, filepath.Base(name)))))
		var members []string
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			members = append(members, header.Name)
		}
		shards = append(shards, strings.Join(members, " "))
	}
	got := regexp.MustCompile(`\.jpg \S+\.json \S+\.txt|\.jpg`).ReplaceAllString(strings.Join(shards, " | "), "")
	if got != want {
		w.T.Fatalf("%s has %q, want %q", dataset, shards, want)
	}
	w.Run("verify", dataset)
}

var documents = []string{
	"a: - 1.jpg - 2.jpg", "b: 3.jpg?status=404 4.jpg", "c: 5.jpg?status=404", "text: -", "d: 6.jpg 7.jpg?fail_first=2", "e: 1.jpg 1.jpg 8.jpg 9.jpg",
}

func TestGroupedRowsAreRetriedRepairedAndLoaded(t *testing.T) {
	w := world(t)
	testenv.Python(t, "") // it must be there
	w.Start(groupedJob(w, "images", documents)...).Expect(0, "8 images from 11 rows", "1 row of the list had no URL")
	expectSamples(w, "images", "a.1 a.3 b.1 | d.0 e.0 e.1 e.2 e.3")
	w.Run("index", "images")
	w.Start("retry", "images").Expect(0, "Recovered 1 of")
	expectSamples(w, "images", "a.1 a.3 b.1 | d.0 d.1 e.0 e.1 e.2 e.3")
	if sizes := readText(w, "images/sizes.json"); strings.Count(sizes, ": 2") != 2 {
		t.Errorf("sizes.json is %s", sizes)
	}

	w.Run(groupedJob(w, "clean", documents)...)
	w.Run("index", "clean")
	w.Must(os.Remove(w.Path("images/00000.parquet")))
	w.Must(os.Truncate(w.Path("images/00001.tar"), 9000))
	w.Run("verify", "images", "--repair")
	w.Same("clean", "images")

	w.Env = append(w.Env, "HF_HOME="+w.Path("cache"), "HF_HUB_OFFLINE=1", "USE_TORCH=0")
	page := e2e.Manual(t, "docs/datasets.md#samples-of-several-pictures")
	for _, block := range regexp.MustCompile("(?s)```python\n(.*?)```").FindAllStringSubmatch(page, -1) {
		w.StartCommand(exec.Command(filepath.Join(testenv.ToolsDir(), "bin/python"), "-c", block[1])).
			Expect(0, "text a [None, (64, 64), None, (64, 64)]\ntext b [None, (64, 64)]\ntext d [(64, 64), (64, 64)]\ntext e")
	}

	extension := groupedJob(w, "images", []string{"f: 1.jpg 2.jpg", "g: -"}, "--incremental_mode", "extend")
	w.Start(slices.DeleteFunc(slices.Clone(extension), func(arg string) bool { return arg == "--group_rows" })...).Expect(1, "--group_rows was")
	w.Run(extension...)
	expectSamples(w, "images", "a.1 a.3 b.1 | d.0 d.1 e.0 e.1 e.2 e.3 | f.0 f.1")
}

func TestRemoveTakesWholeSamples(t *testing.T) {
	w := world(t)
	w.Run(groupedJob(w, "out", []string{
		"a: 1.jpg 2.jpg", "b: 1.jpg 3.jpg 3.jpg", "copy: 1.jpg 2.jpg", "turned: 2.jpg 1.jpg", "gap: 4.jpg 5.jpg?status=404", "named: 6.jpg 7.jpg", "last: 8.jpg 9.jpg",
	})...)
	w.Start("remove", "out", "--duplicates", "similar").Expect(1, "give --duplicates exact")
	w.Start("remove", "out", "--duplicates", "exact", "--where", "status != 'success'", "--dry_run").Expect(0, "2 samples and 1 failed row")
	if keys := readText(w, "would-remove.txt"); keys != "copy\ngap\n" {
		t.Errorf("the keys that would go are %q", keys)
	}
	w.Run("remove", "out", "--duplicates", "exact", "--where", "status != 'success'")
	expectSamples(w, "out", "a.0 a.1 b.0 b.1 b.2 | turned.0 turned.1 named.0 named.1 | last.0 last.1")

	hosts := w.Write("hosts.txt", "h5-1.test\n")
	w.Start("remove", "out", "--hosts", hosts).Expect(0, "1 sample and", "1  removed with its sample")
	w.Run("remove", "out", "--hosts", hosts, "--scrub")
	if metadata := readText(w, "out/00001.parquet"); strings.Contains(metadata, "h5-") || strings.Contains(metadata, "text named") {
		t.Error("the scrub has left a part of the sample")
	}
	w.Run("remove", "out", "--max_repeats", "2")
	w.Run("retry", "out", "--causes", "404")
	expectSamples(w, "out", " |  | last.0 last.1")
	w.Run("remove", "out", "--keys", w.Write("keys.txt", "00002/last.1.jpg\n"))
	expectSamples(w, "out", " |  | ")
}

func TestAnExportKeepsSamplesWhole(t *testing.T) {
	w := world(t)
	w.Run(groupedJob(w, "images", documents)...)
	w.Run("export", "images", "--output", "small", "--image_size", "32", "--number_sample_per_shard", "2", "--where", "key != 'a'")
	expectSamples(w, "small", "b.1 d.0 | e.0 e.1 e.2 e.3")
	w.Run("export", "small", "--output", "files", "--output_format", "files", "--where", "position < 2")
	sample := strings.Join(strings.Fields(readText(w, "files/00000/b.json")), "")
	if want := `"positions":2,"caption":"textb","key":"b","first_row":0,"pictures":[{"position":1,"url":"http`; !strings.Contains(sample, want) || w.Stats("files")[0].Samples != 2 {
		t.Errorf("the sample is %s", sample)
	}
	// The same keys follow each other, and the tars come without their stats.
	w.Run("export", "small/00001.tar", w.Write("copy.tar", readText(w, "small/00001.tar")), "--output", "tars", "--number_sample_per_shard", "1")
	expectSamples(w, "tars", "e.0 e.1 e.2 e.3 | e.0 e.1 e.2 e.3")

	w.Run(w.Job("download", w.List("list.csv", 2, ""), "plain", 3)...)
	w.Start("export", "images", "plain", "--output", "mixed").Expect(1, "export each kind")
	w.Start("export", "images", "--output", "records", "--output_format", "tfrecord").Expect(1, "choose webdataset")
}
