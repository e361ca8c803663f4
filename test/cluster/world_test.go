package cluster

import (
	"bytes"
	"encoding/json"
	"flag"
	"io/fs"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/test/internal/e2e"
	"github.com/img2dataset-go/img2dataset-go/test/kit/standin"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "7") // these tests mostly wait; a given flag still counts
	e2e.Main(m)
}

const (
	rows, shardSize = 240, 10
	// awkward is a name with all that a shell, sbatch or a URL could misread.
	awkward = `it's "a" $HOME %j #1; hetjob!`
	// worse holds what no #SBATCH line can.
	worse  = "back\\slash\n#SBATCH --hold"
	secret = "Authorization: Bearer s3cr3t, 'quoted' $x"
)

// A world has a list, and the dataset "local" that one machine made of it. Its
// web can hold requests, to keep a job in the middle for as long as a test needs.
type world struct {
	*e2e.World
	list string

	heldFrom atomic.Int64 // the first row that may get no answer
	mu       sync.Mutex
	delay    func(*http.Request)
	// Only a URL's first request must have the secret header. A worker that asks it
	// again as a control sends none, until a row of its own names that host.
	asked    map[string]bool
	unsigned int
}

// parallel runs each case in a world of its own.
func parallel(t *testing.T, cases map[string]func(*world)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newWorld(t))
		})
	}
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{asked: map[string]bool{}}
	w.release()
	w.World = e2e.New(t, standin.Options{OnRequest: w.onRequest})
	t.Cleanup(w.release)
	t.Cleanup(w.showLogs)
	w.list = w.List("list.csv", rows, "")
	w.Run(w.Job("download", w.list, "local", shardSize)...)
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.asked)
	w.unsigned = 0
	return w
}

func (w *world) onRequest(r *http.Request) {
	w.mu.Lock()
	if !w.asked[r.RequestURI] && "Authorization: "+r.Header.Get("Authorization") != secret {
		w.unsigned++
	}
	w.asked[r.RequestURI] = true
	delay := w.delay
	w.mu.Unlock()
	if delay != nil {
		delay(r)
	}
	row, _ := strconv.ParseInt(r.URL.Query().Get("row"), 10, 64)
	for w.holds(row) && r.Context().Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

// pace has each request wait for delay, if that is not nil.
func (w *world) pace(delay func(*http.Request)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delay = delay
}

// holds picks one row of each shard, or from row 0 all. It is on a host with no dead
// link, since the verdict on one waits for that host's other requests.
func (w *world) holds(row int64) bool {
	from := w.heldFrom.Load()
	return from == 0 || row >= from && row%shardSize == 6
}

// hold lets only the first two shards finish.
func (w *world) hold()    { w.heldFrom.Store(2*shardSize + shardSize/2) }
func (w *world) release() { w.heldFrom.Store(math.MaxInt64) }

// unsignedRequests counts those since the last call.
func (w *world) unsignedRequests() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.unsigned
	w.unsigned = 0
	return n
}

// modest keeps the first worker from taking all of so small a job: with few
// descriptors it opens only some shards at once.
const modest = "prlimit --nofile=96"

// patient is the flags with which held requests do not fail.
func patient() []string { return []string{"--timeout", "600", "--worker_prefix", modest} }

func (w *world) download(output string, flags ...string) []string {
	return w.Job("download", w.list, output, shardSize, slices.Concat(patient(), flags)...)
}

func (w *world) prepare(plan string) {
	w.T.Helper()
	w.Run(w.Job("prepare", w.list, plan, shardSize, patient()...)...)
}

func launch(plan, output string, flags ...string) []string {
	return append([]string{"launch", "--input", plan, "--output", output}, flags...)
}

// retryMends makes a dataset with passing failures, and checks that run, given
// the start of a retry command, mends them.
func (w *world) retryMends(run func(retry ...string)) {
	// Two refusals use up the one retry. A single one may be asked again, to reach a verdict.
	list := "url,caption\n"
	for row := range 2 * shardSize {
		query := ""
		if row%4 == 1 {
			query = "fail_first=2"
		}
		list += w.Web.URL("http", "h"+strconv.Itoa(row)+".test", e2e.RowPath(row, query)) + ",a picture\n"
	}
	w.Run(w.Job("download", w.Write("flaky.csv", list), "out", shardSize)...)
	failed := w.Stats("out")[0]
	run("retry", "out")
	if stats := w.Stats("out")[0]; failed.Successes == 9 || stats.Successes != 9 || stats.Pass != 2 {
		w.T.Fatalf("first %+v, then %+v", failed, stats)
	}
}

func (w *world) retriesThrough(flags []string) {
	w.retryMends(func(retry ...string) { w.Run(append(retry, flags...)...) })
}

// removes checks that run, given the start of a remove command, takes a sample out of
// the dataset that retryMends made.
func (w *world) removes(run func(remove ...string)) {
	run("remove", "out", "--keys", filepath.Base(w.Write("keys.txt", "000011")), "--where", "url like '%row=2'")
	for _, stats := range w.Stats("out") {
		if stats.Successes != 8 || stats.Pass != 3 {
			w.T.Fatalf("after the removal: %+v", stats)
		}
	}
}

