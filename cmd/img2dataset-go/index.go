package main

import (
	"context"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

func writeIndex(ctx context.Context, c *call) error {
	config := prepare.DefaultConfig()
	config.OutputFolder, config.S3Endpoint = c.datasetOperand(), c.text("s3_endpoint")
	indexed, err := distribute.Index(ctx, config, distribute.Options{Notify: c.screen.notify})
	if err != nil {
		return err
	}
	if c.on("json") {
		return c.screen.printJSON(map[string]any{"shards": indexed.Shards, "samples": indexed.Samples, "empty": indexed.Empty, "unfinished": indexed.Unfinished})
	}
	fmt.Fprintf(c.screen.out, "Wrote sizes.json: %s in %s.\n", counted(indexed.Samples, "sample"), counted(int64(indexed.Shards), "shard"))
	if empty, _ := shardset.Parse(indexed.Empty); !empty.Empty() {
		fmt.Fprintf(c.screen.out, "Empty, which some loaders refuse: %s.\n", empty.Named())
	}
	if unfinished, _ := shardset.Parse(indexed.Unfinished); !unfinished.Empty() {
		fmt.Fprintf(c.screen.out, "Unfinished, and so not in it yet: %s.\n", unfinished.Named())
		c.tellOfUnfinished(ctx, config)
	}
	return nil
}
