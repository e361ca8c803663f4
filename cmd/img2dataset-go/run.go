package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/status"
	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func preparePlan(ctx context.Context, c *call) error {
	config, err := c.newConfig(ctx)
	if err != nil {
		return err
	}
	opts, err := c.runOptions()
	if err != nil {
		return err
	}
	c.screen.preparing = true
	manifest, err := distribute.Prepare(ctx, config, c.text("output"), opts)
	if err == nil {
		c.screen.planSummary(c.text("output"), manifest)
	}
	return err
}

func download(ctx context.Context, c *call) error {
	config, err := c.newConfig(ctx)
	if err != nil {
		return err
	}
	return c.supervise(ctx, config, func(ctx context.Context, opts distribute.Options) (worker.Progress, error) {
		progress, err := distribute.Download(ctx, config, opts)
		c.screen.choice = recordedChoice(ctx, config)
		return progress, err
	})
}

func launch(ctx context.Context, c *call) error {
	plan, err := prepare.Open(ctx, c.text("input"), c.text("s3_endpoint"))
	if err != nil {
		return err
	}
	config := plan.Manifest().Options
	if err := c.apply(&config); err != nil {
		return err
	}
	return c.supervise(ctx, config, func(ctx context.Context, opts distribute.Options) (worker.Progress, error) {
		return distribute.Launch(ctx, plan, config, opts)
	})
}

func retry(ctx context.Context, c *call) error {
	config, err := c.datasetConfig(ctx)
	if err != nil {
		return err
	}
	var causes []string
	if c.has("causes") {
		causes, err = option.ParseLists(*c.given["causes"], false)
		if err != nil {
			return usagef("--causes: %v", err)
		}
	}
	c.warnOfLostHeaders(ctx, config)
	err = c.supervise(ctx, config, func(ctx context.Context, opts distribute.Options) (worker.Progress, error) {
		progress, err := distribute.Retry(ctx, config, causes, opts)
		c.screen.retrying = true
		if err != nil || opts.DryRun != nil {
			return progress, err
		}
		c.screen.whole = wholeDataset(ctx, config)
		if progress.Shards > 0 {
			return progress, nil
		}
		text := "Nothing to retry: no failed row " + retried(causes) + ".\n" + c.screen.wholeText()
		c.screen.result(strings.TrimSpace(text), summaryOf(progress, config.OutputFolder, 0))
		return progress, errSaid
	})
	if whole := c.screen.whole; err == nil && whole != nil && len(whole.Unfinished) > 0 {
		c.tellOfUnfinished(ctx, config)
	}
	return err
}

// wholeDataset is nil if its status cannot be read.
func wholeDataset(ctx context.Context, config prepare.Config) *status.Status {
	whole, err := status.Read(ctx, config.OutputFolder, config.S3Endpoint)
	if err != nil {
		return nil
	}
	return &whole
}

func retried(causes []string) string {
	if len(causes) == 0 {
		return "has a cause that may pass; --causes picks others"
	}
	return fmt.Sprintf("has a message with %q in it", strings.Join(causes, `" or "`))
}

// errSaid means that a run went well and has printed its own result.
var errSaid = errors.New("already said")

func (c *call) datasetConfig(ctx context.Context) (prepare.Config, error) {
	config, err := distribute.SavedConfig(ctx, c.datasetOperand(), c.text("s3_endpoint"))
	if err != nil {
		return config, err
	}
	return config, c.apply(&config)
}

// supervise runs a job under this program's screen, and sums it up.
func (c *call) supervise(ctx context.Context, config prepare.Config, run func(context.Context, distribute.Options) (worker.Progress, error)) error {
	opts, err := c.runOptions()
	if err != nil {
		return err
	}
	c.warnIfSlow()
	c.warnOfBlockLists(ctx, config)
	run = c.withWandb(config, run)
	if opts.DryRun == nil {
		c.willResume(config)
	}
	c.screen.remedies = c.remedies(config)
	var progress worker.Progress
	switch {
	case c.on("coordinator"):
		progress, err = c.coordinate(ctx, config, opts, run)
	case c.on("detach"):
		return c.detach(ctx, config, opts, run)
	default:
		progress, err = c.attend(ctx, config, opts, run)
	}
	if errors.Is(err, errSaid) {
		return nil
	}
	if opts.DryRun == nil {
		c.screen.summary(progress, config.OutputFolder, err)
	}
	if err == nil && progress.NewSuccesses > 0 && !c.screen.retrying {
		c.warnOfSamples(ctx, config)
	}
	return err
}
