package distribute

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/internal/job"
)

// local runs workers as processes on this machine, so that a crash in a codec
// costs a restart and not the run.
type local struct {
	job      Job
	children children
	inside   inProcess // for where the program cannot start itself, as under an emulator
}

func (l *local) Open(ctx context.Context, j Job) error {
	l.job = j
	return l.inside.Open(ctx, j)
}

func (l *local) Size() int { return l.job.Config.LocalWorkers }

func (l *local) Start(ctx context.Context, n int) (int, error) {
	for started := range n {
		name := "local-" + job.NewID()
		cmd := exec.Command(l.job.Binary, append(l.job.Command(name, l.Size()), "--watch_stdin")...)
		cmd.Env = append(os.Environ(), l.job.Env...)
		c, err := startChild(name, l.job.Folder, cmd)
		if errors.Is(err, syscall.ENOEXEC) {
			more, err := l.inside.Start(ctx, n-started)
			return started + more, err
		} else if err != nil {
			return started, fmt.Errorf("starting a worker: %w", err)
		}
		l.children = append(l.children, c)
	}
	return n, nil
}

func (l *local) Poll(ctx context.Context) ([]Worker, error) {
	inside, err := l.inside.Poll(ctx)
	return append(l.children.poll(), inside...), err
}

func (l *local) Cancel(ctx context.Context, names ...string) error {
	l.children.stop(names)
	return l.inside.Cancel(ctx, names...)
}

func (l *local) DryRun(_ context.Context, j Job) (string, error) {
	var lines strings.Builder
	for i := range j.Config.LocalWorkers {
		args := j.Command(fmt.Sprintf("local-%d", i), j.Config.LocalWorkers)
		fmt.Fprintln(&lines, shellLine(append([]string{j.Binary}, args...)...))
	}
	return lines.String(), nil
}
