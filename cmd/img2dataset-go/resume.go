package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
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
	err = c.supervise(ctx, config, func(ctx context.Context, opts distribute.Options) (_ worker.Progress, err error) {
		resumed, err = distribute.Resume(ctx, what, opts)
		if err == nil && opts.DryRun == nil {
			return resumed.Progress, c.sumUpResumed(ctx, config, resumed, left)
		}
		c.screen.retrying = resumed.Work == "retry" || resumed.Work == "repair"
		return resumed.Progress, err
	})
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

// sumUpResumed readies the summary of that kind of work, or returns errSaid if it has none.
func (c *call) sumUpResumed(ctx context.Context, config prepare.Config, resumed distribute.Resumed, left unfinished) error {
	switch resumed.Work {
	case "":
		within := "."
		switch {
		case c.has("range"):
			within = " within --range."
		case len(left.tasks) > 0:
			within = " within the --range that it was given. For the rest: " + left.job.FinishCommand(left.tasks)
		}
		c.screen.result(fmt.Sprintf("Nothing to resume: %s is finished%s", config.OutputFolder, within), summaryOf(resumed.Progress, config.OutputFolder, 0))
		return errSaid
	case "removal", "verify":
		return errSaid
	case "retry", "repair":
		c.screen.retrying = true
		c.screen.whole = wholeDataset(ctx, config)
	default:
		c.screen.exporting = resumed.Work == "export"
		c.screen.choice = recordedChoice(ctx, config)
	}
	return nil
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
			namesFile := (o.Name == "ssh_hosts" || o.Name == "slurm_setup") && exists(value)
			if !namesFile && (!o.Path || value == "" || value == "None" || value[0] == '[') {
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

// unfinished is the work that a dataset has left.
type unfinished struct {
	job   *job.State
	tasks []job.Task
}

func openJob(ctx context.Context, at hint.Dataset) (*job.State, error) {
	store, err := storage.Open(ctx, at.Location, storage.Options{S3Endpoint: at.S3Endpoint})
	if err != nil {
		return nil, err
	}
	return job.New(store), nil
}

func findUnfinished(ctx context.Context, at hint.Dataset) (unfinished, error) {
	state, err := openJob(ctx, at)
	if err != nil {
		return unfinished{}, err
	}
	dataset, err := writer.Open(ctx, at.Location, at.S3Endpoint)
	if err != nil {
		return unfinished{}, err
	}
	done, _, err := job.DoneShards(ctx, dataset)
	if err != nil {
		return unfinished{}, err
	}
	left := unfinished{job: state}
	left.tasks, err = left.job.Tasks(ctx, done)
	return left, err
}

// adviceOnUnfinished names a dataset's unfinished work and the command that ends it. It
// is "" if there is none, or if the dataset cannot be read.
func adviceOnUnfinished(ctx context.Context, config prepare.Config) string {
	left, err := findUnfinished(ctx, datasetOf(config))
	if err != nil || len(left.tasks) == 0 {
		return ""
	}
	task := left.tasks[0]
	lacks := ""
	switch {
	case task.Part == nil:
	case task.Missing.Empty():
		lacks = " but usable, as its last pass has yet to add " + left.job.SlowHosts(ctx, task.PutOff).String()
	default:
		lacks = ", as it lacks " + left.job.Lacks(ctx, task.Missing)
	}
	return fmt.Sprintf("the %s in %s is unfinished%s; to go on: %s", task.Kind.Name(), config.OutputFolder, lacks, left.job.FinishCommand(left.tasks[:1]))
}

func (c *call) tellOfUnfinished(ctx context.Context, config prepare.Config) {
	if advice := adviceOnUnfinished(ctx, config); advice != "" {
		c.screen.notify(advice)
	}
}
