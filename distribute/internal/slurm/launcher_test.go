package slurm

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Real Slurm runs these scripts in test/cluster. Here are their text, and
// the states that a test's cluster cannot be brought into.

var updateScripts = flag.Bool("update_scripts", false, "rewrite the golden batch scripts")

const fakeDataset = "/data/50% of $all"

// fakeSlurm has commands that answer from files in its folder, and log their calls.
type fakeSlurm struct {
	*Launcher
	t       *testing.T
	dir     string
	notices []string
}

func newFakeSlurm(t *testing.T, change func(*prepare.Config)) (*fakeSlurm, launcher.Job) {
	t.Helper()
	f := &fakeSlurm{t: t, dir: t.TempDir()}
	for _, command := range []string{"sbatch", "squeue", "scancel", "scontrol"} {
		f.write(command+".out", "")
		f.write(command, "#!/bin/sh\necho \"$*\" >>\"$0.calls\"; cat \"$0.out\"\n")
	}
	t.Setenv("PATH", f.dir+":"+os.Getenv("PATH"))
	t.Setenv("SBATCH_EXPORT", "")
	config := prepare.DefaultConfig()
	change(&config)
	site, err := newSite(config)
	if err != nil {
		t.Fatal(err)
	}
	site.workDir = "/home/me"
	f.Launcher = &Launcher{site: site}
	j := launcher.Job{
		ID: "abc", Config: config, Binary: "/opt/img2dataset-go", Folder: f.dir,
		Notify: func(message string) { f.notices = append(f.notices, message) },
	}
	opts := worker.Options{Plan: "/data/plan", Dataset: fakeDataset, Assignment: worker.Assignment{Launch: "abc", Cluster: true}}
	return f, launcher.WithWork(j, opts, prepare.DefaultConfig())
}

func (f *fakeSlurm) write(name, content string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o755); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fakeSlurm) calls(command string) []string {
	data, _ := os.ReadFile(filepath.Join(f.dir, command+".calls"))
	return slices.Collect(strings.Lines(string(data)))
}

func (f *fakeSlurm) open(j launcher.Job, queue string) {
	f.write("squeue.out", strings.ReplaceAll(queue, "SCRIPT", "/workers-abc.sbatch"))
	if err := f.Open(f.t.Context(), j); err != nil {
		f.t.Fatal(err)
	}
}

