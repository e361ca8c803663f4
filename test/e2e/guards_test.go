package e2e_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	overwriting = []string{"--incremental_mode", "overwrite"}
	extending   = []string{"--incremental_mode", "extend"}
)

// untouched returns a check that a folder, _job and all, is as it is now.
func untouched(w *e2e.World, folder string) func() {
	read := func() map[string]string {
		files := map[string]string{}
		w.Must(filepath.WalkDir(w.Path(folder), func(name string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(name) // a folder has none
			files[name] = string(data)
			return err
		}))
		return files
	}
	before := read()
	return func() {
		w.T.Helper()
		if now := read(); !maps.Equal(before, now) {
			w.T.Fatalf("%s has changed, from %d names to %d", folder, len(before), len(now))
		}
	}
}

func plant(w *e2e.World, name, content string) {
	w.Must(os.MkdirAll(filepath.Dir(w.Path(name)), 0o777))
	w.Write(name, content)
}

// linkAll makes a folder of links to what matches in another.
func linkAll(w *e2e.World, origin, links string, patterns ...string) {
	for _, pattern := range patterns {
		matches, err := filepath.Glob(w.Path(origin, pattern))
		w.Must(err)
		for _, target := range matches {
			link := w.Path(links, strings.TrimPrefix(target, w.Path(origin)))
			w.Must(os.MkdirAll(filepath.Dir(link), 0o777))
			w.Must(os.Symlink(target, link))
		}
	}
}

func wantPictures(w *e2e.World, dataset string, want int) {
	w.T.Helper()
	pictures := 0
	for _, stats := range w.Stats(dataset) {
		pictures += stats.Successes
	}
	if pictures != want {
		w.T.Fatalf("%s has %d pictures, not %d", dataset, pictures, want)
	}
}

func formatFlags(format string) []string {
	if format == "imagefolder" {
		return []string{"--output_format", format, "--label_col", "caption"}
	}
	return []string{"--output_format", format}
}

func TestAStrangersFileIsNeverReplaced(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 8, "")
	w.Run(w.Job("download", list, "source", 4)...)
	w.Run(w.Job("prepare", list, "plan", 4)...)
	content := func(name string) string {
		data, err := os.ReadFile(w.Path(name))
		w.Must(err)
		return string(data)
	}
	for i, c := range []struct{ format, name, content string }{
		{"webdataset", "00000.parquet", "mine"},
		{"webdataset", "00001.parquet", content("source/00001.parquet")},
		{"webdataset", "00001.tar", content("source/00001.tar")},
		{"webdataset", "00001_stats.json", `{"rain": 3}`},
		{"webdataset", "00000.parquet/part-0", "mine"},
		{"tfrecord", "00000.tfrecord", "mine"},
		{"files", "00001/holiday.jpg", "mine"},
		{"imagefolder", "images/cats/000011.jpg", "mine"},
	} {
		out := fmt.Sprint("out", i)
		plant(w, filepath.Join(out, c.name), c.content)
		check := untouched(w, out)
		commands := [][]string{w.Job("download", list, out, 4, formatFlags(c.format)...), exportJob("source", out, 4, formatFlags(c.format)...)}
		if i == 0 {
			commands = append(commands, []string{"launch", "--input", "plan", "--output", out}, []string{"worker", "--input", "plan", "--output", out})
		}
		commands = append(commands, slices.Concat(commands[0], overwriting))
		if !strings.HasSuffix(c.name, "_stats.json") { // an extension goes after that
			commands = append(commands, slices.Concat(commands[0], extending))
		}
		for _, command := range commands {
			w.Start(command...).Expect(1, strings.TrimSuffix(c.name, "/part-0")+" is not part of this dataset", "move it away")
			check()
		}
	}

	// One that comes later is safe too, and an overwrite is refused before it deletes.
	job := w.Job("download", list, "later", 4)
	w.Run(append(job, "--range", "0")...)
	plant(w, "later/00001.parquet", "mine")
	w.Start(job...).Expect(1, "00001.parquet is not part")
	check := untouched(w, "later")
	w.Start(slices.Concat(job, overwriting)...).Expect(1, "00001.parquet is not part")
	check()
}

