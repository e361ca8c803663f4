package e2e_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// jobStatus is some of what status --json prints.
type jobStatus struct {
	Complete               bool
	Done, Running, Missing string
	Workers                int
	Rows                   int64
	TotalRows              int64    `json:"total_rows"`
	SecondsLeft            *float64 `json:"seconds_left"`
}

// statusOf is the zero value until there is a dataset.
func statusOf(w *e2e.World, dataset string) (s jobStatus) {
	if r := w.Start("status", dataset, "--json").Wait(); r.Code == 0 {
		w.Must(json.Unmarshal([]byte(r.Stdout), &s))
	}
	return s
}

func workersOf(w *e2e.World, dataset string) []job.Worker {
	store, err := storage.Open(w.T.Context(), w.Path(dataset), storage.Options{})
	w.Must(err)
	workers, err := job.New(store).Workers(w.T.Context())
	w.Must(err)
	return workers
}

// beatSeconds is the age of a dataset's worker at its last heartbeat.
func beatSeconds(w *e2e.World, dataset string) (seconds float64) {
	for _, worker := range workersOf(w, dataset) {
		seconds = worker.Seconds
	}
	return seconds
}

func TestNoFinishedRowIsFetchedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		signal        syscall.Signal
		code          int
		first, second []string
	}{
		"TERM":           {signal: syscall.SIGTERM, code: 143},
		"INT":            {signal: syscall.SIGINT, code: 130},
		"KILL":           {signal: syscall.SIGKILL, code: -1},
		"USR1, and away": {signal: syscall.SIGUSR1, code: 138, first: []string{"--spool_dir", "node1"}, second: []string{"--spool_dir", "node2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := gated(t, 60)
			w.Run(w.Job("prepare", liveList(w, 100), "plan", 100, "--timeout", "100")...)
			p := w.Start(append([]string{"worker"}, tc.first...)...)
			w.Await("the worker tells of 60 rows", func() bool {
				s := statusOf(w, "images")
				return s.Rows == 60 && s.Running == "0"
			})
			if s := statusOf(w, "images"); s.SecondsLeft == nil || s.Complete {
				t.Errorf("status is %+v", s)
			}
			w.Must(p.Process.Signal(tc.signal))
			p.Expect(tc.code)
			w.Must(os.RemoveAll(w.Path("node1")))
			if s := statusOf(w, "images"); s.Missing != "0" {
				t.Errorf("status is %+v", s)
			}
			close(g.opened)
			w.Start(append([]string{"worker"}, tc.second...)...).Expect(0, "This run: 40 rows")
			w.Run("worker", "--output", "clean")
			w.Same("clean", "images")
			if left, _ := filepath.Glob(w.Path("*", "*", "*", "*", "*.spool")); len(left) > 0 {
				t.Errorf("spools were left: %v", left)
			}
		})
	}
}

func TestAKilledWorkerIsReplacedAndDiesWithItsLauncher(t *testing.T) {
	w, g := gated(t, 30)
	list := liveList(w, 60)
	args := w.Job("download", list, "out", 60, "--timeout", "100")
	p := w.Start(args...)
	w.Await("30 rows are finished", func() bool { return statusOf(w, "out").Rows == 30 })
	first := workersOf(w, "out")[0]
	w.Must(syscall.Kill(first.Process.PID, syscall.SIGKILL))
	var second job.Worker
	w.Await("another worker has the shard", func() bool {
		for _, second = range workersOf(w, "out") {
			if second.ID != first.ID && len(second.Open) > 0 {
				return true
			}
		}
		return false
	})
	w.Must(p.Process.Kill())
	w.Await("the worker has gone too", func() bool { return syscall.Kill(second.Process.PID, 0) != nil })

	p = w.Start(append(args, "--max_shard_retry", "0")...)
	w.Await("a third worker has the shard", func() bool { return statusOf(w, "out").Running == "0" })
	for _, worker := range workersOf(w, "out") {
		if !worker.Ended {
			w.Must(syscall.Kill(worker.Process.PID, syscall.SIGKILL))
		}
	}
	p.Expect(1, "unfinished: shard 0;")
	close(g.opened)
	w.Start(args...).Expect(0, "This run: 30 rows")
}

func TestAFrozenWorkerThatWakesChangesNothing(t *testing.T) {
	onDiskAndNFS(t, freezeAndWake)
}

