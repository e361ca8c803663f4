package e2e_test

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func numbered(n int) []byte { return testpic.JPEG(uint64(n), 80, 60) }

// numberedWeb serves numbered(N) as /pic/N.
func numberedWeb(t *testing.T) *e2e.World {
	t.Parallel()
	return e2e.New(t, standin.Options{Picture: numberedByName})
}

func numberedByName(name string) []byte {
	n, _ := strconv.Atoi(name)
	return numbered(n)
}

// rowPath gives each row a picture of its own, but rows 5, 15, 25 and 35 share one,
// and so do 7 and 27. Rows 9, 19 and so on are 404s.
func rowPath(row int) string {
	picture, query := row, ""
	switch {
	case row%10 == 5 && row < 40:
		picture = 5
	case row == 27:
		picture = 7
	case row%10 == 9:
		query = "&status=404"
	}
	return fmt.Sprintf("/pic/%d?row=%d.%s", picture, row, query)
}

func rowURL(w *e2e.World, row int) string {
	return w.Web.URL("http", fmt.Sprintf("www.h%d.test", row/2), rowPath(row))
}

// rowKey is for shards of ten rows.
func rowKey(row int) string { return fmt.Sprintf("%06d", row) }

func numberedList(w *e2e.World, name string, rows ...int) string {
	list := "url,caption,score\n"
	for _, row := range rows {
		list += fmt.Sprintf("%s,caption-%d-end,%d\n", rowURL(w, row), row, row)
	}
	return w.Write(name, list)
}

func upTo(end int) (rows []int) {
	for row := range end {
		rows = append(rows, row)
	}
	return rows
}

func downloadNumbered(w *e2e.World, list, dataset string, flags ...string) e2e.Result {
	return w.Run(w.Job("download", list, dataset, 10, append(flags, "--save_additional_columns", "score")...)...)
}

// removedRows reads a dataset of ten rows a shard, and gives the causes of its removed rows.
func removedRows(w *e2e.World, location string, endpoint ...string) map[int]string {
	w.T.Helper()
	if len(endpoint) == 0 {
		location = w.Path(location)
	}
	dataset, err := writer.Open(w.T.Context(), location, strings.Join(endpoint, ""))
	w.Must(err)
	causes := map[int]string{}
	for name, err := range dataset.Done(w.T.Context()) {
		w.Must(err)
		shard, err := dataset.Read(w.T.Context(), name, true)
		w.Must(err)
		for row := range shard.Rows {
			outcome, err := shard.Outcome(row)
			w.Must(err)
			if cause, ok := strings.CutPrefix(outcome.Error, "removed "); ok {
				causes[10*name.ID+row] = cause
			}
		}
		w.Must(shard.Close())
	}
	return causes
}

func expectRemoved(w *e2e.World, dataset string, want map[int]string, endpoint ...string) {
	w.T.Helper()
	if got := removedRows(w, dataset, endpoint...); !maps.Equal(got, want) {
		w.T.Fatalf("removed rows:\n got %v\nwant %v", got, want)
	}
}

// allFiles reads a folder whole, _job too.
func allFiles(w *e2e.World, folder string) map[string][]byte {
	files := map[string][]byte{}
	root := os.DirFS(w.Path(folder))
	w.Must(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(root, name)
		}
		return err
	}))
	return files
}

func copyFolder(w *e2e.World, from, to string) { w.Must(os.CopyFS(w.Path(to), os.DirFS(w.Path(from)))) }

