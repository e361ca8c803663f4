package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestSpark(t *testing.T) {
	t.Parallel()
	parallel(t, map[string]func(*world){
		"a task is killed":   sparkTaskKilled,
		"a worker is frozen": func(w *world) { w.survivesFrozenWorker("spark-", w.spark()) },
		"Ctrl-C":             func(w *world) { sparkNoOrphans(w, syscall.SIGINT) },
		"launcher killed":    func(w *world) { sparkNoOrphans(w, syscall.SIGKILL) },
		"retry":              func(w *world) { w.retriesThrough(w.spark()) },
		"refusals":           sparkRefusals,
	})
}

func (w *world) spark(flags ...string) []string {
	bin := filepath.Dir(testenv.Program(w.T, "spark-submit"))
	w.Must(os.MkdirAll(w.Path("tmp"), 0o777))
	w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost",
		"SPARK_LOCAL_DIRS="+w.Path("tmp"), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // for a quick start
	return append([]string{"--distributor", "pyspark", "--spark_master", "local[2]", "--spark_option", "spark.ui.enabled=false"}, flags...)
}

func sparkTaskKilled(w *world) {
	const out = awkward + worse
	w.hold()
	args := w.download(out, w.spark("--spark_option", "--conf=spark.task.cpus=1", "--header", secret, "--header_hosts", "*.test")...)
	w.wrap("spark-submit", `printf '%s\n' "$@" >submitted`)
	shown := strings.Split(w.Run(append(args, "--dry_run")...).Stdout, "\n")
	p := w.Start(args...)
	w.Await("two workers run", func() bool { return len(w.beats(out)) == 2 })
	w.keptSecret()
	if line := commandLines()[w.workers(out)[0]]; !strings.HasPrefix(line, w.Path("tmp")) {
		w.T.Fatalf("a worker does not run the shipped binary: %q", line)
	}
	w.ranAsShown(shown[0], shown[3], commandLines()[w.workers(out)[0]])
	w.signalHolder(out, "spark-", syscall.SIGKILL)
	w.Await("another takes its place", func() bool { return len(w.files(out, "logs/spark-??????????.log")) == 3 })
	w.release()
	p.Expect(0, "2, with spark.task.cpus=1")
	w.Same("local", out)
	w.keptSecret()
}

// ranAsShown holds two lines of a dry run against what spark-submit and a worker were given.
func (w *world) ranAsShown(submit, task, workersLine string) {
	submitted := w.sh("cat submitted")
	folder := filepath.Dir(submitted[strings.LastIndex(submitted, "\n")+1:])
	if shown := w.sh(`folder=$1; set -- `+submit+`; shift; printf '%s\n' "$@"`, folder); shown != submitted {
		w.T.Errorf("spark-submit was given\n%s\nand the dry run shows\n%s", submitted, shown)
	}
	name := regexp.MustCompile(`--name=([\w-]+)`).FindStringSubmatch(workersLine)[1]
	_, given, _ := strings.Cut(workersLine, "\x00")
	if shown := w.sh(strings.Replace(task, "exec "+modest+` "$0"`, `printf '%s\0'`, 1), name, "2"); shown != given {
		w.T.Errorf("a worker was given %q, and the dry run shows %q", given, shown)
	}
}

// The manual's recipe, with dynamic allocation and no maximum. Spark then says
// nothing of its size, and has room for four workers.
func sparkInsideSlurm(w *world) {
	t := w.T
	w.spark()
	page := []byte(e2e.Manual(t, "docs/clusters.md#spark"))
	recipe := regexp.MustCompile("(?s)```bash\n([^`]*deploy.master.Master.*?)```").FindSubmatch(page)
	if recipe == nil {
		t.Fatal("the manual has no recipe")
	}
	w.Env = append(w.Env, "SPARK_MASTER_HOST=127.0.0.1", "SPARK_LOG_DIR="+w.Path("tmp"), "TMPDIR="+w.Path("tmp"))
	w.hold()
	flags := w.download("out", "--spark_option", "spark.ui.enabled=false", "--spark_option", "spark.task.cpus=1",
		"--spark_option", "spark.dynamicAllocation.enabled=true", "--spark_option", "spark.dynamicAllocation.schedulerBacklogTimeout=1s")[1:]
	w.sh(`bin=$1 recipe=$2; shift 2; PATH=$bin:$PATH sbatch --nodes=2 --cpus-per-task=2 --mem=3G --output=out.log "$recipe" "$@"`,
		append([]string{filepath.Dir(e2e.Binary()), w.Write("spark.sbatch", string(recipe[1]))}, flags...)...)
	t.Cleanup(func() {
		if log, _ := os.ReadFile(w.Path("out.log")); t.Failed() {
			t.Logf("the job's log:\n%s", log)
		}
	})
	w.awaitSlowly("four workers run", func() bool { return len(w.beats("out")) == 4 || len(w.queue("%i")) == 0 })
	w.release()
	w.awaitEmptyQueue()
	w.Same("local", "out")
	w.contains("the job", strings.Join(w.queue("%T", "--states=all"), " "), "COMPLETED")
}

func sparkNoOrphans(w *world, signal syscall.Signal) {
	w.hold()
	p := w.Start(w.download("out", w.spark()...)...)
	w.awaitHolder("out", "spark-")
	w.Must(syscall.Kill(-p.Process.Pid, signal))
	w.contains("the output", p.Wait().Stderr, "1, with spark.task.cpus=2")
	w.awaitNoWorkers("out")
	w.contains("the worker's log", w.files("out", "logs/spark-??????????.log")[0], "stopped by a signal") // and not killed
}

func sparkRefusals(w *world) {
	w.prepare("plan")
	w.contains("the dry run", w.Run(launch("plan", "out", w.spark("--dry_run", "--spark_option", "--queue a b")...)...).Stdout,
		"spark-submit", "'--master=local[2]' --conf=spark.ui.enabled=false '--queue=a b' \"$folder\"/spark_driver.py\n", "worker --input="+w.Path("plan"), "from pyspark import")
	w.Start(launch("plan", "out", w.spark("--spark_option", "--deploy-mode cluster")...)...).Expect(1, "deploy mode")
	w.absent("out")
	w.Start(launch("plan", "out", w.spark("--spark_master", "nonsense")...)...).Expect(1, "spark-submit ended", "Master must")
	w.Env = append(w.Env, "PATH=/usr/bin:/bin", "SPARK_HOME="+w.Path("none"))
	w.Start(launch("plan", "out", "--distributor", "pyspark")...).Expect(1, "SPARK_HOME")
}
