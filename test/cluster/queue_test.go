package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// slurm is the flags of a job that is named after its test.
func (w *world) slurm(flags ...string) []string {
	return append([]string{"--distributor", "slurm", "--slurm_job_name", w.jobName()}, flags...)
}

func (w *world) jobName() string { return filepath.Base(w.T.Name()) }

// queue returns the fields of a format for each task of this world, by default
// the live ones. All of them were submitted from its folder.
func (w *world) queue(format string, flags ...string) []string {
	w.T.Helper()
	var tasks []string
	for line := range strings.Lines(w.sh(`unset SQUEUE_NAMES; squeue --noheader --array --sort=i "$@"`, append(flags, "--format=%Z|"+format)...)) {
		if fields, ours := strings.CutPrefix(line, w.Dir+"|"); ours {
			tasks = append(tasks, strings.TrimSpace(fields))
		}
	}
	return tasks
}

// submitted returns the ids of all workers so far.
func (w *world) submitted() []string { return w.queue("%i", "--states=all", "--name="+w.jobName()) }

func (w *world) expectSubmitted(n int) {
	w.T.Helper()
	if ids := w.submitted(); len(ids) != n {
		w.T.Fatalf("want %d tasks in all, got %v", n, ids)
	}
}

func (w *world) awaitEmptyQueue() {
	w.T.Helper()
	w.awaitSlowly("the queue is empty", func() bool { return len(w.queue("%i")) == 0 })
}

// awaitTask returns the id of a task that holds a shard.
func (w *world) awaitTask(dataset string) string {
	w.T.Helper()
	return strings.TrimPrefix(w.awaitHolder(dataset, "slurm-"), "slurm-")
}

// wrap puts lines of shell before a command.
func (w *world) wrap(command, lines string) {
	w.T.Helper()
	path := w.Write("bin/"+command, fmt.Sprintf("#!/bin/sh\ncd '%s'\n%s\nexec %s \"$@\"\n", w.Dir, lines, testenv.Program(w.T, command)))
	w.Must(os.Chmod(path, 0o755))
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+w.sh(`echo "$PATH"`))
}
