package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/cmd/img2dataset-go/internal/status"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// A choice is what choosing rows did to a list, for a summary.
type choice struct {
	ListRows int64              `json:"list_rows,omitempty"`
	Dropped  []manifest.Dropped `json:"dropped,omitempty"`
	Further  int64              `json:"further_table_rows,omitempty"`
	Splits   []splitCount       `json:"splits,omitempty"`
}

// A splitCount is the size of one dataset of --split.
type splitCount struct {
	Name      string `json:"name"`
	Dataset   string `json:"dataset"`
	Successes int64  `json:"successes"`
}

func choiceOf(m prepare.Manifest) choice {
	return choice{ListRows: m.ListRows, Dropped: m.Dropped, Further: m.FurtherTableRows}
}

// choiceOfSplits counts no row as dropped that went to another split.
func choiceOfSplits(ctx context.Context, splits []job.Split, s3Endpoint string) choice {
	var c choice
	if parts, _ := splits[0].Job.Parts(ctx); len(parts) > 0 { // the run has reported any trouble
		c = choiceOf(parts[len(parts)-1])
	}
	c.Dropped = slices.DeleteFunc(c.Dropped, func(step manifest.Dropped) bool { return step.Step == manifest.SplitStep })
	for _, split := range splits {
		s, err := status.Read(ctx, split.Job.Store().Location(""), s3Endpoint)
		if err == nil {
			c.Splits = append(c.Splits, splitCount{split.Name, s.Dataset, s.Successes})
		}
	}
	return c
}

func (c choice) splitsText() (text string) {
	for _, split := range c.Splits {
		text += fmt.Sprintf("%12s  in %s\n", comma(split.Successes), split.Dataset)
	}
	return text
}

// recordedChoice is empty if the dataset has no record of one for this job.
func recordedChoice(ctx context.Context, config prepare.Config) choice {
	state, err := job.Open(ctx, config.OutputFolder, config.S3Endpoint)
	if err != nil {
		return choice{}
	}
	if splits, _ := state.Splits(ctx); len(splits) > 0 {
		return choiceOfSplits(ctx, splits, config.S3Endpoint)
	}
	parts, _ := state.Parts(ctx) // the run has reported any trouble with them
	for _, part := range slices.Backward(parts) {
		if len(manifest.Adjust(config, part).DataDifferences(part.Options)) == 0 {
			return choiceOf(part)
		}
	}
	return choice{}
}

// filtersSizes is true of the options with which an export, too, drops rows from its plan.
func filtersSizes(c prepare.Config) bool {
	return c.MinImageSize > 0 || !math.IsInf(c.MaxImageArea, 1) || !math.IsInf(c.MaxAspectRatio, 1)
}

func (c choice) keptNone() bool {
	kept := c.ListRows
	for _, step := range c.Dropped {
		kept -= step.Rows
	}
	return c.ListRows > 0 && kept == 0
}

func (c choice) text() string {
	if len(c.Dropped) > 0 && c.Dropped[0].Step == manifest.NoURLStep {
		bare := c.Dropped[0].Rows
		c.ListRows -= bare
		c.Dropped = c.Dropped[1:]
		return fmt.Sprintf("%s of the list had no URL, and made no sample.\n", counted(bare, "row")) + c.text()
	}
	var steps []string
	for _, step := range c.Dropped {
		steps = append(steps, fmt.Sprintf("--%s dropped %s", step.Step, comma(step.Rows)))
	}
	if steps == nil {
		return ""
	}
	text := fmt.Sprintf("Of the list's %s, %s.\n", counted(c.ListRows, "row"), strings.Join(steps, ", "))
	if c.Further > 0 {
		text += fmt.Sprintf("--join took the table's first row of each key, and left out %s; --join_collect keeps them.\n", counted(c.Further, "further row"))
	}
	return text
}
