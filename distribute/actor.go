package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// An actor does all that a command does beyond reading and checking. So a dry run is
// the same command with another actor.
type actor interface {
	// run takes a pass through its launcher.
	run(ctx context.Context, w *work) (worker.Progress, error)
	// change takes a step that changes the dataset outside any pass.
	change(ctx context.Context, step func(context.Context) error) error
	// announce tells the user what is being done.
	announce(format string, args ...any)
	// canStart reports whether a program is there to be started.
	canStart(program string) bool
}

func (o Options) actor() actor {
	if o.DryRun != nil {
		return dryRun{o.DryRun}
	}
	return realRun{o}
}

type realRun struct{ opts Options }

func (realRun) run(ctx context.Context, w *work) (worker.Progress, error) { return w.execute(ctx) }

func (realRun) change(ctx context.Context, step func(context.Context) error) error { return step(ctx) }

func (r realRun) announce(format string, args ...any) { r.opts.notify(format, args...) }

func (realRun) canStart(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// A dryRun writes out the commands of a pass, and does nothing else.
type dryRun struct{ out io.Writer }

func (dryRun) change(context.Context, func(context.Context) error) error { return nil }

func (dryRun) announce(string, ...any) {}

func (dryRun) canStart(string) bool { return true }

func (d dryRun) run(ctx context.Context, w *work) (worker.Progress, error) {
	err := d.showCommands(ctx, w)
	if err == nil && w.list != nil && !w.opts.skipsCount {
		err = d.showCounts(ctx, w)
	}
	return worker.Progress{}, err
}

// showCommands refuses a wrong resume, as the real run would.
func (d dryRun) showCommands(ctx context.Context, w *work) error {
	if w.part != nil && !w.overwrites {
		if _, err := w.job.Check(ctx, *w.part); err != nil {
			return err
		}
	}
	l, cluster, err := chooseLauncher(w.config, w.opts)
	hasNoWork := w.part == nil && w.shards.Empty()
	if err != nil || hasNoWork {
		return err
	}
	runner, ok := l.(DryRunner)
	if !ok {
		return errors.New("this launcher has no commands to show")
	}
	text, err := runner.DryRun(ctx, w.launchJob(cluster))
	if err == nil {
		_, err = io.WriteString(d.out, text)
	}
	return err
}

// showCounts writes comments, so that the script stays one.
func (d dryRun) showCounts(ctx context.Context, w *work) error {
	counts, err := prepare.CountRows(ctx, w.list, w.opts.tell)
	if err != nil || counts == nil {
		return err
	}
	text := "# The rows that each step keeps:\n"
	for _, count := range counts {
		text += fmt.Sprintf("# %14s  %s\n", humanize.Comma(count.Rows), cmp.Or(count.Step, "to choose from"))
	}
	_, err = io.WriteString(d.out, text)
	return err
}
