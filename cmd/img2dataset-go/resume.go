package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func resumeFlags() []flag {
	flags := configFlags(func(o configOption) bool { return tunesRun(o) || o.Name == "url_list" }, "output_folder", "incremental_mode")
	flags[slices.IndexFunc(flags, func(f flag) bool { return f.name == "url_list" })].help = "the new place of a list, or of an export's sources, that was moved"
	return slices.Concat([]flag{rangeFlag()}, launchFlags(), flags, screenFlags())
}

func resume(ctx context.Context, c *call) error {
	if err := c.anchorPaths(); err != nil {
		return err
	}
	what := distribute.Resumption{Dataset: c.datasetOperand(), S3Endpoint: c.text("s3_endpoint"), Override: c.applyToResumed, Enter: c.returnTo}
	config := prepare.DefaultConfig()
	left, err := findUnfinished(ctx, hint.Dataset{Location: what.Dataset, S3Endpoint: what.S3Endpoint})
	if err != nil {
		return err
	}
	if len(left.tasks) > 0 {
		config = left.tasks[0].Options
		_ = os.Chdir(left.tasks[0].Origin.Directory) // for a coordinator; returnTo tells of a failure
	}
	config.OutputFolder = what.Dataset
	if err := c.apply(&config); err != nil {
		return err
	}

	var resumed distribute.Resumed
	run := func(ctx context.Context, _ prepare.Config, opts distribute.Options) (_ worker.Progress, err error) {
		resumed, err = distribute.Resume(ctx, what, opts)
		return resumed.Progress, err
	}
	err = c.supervise(ctx, config, run, func(_ worker.Progress, err error) { c.sumUpResumed(ctx, config, resumed, left, err) })
	if resumed.Removed != nil {
		c.showRemoved(*resumed.Removed, config.OutputFolder)
		err = errors.Join(err, uncheckedError(resumed.Removed.Unchecked), unmatchedError(*resumed.Removed))
	}
	if resumed.Verified != nil {
		c.showFindings(resumed.Verified)
		if len(resumed.Verified.Bad) > 0 {
			err = errors.Join(err, fmt.Errorf("to mend the damage: %s", datasetOf(config).Command("verify", "--repair")))
		}
	}
	return err
}

// sumUpResumed shows the summary of that kind of work, if it has one.
func (c *call) sumUpResumed(ctx context.Context, config prepare.Config, resumed distribute.Resumed, left stored, err error) {
	var r recap
	switch work := resumed.Work; {
	case work == "retry" || work == "repair":
		r = recapOfRetry(ctx, config, err)
	case err != nil:
	case work == "removal" || work == "verify":
		return
	case work == "":
		within := "."
		if c.has("range") {
			within = " within --range."
		} else if len(left.tasks) > 0 {
			within = " within the --range that it was given. For the rest: " + left.job.FinishCommand(left.tasks)
		}
		c.screen.result(fmt.Sprintf("Nothing to resume: %s is finished%s", config.OutputFolder, within), summaryOf(resumed.Progress, config.OutputFolder, 0))
		return
	default:
		r = recap{exporting: work == "export", choice: recordedChoice(ctx, config)}
	}
	c.sumUp(ctx, config, r, resumed.Progress, err)
}

// applyToResumed tells no headers, given as [], from none given.
func (c *call) applyToResumed(config *prepare.Config) error {
	err := c.apply(config)
	if c.has("header") && config.Header == nil {
		config.Header = []string{}
	}
	return err
}

// anchorPaths makes those of this command line absolute, before the working directory changes.
func (c *call) anchorPaths() error {
	dataset, err := absolute(c.datasetOperand())
	if err != nil {
		return err
	}
	c.operands = []string{dataset}
	for _, o := range option.Declared[prepare.Config]() {
		if !c.has(o.Name) {
			continue
		}
		for i, value := range *c.given[o.Name] {
			mayNameFile := o.Name == "ssh_hosts" || o.Name == "slurm_setup"
			namesFile := mayNameFile && exists(value)
			isOnePath := o.Path && value != "" && value != "None" && value[0] != '['
			if !namesFile && !isOnePath {
				continue
			}
			(*c.given[o.Name])[i], err = absolute(value)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// returnTo goes where the stopped run was started. Its list of hosts, its setup script
// and the paths in its rows may all be relative to that.
func (c *call) returnTo(directory string) {
	if err := os.Chdir(directory); err != nil {
		c.screen.notify(fmt.Sprintf("the run began in another folder (%v), so any relative paths now start from this one", err))
		return
	}
	_ = os.Setenv("PWD", directory) // it fails only on a bad name
}