func TestRemoveTakesWhatEachFlagNamesInEveryFormat(t *testing.T) {
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder", "img2dataset's"} {
		t.Run(format, func(t *testing.T) {
			w := numberedWeb(t)
			flags := []string{"--output_format", strings.Replace(format, "img2dataset's", "webdataset", 1)}
			if format == "imagefolder" {
				flags = append(flags, "--label_col", "caption")
			}
			downloadNumbered(w, numberedList(w, "list.csv", upTo(50)...), "out", flags...)
			if format == "img2dataset's" {
				disown(w, "out")
			}
			remove := []string{
				"remove", "out", "--log_format", "json",
				"--keys", w.Write("keys.txt", "\ufeffkey\r\n"+rowKey(0)+"\r\n00000/"+rowKey(1)+".jpg\r\n999999\r\n"),
				"--urls", w.Write("urls.txt", fmt.Sprintf("%s\n%x\n", rowURL(w, 9), md5.Sum([]byte(rowURL(w, 10))))),
				"--hashes", w.Write("hashes.txt", fmt.Sprintf("%x  banned.jpg\n", sha256.Sum256(numbered(11)))),
				"--hosts", w.Write("hosts.txt", "h6.test\n"),
				"--where", "score == 20 and original_width = 80 or caption like '%-21-%'",
				"--max_repeats", "3", "--duplicates", "exact",
			}
			before := allFiles(w, "out")
			dry := w.Start(append(remove, "--dry_run")...).Expect(0, "no row has 1 of the 3 keys", "999999")
			if !maps.EqualFunc(before, allFiles(w, "out"), bytes.Equal) {
				t.Fatal("the dry run changed something")
			}
			for _, result := range []e2e.Result{dry, w.Run(remove...)} {
				var said struct {
					Samples    int
					FailedRows int `json:"failed_rows"`
					Rewritten  string
				}
				w.Must(json.Unmarshal([]byte(result.Stdout), &said))
				if said.Samples != 13 || said.FailedRows != 1 || said.Rewritten != "0-3" {
					t.Errorf("it said %s", result.Stdout)
				}
			}
			const repeat = "as a repeated picture"
			expectRemoved(w, "out", map[int]string{
				0: "by key", 1: "by key", 9: "by URL", 10: "by URL", 11: "by hash", 12: "by host", 13: "by host",
				20: "by condition", 21: "by condition", 5: repeat, 15: repeat, 25: repeat, 35: repeat, 27: "as a duplicate",
			})
			if after := allFiles(w, "out"); !bytes.Equal(before["00004_stats.json"], after["00004_stats.json"]) {
				t.Error("a shard without a match was rewritten")
			}
			w.Run("verify", "out")
			w.Start(slices.Delete(remove, 2, 4)...).Expect(0, "Nothing to remove among the 50 rows")
		})
	}
}

func TestAFileThatMatchesNothingIsAnError(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(20)...), "out")
	hash := func(picture int) string { return fmt.Sprintf("%x\n", sha256.Sum256(numbered(picture))) }
	first, second := w.Write("a.csv", ",0\n0,"+rowKey(2)+"\n"), w.Write("b.csv", "id,width\n11,3\n")+"#id"
	later := w.Write("later.txt", "sha256\n"+hash(30))
	remove := []string{
		"remove", "out", "--scrub", "--keys", first, "--keys", second, "--urls", w.Write("takedown.csv", rowURL(w, 4)+",dmca\n"),
		"--hosts", w.Write("hosts.txt", "h6.test\n"), "--hashes", w.Write("hashes.txt", hash(8)),
	}
	for _, more := range [][]string{{"--dry_run"}, nil, nil} {
		said := w.Start(slices.Concat(remove, []string{"--hashes", later}, more)...).Expect(1, "nothing in --hashes "+later, strings.TrimSpace(hash(30)), "the dataset has such as")
		if strings.Count(said.Stderr, "nothing in") != 1 {
			t.Errorf("it said %s", said.Stderr)
		}
	}
	// The rows no longer show what named them.
	w.Run(remove...)
	w.Run("remove", "out", "--urls", w.Write("more.txt", rowURL(w, 2)+"\n"+rowURL(w, 99)), "--hashes", w.Write("more-hashes.txt", hash(8)+hash(99)))
	w.Start("remove", "out", "--keys", w.Write("c.txt", rowKey(1)), "--range", "1", "--log_format", "json").Expect(1, `"unmatched":[{"flag":"keys"`, `"in_dataset":"`+rowKey(10))
	w.Run("remove", "out", "--hashes", later, "--allow_unmatched")

	downloadNumbered(w, numberedList(w, "more.csv", 30), "out", "--incremental_mode", "extend")
	expectRemoved(w, "out", map[int]string{
		2: "by key (scrubbed)", 11: "by key (scrubbed)", 4: "by URL (scrubbed)", 8: "by hash (scrubbed)", 12: "by host (scrubbed)", 13: "by host (scrubbed)",
		20: "before, under another key (scrubbed)",
	})
}

func TestTheCopyThatStaysIsOneThatNothingElseRemoves(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(40)...), "out")
	w.Run("remove", "out", "--duplicates", "exact", "--where", "score == 5", "--max_repeats", "4")
	expectRemoved(w, "out", map[int]string{5: "by condition", 25: "as a duplicate", 35: "as a duplicate", 27: "as a duplicate"})
}