// later polls as if a minute had passed.
func (f *fakeSlurm) later(queue string) []launcher.Worker {
	f.write("squeue.out", strings.ReplaceAll(queue, "SCRIPT", "/workers-abc.sbatch"))
	f.asked = f.asked.Add(-time.Minute)
	for _, task := range f.tasks {
		task.since = task.since.Add(-time.Minute)
	}
	workers, err := f.Poll(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	slices.SortFunc(workers, func(a, b launcher.Worker) int { return strings.Compare(a.Name, b.Name) })
	return workers
}

func TestSlurmScriptsAreGolden(t *testing.T) {
	f, j := newFakeSlurm(t, func(c *prepare.Config) {
		c.SlurmOptions = config.SlurmOptions{
			SlurmJobs: 40, SlurmMaxRunning: 30, SlurmPartition: "cpu", SlurmAccount: "lab", SlurmQOS: "low", SlurmTime: "12:00:00",
			SlurmCPUs: 32, SlurmMem: "16G", SlurmConstraint: "avx2&ib", SlurmJobName: `my "hetjob"`,
			SlurmOption: []string{"--exclusive", "-G 0", "export=NONE", "--comment=two\n#SBATCH --hold"},
			SlurmSetup:  []string{"module load apptainer"},
		}
		c.WorkerPrefix, c.Header, c.UserAgent = "apptainer exec $HOME/image.sif", []string{"Cookie: secret"}, "it's me"
	})
	f.write("scontrol.out", "MaxArraySize = 25\n")
	j.Folder, j.Env = fakeDataset+"/_job", []string{launcher.HeaderVariable + "=Cookie: secret"}
	workers, err := f.DryRun(t.Context(), j)
	if err != nil {
		t.Fatal(err)
	}
	golden, _ := filepath.Abs("testdata/slurm.golden")
	t.Chdir("/")
	p, err := NewChain(j, []string{"launch", "--coordinator"})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(showScript(j, p.script, p.script.Command())+"\n"+workers, "version="+version.String(), "version=VERSION")
	if *updateScripts {
		_ = os.WriteFile(golden, []byte(got), 0o666)
	}
	if want, err := os.ReadFile(golden); err != nil || got != string(want) {
		t.Errorf("the scripts differ from %s (%v), which -update_scripts rewrites:\n%s", golden, err, got)
	}
	if calls := f.calls("sbatch"); len(calls) > 0 {
		t.Errorf("a dry run called sbatch %q", calls)
	}
}

func TestSlurmArraySize(t *testing.T) {
	for _, c := range []struct{ jobs, subjob, shards, want int }{
		{3, 10, 1000, 3}, {0, 10, 101, 11}, {0, 10, 100, 10}, {0, 1000, 5, 1}, {0, 10, 0, defaultTasks}, {0, 0, 2, 2}, {0, 0, 600_000, defaultTasks},
	} {
		var site site
		site.config.SlurmJobs, site.config.SubjobSize = c.jobs, c.subjob
		if got := site.tasks(launcher.Job{Shards: c.shards}); got != c.want {
			t.Errorf("%+v gives %d tasks", c, got)
		}
	}
}

func TestSlurmIsAskedRarely(t *testing.T) {
	f, j := newFakeSlurm(t, func(*prepare.Config) {})
	start := time.Now()
	f.open(j, "1|0|RUNNING|0|0|N/A|n1|None|c|SCRIPT|\n2|0|RUNNING|0|0|N/A|n1|None|c|SCRIPT|\n3|N/A|RUNNING|0|0|N/A|n1|None|c|/another|\n")
	for range 1000 {
		if workers, err := f.Poll(t.Context()); err != nil || len(workers) != 2 {
			t.Fatalf("got %v, %v; want our two tasks", workers, err)
		}
	}
	if calls, most := len(f.calls("squeue")), 1+int(time.Since(start)/shortestPoll); calls > most {
		t.Errorf("squeue ran %d times, want at most %d", calls, most)
	}
	if calm, busy := pollPause(time.Hour, time.Hour), pollPause(0, time.Hour); calm != longestPoll || busy != longestPoll {
		t.Errorf("after an hour the pause is %v, or %v just after a change", calm, busy)
	}
}

func TestSlurmEndings(t *testing.T) {
	f, j := newFakeSlurm(t, func(*prepare.Config) {})
	var queue string
	for _, task := range "0123" {
		queue += "1|" + string(task) + "|RUNNING|0|0|N/A|n1|None|c|SCRIPT|\n"
	}
	f.open(j, queue)
	f.write("logs/slurm-1_0.log", "its last words\n")
	queue = "1|0|OUT_OF_MEMORY|253|0|N/A|n1|OutOfMemory|c|SCRIPT|\n1|1|SUSPENDED|0|0|N/A|n1|None|c|SCRIPT|\n1|2|PENDING|0|1|N/A|n1|JobHeldAdmin|c|SCRIPT|\n"
	got := f.later(queue)
	if len(got) != 4 || got[0].State != launcher.Ended || !strings.Contains(got[0].Tail, "last words\nSlurm says that it ran out of memory") ||
		got[1].State != launcher.Pending || got[2].State != launcher.Pending || got[3].State != launcher.Ended || got[3].ExitCode != -1 {
		t.Fatalf("got %+v", got)
	}
	f.later(queue)
	if got := f.later(queue); len(got) != 2 || strings.Count(strings.Join(f.notices, ""), "scontrol release") != 1 {
		t.Fatalf("want a held task explained once and kept, got %+v and %q", got, f.notices)
	}
}

func TestSlurmReplacesATaskThatANodeCouldNotStart(t *testing.T) {
	f, j := newFakeSlurm(t, func(*prepare.Config) {})
	const queue = "1|0|PENDING|0|1|N/A|n1|launch failed requeued held|c|SCRIPT|\n"
	f.open(j, queue)
	f.write("scancel", "#!/bin/sh\necho \"$*\" >\"$0.calls\"; : >\"${0%/*}/squeue.out\"\n")
	if got := f.later(queue); len(got) != 1 || got[0].State != launcher.Ended || !slices.Equal(f.calls("scancel"), []string{"--quiet 1_0\n"}) {
		t.Fatalf("got %+v after scancel %q", got, f.calls("scancel"))
	}
}

func FuzzAnOptionStaysOneDirective(f *testing.F) {
	f.Add("--comment=a\n#SBATCH --hold")
	f.Add(`-J "x\`)
	f.Fuzz(func(t *testing.T, text string) {
		name, value, err := launcher.SplitOption("flag", text)
		script := batchScript{Options: optionList{{name, value}}}.Text()
		if err == nil && strings.Count(script, "\n") != strings.Count(batchScript{}.Text(), "\n")+1 {
			t.Fatalf("%q gives:\n%s", text, script)
		}
	})
}

func TestCoordinatorAsksForMemoryAsTheUserDid(t *testing.T) {
	for options, want := range map[string]string{
		"":                                   "--cpus-per-task=1",
		"mem=64G":                            "--cpus-per-task=1 --mem=2G",
		"mem=0":                              "--cpus-per-task=1 --mem=2G",
		"mem=1500":                           "--mem=1500 --cpus-per-task=1",
		"mem-per-cpu=4G cpus-per-task=32":    "--mem-per-cpu=4G --cpus-per-task=1",
		"mem-per-cpu=300mb cpus-per-task=32": "--mem-per-cpu=300mb --cpus-per-task=4",
		"mem-per-cpu=100 cpus-per-task=2":    "--mem-per-cpu=100 --cpus-per-task=2",
		"mem-per-gpu=8G":                     "--mem-per-gpu=8G --cpus-per-task=1",
	} {
		_, j := newFakeSlurm(t, func(c *prepare.Config) { c.SlurmOption = strings.Fields(options) })
		chain, err := NewChain(j, nil)
		sizes := slices.DeleteFunc(chain.script.Options.Args(), func(arg string) bool {
			return !strings.HasPrefix(arg, "--mem") && !strings.HasPrefix(arg, "--cpus")
		})
		if got := strings.Join(sizes, " "); err != nil || got != want {
			t.Errorf("%q gives %q, %v; want %q", options, got, err, want)
		}
	}
}

func TestInvalidAccountIsWaitedOut(t *testing.T) {
	f, j := newFakeSlurm(t, func(*prepare.Config) {})
	const queue = "1|0|PENDING|0|0|N/A|n/a|InvalidAccount|c|SCRIPT|\n"
	f.open(j, queue)
	f.later(queue)
	if got := f.later(queue); len(got) != 1 || got[0].State != launcher.Pending || strings.Count(strings.Join(f.notices, ""), "23.11") != 1 {
		t.Fatalf("got %+v and %q", got, f.notices)
	}
}

func TestJobsAreFollowedOnTheirCluster(t *testing.T) {
	// The other cluster has a job of the same id.
	const queue = "7|0|COMPLETED|0|0|N/A|n1|None|east|/another|\n7|0|RUNNING|0|0|N/A|n1|None|west|SCRIPT|\n"
	for name, c := range map[string]struct {
		variable, option string
		attached         bool
	}{
		"from the environment": {variable: "west"},
		"one of several":       {variable: "elsewhere", option: "-M east,west"},
		"attached among all":   {option: "--cluster=all", attached: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("SBATCH_CLUSTERS", c.variable)
			f, j := newFakeSlurm(t, func(config *prepare.Config) {
				if c.option != "" {
					config.SlurmOption = []string{c.option}
				}
			})
			f.write("sbatch.out", "7;west\n")
			if c.attached {
				f.open(j, queue)
			} else {
				f.open(j, "")
				if n, err := f.Start(t.Context(), 1); n != 1 || err != nil {
					t.Fatal(n, err)
				}
			}
			// Like the real one, this squeue shows another cluster's jobs only if asked.
			f.write("squeue", "#!/bin/sh\n[ \"$1\" != --clusters=west ] || sed -n '/|west|/p' \"$0.out\"\n")
			if got := f.later(queue); len(got) != 1 || got[0].State != launcher.Running {
				t.Fatalf("got %+v", got)
			}
			f.write("scancel", "#!/bin/sh\necho \"$*\" >\"$0.calls\"; : >\"${0%/*}/squeue.out\"\n")
			if err := f.Cancel(t.Context()); err != nil || !slices.Equal(f.calls("scancel"), []string{"--clusters=west --quiet 7\n"}) {
				t.Fatalf("scancel %q, %v", f.calls("scancel"), err)
			}
		})
	}
}

func TestOnlyShellIsPastedIntoAScript(t *testing.T) {
	dir := t.TempDir()
	for name, c := range map[string]struct {
		content string
		mode    os.FileMode
		want    string
	}{
		"plain":      {"\ufeffmodule load a\r\n", 0o644, "module load a\n"},
		"utf16":      {"\xff\xfea\x00=\x001\x00", 0o644, "a=1"},
		"bash":       {"#!/usr/bin/env bash\na=1", 0o755, "#!/usr/bin/env bash\na=1"},
		"a binary":   {"\x7fELF\x02\x01\x00", 0o755, "'" + dir + "/a binary'"},
		"python":     {"#!/usr/bin/python3\nprint(1)", 0o755, dir + "/python"},
		"tcsh":       {"#!/bin/tcsh\nsetenv a 1", 0o755, dir + "/tcsh"},
		"an archive": {"PK\x03\x04\x00", 0o644, ""},
		"huge":       {strings.Repeat("a=1\n", 1<<20), 0o644, ""},
	} {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(c.content), c.mode); err != nil {
			t.Fatal(err)
		}
		if got, err := setupLines(path); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s gives %.80q, %v", name, got, err)
		}
	}
}
