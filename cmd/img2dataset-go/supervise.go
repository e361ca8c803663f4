package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/wandb"
	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A runner is a command's one call of the library.
type runner = func(context.Context, prepare.Config, distribute.Options) (worker.Progress, error)

// errElsewhere means that all is well, and that a coordinator job has the run and sums it up.
var errElsewhere = errors.New("a coordinator has the run")

// supervise runs a job under this program's screen. sumUp is called only after a run
// that was real, and that ended in this process.
func (c *call) supervise(ctx context.Context, config prepare.Config, run runner, sumUp func(worker.Progress, error)) error {
	opts := c.runOptions()
	c.warnIfSlow()
	c.warnOfBlockLists(ctx, config)
	if c.on("dry_run") {
		return c.dryRun(ctx, config, opts, run)
	}
	c.willResume(config)
	start := c.attend
	switch {
	case c.on("coordinator"):
		start = c.coordinate
	case c.on("detach"):
		start = c.detach
	}
	progress, err := start(ctx, config, opts, run)
	if errors.Is(err, errElsewhere) {
		return nil
	}
	if hasSummary(progress, err) {
		sumUp(progress, err)
	}
	return err
}

func (c *call) dryRun(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) (err error) {
	opts.DryRun = c.screen.out
	if c.on("detach") {
		_, err = c.detach(ctx, config, opts, run)
	} else {
		_, err = run(ctx, config, opts)
	}
	return err
}

// checkDetach refuses a command line that a job could not repeat.
func (c *call) checkDetach(config prepare.Config) error {
	switch stream := c.streamed(config); {
	case config.Distributor != "slurm":
		return usagef("--detach needs --distributor slurm; with %s, use tmux or nohup", config.Distributor)
	case stream != "":
		return usagef("--detach cannot pass %s on to a job; save it as a file that the nodes see", stream)
	case config.IncrementalMode == "overwrite" && c.has("config") && storage.Contains(config.OutputFolder, c.text("config")):
		return usagef("the overwrite would delete --config %s before the job reads it; copy it out of the dataset", c.text("config"))
	case secret.Has(c.text("config")):
		return usagef("--detach would write the secret in the URL of --config into a script; save it as a file that the nodes see")
	}
	return nil
}

// detach leaves a run to a coordinator job, unless nothing is left to launch.
func (c *call) detach(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) (worker.Progress, error) {
	if err := c.checkDetach(config); err != nil {
		return worker.Progress{}, err
	}
	job, progress, err := c.coordinator(config, run).Submit(ctx, opts)
	if job == nil {
		return progress, err
	}
	news := "Submitted coordinator job %s."
	if job.Attached {
		news = "Coordinator job %s is at this work already, so nothing was submitted or changed."
	}
	c.screen.result(fmt.Sprintf(news+"\n  follow: %s\n  cancel: %s", job.JobID, job.Follow, job.Cancel), job)
	return progress, errElsewhere
}

// coordinate is the run inside that job.
func (c *call) coordinate(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) (worker.Progress, error) {
	serving, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		if errors.Is(cause, signalError{syscall.SIGUSR1}) {
			cause = distribute.ErrHandOver
		}
		stop(cause)
	})()
	progress, err := c.coordinator(config, c.withWandb(config, run)).Serve(serving, opts)
	if errors.Is(err, distribute.ErrHandOver) {
		err = errElsewhere
	}
	return progress, err
}

// attend is a run in the foreground. It follows a coordinator that is at the
// same work, rather than become a second one.
func (c *call) attend(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) (worker.Progress, error) {
	runHere := c.withWandb(config, run)
	if c.streamed(config) != "" || config.Distributor != "slurm" {
		return runHere(ctx, config, opts)
	}
	var log io.Writer = c.screen.log
	if c.screen.quiet {
		log = io.Discard
	}
	if followed, err := c.coordinator(config, run).Follow(ctx, opts, log); err != nil {
		return worker.Progress{}, err
	} else if !followed {
		return runHere(ctx, config, opts)
	}
	c.screen.result("The coordinator has finished "+config.OutputFolder+".", map[string]string{"dataset": config.OutputFolder})
	return worker.Progress{}, errElsewhere
}

// streamed returns an input that can be read only once, and only here, or else "".
func (c *call) streamed(config prepare.Config) string {
	inputs := []string{c.text("config")}
	switch c.command.name {
	case "download":
		inputs = append(inputs, config.URLList...)
	case "resume":
		inputs = append(inputs, *c.given["url_list"]...)
	case "remove":
		what, _ := c.removal() // it has passed
		for _, given := range what.Files() {
			path, _ := sidefile.Split(given.File)
			inputs = append(inputs, path)
		}
	}
	for _, input := range inputs {
		if input == "-" || input == "/dev/stdin" {
			return "standard input"
		}
		if storage.IsStream(input) {
			return "the pipe " + input
		}
	}
	return ""
}

// coordinator repeats this command line. Headers and secret URLs travel in the environment,
// and an overwrite is done before the job is submitted.
func (c *call) coordinator(config prepare.Config, run runner) distribute.Coordinator {
	args := append(c.commandWord(), "--coordinator")
	hidden := hiddenFlags(config)
	for _, f := range c.command.flags {
		switch {
		case slices.Contains([]string{"coordinator", "detach", "dry_run", "header", "secret_url"}, f.name):
		case c.has(f.name) && hidden[f.name] != "":
			args = append(args, hidden[f.name])
		case f.name == "incremental_mode" && config.IncrementalMode == "overwrite":
			args = append(args, "--incremental_mode=incremental")
		default:
			for _, value := range *c.given[f.name] {
				args = append(args, "--"+f.name+"="+value)
			}
		}
	}
	if len(c.operands) > 0 {
		args = slices.Concat(args, []string{"--"}, c.operands)
	}
	return distribute.Coordinator{Config: config, Args: args, Run: func(ctx context.Context, opts distribute.Options) (worker.Progress, error) {
		return run(ctx, config, opts)
	}}
}

// hiddenFlags writes, without the secrets, the options whose URLs have any. It maps them by name.
func hiddenFlags(config prepare.Config) map[string]string {
	flags := map[string]string{}
	for _, flag := range option.Flags(new(prepare.Config), &config, func(o configOption) bool { return !o.URL }) {
		name, value, _ := strings.Cut(flag, "=")
		if strings.Contains(value, secret.Mark) {
			flags[strings.TrimPrefix(name, "--")] = flag
		}
	}
	return flags
}

// withWandb has a run log itself, if that was asked for. A detached one does so in its coordinator.
func (c *call) withWandb(config prepare.Config, run runner) runner {
	if !config.EnableWandb || !wandb.Logs(c.command.name) {
		return run
	}
	return func(ctx context.Context, config prepare.Config, opts distribute.Options) (worker.Progress, error) {
		logged := wandb.New(c.command.name, config, c.screen.notify)
		opts.Progress = logged.Watch(opts.Progress)
		progress, err := run(ctx, config, opts)
		failure := err
		if errors.Is(context.Cause(ctx), distribute.ErrHandOver) {
			failure = nil
		}
		logged.Finish(progress, summaryOf(progress, config.OutputFolder, time.Since(c.screen.start).Seconds()), failure)
		return progress, err
	}
}