func freezeAndWake(t *testing.T, mount func(*e2e.World, string)) {
	w, g := gated(t, 10)
	mount(w, "images")
	w.Run(w.Job("prepare", liveList(w, 20), "plan", 20, "--timeout", "100")...)
	frozen := w.Start("worker", "--range", "0")
	w.Await("it has begun", func() bool { return statusOf(w, "images").Rows == 10 })
	w.Must(frozen.Process.Signal(syscall.SIGSTOP))
	close(g.opened)
	w.Must(os.Chtimes(w.Path("images/_job/workers", workersOf(w, "images")[0].ID), time.Time{}, time.Now().Add(-time.Hour)))
	w.Run("worker", "--range", "0")
	before := w.Stats("images")[0]
	w.Must(frozen.Process.Signal(syscall.SIGCONT))
	frozen.Expect(0)
	if after := w.Stats("images")[0]; after.EndTime != before.EndTime {
		t.Errorf("the shard was committed again: %+v", after)
	}
	w.Run("verify")
}

func TestFiftyKillsGiveTheSameBytes(t *testing.T) { killOften(world(t), 50, 30) }

// killOften kills downloads into the folder runs, and holds each result against a clean one.
func killOften(w *e2e.World, times, shards int) {
	t := w.T
	list := w.List("list.csv", 20*shards, "")
	w.Run(w.Job("download", list, "clean", 20)...)
	clean, random := w.Digests("clean"), rand.New(rand.NewPCG(7, 8))
	inCommit := 0
	for kills, round := 0, 0; kills < times; round++ {
		out := fmt.Sprint("runs/", round)
		args := w.Job("download", list, out, 20, "--thread_count", "8")
		for len(w.Stats(out)) < shards {
			p, requests := w.Start(args...), w.Web.Requests()+random.Int64N(60)
			committing := func() bool { found, _ := filepath.Glob(w.Path(out, "_job/commits/*")); return len(found) > 0 }
			aimAtCommit := random.IntN(2) == 0
			for start := time.Now(); len(w.Stats(out)) < shards && time.Since(start) < e2e.Patience; {
				if aimAtCommit && committing() || !aimAtCommit && w.Web.Requests() >= requests {
					break
				}
				time.Sleep(200 * time.Microsecond)
			}
			time.Sleep(time.Duration(random.IntN(4000)) * time.Microsecond)
			p.KillGroup()
			result := p.Wait()
			if result.Code != -1 {
				continue
			}
			kills++
			if committing() {
				inCommit++
			}
			if _, err := os.Stat(w.Path(out)); err != nil {
				continue
			}
			for name, sum := range w.Digests(out) {
				if want, final := clean[name]; final && sum != want {
					t.Fatalf("after kill %d, %s has its final name and other bytes", kills, name)
				}
			}
		}
		w.Run(args...)
		w.Same("clean", out)
		w.Run("verify", out)
	}
	if inCommit == 0 {
		t.Error("no kill fell in a commit")
	}
}

func TestAFullDiskStopsTheRunAndFailsNoRow(t *testing.T) {
	w := e2e.New(t, standin.Options{})
	disk := testenv.Tmpfs(t, 600<<10)
	w.Must(os.Symlink(disk.Dir, w.Path("small")))
	list := w.List("list.csv", 300, "")
	args := w.Job("download", list, "small/out", 50)
	w.Start(args...).Expect(1, "no space left on device", "small/out")
	disk.Grow(64 << 20)
	disk.SetReadOnly(true)
	w.Start(args...).Expect(1, "read-only", "small/out")
	disk.SetReadOnly(false)
	w.Run(args...)
	w.Run(w.Job("download", list, "clean", 50)...)
	w.Same("clean", "small/out")
}

