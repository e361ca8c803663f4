// Package slurm runs workers as tasks of job arrays, and a supervisor as a chain
// of jobs. It speaks to sbatch, squeue, scancel and scontrol, and needs no
// accounting database.
package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// callTimeout is well above the 10 s in which a client gives up on a controller.
const callTimeout = 45 * time.Second

// A client runs Slurm's commands, for the jobs of one script.
type client struct {
	script batchScript
	env    []string
	// clusters is the --clusters of every command, if any. Of several, the first
	// job picks one for good, since ids are unique only within a cluster.
	clusters string
}

// newClient returns a client for jobs that inherit this process's environment
// and the NAME=value pairs of env.
func newClient(script batchScript, env []string) *client {
	clusters, _ := script.Options.Value("clusters")
	return &client{script, slices.Concat(withoutStale(os.Environ(), script.Options), env), clusters}
}

// command is a command line that goes to the client's clusters.
func (c *client) command(name string, args ...string) []string {
	if c.clusters == "" {
		return append([]string{name}, args...)
	}
	return append([]string{name, "--clusters=" + c.clusters}, args...)
}

// withoutStale drops the variables that would change what a command does: those
// of the job that we run in, filters, and defaults that outrank #SBATCH lines.
func withoutStale(environ []string, options optionList) []string {
	inJob := slices.ContainsFunc(environ, func(v string) bool { return strings.HasPrefix(v, "SLURM_JOB_ID=") })
	outranking := []string{"SBATCH_WAIT", "SBATCH_ARRAY_INX"}
	for _, o := range options {
		outranking = append(outranking, o.variables()...)
	}
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		switch family, _, _ := strings.Cut(name, "_"); family {
		case "SQUEUE", "SCANCEL":
			return true
		case "SLURM":
			return inJob && !slices.Contains([]string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"}, name)
		}
		return slices.Contains(outranking, name)
	})
}

// A commandError is a command that failed, with what it said.
type commandError struct {
	Command, Message string
}

func (e *commandError) Error() string { return e.Command + " failed: " + e.Message }

func says(err error, phrases ...string) bool {
	failure, ok := errors.AsType[*commandError](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(failure.Message, phrase) })
}

// isFull reports whether a submission met a limit on the number of jobs, so
// that fewer tasks, or the same later, may pass.
func isFull(err error) bool {
	return says(err, "SubmitJob", retrying, "Resource temporarily unavailable")
}

// isTooWide reports whether an array had more tasks than the site allows.
func isTooWide(err error) bool { return says(err, "Invalid job array specification") }

// isUnanswered reports whether the controller gave no answer. A submission may
// have gone through all the same.
func isUnanswered(err error) bool {
	return says(err, noAnswer, "Unable to contact", "timed out", "Zero Bytes", "Communication connection failure", "in standby mode")
}

const (
	noAnswer = "no answer in time"
	// sbatch says this at MaxJobCount, and would go on for two minutes.
	retrying = "sleeping and retrying"
)

// A stderrWatcher is a command's standard error. It ends one that starts to wait.
type stderrWatcher struct {
	text []byte
	stop context.CancelFunc
}

func (c *stderrWatcher) Write(data []byte) (int, error) {
	c.text = append(c.text, data...)
	if bytes.Contains(c.text, []byte(retrying)) {
		c.stop()
	}
	return len(data), nil
}

func (c *client) run(ctx context.Context, command string, args ...string) (string, error) {
	limited, stop := context.WithTimeout(ctx, callTimeout)
	defer stop()
	cmd := exec.CommandContext(limited, command, c.command(command, args...)[1:]...)
	stderr := &stderrWatcher{stop: stop}
	cmd.Env, cmd.Stderr, cmd.WaitDelay = c.env, stderr, time.Second
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(limited.Err(), context.DeadlineExceeded), errors.Is(err, exec.ErrWaitDelay):
		return "", &commandError{command, noAnswer}
	case len(stderr.text) == 0:
		return "", &commandError{command, err.Error()}
	}
	plain := strings.NewReplacer(command+": error: ", "", command+": ", "", "\n", "; ")
	return "", &commandError{command, plain.Replace(strings.TrimSpace(string(stderr.text)))}
}

// Submit submits the saved script, with options that outrank its own, and returns
// the job's id.
func (c *client) Submit(ctx context.Context, more ...option) (string, error) {
	command := c.script.Command(more...)
	out, err := c.run(ctx, command[0], command[1:]...)
	if err != nil {
		return "", err
	}
	// The form is id or id;cluster, and a site's wrapper may print more around it.
	found := regexp.MustCompile(`(?m)^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S*).*)?$`).FindAllStringSubmatch(out, -1)
	if found == nil {
		return "", fmt.Errorf("sbatch gave no job id, but %q", out)
	}
	last := found[len(found)-1]
	c.clusters = cmp.Or(last[2], c.clusters)
	return last[1], nil
}

// Try refuses options with which a job can never run. It submits nothing.
func (c *client) Try(ctx context.Context, options optionList) error {
	_, err := c.run(ctx, "sbatch", append(options.Without("clusters").Args(), "--test-only", "--wrap=true")...)
	if isFull(err) || says(err, "inactive or drain", "down, drained or reserved", "nodes are busy") {
		return nil
	}
	return err
}

// Cancel cancels jobs, whole arrays or tasks. One that has ended is no error.
func (c *client) Cancel(ctx context.Context, ids ...string) error {
	_, err := c.run(ctx, "scancel", append([]string{"--quiet"}, ids...)...)
	return err
}

// Requeue puts a running job back in the queue.
func (c *client) Requeue(ctx context.Context, id string) error {
	_, err := c.run(ctx, "scontrol", "requeue", id)
	return err
}

// siteLimits are those of a site that shape a launch.
type siteLimits struct {
	// Array is the most tasks in one array, or 0 where arrays are turned off.
	Array int
	// Memory is how long squeue shows a task that has ended.
	Memory time.Duration
}

// Limits gives Slurm's defaults for what the site does not tell.
func (c *client) Limits(ctx context.Context) siteLimits {
	config, _ := c.run(ctx, "scontrol", "show", "config") // Submit shows a wrong guess
	return parseLimits(config)
}

func parseLimits(config string) siteLimits {
	number := func(key string, otherwise int) int {
		if match := regexp.MustCompile(`\b` + key + ` *= *(\d{1,9})\b`).FindStringSubmatch(config); match != nil {
			otherwise, _ = strconv.Atoi(match[1]) // nine digits fit
		}
		return otherwise
	}
	array := number("MaxArraySize", 1001)
	seconds := cmp.Or(number("MinJobAge", 0), 300) // 0 is for ever
	return siteLimits{min(array, number("max_array_tasks", array)), time.Duration(seconds) * time.Second}
}
