package distribute

import (
	"cmp"
	"context"
	"slices"

	options "github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Download turns config.URLList into a dataset in config.OutputFolder. Workers
// start on the first shard while the list is still being read, and the plan is
// kept only a few shards long. Failed rows are no error; missing shards give an
// *UnfinishedError. With config.Split there is a dataset for each split, in a folder of its name.
func Download(ctx context.Context, config prepare.Config, opts Options) (worker.Progress, error) {
	if options.MakesAllSplits(config) {
		return fillSplits(ctx, config, opts, Download)
	}
	t, err := checkFill(ctx, config, opts)
	if err != nil {
		return worker.Progress{}, err
	}
	parts, err := t.keptParts(ctx)
	if err != nil {
		return worker.Progress{}, err
	}
	list, err := prepare.OpenList(ctx, extending(ctx, config), prepare.OpenOptions{Begun: t.begun(ctx, parts), ScanIfCheap: true, Notify: opts.Notify})
	if err != nil {
		return worker.Progress{}, suggestExport(ctx, config, err)
	}
	defer list.Close() //nolint:errcheck // only read
	if err := t.review(ctx, list, parts); err != nil {
		return worker.Progress{}, suggestExport(ctx, config, err)
	}
	return t.fill(ctx, list)
}

// keptParts returns those of the dataset that the run leaves in it.
func (t target) keptParts(ctx context.Context) ([]prepare.Manifest, error) {
	if t.config.IncrementalMode == "overwrite" {
		return nil, nil
	}
	return t.job.Parts(ctx)
}

// begun returns the plan that the run takes up, or nil. Its list is then read as it was at first:
// by the same rules, and on the Hub at the same commit, however the branch has moved since.
func (t target) begun(ctx context.Context, parts []prepare.Manifest) *prepare.Manifest {
	config := t.config
	var other *prepare.Manifest
	for _, part := range parts {
		if !sameList(part.Options, config) {
			continue
		}
		if config.IncrementalMode != "extend" || readsAlike(part, config) {
			return &part
		}
		other = cmp.Or(other, &part)
	}
	switch {
	case other != nil: // other rows of that list, which are a new job
		other.Edition = manifest.CurrentEdition
		return other
	case len(parts) == 0: // the plan is made before the record
		return begunAt(ctx, config, t.ownPlan(0))
	case config.IncrementalMode == "extend":
		return nil
	}
	return &parts[0]
}

// readsAlike reports whether config takes the same rows and columns of a list as a part did.
func readsAlike(part prepare.Manifest, config prepare.Config) bool {
	config = manifest.Adjust(config, part)
	now := part.Options
	now.ListOptions, now.ChoiceOptions = config.ListOptions, config.ChoiceOptions
	return len(now.DataDifferences(part.Options)) == 0
}

// extending gives an extension what it leaves to the dataset. Any trouble with that is
// reported when the list is given its place.
func extending(ctx context.Context, c prepare.Config) prepare.Config {
	if c.IncrementalMode != "extend" {
		return c
	}
	saved, _ := SavedConfig(ctx, c.OutputFolder, c.S3Endpoint)
	return options.Following(c, saved)
}

// begunAt leaves it to prepare.Create to say what is wrong with a plan.
func begunAt(ctx context.Context, config prepare.Config, location string) *prepare.Manifest {
	if config.IncrementalMode == "overwrite" {
		return nil
	}
	plan, err := prepare.Open(ctx, location, config.S3Endpoint)
	if err != nil {
		return nil
	}
	return new(plan.Manifest())
}

// sameList reports whether two configs name the same files, however their URLs are signed.
func sameList(a, b prepare.Config) bool {
	return slices.EqualFunc(a.URLList, b.URLList, func(a, b string) bool { return secret.Hide(a) == secret.Hide(b) })
}