func TestAWrongResumeIsRefusedAndAMovedOneIsNot(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 60, "")
	w.Run(w.Job("download", list, "clean", 20)...)
	w.Run(w.Job("download", list, "out", 20, "--range", "1")...)
	w.Start(w.Job("download", list, "out", 20, "--image_size", "32")...).Expect(1, "--image_size was 64 and is now 32", "overwrite")
	text, err := os.ReadFile(list)
	w.Must(err)
	changed := w.Write("changed.csv", strings.Replace(string(text), "picture 3,", "picture X,", 1))
	w.Start(w.Job("download", changed, "out", 20)...).Expect(1, "list")
	w.Run(w.Job("prepare", changed, "plan", 20)...)
	w.Start("worker", "--output", "out").Expect(1, "holds another job")
	w.Start("worker", "--output", "other", "--image_size", "32").Expect(1, "--image_size was 64")

	w.Must(os.Rename(w.Path("out"), w.Path("moved")))
	w.Start(w.Job("download", w.Write("elsewhere/copy.csv", string(text)), "moved", 20, "--timeout", "20")...).Expect(0, "This run: 40 rows")
	w.Same("clean", "moved")

	stranger := w.Write("moved/notes.txt", "mine")
	w.Start(w.Job("download", changed, "moved", 30, "--incremental", "overwrite")...).Expect(0, "2 shards done")
	if _, err := os.Stat(stranger); err != nil || len(w.Digests("moved")) != 6 {
		t.Errorf("after overwrite: %v, %v", err, w.Digests("moved"))
	}
}

func TestAnInterruptedExtendAddsItsRowsOnce(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 30, "")
	w.Run(w.Job("download", list, "out", 20)...)
	extend := w.Job("download", w.List("more.csv", 50, "more=1"), "out", 20, "--incremental_mode", "extend")
	w.Run(append(extend, "--range", "3")...)
	w.Start(extend...).Expect(0, "This run: 30 rows")
	w.Start(extend...).Expect(0, "nothing is added twice")
	w.Start(w.Job("download", list, "out", 10, "--incremental_mode", "extend")...).Expect(1, "--number_sample_per_shard was 20")
	w.Start(w.Job("prepare", w.List("third.csv", 30, "third=1"), "plan", 20, "--incremental_mode", "extend", "--output_folder", "out")...).Expect(0, "(5-6)")
	w.Run("launch")
	if s := statusOf(w, "out"); s.Done != "0-6" || s.Rows != 110 || s.TotalRows != 110 || !s.Complete {
		t.Errorf("status is %+v", s)
	}
}

// disown leaves a dataset as img2dataset would have: no _job, and none of our
// keys in the stats files.
func disown(w *e2e.World, dataset string) {
	w.Must(os.RemoveAll(w.Path(dataset, "_job")))
	for id, s := range w.Stats(dataset) {
		data, err := json.Marshal(map[string]any{
			"count": s.Count, "successes": s.Successes, "failed_to_download": s.FailedToDownload, "failed_to_resize": s.FailedToResize,
			"duration": s.Duration, "start_time": s.StartTime, "end_time": s.EndTime, "status_dict": s.StatusDict,
		})
		w.Must(err)
		w.Write(fmt.Sprintf("%s/%05d_stats.json", dataset, id), string(data))
	}
}

func TestAFolderWithNoRecordIsFinishedOnlyByItsOwnList(t *testing.T) {
	w := world(t)
	list := w.List("list.csv", 60, "")
	w.Run(w.Job("download", list, "clean", 20)...)
	w.Run(w.Job("download", list, "out", 20, "--range", "0-1")...)
	disown(w, "out")
	w.Write("out/00002.tar", "half a tar")
	w.Start(w.Job("download", list, "out", 15)...).Expect(1, "has other rows")
	w.Start(w.Job("download", list, "out", 20, "--output_format", "files")...).Expect(1, "--output_format was webdataset")
	w.Start(w.Job("download", list, "out", 20)...).Expect(0, "This run: 20 rows")
	// The cards' checksums are taken from the stats files, which differ.
	w.Must(os.Remove(w.Path("clean/README.md")))
	w.Must(os.Remove(w.Path("out/README.md")))
	w.Same("clean", "out")
}

func TestAResumeLeftWithOnlyDeadHostsFinishes(t *testing.T) {
	w := world(t)
	var list strings.Builder
	for row := range 30 {
		fmt.Fprintln(&list, w.Web.URL("http", fmt.Sprint("h", row, ".test"), "/pic/a"))
	}
	for row := range 30 {
		fmt.Fprintf(&list, "http://closed%d.test:1/a.jpg\n", row)
	}
	args := append(w.Network(), w.Write("list.txt", list.String()), "--number_sample_per_shard", "30")
	w.Run(append(args, "--range", "0")...)
	w.Start(args...).Expect(0, "30 images from 60 rows")
}
