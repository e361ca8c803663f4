package distribute

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/option"
	"github.com/img2dataset-go/img2dataset-go/internal/version"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A Launcher starts, polls and cancels workers, and does nothing else: workers
// claim their own shards, and the supervisor judges by stats files. Its methods
// are called from one goroutine.
type Launcher interface {
	// Open comes first. It checks what it can before any worker starts, and may
	// adopt workers of the same job that still run, which Poll then reports.
	Open(ctx context.Context, job Job) error
	// Size is how many workers should run at once. It may shrink as machines
	// are lost; at 0 the launch fails.
	Size() int
	// Start starts up to n workers and returns how many it did. If that is
	// fewer, it is called again for the rest, many times a second.
	Start(ctx context.Context, n int) (int, error)
	// Poll reports every worker so far; one that has ended need be reported only
	// once. It is called many times a second, so it may repeat a recent answer.
	// An error ends the launch.
	Poll(ctx context.Context) ([]Worker, error)
	// Cancel stops the named workers, or all if none is named, giving them 5 s
	// to save their rows. Cancel with no names comes last.
	Cancel(ctx context.Context, names ...string) error
}

// A DryRunner is a Launcher that can show its scripts or commands, without
// being opened and without starting or writing anything.
type DryRunner interface {
	DryRun(ctx context.Context, job Job) (string, error)
}

// State is where a worker is in its life.
type State int

// The states of a worker. One that is requeued goes back to Pending.
const (
	Pending State = iota
	Running
	Ended
)

// A Worker is what a launcher knows of one worker.
type Worker struct {
	// Name is the one given to Job.Command or Job.Options. No two share one.
	Name  string
	State State
	// ExitCode is that of an ended worker, or -1 if it was killed or lost.
	ExitCode int
	// Log is the path of its log, and Tail the last lines of it once it ended.
	Log, Tail string
}

// A Job is what a launcher needs to start workers.
type Job struct {
	// ID is the same whenever this work is launched on this dataset.
	ID     string
	Config prepare.Config
	// Binary is the path of the img2dataset-go program on this machine.
	Binary string
	// Env holds NAME=value pairs that workers need. They may be credentials, so
	// they must stay out of command lines, scripts and logs.
	Env []string
	// Folder is a local folder for scripts and logs. It may not exist yet.
	Folder string
	// Shards is the number of shards to do, or an estimate; 0 is unknown.
	Shards int
	// Notify tells the user something, in one line. It is never nil.
	Notify func(message string)

	saved  prepare.Config // what a worker finds in the plan
	worker worker.Options
}

// HeaderVariable is the environment variable that carries the --header values,
// one a line, so that they show in no command line.
const HeaderVariable = "IMG2DATASET_GO_HEADER"

// Options is what to call worker.Run with, for one of so many workers.
func (j Job) Options(name string, workers int) worker.Options {
	opts := j.worker
	opts.Name, opts.Workers = name, workers
	opts.Override = func(c *prepare.Config) error {
		*c = j.Config
		return nil
	}
	return opts
}

// Command is the arguments of Binary that run one of so many workers. If name
// is empty, append --name=NAME. With --watch_stdin appended, the worker stops
// when its standard input ends.
func (j Job) Command(name string, workers int) []string {
	w := j.worker
	args := []string{"worker"}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	add("input", w.Plan)
	add("output", w.Dataset)
	add("s3_endpoint", w.S3Endpoint)
	add("range", w.Range)
	args = append(args, option.Flags(&j.saved, &j.Config, func(o option.Option[prepare.Config]) bool { return !o.Worker })...)
	if w.Retry {
		add("retry", "true")
	}
	if w.Cluster {
		add("cluster", "true")
	}
	add("workers", strconv.Itoa(workers))
	add("launch", w.Launch)
	add("expect_version", version.String())
	add("name", name)
	return args
}

// shellLine writes a command as one line that a POSIX shell reads back as is.
func shellLine(args ...string) string {
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = shellWord(arg)
	}
	return strings.Join(args, " ")
}

func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	// IFS starts out as space, tab, newline: the only way in POSIX to spell a
	// newline without breaking the line.
	return "'" + strings.NewReplacer("'", `'\''`, "\n", `'"${IFS#??}"'`).Replace(word) + "'"
}
