package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestSlurm(t *testing.T) {
	// The cases share the nodes, so none may have to wait for another's CPUs.
	testenv.Slurm(t, "PartitionName=shared Nodes=ALL Default=YES OverSubscribe=FORCE:50", "PartitionName=short Nodes=ALL MaxTime=5")
	t.Run("full run", func(t *testing.T) { slurmFullRun(newWorld(t)) }) // on all the CPUs, so alone
	parallel(t, map[string]func(*world){
		"task frozen":                    func(w *world) { w.survivesFrozenWorker("slurm-", w.slurm("--slurm_jobs", "1")) },
		"newlines and backslashes":       slurmWorseNames,
		"task killed":                    slurmTaskKilled,
		"USR1 and requeue":               slurmStopsCostNothing,
		"Ctrl-C":                         slurmInterrupted,
		"attach":                         slurmAttach,
		"resume":                         slurmResume,
		"throttle":                       slurmThrottle,
		"faults of every worker":         slurmCommonFaults,
		"pending for ever":               slurmHopeless,
		"submit limit and bad polls":     slurmSubmitLimit,
		"dry run submitted by hand":      slurmDryRun,
		"grows":                          slurmGrows,
		"stays small":                    slurmStaysSmall,
		"shares follow the workers":      slurmSharesFollow,
		"Spark inside a job":             sparkInsideSlurm,
		"by hand":                        slurmByHand,
		"detach with splits":             detachWithSplits,
		"detach with a failure":          detachWithFailure,
		"detach at the time limit":       detachTimeLimit,
		"detach requeued":                detachRequeued,
		"detach with no successor":       detachAlone,
		"detach while counting":          func(w *world) { detachWhilePreparing(w, false) },
		"detach while preparing":         func(w *world) { detachWhilePreparing(w, true) },
		"detach cancelled while pending": detachCancelledWhilePending,
		"last pass":                      slurmLastPass,
		"verify and remove":              slurmReads,
		"detach an export":               detachExport,
		"detach cancelled":               detachCancelled,
		"detach refuses":                 detachRefuses,
		"detach a retry":                 detachRetry,
	})
}

func slurmFullRun(w *world) {
	// The site's defaults must yield to flags, and must not strip the header.
	w.Env = append(w.Env, "SBATCH_PARTITION=none", "SBATCH_EXPORT=NONE", "SQUEUE_NAMES=none")
	w.Write("my setup.sh", "export SSL_CERT_FILE=$PWD/ca.pem\r\necho \"set up with $GOMAXPROCS CPUs\"\r\n")
	w.Write("prefix", "#!/bin/sh\necho \"prefix $1\"; shift; exec \"$@\"\n")
	w.hold()
	p := w.Start(w.download(awkward, w.slurm("--slurm_jobs", "3", "--slurm_cpus", "2", "--slurm_partition", "p", "--slurm_time", "30",
		"--slurm_option", "--comment="+awkward, "--slurm_setup", "my setup.sh", "--slurm_setup", "/usr/bin/uname", "--worker_prefix", modest+" sh prefix 'one word'",
		"--header", secret, "--header_hosts", "*.test", "--max_requests_per_second", "3000")...)...)
	w.Await("three workers run", func() bool { return len(w.beats(awkward)) == 3 })
	got := w.queue("%N %c %l %k")
	slices.Sort(got)
	if want := []string{"n1 2 30:00 " + awkward, "n2 2 30:00 " + awkward, "n3 2 30:00 " + awkward}; !slices.Equal(got, want) {
		w.T.Fatalf("the tasks are %q, want %q", got, want)
	}
	w.keptSecret()
	w.release()
	p.Expect(0, "with 3 of 3 tasks")
	w.Same("local", awkward)
	w.keptSecret()
	w.expectSubmitted(3)
	w.contains("the script", w.files(awkward, "slurm/*.sbatch")[0], "--workers=3")
	if logs := w.files(awkward, "logs/slurm-*.log"); len(logs) == 3 {
		w.contains("a log", logs[0], "set up with 2 CPUs\nLinux\n", "prefix one word")
	} else {
		w.T.Fatalf("want a log for each task, got %q", logs)
	}
}

func slurmWorseNames(w *world) {
	w.prepare("plan " + worse)
	w.Run(launch("plan "+worse, worse, w.slurm("--subjob_size", "12", "--slurm_option", "comment="+worse)...)...)
	w.Same("local", worse)
	w.expectSubmitted(2)
	w.contains("the job", w.sh(`scontrol show job "$1"`, w.submitted()[0]), "Comment="+worse)
	w.contains("the logs", strings.Join(w.files(worse, "logs/slurm-*.log"), ""), "rows")
}

