package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func (w *world) detach(args ...string) (detached distribute.Detached) {
	w.T.Helper()
	w.Must(json.Unmarshal([]byte(w.Run(append(slices.Clone(args), "--detach", "--log_format", "json")...).Stdout), &detached))
	return detached
}

func (w *world) coordinatorLog(dataset string) string {
	return strings.Join(w.files(dataset, "logs/coordinator-*.log"), "")
}

func (w *world) awaitLog(dataset, phrase string) {
	w.T.Helper()
	w.Await("the coordinator says "+phrase, func() bool { return strings.Contains(w.coordinatorLog(dataset), phrase) })
}

// One worker is killed, and then the coordinator is warned of its time limit.
func detachWithFailure(w *world) {
	w.Run(w.Job("download", w.list, awkward, 50)...)
	w.unsignedRequests()
	w.hold()
	args := w.Job("download", "list.csv", awkward, shardSize, w.slurm(append(patient(),
		"--slurm_jobs", "2", "--slurm_cpus", "2", "--incremental_mode", "overwrite", "--header", secret, "--header_hosts", "*.test")...)...)
	detached := w.detach(args...)
	if again := w.detach(args...); detached.Attached || !again.Attached || again.JobID != detached.JobID {
		w.T.Fatalf("first %+v, then %+v", detached, again)
	}
	w.Start(append(slices.Clone(args), "--image_size", "32", "--detach")...).Expect(1, "cannot be overwritten", detached.Cancel)
	w.Start(append(slices.Clone(args), "--image_size", "32", "--incremental_mode", "incremental")...).Expect(1, "image_size")
	w.Await("two workers run", func() bool { return len(w.beats(awkward)) == 2 && len(w.Stats(awkward)) == 2 })
	if cpus := w.queue("%C", "--jobs="+detached.JobID); !slices.Equal(cpus, []string{"1"}) {
		w.T.Fatalf("the coordinator has %v CPUs", cpus)
	}
	w.sh(`scancel --batch --signal=KILL "$1"`, w.awaitTask(awkward))
	w.awaitSlowly("another takes its place", func() bool { return len(w.submitted()) == 3 })
	done, err := os.Stat(w.Path(awkward, "00000.tar"))
	w.Must(err)

	follower := w.Start(args...)
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitLog(awkward, "attached to 2 of")
	w.keptSecret()
	w.release()
	follower.Expect(0, "attached to coordinator job", "has finished")
	w.Same("local", awkward)
	w.keptSecret()
	w.expectSubmitted(3)
	if still, err := os.Stat(w.Path(awkward, "00000.tar")); err != nil || !still.ModTime().Equal(done.ModTime()) {
		w.T.Fatal("the overwrite was repeated")
	}
	w.awaitEmptyQueue()
}

// The coordinator hands over while it makes the first split, and its successor makes both.
func detachWithSplits(w *world) {
	split := []string{"--split", "train=0.7,val=0.3"}
	w.Run(w.download("here", split...)...)
	w.hold()
	detached := w.detach(w.download("out", w.slurm(append(split, "--slurm_jobs", "1")...)...)...)
	w.awaitTask("out/train")
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitLog("out/train", "attached to 1 of")
	if again := w.detach("resume", "out", "--distributor", "slurm"); !again.Attached {
		w.T.Errorf("resume has submitted %+v", again)
	}
	w.release()
	w.awaitEmptyQueue()
	w.Same("here/train", "out/train")
	w.Same("here/val", "out/val")
}

// With a limit of one minute, Slurm's own warning comes within 40 s.
func detachTimeLimit(w *world) {
	w.hold()
	w.detach(w.download("out", w.slurm("--slurm_jobs", "1", "--slurm_time", "1")...)...)
	w.awaitLog("out", "handing over to job")
	w.awaitSlowly("a new task takes over", func() bool { return len(w.submitted()) > 1 })
	w.release()
	w.awaitEmptyQueue()
	w.Same("local", "out")
	if states := w.queue("%T", "--states=all"); slices.Contains(states, "TIMEOUT") {
		w.T.Fatalf("a job ran into its limit: %v", states)
	}
}

// At a submit limit the coordinator requeues itself, and anyone else may too.
func detachRequeued(w *world) {
	w.hold()
	w.wrap("sbatch", `[ -e full ] && { echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1; }`)
	detached := w.detach(w.download("out", w.slurm("--slurm_jobs", "1", "--max_shard_retry", "0")...)...)
	w.awaitTask("out")
	w.Write("full", "")
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitLog("out", "attached to 1 of")
	w.sh(`scontrol requeue "$1"`, detached.JobID)
	w.awaitLog("out", "this job was requeued")
	w.release()
	w.awaitEmptyQueue()
	w.Same("local", "out")
	w.expectSubmitted(1)
}

