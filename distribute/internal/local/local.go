// Package local runs workers on this machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/child"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/shell"
)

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
