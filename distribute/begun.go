package distribute

import (
	"cmp"
	"context"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// A job that is taken up again reads its list as it did when it began: by the same
// rules, and on the Hub at the same commit, however the branch has moved since.

// openList opens the list of a download into the dataset.
func (t target) openList(ctx context.Context, config prepare.Config, opts Options) (*prepare.List, error) {
	begun, err := t.begun(ctx, config)
	if err != nil {
		return nil, err
	}
	return prepare.OpenList(ctx, extending(ctx, config), prepare.OpenOptions{Begun: begun, ScanIfCheap: true, Notify: opts.Notify})
}

// begun returns the plan that config takes up, or nil.
func (t target) begun(ctx context.Context, config prepare.Config) (*prepare.Manifest, error) {
	if config.IncrementalMode == "overwrite" {
		return nil, nil
	}
	parts, err := t.job.Parts(ctx)
	if err != nil {
		return nil, err
	}
	var other *prepare.Manifest
	for _, part := range parts {
		if !sameList(part.Options, config) {
			continue
		}
		if config.IncrementalMode != "extend" || readsAlike(part, config) {
			return &part, nil
		}
		other = cmp.Or(other, &part)
	}
	switch {
	case other != nil: // other rows of that list, which are a new job
		other.Edition = manifest.CurrentEdition
		return other, nil
	case len(parts) == 0: // the plan is made before the record
		return begunAt(ctx, config, storage.Join(t.location, job.PlanFolder(0))), nil
	case config.IncrementalMode == "extend":
		return nil, nil
	}
	return &parts[0], nil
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
	return config.Following(c, saved)
}

// openListForPlan opens the list of a prepare into the plan at location.
func openListForPlan(ctx context.Context, config prepare.Config, location string, opts Options) (*prepare.List, error) {
	return prepare.OpenList(ctx, extending(ctx, config), prepare.OpenOptions{Begun: begunAt(ctx, config, location), Notify: opts.Notify})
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