func TestOwnAndUnrelatedFilesAreNoStrangers(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 8, "")
	for _, name := range []string{"notes.parquet", "7.tar", "20240101.parquet", "00000.tar.sha1", "00000/notes.txt"} {
		plant(w, "out/"+name, "mine")
	}
	job := w.Job("download", list, "out", 4)
	w.Run(job...)
	want := w.Digests("out")
	w.Must(os.Remove(w.Path("out/00001_stats.json")))
	w.Run(job...)
	for _, name := range []string{"out/00000.tar", "out/00001.parquet"} {
		info, err := os.Stat(w.Path(name))
		w.Must(err)
		w.Write(name, string(make([]byte, info.Size())))
	}
	w.Run(slices.Concat(job, overwriting)...)
	if !maps.Equal(w.Digests("out"), want) {
		t.Error("the files differ from those of the first run")
	}

	// What a killed img2dataset leaves, with and without its note of the shard.
	tar, err := os.ReadFile(w.Path("out/00000.tar"))
	w.Must(err)
	plant(w, "killed/00000.tar", string(tar[:1000]))
	plant(w, "killed/00000.parquet", "PAR1")
	plant(w, "killed/00001.parquet", "PAR1 and some rows")
	plant(w, "killed/_tmp/1.feather", "rows")
	w.Run(w.Job("download", list, "killed", 4)...)
	w.Run("verify", "killed")
}

func TestLinksNeverChangeTheirOrigin(t *testing.T) {
	for name, c := range map[string]struct {
		format   string
		patterns []string
		refused  bool // a remove is
	}{
		"tars":          {"webdataset", []string{"0*"}, false},
		"shard folders": {"files", []string{"0*"}, false},
		"images":        {"imagefolder", []string{"0*", "images"}, true},
		"class folders": {"imagefolder", []string{"0*", "images/*"}, true},
		"pictures":      {"imagefolder", []string{"0*", "images/*/*"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := world(t)
			list := w.List("list.csv", 8, "")
			flags := formatFlags(c.format)
			w.Run(w.Job("download", list, "origin", 4, flags...)...)
			check := untouched(w, "origin")
			for _, links := range []string{"overwritten", "cleaned", "with job"} {
				linkAll(w, "origin", links, c.patterns...)
			}
			linkAll(w, "origin", "with job", "_job")

			w.Start(exportJob("overwritten", "origin", 4, overwriting...)...).Expect(1, "overlaps the source", "is a link into it")
			w.Start(w.Job("download", list, "with job", 4, slices.Concat(flags, extending)...)...).Expect(1, "_job is a link into the dataset")
			for _, links := range []string{"overwritten", "with job"} {
				w.Run(w.Job("download", w.List("new.csv", 3, "new"), links, 4, slices.Concat(flags, overwriting)...)...)
				wantPictures(w, links, 3)
				w.Run("verify", links)
				check()
			}
			remove := w.Start("remove", "cleaned", "--where", "key == '000001'")
			if c.refused {
				remove.Expect(1, "is a link into the dataset")
			} else {
				remove.Expect(0)
				wantPictures(w, "cleaned", 7)
			}
			w.Run("verify", "cleaned")
			check()
		})
	}
}

func TestLinksThatAreMeantStillWork(t *testing.T) {
	w := world(t)
	for _, folder := range []string{"disk/dataset", "disk/pictures"} {
		w.Must(os.MkdirAll(w.Path(folder), 0o777))
	}
	w.Must(os.Symlink("disk/dataset", w.Path("out")))
	w.Must(os.Symlink("../pictures", w.Path("out/images")))
	job := w.Job("download", w.List("list.csv", 8, ""), "out", 4, slices.Concat(formatFlags("imagefolder"), overwriting)...)
	w.Run(job...)
	w.Run("remove", "out", "--where", "key == '000001'")
	if pictures, _ := filepath.Glob(w.Path("disk/pictures/*/*.jpg")); len(pictures) != 7 {
		t.Errorf("the linked folder has %d pictures", len(pictures))
	}
	w.Run(job...)
	wantPictures(w, "disk/dataset", 8)

	// A list is lost if a link on the way to it is.
	w.Must(os.Symlink(w.Path("list.csv"), w.Path("out/kept.csv")))
	w.Must(os.Symlink("out/kept.csv", w.Path("link.csv")))
	w.Start(w.Job("download", "link.csv", "out", 4, overwriting...)...).Expect(1, "overlaps the list")
}