func TestARemovedRowStaysRemoved(t *testing.T) {
	w := numberedWeb(t)
	list := numberedList(w, "list.csv", upTo(30)...)
	downloadNumbered(w, list, "out")
	w.Run("remove", "out", "--keys", w.Write("keys.txt", rowKey(1)+"\n"+rowKey(11)+"\n"+rowKey(19)+"\n"+rowKey(21)),
		"--hashes", w.Write("hashes.txt", fmt.Sprintf("%x", sha256.Sum256(numbered(5)))))
	want := map[int]string{1: "by key", 11: "by key", 19: "by key", 21: "by key", 5: "by hash", 15: "by hash", 25: "by hash"}
	asked := func() (hits int) {
		for row := range want {
			hits += w.Web.Hits(rowPath(row))
		}
		return hits
	}
	before := asked()

	w.Start("retry", "out", "--causes", "all").Expect(0, "of the 2 rows tried again")
	w.Start("retry", "out", "--causes", "removed").Expect(0, "Nothing to retry")
	w.Must(os.Truncate(w.Path("out/00000.tar"), 100))
	w.Must(os.Truncate(w.Path("out/00001.parquet"), 100))
	w.Run("verify", "out", "--repair")
	w.Must(os.Remove(w.Path("out/00002_stats.json")))
	downloadNumbered(w, list, "out")
	expectRemoved(w, "out", want)

	// The first has a removed URL, and the second a removed picture under a new one.
	downloadNumbered(w, numberedList(w, "more.csv", 11, 35, 36), "out", "--incremental_mode", "extend")
	if after := asked(); before < len(want) || after != before {
		t.Errorf("removed URLs were asked %d times, and now %d times", before, after)
	}
	want[30], want[31] = "before, under another key", "before, under another key"
	expectRemoved(w, "out", want)
}

func TestScrubbingLeavesNoCopy(t *testing.T) {
	w := numberedWeb(t)
	list := numberedList(w, "list.csv", upTo(20)...)
	downloadNumbered(w, list, "out")
	// What a download and a retry that were killed leave behind.
	w.Run(w.Job("prepare", list, "plan", 10, "--save_additional_columns", "score")...)
	w.Write("out/_job/plan/shards/00000.arrow", string(allFiles(w, "plan")["shards/00000.arrow"]))
	w.Write("out/_job/shards/0/killed.spool", string(numbered(3)))
	w.Write("out/_job/logs/killed.log", "row 3 of shard 0 fails with \"image killed the worker\": "+rowURL(w, 3))
	w.Write("out/_job/controls.json", fmt.Sprintf(`{"urls": [%q]}`, rowURL(w, 3)))

	w.Run("remove", "out", "--where", "score == 4")
	urls := w.Write("urls.txt", rowURL(w, 3)+"\n"+rowURL(w, 4))
	w.Start("remove", "out", "--urls", urls, "--scrub").Expect(0, "Removed 1 sample", "only to scrub: 1 row")
	downloadNumbered(w, numberedList(w, "more.csv", 3, 30), "out", "--incremental_mode", "extend")
	expectRemoved(w, "out", map[int]string{3: "by URL (scrubbed)", 4: "by condition (scrubbed)", 20: "before, under another key (scrubbed)"})

	for name, content := range allFiles(w, "out") {
		if strings.HasSuffix(name, ".arrow") || strings.HasSuffix(name, ".spool") {
			t.Errorf("%s is left", name)
		}
		for _, secret := range []string{"row=3.", "row=4.", "caption-3-end", "caption-4-end", fmt.Sprintf("%x", sha256.Sum256(numbered(3)))} {
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds %s", name, secret)
			}
		}
	}
	testenv.Python(t, `
import sys, pyarrow.parquet as pq
rows = pq.read_table(sys.argv[1]).to_pylist()
for row in rows[3:5]:
    assert {name for name, value in row.items() if value is not None} == {"key", "status", "error_message"}, row
assert rows[3]["key"] == "000003" and rows[2]["caption"] == "caption-2-end" and rows[5]["score"] == 5, rows
`, w.Path("out/00000.parquet"))
}

func TestRemoveNamesTheShardsThatItCouldNotCheck(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(60)...), "out")
	w.Start("remove", "out", "--hashes", w.Write("md5.txt", fmt.Sprintf("%x", md5.Sum(numbered(1))))).Expect(1, "shards 0-5 (samples without md5")
	w.Start("remove", "out", "--where", "scroe > 1", "--max_repeats", "1").Expect(1, `no column "scroe", but only score, caption`)
	w.Start("remove", "out", "--where", "caption > 1").Expect(1, `"caption" holds text`)
	w.Start("remove", "out", "--hosts", w.Write("empty.txt", "")).Expect(1, "empty.txt: it has no entry")
	expectRemoved(w, "out", map[int]string{})

	w.Must(os.Rename(w.Path("out/00001.tar"), w.Path("1.tar")))
	w.Must(os.Rename(w.Path("out/00002.tar"), w.Path("2.tar")))
	w.Must(os.Truncate(w.Path("out/00003.tar"), 4096))
	w.Must(os.Remove(w.Path("out/00005_stats.json")))
	remove := []string{"remove", "out", "--where", "score in (1, 11, 31, 41, 51)"}
	w.Start(remove...).Expect(1, "Removed 2 samples",
		"shard 1 (moved away, with rows to remove", "shard 2 (moved away; nothing", "shard 3 (damaged", "shard 5 (unfinished")

	w.Must(os.Rename(w.Path("1.tar"), w.Path("out/00001.tar")))
	w.Run("verify", "out", "--repair", "--skip_moved")
	w.Start(append(remove, "--skip_moved")...).Expect(0, "Removed 2 samples")
	w.Must(os.Rename(w.Path("2.tar"), w.Path("out/00002.tar")))
	const cause = "by condition"
	expectRemoved(w, "out", map[int]string{1: cause, 11: cause, 31: cause, 41: cause, 51: cause})
}

