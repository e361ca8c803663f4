// Package local runs workers on this machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/child"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// InProcess runs workers as goroutines, for a program that is not ours and so
// cannot start itself as a worker.
type InProcess struct {
	job     launcher.Job
	workers []started
}

// started is a worker that has yet to be reported as ended.
type started interface {
	State() launcher.Worker
	Stop() // and wait for it
}

type goroutine struct {
	name  string
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

func (g *goroutine) State() launcher.Worker {
	select {
	case <-g.ended:
	default:
		return launcher.Worker{Name: g.name, State: launcher.Running}
	}
	w := launcher.Worker{Name: g.name, State: launcher.Ended}
	if errors.Is(g.err, context.Canceled) {
		w.ExitCode = -1
	} else if g.err != nil {
		w.ExitCode, w.Tail = 1, g.err.Error()
	}
	return w
}

func (g *goroutine) Stop() {
	g.stop()
	<-g.ended
}

// Open only notes the job.
func (l *InProcess) Open(_ context.Context, j launcher.Job) error {
	l.job = j
	return nil
}

// Size is --local_workers.
func (l *InProcess) Size() int { return l.job.Config.LocalWorkers }

// Start runs each worker in a goroutine.
func (l *InProcess) Start(ctx context.Context, n int) (int, error) {
	for range n {
		ctx, stop := context.WithCancel(ctx)
		g := &goroutine{name: "local-" + job.NewID(), stop: stop, ended: make(chan struct{})}
		go func() {
			defer close(g.ended)
			defer stop()
			_, g.err = worker.Run(ctx, l.job.Options(g.name, l.Size()))
		}()
		l.workers = append(l.workers, g)
	}
	return n, nil
}

// Poll reports an ended worker once.
func (l *InProcess) Poll(context.Context) ([]launcher.Worker, error) {
	var workers []launcher.Worker
	l.workers = slices.DeleteFunc(l.workers, func(s started) bool {
		w := s.State()
		workers = append(workers, w)
		return w.State == launcher.Ended
	})
	return workers, nil
}

// Cancel stops the workers together, and waits for them.
func (l *InProcess) Cancel(_ context.Context, names ...string) error {
	var wg sync.WaitGroup
	for _, s := range l.workers {
		if launcher.IsNamed(s.State().Name, names) {
			wg.Go(s.Stop)
		}
	}
	wg.Wait()
	return nil
}

// Processes runs workers as processes on this machine, so that a crash in a codec
// costs a restart and not the run.
type Processes struct{ InProcess }

// Start runs the program again, or else goroutines where it cannot be run, as under an emulator.
func (l *Processes) Start(ctx context.Context, n int) (int, error) {
	for started := range n {
		name := "local-" + job.NewID()
		cmd := exec.Command(l.job.Binary, append(l.job.Command(name, l.Size()), "--watch_stdin")...)
		cmd.Env = append(os.Environ(), l.job.Env...)
		c, err := child.Start(l.job, name, cmd)
		if errors.Is(err, syscall.ENOEXEC) {
			more, err := l.InProcess.Start(ctx, n-started)
			return started + more, err
		} else if err != nil {
			return started, fmt.Errorf("starting a worker: %w", err)
		}
		l.workers = append(l.workers, c)
	}
	return n, nil
}

// DryRun prints one command a line.
func (l *Processes) DryRun(_ context.Context, j launcher.Job) (string, error) {
	var lines strings.Builder
	for i := range j.Config.LocalWorkers {
		args := j.Command(fmt.Sprintf("local-%d", i), j.Config.LocalWorkers)
		fmt.Fprintln(&lines, shell.Line(append([]string{j.Binary}, args...)...))
	}
	return lines.String(), nil
}