func TestExtendNeverAddsAListTwice(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 8, "")
	w.Run(w.Job("download", list, "out", 4)...)
	w.Must(os.Rename(w.Path("list.csv"), w.Path("moved.csv")))
	again := w.Job("download", "moved.csv", "out", 4, extending...)
	w.Start(again...).Expect(0, "nothing is added twice")
	w.Start(append(again, "--max_rows", "6")...).Expect(1, "has this list already", "--max_rows was 0")
	disown(w, "out")
	w.Start(again...).Expect(0, "nothing is added twice")
	wantPictures(w, "out", 8)
	disown(w, "out")
	w.Run(w.Job("download", w.List("more.csv", 3, "more"), "out", 4, extending...)...)
	wantPictures(w, "out", 11)
}

func TestExportNeverAddsARowTwice(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", w.List("a.csv", 8, "a"), "a", 4)...)
	w.Run(w.Job("download", w.List("b.csv", 3, "b"), "b", 4)...)
	w.Run(exportJob("a", "out", 4)...)
	extend := func(source string, more ...string) *e2e.Process {
		return w.Start(exportJob(source, "out", 4, slices.Concat(extending, more)...)...)
	}
	check := untouched(w, "out")
	w.Run("remove", "a", "--where", "key == '000001'")
	extend("a").Expect(0, "nothing is added")
	w.Must(os.Rename(w.Path("a"), w.Path("moved")))
	extend("moved", "--shuffle").Expect(0, "nothing is added")
	extend("moved", "b").Expect(1, "has 7 of these 10 rows already", "give only the new sources")
	w.Run(w.Job("download", w.List("more.csv", 2, "more"), "moved", 4, extending...)...)
	extend("moved").Expect(1, "has 7 of these 9 rows already")
	check()

	extend("moved", "--where", "key >= '00002'").Expect(0)
	extend("b", "--range", "0").Expect(0)
	extend("moved", "b").Expect(1, "is unfinished")
	extend("b").Expect(0)
	extend("b", "moved").Expect(0, "nothing is added")
	wantPictures(w, "out", 13)
}

func TestRemovedRowsOfAListStayOut(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", w.List("list.csv", 8, ""), "cleaned", 4)...)
	w.Run("remove", "cleaned", "--where", "key == '000001' or key == '000012'")
	testenv.Python(t, `
import glob, sys, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq, json
rows = pa.concat_tables(map(pq.read_table, sorted(glob.glob(sys.argv[1] + "/cleaned/*.parquet"))))
pyarrow.csv.write_csv(rows, sys.argv[1] + "/saved.csv")
edited = open(sys.argv[1] + "/saved.csv").read().replace("error_message", "Error Message").replace("removed by", " Removed\u00a0by")
open(sys.argv[1] + "/edited.csv", "w", encoding="utf-8").write(edited)
open(sys.argv[1] + "/saved.jsonl", "w").writelines(json.dumps(row) + "\n" for row in rows.to_pylist())`, w.Dir)
	for i, args := range [][]string{{"cleaned"}, {"cleaned/*.parquet", "--shuffle"}, {"saved.csv"}, {"edited.csv"}, {"saved.jsonl"}} {
		out := fmt.Sprint("out", i)
		w.Start(w.Job("download", args[0], out, 4, args[1:]...)...).Expect(0, "show 2 of its rows as removed")
		w.Run(append([]string{"retry", out, "--causes", "all"}, w.Network()...)...)
		wantPictures(w, out, 6)
	}
	for _, row := range []int{1, 6} {
		if hits := w.Web.Hits(e2e.RowPath(row, "")); hits != 1 {
			t.Errorf("row %d was asked for %d times", row, hits)
		}
	}

	// A plan of an earlier release does not know of this, and is cut as it was begun.
	prepare := w.Job("prepare", "cleaned", "plan", 4)
	w.Run(append(prepare, "--range", "9")...)
	saved, err := os.ReadFile(w.Path("plan/config.json"))
	w.Must(err)
	w.Write("plan/config.json", strings.Replace(string(saved), `"edition": 1`, `"edition": 0`, 1))
	w.Run(prepare...)
	w.Run("launch", "--input", "plan", "--output", "begun")
	wantPictures(w, "begun", 8)
}
