package distribute

import "github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"

// A Launcher starts, polls and cancels workers, and does nothing else: workers
// claim their own shards, and the supervisor goes by stats files. It has the
// methods Open, Size, Start, Poll and Cancel, which are called from one goroutine.
// It is opened for each pass, and a command may run several, one after the other.
type Launcher = launcher.Launcher

// A DryRunner is a Launcher that can show its scripts or commands, without
// being opened and without starting or writing anything.
type DryRunner = launcher.DryRunner

// A Job is what a launcher needs to start workers.
type Job = launcher.Job

// A Worker is what a launcher knows of one worker.
type Worker = launcher.Worker

// State is where a worker is in its life.
type State = launcher.State

// The states of a worker. One that is requeued goes back to Pending.
const (
	Pending = launcher.Pending
	Running = launcher.Running
	Ended   = launcher.Ended
)

// HeaderVariable is the environment variable that carries the --header values,
// one a line, so that they show in no command line.
const HeaderVariable = launcher.HeaderVariable
