package e2e_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
)

// flakyList has 40 rows in which every fourth is refused twice, which uses up the
// one retry. A single refusal may or may not be asked again, whatever --retries says.
// Each row has a host of its own.
func flakyList(w *e2e.World) string {
	list := "url,caption\n"
	for row := range 40 {
		query := ""
		if row%4 == 1 {
			query = "fail_first=2"
		}
		list += fmt.Sprintf("%s,row %d\n", w.Web.URL("http", fmt.Sprint("h", row, ".test"), e2e.RowPath(row, query)), row)
	}
	return w.Write("flaky.csv", list)
}

func TestRetryRecoversPassingFailuresInEveryFormat(t *testing.T) {
	for _, format := range []string{"webdataset", "files", "parquet", "tfrecord", "imagefolder"} {
		t.Run(format, func(t *testing.T) {
			w := world(t)
			list := flakyList(w)
			flags := []string{"--output_format", format}
			if format == "imagefolder" {
				flags = append(flags, "--label_col", "caption")
			}
			w.Run(w.Job("download", list, "out", 20, flags...)...)
			failed := 36 - causesOf(w, "out")["success"]
			w.Run(w.Job("download", list, "clean", 20, flags...)...)
			w.Must(os.Remove(list))
			before := w.Web.Hits(e2e.RowPath(19, ""))
			w.Start("retry", "out").Expect(0, fmt.Sprintf("Recovered %d of", failed))
			again := w.Web.Hits(e2e.RowPath(19, "")) - before
			w.Same("clean", "out")
			if pass := w.Stats("out")[0].Pass; pass != 2 || failed == 0 || again != 0 {
				t.Errorf("pass %d after %d failures; the 404 was asked %d more times", pass, failed, again)
			}
			w.Start("retry", "out").Expect(0, "Nothing to retry")
			data := dataFiles(w, "out")
			w.Start("retry", "out", "--causes", "404").Expect(0, "Recovered 0 of the 4 rows")
			if written := rewritten(w, data); len(written) > 0 || w.Stats("out")[0].Pass != 3 {
				t.Errorf("a retry that changed no row wrote %v, or did not end its pass", written)
			}
			w.Run("verify", "out")
		})
	}
}

func TestRetryStillVerifiesHashes(t *testing.T) {
	t.Parallel()
	right := testpic.JPEG(1, 80, 60)
	var served atomic.Pointer[[]byte]
	w := e2e.New(t, standin.Options{Picture: func(string) []byte { return *served.Load() }})
	list := w.Write("list.csv", fmt.Sprintf("url,h\n%s,%x\n", w.Web.URL("http", "localhost", "/pic/a"), sha256.Sum256(right)))
	served.Store(new([]byte))
	w.Run("download", list, "--verify_hash", "[h,sha256]")
	served.Store(new(testpic.JPEG(2, 80, 60)))
	w.Run("retry", "--causes", "all")
	expectCauses(w, "images", map[string]int{"hash mismatch": 1})
	served.Store(&right)
	w.Run("retry", "--causes", "hash mismatch")
	expectCauses(w, "images", map[string]int{"success": 1})
}

func TestRetrySkipsMovedTarsAndTakesFlagsForAForeignFolder(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", flakyList(w), "out", 20)...)
	disown(w, "out")
	w.Must(os.Rename(w.Path("out/00000.tar"), w.Path("away.tar")))
	w.Start(append([]string{"retry", "out"}, w.Network()...)...).Expect(1, "64x64", "--image_size 256")
	w.Start(append([]string{"retry", "out", "--image_size", "64"}, w.Network()...)...).Expect(0, "skipping shard 0, whose data was moved away", "updated 1 shard")
	if stats := w.Stats("out"); stats[0].Successes == 18 || stats[1].Successes != 18 {
		t.Errorf("got %+v", stats)
	}
}

func TestAKilledRetryLosesNothingAndGoesOn(t *testing.T) {
	w, g := gated(t, math.MaxInt64)
	list := flakyList(w)
	w.Run(w.Job("download", list, "out", 10, "--timeout", "100")...)
	g.reset(3)
	p := w.Start("retry", "out")
	w.Await("the retry is under way", func() bool { return g.waiting.Load() > 0 && beatSeconds(w, "out") > 0.5 })
	p.KillGroup()
	p.Wait()
	w.Run("verify", "out")
	close(g.opened)
	w.Run("retry", "out")
	w.Run(w.Job("download", list, "clean", 10)...)
	w.Same("clean", "out")
	for _, stats := range w.Stats("out") {
		if stats.Pass != 2 {
			t.Errorf("a shard is at pass %d", stats.Pass)
		}
	}
}

func TestVerifyNamesBadShardsAndRepairMendsThem(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 100, "")
	w.Run(w.Job("download", list, "clean", 20)...)
	w.Run(w.Job("download", list, "out", 20)...)
	w.Start("verify", "out").Expect(0, "Checked 5 shards: 0 bad")
	w.Must(os.Remove(w.Path("out/00000.tar")))
	w.Run("verify", "out", "--skip_moved")
	w.Must(os.Truncate(w.Path("out/00001.tar"), 4096))
	w.Must(os.Truncate(w.Path("out/00003.parquet"), 100))
	w.Must(os.Remove(w.Path("out/00004_stats.json")))
	w.Must(os.Truncate(w.Path("out/00002_stats.json"), 0))
	w.Start("verify", "out").Expect(1, "bad: shards 0-3", "unfinished: shard 4")

	w.Must(os.Rename(list, list+".away"))
	w.Start("verify", "out", "--repair", "--range", "0-2,4").Expect(1, "the list of", "is needed again")
	w.Must(os.Rename(list+".away", list))
	w.Run("verify", "out", "--repair")
	w.Same("clean", "out")
}

