package main

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

func (c *call) detach(context.Context, prepare.Config, distribute.Options, func(context.Context, distribute.Options) (worker.Progress, error)) error {
	return usagef("--detach is not built yet")
}

func (c *call) coordinate(ctx context.Context, _ prepare.Config, opts distribute.Options, run func(context.Context, distribute.Options) (worker.Progress, error)) (worker.Progress, error) {
	return run(ctx, opts)
}

func (c *call) attend(ctx context.Context, config prepare.Config, opts distribute.Options, run func(context.Context, distribute.Options) (worker.Progress, error)) (worker.Progress, error) {
	return c.coordinate(ctx, config, opts, run)
}