// sh runs a line of shell that must succeed, and returns its output.
func (w *world) sh(line string, args ...string) string {
	w.T.Helper()
	return strings.TrimSpace(w.StartCommand(exec.Command("sh", append([]string{"-c", line, "sh"}, args...)...)).Expect(0).Stdout)
}

// awaitSlowly is for conditions that take a process to check.
func (w *world) awaitSlowly(what string, holds func() bool) {
	w.T.Helper()
	w.Await(what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(250 * time.Millisecond)
		return false
	})
}

// files returns the content of the files under a dataset's _job that match.
func (w *world) files(dataset, pattern string) []string {
	root := os.DirFS(w.Path(dataset, "_job"))
	names, _ := fs.Glob(root, pattern)
	var contents []string
	for _, name := range names {
		if data, err := fs.ReadFile(root, name); err == nil && !strings.HasPrefix(filepath.Base(name), ".") {
			contents = append(contents, string(data))
		}
	}
	return contents
}

// awaitHolder waits until a worker whose name begins so has a shard that is
// held, and returns its name.
func (w *world) awaitHolder(dataset, prefix string) (name string) {
	w.T.Helper()
	w.Await("a worker "+prefix+"* holds a shard", func() bool {
		for _, beat := range w.beats(dataset) {
			for _, shard := range beat.Open {
				if strings.HasPrefix(beat.Name, prefix) && int64((shard.ID+1)*shardSize) > w.heldFrom.Load() && !beat.Ended {
					name = beat.Name
				}
			}
		}
		return name != ""
	})
	return name
}

func (w *world) beats(dataset string) []job.Beat {
	var beats []job.Beat
	for _, text := range w.files(dataset, "workers/*") {
		var beat job.Beat
		if err := json.Unmarshal([]byte(text), &beat); err == nil {
			beats = append(beats, beat)
		}
	}
	return beats
}

// workers returns the ids of the processes that are workers on a dataset.
func (w *world) workers(dataset string) []int {
	var pids []int
	for pid, line := range commandLines() {
		if args := strings.Split(line, "\x00"); len(args) > 1 && args[1] == "worker" && slices.Contains(args, "--output="+w.Path(dataset)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func commandLines() map[int]string {
	lines := map[int]string{}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
		data, _ := os.ReadFile(path)
		lines[pid] = string(data)
	}
	return lines
}

func (w *world) awaitNoWorkers(dataset string) {
	w.T.Helper()
	w.awaitSlowly("no worker is left", func() bool { return len(w.workers(dataset)) == 0 })
}

// signalHolder signals a worker that holds a shard, and returns its process id.
func (w *world) signalHolder(dataset, prefix string, signal syscall.Signal) int {
	w.T.Helper()
	name := w.awaitHolder(dataset, prefix)
	for _, pid := range w.workers(dataset) {
		if strings.Contains(commandLines()[pid], "--name="+name+"\x00") {
			w.Must(syscall.Kill(pid, signal))
			return pid
		}
	}
	w.T.Fatalf("no process is worker %s", name)
	return 0
}

// survivesFrozenWorker stops a job's only worker, which its launcher still takes
// for running. The job ends only if that is cancelled and replaced.
func (w *world) survivesFrozenWorker(prefix string, flags []string) {
	w.hold()
	p := w.Start(w.download("out", flags...)...)
	pid := w.signalHolder("out", prefix, syscall.SIGSTOP)
	w.release()
	p.Expect(0, "has gone silent")
	_ = syscall.Kill(pid, syscall.SIGCONT) // Slurm has ended it already
	w.awaitNoWorkers("out")
	w.Same("local", "out")
}

// keptSecret checks that every row was asked with the header, and that no file or
// command line shows it.
func (w *world) keptSecret() {
	w.T.Helper()
	if n := w.unsignedRequests(); n > 0 {
		w.T.Errorf("%d requests lack the header", n)
	}
	for _, line := range commandLines() {
		if strings.Contains(line, "s3cr3t") && !strings.Contains(line, "--header\x00") { // as the user typed it
			w.T.Errorf("a command line shows the header: %q", line)
		}
	}
	w.Must(filepath.WalkDir(w.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("s3cr3t")) {
			w.T.Errorf("%s shows the header", path)
		}
		return nil
	}))
}

func (w *world) contains(what, text string, phrases ...string) {
	w.T.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			w.T.Fatalf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}

func (w *world) absent(name string) {
	w.T.Helper()
	if _, err := os.Stat(w.Path(name)); err == nil {
		w.T.Fatalf("%s was made", name)
	}
}

// startApart starts a launcher that alone sees the folder "apart", where a line
// of shell may put things. In that line $0 is the program.
func (w *world) startApart(setup, program string, args ...string) *e2e.Process {
	w.T.Helper()
	script := `mkdir -p apart && mount -t tmpfs none apart && ` + setup + ` && exec ` + program + ` "$@"`
	return w.StartCommand(exec.Command("unshare", append([]string{"--mount", "sh", "-c", script, e2e.Binary()}, args...)...))
}

func (w *world) showLogs() {
	if !w.T.Failed() {
		return
	}
	root := os.DirFS(w.Dir)
	names, _ := fs.Glob(root, "*/_job/logs/*")
	for _, name := range names {
		if data, _ := fs.ReadFile(root, name); !strings.HasPrefix(name, "local/") {
			w.T.Logf("%s ends:\n%s", name, data[max(len(data)-2000, 0):])
		}
	}
}
