package main

import (
	"context"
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
	c.screen.preparing = true
	manifest, err := distribute.Prepare(ctx, config, c.text("output"), c.runOptions())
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
	return c.supervise(ctx, config, distribute.Download, func(progress worker.Progress, err error) {
		c.sumUp(ctx, config, recap{choice: recordedChoice(ctx, config)}, progress, err)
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
	run := func(ctx context.Context, config prepare.Config, opts distribute.Options) (worker.Progress, error) {
		return distribute.Launch(ctx, plan, config, opts)
	}
	return c.supervise(ctx, config, run, func(progress worker.Progress, err error) {
		c.sumUp(ctx, config, recap{}, progress, err)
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
	run := func(ctx context.Context, config prepare.Config, opts distribute.Options) (worker.Progress, error) {
		return distribute.Retry(ctx, config, causes, opts)
	}
	return c.supervise(ctx, config, run, func(progress worker.Progress, err error) {
		r := recapOfRetry(ctx, config, err)
		if err == nil && progress.Shards == 0 {
			text := "Nothing to retry: no failed row " + retried(causes) + ".\n" + wholeText(r.whole, c.remedies(config))
			c.screen.result(strings.TrimSpace(text), summaryOf(progress, config.OutputFolder, 0))
		} else {
			c.sumUp(ctx, config, r, progress, err)
		}
		if r.whole != nil && len(r.whole.Unfinished) > 0 {
			c.tellOfUnfinished(ctx, config)
		}
	})
}

// recapOfRetry has the status of the whole dataset, if the run ended well and that can be read.
func recapOfRetry(ctx context.Context, config prepare.Config, err error) recap {
	r := recap{retrying: true}
	if err != nil {
		return r
	}
	if whole, err := status.Read(ctx, config.OutputFolder, config.S3Endpoint); err == nil {
		r.whole = &whole
	}
	return r
}

func retried(causes []string) string {
	if len(causes) == 0 {
		return "has a cause that may pass; --causes picks others"
	}
	return fmt.Sprintf("has a message with %q in it", strings.Join(causes, `" or "`))
}