func slurmTaskKilled(w *world) {
	w.hold()
	p := w.Start(w.download("out", w.slurm("--slurm_jobs", "2")...)...)
	w.Await("two workers run", func() bool { return len(w.beats("out")) == 2 })
	w.sh(`scancel --batch --signal=KILL "$1"`, w.awaitTask("out"))
	w.awaitSlowly("another takes its place", func() bool { return len(w.submitted()) == 3 })
	w.release()
	p.Expect(0)
	w.Same("local", "out")
}

// Each task makes progress before it is stopped, so no retry is needed.
func slurmStopsCostNothing(w *world) {
	w.hold()
	w.prepare("plan")
	p := w.Start(launch("plan", "out", w.slurm("--slurm_jobs", "1", "--max_shard_retry", "0")...)...)
	stopped := "none"
	for round, stop := range []string{"scancel --batch --signal=USR1", "scancel --batch --signal=USR1", "scontrol requeue"} {
		done := 2 + 2*round
		w.heldFrom.Store(int64(done*shardSize + shardSize/2))
		w.Await("a new task has done shards", func() bool {
			return slices.ContainsFunc(w.beats("out"), func(b job.Beat) bool { return b.Name != stopped && b.Shards >= 2 && b.Rows >= 2*shardSize })
		})
		task := w.awaitTask("out")
		w.sh(stop+` "$1"`, task)
		stopped = "slurm-" + task
		w.Await("it has stopped", func() bool {
			return !slices.ContainsFunc(w.beats("out"), func(b job.Beat) bool { return b.Name == stopped && !b.Ended })
		})
	}
	w.release()
	p.Expect(0, "its work goes on in another")
	w.Same("local", "out")
	w.expectSubmitted(3)
}

