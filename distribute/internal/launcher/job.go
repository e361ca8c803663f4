package launcher

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/system/version"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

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
	add("pass", w.Pass)
	if w.Cluster {
		add("cluster", "true")
	}
	add("workers", strconv.Itoa(workers))
	add("launch", w.Launch)
	add("expect_version", version.String())
	add("name", name)
	return args
}

// WithWork returns j with what its workers are to do: their options, and the
// config that they find saved. The functions here are not methods of Job, which
// is public.
func WithWork(j Job, opts worker.Options, saved prepare.Config) Job {
	j.worker, j.saved = opts, saved
	return j
}

// Locations returns where the workers find the plan, if any, and the dataset.
func Locations(j Job) (plan, dataset string) { return j.worker.Plan, j.worker.Dataset }

// Saved returns the config that the workers find saved.
func Saved(j Job) prepare.Config { return j.saved }

// LogFolder holds the logs of the job's workers.
func LogFolder(j Job) string { return filepath.Join(j.Folder, "logs") }

// LogPath is the log of the process of that name.
func LogPath(j Job, name string) string { return filepath.Join(LogFolder(j), name+".log") }

// Prefixed puts --worker_prefix, which is shell, before a command.
func Prefixed(j Job, command string) string {
	return strings.TrimSpace(strings.TrimSpace(j.Config.WorkerPrefix) + " " + command)
}
