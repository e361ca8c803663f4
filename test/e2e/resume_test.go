package e2e_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// oddName must be quoted in every hint.
const oddName = "it's a $set"

// stopAt waits until a run behind a gate has saved so many rows, and presses Ctrl-C.
func stopAt(w *e2e.World, p *e2e.Process, dataset string, rows int64) e2e.Result {
	w.T.Helper()
	w.Await("the rows are saved", func() bool { return statusOf(w, dataset).Rows == rows })
	w.Must(syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	return p.Expect(130)
}

func elsewhere(w *e2e.World, args ...string) *e2e.Process {
	return w.StartCommand(exec.Command("sh", append([]string{"-c", `cd / && exec "$0" "$@"`, e2e.Binary()}, args...)...))
}

func TestEveryCommandCountsTheSavedRowsAndNamesResume(t *testing.T) {
	w, g := gated(t, 7)
	list := liveList(w, 30)
	download := w.Job("download", "list.csv", oddName, 30, "--timeout", "100", "--incremental_mode", "overwrite")
	said := []e2e.Result{
		stopAt(w, w.Start(download...), oddName, 7),
		w.Start("status", oddName).Expect(0, "rows:       7 of 30", "images:     7 "),
		w.Start("verify", oddName).Expect(1, "shard 0, with 7 rows saved"),
		w.Start("retry", oddName).Expect(1, "7 rows saved"),
		w.Start("remove", oddName, "--duplicates", "exact").Expect(1, "7 rows saved"),
		w.Start("index", oddName).Expect(1, "7 rows saved"),
		w.Start("download", "--output_folder", oddName).Expect(2, "7 rows saved"),
		w.Start("export", oddName, "--output_folder", "new").Expect(1, "unfinished"),
		w.Start(w.Job("download", list, oddName, 5)...).Expect(1, "another job"),
	}
	for _, r := range said {
		if !strings.Contains(r.Stdout+r.Stderr, ": "+e2e.Binary()+" resume '"+w.Dir+`/it'\''s a $set'`+"\n") || strings.Contains(r.Stderr, "--repair") {
			t.Errorf("this does not point to resume:\n%s%s", r.Stdout, r.Stderr)
		}
	}
	close(g.opened)
	w.Follow(said[0], "to go on").Expect(0, "30 images from 30 rows", "This run: 23 rows")
	w.Follow(said[0], "to go on").Expect(0, "Nothing to resume")
	w.Run(w.Job("download", list, "clean", 30)...)
	w.Same("clean", oddName)
}

func TestResumeSavesNoHeaderAndDoesNotGoOnWithoutIt(t *testing.T) {
	w := world(t)
	const secret = "Authorization: Bearer hush"
	w.Run(w.Job("download", w.List("list.csv", 30, ""), "out", 10, "--range", "0", "--header", secret, "--header_hosts", "*.test")...)
	for name, data := range allFiles(w, "out") {
		if bytes.Contains(data, []byte("hush")) {
			t.Errorf("%s holds the header", name)
		}
	}
	w.Start("resume", "out", "--range", "all").Expect(1, "the headers Authorization")
	w.Start("retry", "out").Expect(0, "the headers Authorization", "is unfinished, as it lacks shards 1-2")
	w.Run("resume", "out", "--range", "1", "--header", secret)
	w.Run("resume", "out", "--range", "all", "--header", "[]")
	if w.Web.Header(e2e.RowPath(10, "")).Get("Authorization") == "" || w.Web.Header(e2e.RowPath(20, "")).Get("Authorization") != "" {
		t.Error("the header was not sent as asked")
	}
}

// The rows are relative paths, which only the worker's own flag allows.
func TestResumeFinishesWorkersFromThePlanOrTheList(t *testing.T) {
	w := world(t)
	list := ""
	for row := range 6 {
		w.Write(fmt.Sprintf("pictures/%d.jpg", row), string(numbered(row)))
		list += fmt.Sprintf("pictures/%d.jpg\n", row)
	}
	w.Write("list.txt", list)
	w.Start("prepare", "list.txt", "--number_sample_per_shard", "2").Expect(0, "give --allow_local_files to the workers")
	w.Run("worker", "--range", "0", "--allow_local_files", "--output", "out")
	w.Must(os.Rename(w.Path("list.txt"), w.Path("moved.txt")))
	elsewhere(w, "resume", w.Path("out"), "--range", "1").Expect(0, "2 images from 2 rows")
	w.Must(os.RemoveAll(w.Path("plan")))
	w.Start("resume", "out").Expect(1, "list.txt", "--url_list")
	w.StartCommand(exec.Command("sh", "-c", `cd pictures && exec "$0" resume ../out --url_list ../moved.txt`, e2e.Binary())).Expect(0, "6 images from 6 rows")
}

func TestResumeOfAPipedList(t *testing.T) {
	w, g := gated(t, 3)
	list := liveList(w, 20)
	piped := func(output string, flags ...string) *e2e.Process {
		return w.StartCommand(exec.Command("sh", append([]string{"-c", `exec "$0" "$@" < list.csv`, e2e.Binary()}, w.Job("download", "-", output, 10, flags...)...)...))
	}
	stopAt(w, piped("all cut", "--timeout", "100"), "all cut", 3)
	close(g.opened)
	w.Start("resume", "all cut").Expect(0, "This run: 17 rows")
	piped("half cut", "--range", "0").Expect(0)
	w.Follow(w.Start("resume", "half cut", "--range", "all").Expect(1), "pipe the same rows into", "<", list).Expect(0, "20 images")
	w.Same("all cut", "half cut")
}

func TestResumeFinishesARetryAnExtensionAndAnExport(t *testing.T) {
	w, g := gated(t, math.MaxInt64)
	w.Run(w.Job("download", liveList(w, 20), "out", 10, "--max_bytes", "1", "--timeout", "100")...)
	g.reset(0)
	p := w.Start("retry", "out", "--causes", "too large", "--max_bytes", "1MB")
	w.Await("the retry is under way", func() bool { return g.waiting.Load() > 0 })
	p.KillGroup()
	p.Wait()
	close(g.opened)
	w.Await("its worker is gone", func() bool { return statusOf(w, "out").Workers == 0 })
	w.Follow(w.Run("status", "out"), "To go on with the retry").Expect(0, "Recovered 20 of the 20 rows")

	w.Run(w.Job("download", w.List("more.csv", 20, "more"), "out", 10, "--incremental_mode", "extend", "--range", "2")...)
	r := w.Start("remove", "out", "--where", "caption like 'picture 1,%'").Expect(1, "may remain in shard 3")
	w.Follow(r, "to finish the download").Expect(0, "This run: 10 rows")
	_, again, _ := strings.Cut(r.Stderr, "and then: ")
	w.StartCommand(exec.Command("sh", "-c", again)).Expect(0)

	export := []string{"export", "out", "--shuffle", "--image_size", "32", "--number_sample_per_shard", "10", "--output_folder"}
	w.Run(append(export, "whole")...)
	w.Run(append(export, "part", "--range", "1")...)
	elsewhere(w, "resume", w.Path("part"), "--range", "all").Expect(0, "going on with the export")
	w.Same("whole", "part")
}

func TestResumeFinishesARemoveWhereverItStopped(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(20)...), "out")
	// A pipe in place of a shard's metadata holds remove up while it reads.
	killWhileReading := func() {
		const metadata = "out/00001.parquet"
		w.Must(os.Rename(w.Path(metadata), w.Path("aside")))
		w.Must(syscall.Mkfifo(w.Path(metadata), 0o666))
		p := w.Start("remove", "out", "--keys", "keys.txt")
		w.Await("remove has begun", func() bool { return strings.Contains(w.Run("status", "out").Stdout, "not finished") })
		p.KillGroup()
		p.Wait()
		w.Must(os.Rename(w.Path("aside"), w.Path(metadata)))
	}

	w.Write("keys.txt", rowKey(3))
	killWhileReading()
	w.Start("export", "out", "--output_folder", "new").Expect(1, "a removal under way")
	w.Start("resume", "out", "--dry_run").Expect(0, "Would remove 1 sample")
	w.Follow(w.Run("status", "out"), "To go on with the removal").Expect(0, "Removed 1 sample")

	killWhileReading()
	w.Write("keys.txt", rowKey(3)+"\n"+rowKey(4))
	w.Start("resume", "out").Expect(0, "Nothing to remove") // it has a copy of the keys that it was given

	w.Write("keys.txt", rowKey(12))
	routine := []string{"--hosts", w.Write("hosts.txt", "absent.test"), "--allow_unmatched"}
	w.Start(append([]string{"remove", "out", "--keys", "keys.txt", "--spool_dir", "list.csv/no folder"}, routine...)...).Expect(1, "unfinished: shard 1")
	w.Must(os.Remove(w.Path("keys.txt")))
	elsewhere(w, "resume", w.Path("out"), "--spool_dir", "None").Expect(0, "Removed 1 sample")
	expectRemoved(w, "out", map[int]string{3: "by key", 12: "by key"})
	w.Start("resume", "out").Expect(0, "Nothing to resume")
}

func TestAResumedSearchLooksAgainAtAShardThatWasChangedByHand(t *testing.T) {
	w := numberedWeb(t)
	downloadNumbered(w, numberedList(w, "list.csv", upTo(20)...), "out")
	backup := allFiles(w, "out")["00000.tar"]
	w.Run("remove", "out", "--where", "score == 3")
	w.Start("remove", "out", "--where", "score in (3, 13)", "--spool_dir", "list.csv/no folder").Expect(1, "unfinished: shard 1")
	w.Write("out/00000.tar", string(backup))
	w.Start("resume", "out", "--spool_dir", "None").Expect(1, "Removed 1 sample", "shard 0 (damaged")
}

func TestHintsOnS3CarryTheEndpoint(t *testing.T) {
	s3 := testenv.MinIO(t)
	w := e2e.New(t, standin.Options{})
	dataset := "s3://" + s3.Bucket + "/out"
	w.Run(w.Job("download", w.List("list.csv", 20, ""), dataset, 10, "--range", "0", "--s3_endpoint", s3.Endpoint)...)
	w.Follow(w.Run("status", dataset, "--s3_endpoint", s3.Endpoint), "To go on").Expect(0, "18 images from 20 rows")
}
