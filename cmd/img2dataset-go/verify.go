package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

func verify(ctx context.Context, c *call) error {
	config, err := c.datasetConfig(ctx)
	if err != nil {
		return err
	}
	opts := c.runOptions()
	c.warnOfBlockLists(ctx, config)
	found, problem, err := c.verifyOnce(ctx, config, opts)
	if err == nil && problem == "" && !c.has("range") {
		c.tellOfUnfinished(ctx, config) // such as a retry
	}
	if err != nil || problem == "" {
		return err
	}
	if !c.on("repair") {
		return c.adviseOnFindings(ctx, config, found, problem)
	}
	c.screen.notify(problem + "; repairing")
	c.warnOfLostHeaders(ctx, config)
	if err := distribute.Repair(ctx, config, found, opts); err != nil {
		return err
	}
	// Only what was repaired needs reading again.
	opts.Range = strings.Trim(shardset.Of(slices.Collect(maps.Keys(found.Bad))...).String()+","+found.Unfinished, ",")
	_, problem, err = c.verifyOnce(ctx, config, opts)
	if err == nil && problem != "" {
		return fmt.Errorf("after the repair there remain %s", problem)
	}
	return err
}

// adviseOnFindings names resume for shards that are only unfinished, and else the repair.
func (c *call) adviseOnFindings(ctx context.Context, config prepare.Config, found distribute.Findings, problem string) error {
	if len(found.Bad) > 0 {
		return &hint.FlagError{Problem: problem + "; to mend them", Name: "repair"}
	}
	left, err := findUnfinished(ctx, datasetOf(config))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(left.tasks, func(task job.Task) bool { return task.Part != nil }) {
		return fmt.Errorf("%s; no list is on record, so run download with the list and the flags that img2dataset was given", problem)
	}
	missing, _ := shardset.Parse(found.Unfinished) // it came from a set
	command := left.job.FinishCommand(left.tasks)
	if c.has("range") {
		command = left.job.Command("resume", c.rangeArgs()...)
	}
	return fmt.Errorf("unfinished: %s; to go on: %s", left.job.Lacks(ctx, missing), command)
}

// verifyOnce reads here unless told otherwise, wherever the dataset was made.
func (c *call) verifyOnce(ctx context.Context, config prepare.Config, opts distribute.Options) (distribute.Findings, string, error) {
	if !c.has("distributor") {
		config.Distributor = "local"
	}
	found, err := distribute.Verify(ctx, config, opts)
	if err != nil {
		return found, "", err
	}
	return found, c.showFindings(&found), nil
}

// showFindings prints them, and names the shards that are not in order.
func (c *call) showFindings(found *distribute.Findings) string {
	if c.on("skip_moved") {
		maps.DeleteFunc(found.Bad, func(_ int, v writer.Verdict) bool { return v.Problems[0] == distribute.MovedAway })
	}
	var text strings.Builder
	bad, problems := slices.Sorted(maps.Keys(found.Bad)), map[int][]string{}
	for _, id := range bad {
		problems[id] = found.Bad[id].Problems
		fmt.Fprintf(&text, "shard %d: %s\n", id, strings.Join(problems[id], "; "))
	}
	fmt.Fprintf(&text, "Checked %s: %s bad.", counted(int64(found.Checked), "shard"), comma(int64(len(bad))))
	c.screen.result(text.String(), map[string]any{"checked": found.Checked, "bad": problems, "unfinished": found.Unfinished})

	var named []string
	if len(bad) > 0 {
		named = append(named, "bad: "+shardset.Of(bad...).Named())
	}
	if unfinished, err := shardset.Parse(found.Unfinished); err == nil && !unfinished.Empty() {
		named = append(named, "unfinished: "+unfinished.Named())
	}
	return strings.Join(named, "; ")
}