// download cuts at most 500 shards ahead, so here the list is not read to its
// end when the coordinator goes, and the worker runs out of shards meanwhile.
// It must wait for the successor, whether or not the list has been counted.
func detachWhilePreparing(w *world, counted bool) {
	const shards = 560
	list := w.List("long.csv", shards, "")
	if counted { // a Parquet file says how many rows it has
		testenv.Python(w.T, "import sys, pyarrow.csv as c, pyarrow.parquet as p; p.write_table(c.read_csv(sys.argv[1]), sys.argv[2])", list, w.Path("long.parquet"))
		list = w.Path("long.parquet")
	}
	w.Run(w.Job("download", list, "long", 1)...)
	// Where nothing has worked yet, the plan runs much further ahead.
	for _, name := range []string{"00000.tar", "00000.parquet", "00000_stats.json"} {
		w.sh(`mkdir -p out && cp "long/$1" out`, name)
	}
	w.heldFrom.Store(0)
	w.wrap("sbatch", `[ -e busy ] && set -- --hold "$@"`)
	detached := w.detach(w.Job("download", list, "out", 1, w.slurm(append(patient(), "--slurm_jobs", "1", "--max_shard_retry", "0")...)...)...)
	w.awaitTask("out")
	w.Write("busy", "")
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitSlowly("it has gone", func() bool { return !slices.Contains(w.queue("%i"), detached.JobID) })
	// Several shards are written at once, so there may be a gap, at which the worker waits.
	cut := 0
	for len(w.files("out", fmt.Sprintf("plan/shards/%05d.arrow", cut+1))) > 0 {
		cut++
	}
	if cut >= shards-1 {
		w.T.Fatal("the plan is complete, so this shows nothing")
	}
	w.contains("the plan", w.files("out", "plan/config.json")[0], fmt.Sprintf(`"complete": %v`, counted))
	w.release()
	w.awaitSlowly("the worker has run dry", func() bool {
		return slices.ContainsFunc(w.beats("out"), func(b job.Beat) bool { return b.Shards >= cut && len(b.Open) == 0 })
	})
	w.sh(`rm busy && scontrol release "$1"`, w.queue("%i", "--states=PENDING")[0])
	w.awaitEmptyQueue()
	w.Same("long", "out")
	w.expectSubmitted(1)
}

// With no way to a successor, the coordinator fails and leaves its workers be.
func detachAlone(w *world) {
	w.hold()
	w.prepare("plan")
	w.wrap("sbatch", `[ -e full ] && { echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1; }`)
	args := launch("plan", "out", w.slurm("--slurm_jobs", "1", "--slurm_option", "--no-requeue")...)
	detached := w.detach(args...)
	w.awaitTask("out")
	w.Write("full", "")
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitSlowly("it fails", func() bool { return slices.Contains(w.queue("%T", "--states=all"), "FAILED") })
	w.contains("the log", w.coordinatorLog("out"), "there is no successor")
	w.release()
	w.Run(args...)
	w.Same("local", "out")
	w.expectSubmitted(1)
}

func detachCancelled(w *world) {
	w.hold()
	w.prepare("plan")
	args := launch("plan", "out", w.slurm("--slurm_jobs", "2")...)
	detached := w.detach(args...)
	w.awaitTask("out")
	// Ctrl-C ends only a command that follows the job.
	follower := w.StartCommand(exec.Command("sh", append([]string{"-c", `exec "$0" "$@" 2>followed`, e2e.Binary()}, args...)...))
	w.awaitSlowly("it follows", func() bool { return strings.Contains(w.sh("cat followed || true"), "attached to coordinator") })
	w.Must(follower.Process.Signal(os.Interrupt))
	follower.Expect(130)
	if live := w.queue("%i"); len(live) != 3 {
		w.T.Fatalf("want the coordinator and two workers, got %v", live)
	}
	w.sh(detached.Cancel)
	w.awaitEmptyQueue() // by itself no task would end
	w.expectSubmitted(2)

	w.release()
	w.Start(append(args, "--detach")...).Expect(0, "Submitted coordinator job", detached.Follow, detached.Cancel)
	w.awaitEmptyQueue()
	w.Same("local", "out")
	before := len(w.queue("%i", "--states=all"))
	w.Start(append(args, "--detach")...).Expect(0, "240 rows")
	if len(w.queue("%i", "--states=all")) > before {
		w.T.Fatal("a job was submitted for a dataset that is done")
	}
}

