// Package launcher is what the supervisor and the launchers agree on.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// SaveTime is how long a worker may take to save its rows once told to stop.
const SaveTime = 5 * time.Second

// ErrHandOver is a cause to cancel a context with. It ends a supervisor and
// leaves its workers running, for a successor to adopt.
var ErrHandOver = errors.New("handing over to another supervisor")

// A Launcher starts, polls and cancels workers, and does nothing else: workers
// claim their own shards, and the supervisor goes by stats files. Its methods
// are called from one goroutine.
type Launcher interface {
	// Open comes first. It checks what it can before any worker starts, and may
	// adopt workers of the same job that still run, which Poll then reports.
	Open(ctx context.Context, job Job) error
	// Size is how many workers should run at once. It may change as machines
	// come and go; at 0 the launch fails.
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

// IsNamed reports whether a Cancel with these names is for a worker.
func IsNamed(worker string, names []string) bool {
	return len(names) == 0 || slices.Contains(names, worker)
}

// A DryRunner is a Launcher that can show its scripts or commands, without
// being opened and without starting or writing anything.
type DryRunner interface {
	DryRun(ctx context.Context, job Job) (string, error)
}

// A Cluster is a Launcher that reaches other machines through a program on this one.
type Cluster interface {
	Launcher
	// Needs names that program, and tells what to do if it is not found.
	Needs() (program, wayOut string)
}

// An Elastic is a Launcher whose job sizes itself, between Fewest workers and Size.
type Elastic interface {
	Fewest() int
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

// TailBytes is how much of a log's end is worth keeping for LastLines.
const TailBytes = 4 << 10

// ReadEnd returns the last bytes of a log, which may be another machine's.
func ReadEnd(path string, most int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()                  //nolint:errcheck // only read
	_, _ = file.Seek(-most, io.SeekEnd) // a short log is read from its start
	end, err := io.ReadAll(io.LimitReader(file, most))
	return string(end), err
}

// LastLines returns the few lines of a log that explain an ending.
func LastLines(text string) string {
	const most = 8
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-most, 0):], "\n")
}

// Ending completes a sentence about a process that has ended, with its log and last lines.
func Ending(w Worker) string {
	text := fmt.Sprintf("ended with exit code %d", w.ExitCode)
	if w.ExitCode < 0 {
		text = "was killed or lost"
	}
	if w.Log != "" {
		text += "; its log is " + w.Log
	}
	if w.Tail != "" {
		text += strings.ReplaceAll("\n"+w.Tail, "\n", "\n  | ")
	}
	return text
}