func slurmInterrupted(w *world) {
	w.hold()
	args := w.download("out", w.slurm("--slurm_jobs", "3", "--slurm_max_running", "1")...)
	p := w.Start(args...)
	w.awaitTask("out")
	w.Must(syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	p.Expect(130)
	w.awaitEmptyQueue() // by itself no task would end
	w.release()
	w.Run(args...)
	w.Same("local", "out")
}

func slurmAttach(w *world) {
	w.hold()
	w.prepare("plan")
	args := launch("plan", "out", w.slurm("--slurm_jobs", "2")...)
	first := w.Start(args...)
	w.Await("two workers run", func() bool { return len(w.beats("out")) == 2 })
	first.KillGroup()
	first.Wait()
	w.Must(os.RemoveAll(w.Path("out", "_job", "slurm")))
	second := w.Start(args...)
	w.Await("it has opened", func() bool { return len(w.files("out", "slurm/*.sbatch")) == 1 })
	w.release()
	second.Expect(0, "attached to 2 of")
	w.Same("local", "out")
	w.expectSubmitted(2)
}

// A task that replaces another is in an array of its own, outside the throttle.
func slurmThrottle(w *world) {
	w.hold()
	p := w.Start(w.download("out", w.slurm("--slurm_jobs", "2", "--slurm_max_running", "1")...)...)
	first := w.awaitTask("out")
	w.sh(`scancel "$1"`, first)
	second := strings.TrimSuffix(first, "0") + "1"
	w.awaitHolder("out", "slurm-"+second)
	w.expectSubmitted(2)
	w.sh(`scancel "$1"`, second)
	w.awaitSlowly("a new array is submitted", func() bool { return len(w.submitted()) > 2 })
	w.release()
	p.Expect(0)
	w.Same("local", "out")
}

func slurmCommonFaults(w *world) {
	w.prepare("plan")
	flags := w.slurm("--slurm_jobs", "2", "--max_shard_retry", "5")
	w.startApart(`cp "$0" apart/program`, "apart/program", launch("plan", "a", flags...)...).Expect(1, "exit code 127", "apart/program: No such file")
	w.startApart("cp -r plan apart", `"$0"`, launch("apart/plan", "b", flags...)...).Expect(1, "exit code 1", "apart/plan")
	w.startApart("true", `"$0"`, launch("plan", "apart/c", flags...)...).Expect(1, "may not see", "apart/c/_job")
	w.Write("other", `exec "$@" --expect_version=0.1`)
	w.Start(launch("plan", "d", append(flags, "--worker_prefix", "sh other")...)...).Expect(1, "use one build everywhere")
	w.expectSubmitted(4 * 2) // none was tried again
	w.Start(launch("plan", "e", append(flags, "--slurm_partition", "none")...)...).Expect(1, "Invalid partition name", "--slurm_*")
	w.awaitEmptyQueue()
}

func slurmHopeless(w *world) {
	w.prepare("plan")
	failed := w.sh(`sbatch --parsable --output=/dev/null --wrap=false`)
	cases := [][]string{
		{"--slurm_cpus=64", "PartitionConfig", "lower --slurm_cpus"},
		{"--slurm_partition=short", "PartitionTimeLimit", "lower --slurm_time"},
		{"--slurm_option=-d afterok:" + failed, "DependencyNeverSatisfied"},
	}
	var launches []*e2e.Process
	for i, c := range cases {
		launches = append(launches, w.Start(launch("plan", fmt.Sprint("out", i), w.slurm("--slurm_jobs", "2", "--slurm_time", "60", c[0])...)...))
	}
	for i, p := range launches {
		p.Expect(1, append(cases[i][1:], "would wait for ever")...)
	}
	w.awaitEmptyQueue()
}

// Limits for each user need an accounting database, so a wrapper plays them.
func slurmSubmitLimit(w *world) {
	w.wrap("sbatch", `echo "$2" >>calls
if [ "$2" != --array=0-0 ] || [ $(wc -l <calls) -le 3 ]; then
  printf 'sbatch: error: %s\n' QOSMaxSubmitJobPerUserLimit 'Batch job submission failed: Job violates accounting/QOS policy' >&2; exit 1
elif mkdir lost 2>/dev/null; then
  `+testenv.Program(w.T, "sbatch")+` "$@" >/dev/null; echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1
fi`)
	w.wrap("squeue", `[ -e lost ] && mkdir failed 2>/dev/null && { echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1; }`)
	w.hold()
	p := w.Start(w.download("out", w.slurm("--slurm_jobs", "3")...)...)
	w.Await("three workers run", func() bool { return len(w.beats("out")) == 3 })
	w.release()
	p.Expect(0, "waiting for room", "QOSMaxSubmitJobPerUserLimit", "Socket timed out", "it will be asked again")
	w.Same("local", "out")
	w.expectSubmitted(3) // the one whose answer was lost is among them
}

func slurmDryRun(w *world) {
	w.prepare("plan")
	script := w.Run(launch("plan", awkward, w.slurm("--slurm_jobs", "2", "--dry_run")...)...).Stdout
	w.contains("a dry run of --detach", w.Run(launch("plan", awkward, w.slurm("--slurm_jobs", "2", "--dry_run", "--detach")...)...).Stdout, script, "--coordinator")
	w.absent(awkward)
	w.expectSubmitted(0)
	w.sh(`eval "$(sed -n 's/^# *mkdir/mkdir/p' "$1")" && sbatch "$1"`, w.Write("saved.sbatch", script))
	w.awaitEmptyQueue()
	w.Same("local", awkward)
}

func slurmByHand(w *world) {
	w.prepare("plan")
	w.Env = append(w.Env, "PATH="+filepath.Dir(e2e.Binary())+":"+os.Getenv("PATH"))
	w.sh("sbatch " + w.Write("own.sbatch", `#!/bin/sh
#SBATCH --array=0-2
first=$((SLURM_ARRAY_TASK_ID * 8))
exec img2dataset-go worker --input plan --range $first-$((first + 7)) --output ranges
`))
	w.sh("sbatch --array=1-3 --wrap='img2dataset-go worker --input plan --rank auto --output array'")
	w.sh("srun -n 3 --label img2dataset-go worker --input plan --rank auto --output srun --log_format json >srun.json")
	// A lone process in a job of three tasks is not rank 0 of 3.
	w.sh("sbatch -n 3 --wrap='img2dataset-go worker --input plan --output lone'")
	w.awaitEmptyQueue()
	for _, dataset := range []string{"ranges", "array", "srun", "lone"} {
		w.Same("local", dataset)
	}
	if summaries := w.sh("cat srun.json"); strings.Count(summaries, `"shards":8,`) != 3 {
		w.T.Fatalf("want eight shards for each rank:\n%s", summaries)
	}
}

func TestSlurmWithTightLimits(t *testing.T) {
	testenv.Slurm(t, "MaxArraySize=2", "MaxJobCount=4", "MinJobAge=2")
	w := newWorld(t)
	w.hold()
	w.wrap("sbatch", `echo "$2" >>calls`)
	p := w.Start(w.download("out", w.slurm("--slurm_jobs", "6")...)...)
	w.awaitSlowly("the queue is full", func() bool { return strings.Count(w.sh("cat calls || true"), "--array=0-0") > 1 })
	w.release()
	p.Expect(0, "with 2 of 6 tasks", "waiting for room")
	w.Same("local", "out")
	if calls := w.sh("sort -u calls"); calls != "--array=0-0\n--array=0-1" {
		t.Fatalf("want arrays of one or two tasks, got:\n%s", calls)
	}
}

func TestSlurmWithoutArrays(t *testing.T) {
	testenv.Slurm(t, "MaxArraySize=0")
	w := newWorld(t)
	w.Run(w.download("out", w.slurm("--slurm_jobs", "2")...)...)
	w.Same("local", "out")
	w.expectSubmitted(2)
}