func TestRemoveNamesTheSamplesThatAnExportHasNoHashOf(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "a.csv", upTo(9)...), "a")
	downloadNumbered(w, numberedList(w, "b.csv", 10, 11), "b", "--compute_hash", "md5")
	w.Run("export", "a", "b", "--output_folder", "out", "--number_sample_per_shard", "10")
	w.Start("remove", "out", "--hashes", w.Write("md5.txt", fmt.Sprintf("%x", md5.Sum(numbered(11))))).Expect(1, "shard 0 (samples without md5")
	w.Start("remove", "out", "--duplicates", "exact").Expect(1, "shard 0 (samples without a hash")
	expectRemoved(w, "out", map[int]string{10: "by hash"})
}

func TestABlockListOnAFinishedDatasetNamesRemove(t *testing.T) {
	w := numberedWeb(t)
	list := numberedList(w, "list.csv", upTo(10)...)
	hashes := w.Write("hashes.txt", fmt.Sprintf("%x", sha256.Sum256(numbered(100))))
	if first := downloadNumbered(w, list, "out", "--block_hashes", hashes); strings.Contains(first.Stderr, "remove") {
		t.Errorf("a new dataset got: %s", first.Stderr)
	}
	w.Start(w.Job("download", list, "new", 10, "--block_urls", w.Write("none.txt", "# none\n"))...).Expect(1, "none.txt: it has no entry")
	const warning = "--block_hashes acts only on new downloads"
	if again := downloadNumbered(w, list, "out", "--block_hashes", hashes); !strings.Contains(again.Stderr, warning) {
		t.Errorf("got: %s", again.Stderr)
	}
	w.Start("retry", "out", "--block_hashes", hashes).Expect(0, warning, "/out --hashes "+hashes)
	w.Must(os.Remove(hashes))
	w.Run("remove", "out", "--where", "score == 1")
}

// A count of repeats falls as the shards are rewritten, so a run that goes on
// must not decide anew.
func TestKilledRemovalsGiveTheSameBytes(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(400)...), "clean")
	copyFolder(w, "clean", "out")
	flags := []string{"--max_repeats", "3", "--duplicates", "exact", "--where", "score % 7 == 0", "--scrub"}
	w.Run(append([]string{"remove", "clean"}, flags...)...)

	rewritten := func() int {
		return len(slices.DeleteFunc(w.Stats("out"), func(s writer.Stats) bool { return s.Pass == 1 }))
	}
	random := rand.New(rand.NewPCG(15, 1))
	cutShort := 0
	for kill := 0; kill < 12 && rewritten() < 36; kill++ {
		goal := rewritten() + kill%3
		p := w.Start(append([]string{"remove", "out"}, flags...)...)
		w.Await("some shards are rewritten", func() bool { return rewritten() >= goal })
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		if kill%4 == 3 {
			w.Must(p.Process.Signal(syscall.SIGTERM))
		} else {
			p.KillGroup()
		}
		p.Wait()
		if strings.Contains(w.Run("status", "out").Stdout, "not finished") {
			cutShort++
		}
	}
	w.Run(append([]string{"remove", "out"}, flags...)...)
	w.Same("clean", "out")
	if cutShort == 0 || strings.Contains(w.Run("status", "out").Stdout, "not finished") {
		t.Errorf("%d runs were cut short, or status still says so", cutShort)
	}
}

func TestRemoveOnS3(t *testing.T) {
	s3 := testenv.MinIO(t)
	w := e2e.New(t, standin.Options{Picture: numberedByName})
	dataset := "s3://" + s3.Bucket + "/out"
	downloadNumbered(w, numberedList(w, "list.csv", upTo(30)...), dataset, "--s3_endpoint", s3.Endpoint)
	w.Run("remove", dataset, "--s3_endpoint", s3.Endpoint, "--duplicates", "exact", "--scrub")
	const cause = "as a duplicate (scrubbed)"
	expectRemoved(w, dataset, map[int]string{15: cause, 25: cause, 27: cause}, s3.Endpoint)
}
