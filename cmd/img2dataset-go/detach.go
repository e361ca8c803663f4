package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

type runner = func(context.Context, distribute.Options) (worker.Progress, error)

// detach leaves a run to a coordinator job.
func (c *call) detach(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) error {
	if config.Distributor != "slurm" {
		return usagef("--detach needs --distributor slurm; with %s, use tmux or nohup", config.Distributor)
	}
	if stream, ok := c.streamed(config); ok {
		return usagef("--detach cannot pass %s on to a job; save it as a file that the nodes see", stream)
	}
	if config.IncrementalMode == "overwrite" && c.has("config") && storage.Contains(config.OutputFolder, c.text("config")) {
		return usagef("the overwrite would delete --config %s before the job reads it; copy it out of the dataset", c.text("config"))
	}
	if secret.Has(c.text("config")) {
		return usagef("--detach would write the secret in the URL of --config into a script; save it as a file that the nodes see")
	}
	job, progress, err := c.coordinator(config, run).Submit(ctx, opts)
	switch {
	case errors.Is(err, errSaid):
		return nil
	case err != nil || opts.DryRun != nil:
		return err
	case job == nil:
		c.screen.summary(progress, config.OutputFolder, nil)
		return nil
	}
	news := "Submitted coordinator job %s."
	if job.Attached {
		news = "Coordinator job %s is at this work already, so nothing was submitted or changed."
	}
	c.screen.result(fmt.Sprintf(news+"\n  follow: %s\n  cancel: %s", job.JobID, job.Follow, job.Cancel), job)
	return nil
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
	progress, err := c.coordinator(config, run).Serve(serving, opts)
	if errors.Is(err, distribute.ErrHandOver) {
		err = errSaid
	}
	return progress, err
}

// attend is a run in the foreground. It follows a coordinator that is at the
// same work, rather than become a second one.
func (c *call) attend(ctx context.Context, config prepare.Config, opts distribute.Options, run runner) (worker.Progress, error) {
	if _, streamed := c.streamed(config); streamed || config.Distributor != "slurm" || opts.DryRun != nil {
		return run(ctx, opts)
	}
	var log io.Writer = c.screen.log
	if c.screen.quiet {
		log = io.Discard
	}
	if followed, err := c.coordinator(config, run).Follow(ctx, opts, log); err != nil {
		return worker.Progress{}, err
	} else if !followed {
		return run(ctx, opts)
	}
	c.screen.result("The coordinator has finished "+config.OutputFolder+".", map[string]string{"dataset": config.OutputFolder})
	return worker.Progress{}, errSaid
}

// streamed returns an input that can be read only once, and only here.
func (c *call) streamed(config prepare.Config) (string, bool) {
	inputs := []string{c.text("config")}
	if c.command.name == "download" {
		inputs = append(inputs, config.URLList...)
	}
	if c.command.name == "resume" {
		inputs = append(inputs, *c.given["url_list"]...)
	}
	if c.command.name == "remove" {
		what, _ := c.removal() // it has passed
		for _, given := range what.Files() {
			path, _ := sidefile.Split(given.File)
			inputs = append(inputs, path)
		}
	}
	for _, input := range inputs {
		if input == "-" || input == "/dev/stdin" {
			return "standard input", true
		}
		if storage.IsStream(input) {
			return "the pipe " + input, true
		}
	}
	return "", false
}

// coordinator repeats this command line. Headers and secret URLs travel in the environment,
// and an overwrite is done before the job is submitted.
func (c *call) coordinator(config prepare.Config, run runner) distribute.Coordinator {
	args := []string{"--coordinator"}
	if !c.bare {
		args = slices.Insert(args, 0, c.command.name)
	}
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
	return distribute.Coordinator{Config: config, Run: run, Args: args}
}

// hiddenFlags spells, without the secrets, the options whose URLs have any. It maps them by name.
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
