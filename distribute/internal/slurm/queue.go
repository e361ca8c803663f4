package slurm

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// A Task is a job, or one task of an array, as squeue shows it.
type Task struct {
	// JobID is the id of the job or the whole array, and ID that of this task.
	JobID, ID     string
	State, Reason string
	Cluster, Node string
	// ExitCode is that of a script which ended by itself, and otherwise -1.
	ExitCode  int
	Restarts  int
	Preempted bool

	command string
}

// Phase sums up Slurm's many states. A task that is completing counts as running, as
// it may yet be requeued, and one that is requeued or suspended is pending again.
func (t Task) Phase() launcher.State {
	switch t.State {
	case "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "REVOKED":
		return launcher.Ended
	case "RUNNING", "COMPLETING", "SIGNALING", "STAGE_OUT", "RESIZING":
		return launcher.Running
	}
	return launcher.Pending
}

func (t Task) isLive() bool { return t.Phase() != launcher.Ended }

// Runs reports whether the task was submitted from a script of that name.
func (t Task) Runs(script batchScript) bool {
	return strings.Contains(t.command, filepath.Base(script.Path))
}

// Only the last field is free text.
const queueFormat = "ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,RestartCnt:|,PreemptTime:|,BatchHost:|,Reason:|,Cluster:|,Command:|"

// Queue lists this user's tasks, on the cluster that has those of the client's script.
// Slurm remembers those that have ended, with their exit codes, for siteLimits.Memory.
func (c *client) Queue(ctx context.Context) ([]Task, error) {
	out, err := c.run(ctx, "squeue", "--noheader", "--array", "--all", "--states=all",
		"--user="+strconv.Itoa(os.Getuid()), "--Format="+queueFormat)
	queue := parseQueue(out)
	if several := strings.Contains(c.clusters, ",") || strings.EqualFold(c.clusters, "all"); !several {
		return queue, err
	}
	queue = slices.DeleteFunc(queue, func(t Task) bool { return !t.Runs(c.script) })
	i := slices.IndexFunc(queue, Task.isLive)
	if i < 0 {
		return queue, err
	}
	c.clusters = queue[i].Cluster
	return slices.DeleteFunc(queue, func(t Task) bool { return t.Cluster != c.clusters }), err
}

func parseQueue(out string) []Task {
	record := regexp.MustCompile(`^(\d+)\|([^|]*)\|([A-Z_]+)\|([^|]*)\|(\d*)\|([^|]*)\|([^|]*)\|([^|]*)\|([^|]*)\|`)
	var tasks []Task
	for line := range strings.Lines(out) {
		f := record.FindStringSubmatch(line)
		if f == nil {
			if len(tasks) > 0 { // a path with a newline in it
				tasks[len(tasks)-1].command += line
			}
			continue
		}
		t := Task{JobID: f[1], ID: f[1], State: f[3], ExitCode: -1, Node: f[7], Reason: f[8], Cluster: f[9], command: line[len(f[0]):]}
		if _, err := strconv.ParseUint(f[2], 10, 32); err == nil {
			t.ID += "_" + f[2]
		}
		if t.State == "COMPLETED" || t.State == "FAILED" {
			t.ExitCode = exitCode(f[4])
		}
		t.Restarts, _ = strconv.Atoi(f[5]) // none if it is not told
		t.Preempted = t.State == "PREEMPTED" || strings.ContainsAny(f[6], "123456789")
		tasks = append(tasks, t)
	}
	return tasks
}

// exitCode reads a wait status, or code:signal as scontrol writes it.
func exitCode(field string) int {
	first, signal, split := strings.Cut(field, ":")
	n, err := strconv.ParseUint(first, 10, 16)
	switch {
	case err == nil && split && signal == "0" && n <= 255:
		return int(n)
	case err == nil && !split && n&0xff == 0:
		return int(n >> 8)
	}
	return -1
}

// queueWithRetries tries a few times, for callers that cannot go on without an answer.
func (c *client) queueWithRetries(ctx context.Context) ([]Task, error) {
	const tries = 3
	pause := backoff.Backoff{First: 2 * time.Second, Most: 4 * time.Second}
	for try := 1; ; try++ {
		queue, err := c.Queue(ctx)
		if err == nil || try == tries {
			return queue, err
		}
		if err := pause.Sleep(ctx); err != nil {
			return nil, err
		}
	}
}