func detachCancelledWhilePending(w *world) {
	w.hold()
	w.prepare("plan")
	w.wrap("sbatch", `[ -e busy ] && set -- --hold "$@"`)
	detached := w.detach(launch("plan", "out", w.slurm("--slurm_jobs", "2", "--slurm_max_running", "1", "--slurm_option", "--mem-per-cpu=1G")...)...)
	w.contains("the coordinator", w.sh(`scontrol show job "$1"`, detached.JobID), "MinMemoryCPU=1G")
	w.awaitTask("out")
	w.Write("busy", "")
	w.sh(`scancel --batch --signal=USR1 "$1"`, detached.JobID)
	w.awaitSlowly("it has gone", func() bool { return !slices.Contains(w.queue("%i"), detached.JobID) })
	// While the successor waits, the check leaves the workers be.
	w.sh(`sh out/_job/slurm/waiting-*/check.sh || true`)
	if live := w.queue("%i"); len(live) != 3 {
		w.T.Fatalf("want a successor and two workers, got %v", live)
	}
	w.sh(detached.Cancel)
	w.awaitEmptyQueue() // by itself no task would end
	w.expectSubmitted(2)
}

func detachRefuses(w *world) {
	before := w.Digests("local")
	for _, c := range []struct {
		code   int
		phrase string
		flags  []string
	}{
		{2, "--distributor slurm", []string{"--distributor", "local"}},
		{2, "standard input", []string{"--input", "-"}},
		{1, "missing.csv", []string{"--input", "missing.csv"}},
		{1, "text", []string{"--caption_col", "text"}},
		{1, "image_size", []string{"--image_size", "32"}},
		{1, "--slurm_jobs", []string{"--slurm_option", "--array=0-9"}},
		{1, "no file env.sh", []string{"--slurm_setup", "env.sh"}},
		{1, "Invalid partition", []string{"--slurm_partition", "none", "--incremental_mode", "overwrite"}},
		{1, "configuration is not available", []string{"--slurm_cpus", "64", "--incremental_mode", "overwrite"}},
	} {
		w.Start(w.download("local", w.slurm(append(c.flags, "--detach")...)...)...).Expect(c.code, c.phrase)
	}
	if after := w.Digests("local"); len(after) != len(before) || len(w.queue("%i", "--states=all")) > 0 {
		w.T.Fatal("a refused command changed the dataset or submitted a job")
	}
	// Slurm accepts this one, and would keep it waiting.
	w.Start(w.download("out", w.slurm("--slurm_partition", "short", "--slurm_time", "60", "--detach")...)...).Expect(1, "PartitionTimeLimit")
	w.awaitEmptyQueue()
}

func detachRetry(w *world) {
	run := func(command ...string) {
		w.detach(append(command, w.slurm("--slurm_cpus", "1")...)...)
		w.awaitEmptyQueue()
	}
	w.retryMends(run)
	w.removes(run)
}

// Jobs inherit the credentials, and keep scripts and logs under the user's home.
func TestSlurmOnS3(t *testing.T) {
	testenv.Slurm(t)
	bucket := "s3://" + testenv.MinIO(t).Bucket
	w := newWorld(t)
	w.prepare(bucket + "/plan")
	detached := w.detach(launch(bucket+"/plan", bucket+"/out", w.slurm("--slurm_jobs", "2")...)...)
	w.awaitEmptyQueue()
	w.contains("the log", w.sh(`cat "$1"`, detached.Log), `"shards":24,`)
	w.contains("the path of the log", detached.Log, w.Path("cache"))

	store, err := storage.Open(t.Context(), bucket+"/out", storage.Options{})
	w.Must(err)
	for entry, err := range store.List(t.Context(), "") {
		w.Must(err)
		if entry.IsDir {
			continue
		}
		file, err := store.Open(t.Context(), entry.Name)
		w.Must(err)
		data, err := io.ReadAll(file)
		w.Must(errors.Join(err, file.Close()))
		w.Write("copy/"+entry.Name, string(data))
	}
	w.Same("local", "copy")
}

// Preemption ends a job with the same signal as scancel does.
func TestSlurmPreemption(t *testing.T) {
	testenv.Slurm(t, "PreemptType=preempt/partition_prio", "PreemptMode=CANCEL", "PartitionName=urgent Nodes=ALL PriorityTier=10 PreemptMode=OFF")
	w := newWorld(t)
	w.hold()
	w.detach(w.download("out", w.slurm("--slurm_jobs", "2")...)...)
	w.awaitTask("out")
	w.sh("srun --partition=urgent --nodes=3 --exclusive true")
	w.release()
	w.awaitEmptyQueue()
	w.Same("local", "out")
	w.contains("the log", w.coordinatorLog("out"), "handing over to job")
	w.contains("the states", strings.Join(w.queue("%T", "--states=all"), " "), "PREEMPTED")
}
