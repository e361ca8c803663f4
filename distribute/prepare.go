package distribute

import (
	"context"
	"fmt"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/sources"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Prepare cuts config.URLList into a plan at location, or finishes that plan.
// With opts.Range it writes only those shards. With the incremental mode
// overwrite it replaces the plan, and with extend it numbers the shards after
// those of config.OutputFolder.
func Prepare(ctx context.Context, config prepare.Config, location string, opts Options) (prepare.Manifest, error) {
	shards, err := opts.shards()
	if err == nil {
		err = worker.Check(config)
	}
	if err != nil {
		return prepare.Manifest{}, err
	}
	list, err := prepare.OpenList(ctx, extending(ctx, config), prepare.OpenOptions{Begun: begunAt(ctx, config, location), Notify: opts.Notify})
	if err != nil {
		return prepare.Manifest{}, suggestExport(ctx, config, err)
	}
	defer list.Close() //nolint:errcheck // only read
	if err := refuseOverlap(list, config, location); err != nil {
		return prepare.Manifest{}, err
	}
	if err := reviewForPlan(ctx, list, config, location, opts); err != nil {
		return prepare.Manifest{}, suggestExport(ctx, config, err)
	}
	firstShard := 0
	switch config.IncrementalMode {
	case "overwrite":
		err = prepare.Remove(ctx, location, config.S3Endpoint)
	case "extend":
		var t target
		t, err = openTarget(ctx, config, opts)
		if err == nil {
			firstShard, err = t.place(ctx, list)
		}
	}
	if err != nil {
		return prepare.Manifest{}, err
	}
	plan, err := prepare.Create(ctx, location, list, firstShard)
	if err != nil {
		return prepare.Manifest{}, err
	}
	var progress worker.Progress
	err = plan.Write(ctx, list, prepare.Hooks{
		Want: shards.Contains,
		Warn: opts.Notify,
		Written: func(_, rows int) {
			progress.Shards++
			progress.Rows += int64(rows)
			progress.NewRows = progress.Rows
			if opts.Progress != nil {
				m := plan.Manifest()
				m.Pictures = 0 // since samples are what is counted here
				progress.Total, progress.TotalExact = job.RowsIn(m, shards)
				opts.Progress(progress)
			}
		},
	})
	return plan.Manifest(), hint.StartOver(err, "output", location)
}

// refuseOverlap keeps a list, or the sources of an export, from being replaced by
// what we write, and what we write from being read as the list by a later run.
func refuseOverlap(list *prepare.List, config prepare.Config, output string) error {
	isExport := list.Manifest().Export != nil
	kind := "list"
	if isExport {
		kind = "source"
	}
	for _, input := range slices.Concat(config.URLList, list.Files()) {
		if input == "-" {
			continue
		}
		if storage.Contains(input, output) || storage.Contains(output, input) || storage.LeadsInto(output, input) {
			return fmt.Errorf("the output %s overlaps the %s %s; give the output a folder of its own", output, kind, input)
		}
		if !isExport {
			continue
		}
		if link := sources.LinkInto(output, input); link != "" {
			return fmt.Errorf("the output %s overlaps the source %s, whose %s is a link into it; give the output a folder of its own", output, input, link)
		}
	}
	return nil
}
