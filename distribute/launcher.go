package distribute

import (
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/local"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/ray"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/slurm"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/spark"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/ssh"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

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

// clusters makes the launcher of each --distributor but the local one.
var clusters = []struct {
	name string
	make func(prepare.Config) (launcher.Cluster, error)
}{
	{"slurm", slurm.New},
	{"ssh", ssh.New},
	{"pyspark", spark.New},
	{"ray", ray.New},
}

// chooseLauncher returns the launcher to use, and whether its workers each have
// a machine or an allocation to themselves. It checks the launcher's options,
// and starts nothing.
func chooseLauncher(config prepare.Config, opts Options) (_ Launcher, isCluster bool, _ error) {
	isLocal := config.Distributor == "local" || config.Distributor == "multiprocessing"
	switch {
	case opts.Launcher != nil:
		return opts.Launcher, true, nil
	case isLocal && opts.Binary == "":
		return &local.InProcess{}, false, nil
	case isLocal:
		return &local.Processes{}, false, nil
	case opts.Binary == "":
		return nil, false, fmt.Errorf("the %s distributor needs Options.Binary, the path of the img2dataset-go program", config.Distributor)
	}
	names := "local"
	for _, cluster := range clusters {
		names += ", " + cluster.name
		if cluster.name != config.Distributor {
			continue
		}
		l, err := cluster.make(config)
		if err != nil {
			return nil, false, err
		}
		if program, wayOut := l.Needs(); !opts.actor().canStart(program) {
			return nil, false, fmt.Errorf("--distributor %s needs %s, which was not found; %s", cluster.name, program, wayOut)
		}
		return l, true, nil
	}
	return nil, false, fmt.Errorf("--distributor cannot be %q; choose from %s", config.Distributor, names)
}
