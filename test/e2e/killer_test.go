package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/process"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testpic"
	"github.com/img2dataset-go/img2dataset-go/worker/imaging"
)

// The widths on which testdata/faulty_jpeg.c goes wrong.
const (
	aborts = iota + 101
	faults
	kills
	grows
	hangs
	waits
)

// faultyWorld serves /pic/WIDTH, and gives the program a faulty libjpeg.
func faultyWorld(t *testing.T) *e2e.World {
	if !imaging.Tuned {
		t.Skip("this build has no libjpeg")
	}
	w := e2e.New(t, standin.Options{Picture: func(name string) []byte {
		width, _ := strconv.Atoi(name)
		file := testpic.JPEG(1, width, 16)
		return file[:len(file)-2] // with no end marker it is left to libjpeg
	}})
	library := w.Path("faulty.so")
	const compile = `${CC:-cc} $CGO_CFLAGS -shared -fPIC -o "$0" testdata/faulty_jpeg.c -ldl`
	output, err := exec.Command("sh", "-c", compile, library).CombinedOutput()
	if err != nil {
		t.Fatalf("cc: %v\n%s", err, output)
	}
	w.Env = append(w.Env, "LD_PRELOAD="+library)
	return w
}

// faultyJob is a command for 40 good rows in two shards, with bad ones among them.
func faultyJob(w *e2e.World, command, output string, bad ...int) []string {
	var list strings.Builder
	for i := range 40 {
		fmt.Fprintln(&list, w.Web.URL("http", fmt.Sprint("h", i%4, ".test"), fmt.Sprint("/pic/16?row=", i)))
		if i%5 == 4 && i/5 < len(bad) {
			fmt.Fprintln(&list, badURL(w, bad[i/5]))
		}
	}
	return slices.Concat([]string{
		command, "--input", w.Write("list.txt", list.String()), "--output", output,
		"--resize_mode", "no", "--number_sample_per_shard", "25", "--max_shard_retry", "0",
	}, w.Network())
}

func badURL(w *e2e.World, width int) string {
	return w.Web.URL("http", "bad.test", fmt.Sprint("/pic/", width))
}

// killAbove plays the kernel: it kills the dataset's workers when they pass a limit.
func killAbove(w *e2e.World, dataset string, limit int64) {
	ctx := w.T.Context()
	store, err := storage.Open(ctx, w.Path(dataset), storage.Options{})
	w.Must(err)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			workers, _ := job.New(store).Workers(ctx) // it looks again
			for _, worker := range workers {
				if !worker.Process.KnownDead() && process.Resident(worker.Process.PID) > limit {
					_ = syscall.Kill(worker.Process.PID, syscall.SIGKILL)
				}
			}
		}
	}()
}

func TestAPictureThatKillsWorkersCostsOneRow(t *testing.T) {
	t.Parallel()
	w := faultyWorld(t)
	killAbove(w, "out", 400<<20)
	args := faultyJob(w, "download", "out", aborts, faults, kills, grows)
	w.Start(args...).Expect(0, "40 images from 44 rows", "(see --max_memory)", "4 rows may work later",
		badURL(w, aborts), badURL(w, faults), badURL(w, kills), badURL(w, grows))
	expectCauses(w, "out", map[string]int{"success": 40, row.CauseKilledWorker: 3, row.CauseOutOfMemory: 1})
	if left, _ := filepath.Glob(w.Path("out/_job/shards/*")); len(left) > 0 {
		t.Errorf("notes were left: %v", left)
	}

	w.Env = append(w.Env, "LD_PRELOAD=")
	w.Start("retry", "out").Expect(0, "Recovered 4 of the 4 rows")
	w.Run(faultyJob(w, "download", "clean", aborts, faults, kills, grows)...)
	w.Same("clean", "out")
}

func TestAPictureThatHangsCostsOneRow(t *testing.T) {
	t.Parallel()
	w := faultyWorld(t)
	w.Run(append(faultyJob(w, "prepare", "plan", hangs), "--picture_timeout", "2")...)
	for _, p := range []*e2e.Process{w.Start("launch", "--output", "supervised"), w.Start("worker", "--output", "alone")} {
		p.Expect(0, "40 images from 41 rows", badURL(w, hangs), "(see --picture_timeout)")
	}
	expectCauses(w, "alone", map[string]int{"success": 40, row.CauseTooSlow: 1})
	w.Same("alone", "supervised")
}

func TestWithoutASupervisorTheThirdWorkerFinishes(t *testing.T) {
	t.Parallel()
	w := faultyWorld(t)
	w.Run(faultyJob(w, "prepare", "plan", aborts)...)
	w.Start("worker").Expect(2, "SIGABRT")
	w.Start("worker").Expect(2, "SIGABRT")
	w.Start("worker").Expect(0, badURL(w, aborts))
	expectCauses(w, "images", map[string]int{"success": 40, row.CauseKilledWorker: 1})
}

func TestAKillerIsFoundThoughEachWorkerHasAnotherDisk(t *testing.T) {
	t.Parallel()
	w := faultyWorld(t)
	w.Run(faultyJob(w, "prepare", "plan", aborts)...)
	// Two leave no trace, one leaves suspects, and three die on the row alone.
	for node := range 6 {
		w.Start("worker", "--spool_dir", fmt.Sprint("node", node)).Expect(2, "SIGABRT")
	}
	w.Start("worker", "--spool_dir", "last").Expect(0, badURL(w, aborts))
	expectCauses(w, "images", map[string]int{"success": 40, row.CauseKilledWorker: 1})
}

func TestAKillerCostsOneRowOnS3(t *testing.T) {
	s3 := testenv.MinIO(t)
	w := faultyWorld(t)
	args := faultyJob(w, "download", "s3://"+s3.Bucket+"/out", aborts)
	w.Start(append(args, "--spool_dir", "node")...).Expect(0, "40 images from 41 rows", row.CauseKilledWorker, badURL(w, aborts))
}

func TestARowThatWasOnlyRunningIsNotBlamed(t *testing.T) {
	t.Parallel()
	w := faultyWorld(t)
	w.Run(faultyJob(w, "prepare", "plan", waits)...)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM} {
		p := w.Start("worker")
		w.Await("the row is running", func() bool { return os.Remove(w.Path("waiting")) == nil })
		w.Must(p.Process.Signal(signal))
		p.Wait()
	}
	w.Write("leave", "")
	w.Run("worker")
	expectCauses(w, "images", map[string]int{"success": 41})
}