func TestRepairWithNeitherMetadataNorListKeepsThePictures(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 20, "")
	w.Run(w.Job("download", list, "out", 20)...)
	tar, asked := w.Digests("out")["00000.tar"], w.Web.Requests()
	w.Must(errors.Join(os.Remove(list), os.Truncate(w.Path("out/00000.parquet"), 100)))
	w.Start("verify", "out", "--repair").Expect(0, "has only what is left in the dataset")
	if w.Digests("out")["00000.tar"] != tar || w.Stats("out")[0].Count != 20 || w.Web.Requests() != asked {
		t.Errorf("the tar has changed, rows are lost, or pictures were fetched: %+v", w.Stats("out"))
	}
}

func TestRepairTellsOfThePicturesThatItCouldNotFetchAgain(t *testing.T) {
	w := world(t)
	list := ""
	for row := range 3 {
		list += w.Write(fmt.Sprint(row, ".jpg"), string(numbered(row))) + "\n"
	}
	w.Run("download", w.Write("list.txt", list), "--allow_local_files", "--output_format", "webdataset")
	w.Must(errors.Join(os.Remove(w.Path("1.jpg")), os.Truncate(w.Path("images/00000.tar"), 0)))
	w.Start("verify", "--repair").Expect(0, "shard 0: lost pictures that could not be fetched again, and are failed rows now: 1")
	expectCauses(w, "images", map[string]int{"success": 2, "file not found": 1})
}

func TestRepairGivesPicturesBackTheMetadataThatOnlyTheParquetFileHad(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 10, "")
	for _, dataset := range []string{"clean", "out"} {
		w.Run(w.Job("download", list, dataset, 10, "--output_format", "imagefolder", "--label_col", "caption")...)
	}
	w.Must(os.Truncate(w.Path("out/00000.parquet"), 0))
	w.Run("verify", "out", "--repair")
	w.Same("clean", "out")
}

func TestRepairBelievesNoFailureInAParquetFileFromABackup(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", liveList(w, 5), "out", 5, "--output_format", "parquet", "--max_bytes", "1")...)
	backup := allFiles(w, "out")["00000.parquet"]
	w.Run("retry", "out", "--causes", "all", "--max_bytes", "1MB")
	w.Write("out/00000.parquet", string(backup))
	w.Run("verify", "out", "--repair", "--max_bytes", "1MB")
	expectCauses(w, "out", map[string]int{"success": 5})
}

func TestRepairChoosesEachListsRowsAsItsDownloadDid(t *testing.T) {
	w := world(t)
	w.Run(w.Job("download", w.List("first.csv", 20, ""), "out", 20, "--sample", "10", "--seed", "1")...)
	w.Run(w.Job("download", w.List("second.csv", 21, ""), "out", 20, "--sample", "5", "--seed", "2", "--incremental_mode", "extend")...)
	before := w.Digests("out")
	for _, name := range []string{"out/00000.parquet", "out/00001.parquet"} {
		w.Must(os.Truncate(w.Path(name), 100))
	}
	w.Run("verify", "out", "--repair")
	for _, name := range []string{"00000.tar", "00001.tar"} {
		if w.Digests("out")[name] != before[name] {
			t.Errorf("the repair made another %s", name)
		}
	}
}

func TestEverythingOnS3(t *testing.T) {
	s3 := testenv.MinIO(t)
	w, holdLastRow := withLastRowHold(t)
	at := func(name string) string { return "s3://" + s3.Bucket + "/" + name }
	on := func(args ...string) []string { return append(args, "--s3_endpoint", s3.Endpoint) }
	fetchAll := func(name string) {
		testenv.Python(t, `
import sys, pyarrow.fs as fs
s3 = fs.S3FileSystem(endpoint_override=sys.argv[1], region="us-east-1")
for f in s3.get_file_info(fs.FileSelector(sys.argv[2])):
    if f.is_file:
        open(sys.argv[3] + "/" + f.base_name, "wb").write(s3.open_input_stream(f.path).read())`,
			s3.Endpoint, s3.Bucket+"/"+name, strings.TrimSuffix(w.Write(name+"/_job/keep", ""), "/_job/keep"))
	}
	list := flakyList(w)
	testenv.Python(t, `
import sys, pyarrow.fs as fs, pyarrow.csv as csv, pyarrow.parquet as pq
pq.write_table(csv.read_csv(sys.argv[3]), sys.argv[2] + "/lists/a.parquet", filesystem=fs.S3FileSystem(endpoint_override=sys.argv[1], region="us-east-1"))`,
		s3.Endpoint, s3.Bucket, list)

	w.Run(on(w.Job("download", at("lists"), at("out"), 10)...)...)
	w.Start(on("retry", at("out"))...).Expect(0, "Recovered")
	w.Start(on("verify", at("out"))...).Expect(0, "Checked 4 shards")
	w.Start(on("status", at("out"))...).Expect(0, "4 done of 4")
	w.Run(w.Job("download", list, "clean", 10)...)
	fetchAll("out")
	w.Same("clean", "out")

	w.Run(on(w.Job("prepare", list, at("plan"), 10)...)...)
	changeNodes(w, holdLastRow, at("plan"), at("second"))
	fetchAll("second")
	w.Same("clean", "second")
}
