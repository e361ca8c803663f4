package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// cutAgain writes the plan's shards that a pass over done shards needs. Only they say
// where an export's pictures are, or which rows a shard had whose metadata is lost.
// A repair goes on without a list that cannot be had, and salvages what is left.
func (w *work) cutAgain(ctx context.Context, parts []prepare.Manifest) error {
	var listed shardset.Set
	for _, part := range parts {
		shards, location := w.pass.Listed.Within(job.Shards(part)), w.state().PlanAgain(part.FirstShard)
		if shards.Empty() || planWith(ctx, location, w.config, part, shards) != nil {
			listed = listed.With(shards)
			continue
		}
		list, err := w.openUnchanged(ctx, part)
		if errors.Is(err, config.ErrNoSecret) { // the list is not lost
			return err
		}
		if err != nil && w.pass.Kind == job.Repair && ctx.Err() == nil {
			w.opts.notify("%v; so the repair of %s has only what is left in the dataset", err, shards.Named())
			continue
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was changed. If the sources were moved, run the export again with their new place first; if they have changed, export again with --incremental_mode overwrite", err)
		}
		plan, err := prepare.Create(ctx, location, list, part.FirstShard)
		if err == nil {
			err = plan.Write(ctx, list, prepare.Hooks{Want: shards.Contains})
		}
		if err := errors.Join(err, list.Close()); err != nil {
			return err
		}
		listed = listed.With(shards)
	}
	w.pass.Listed = listed
	return nil
}

// openUnchanged opens the list or the sources of a part, if they are as they were.
func (w *work) openUnchanged(ctx context.Context, part prepare.Manifest) (*prepare.List, error) {
	list, err := reopenList(ctx, withListOf(part, w.config), part, w.opts)
	if err == nil {
		if differences := list.Manifest().Differences(part); len(differences) > 0 {
			err = errors.Join(errors.New(strings.Join(differences, "; ")), list.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s was made from %s, which cannot be used: %w", w.location, listName(part), err)
	}
	return list, nil
}

// withListOf returns a config that reads the list of a part as that was read.
func withListOf(part prepare.Manifest, c prepare.Config) prepare.Config {
	c.SecretURL = config.SecretURLs(c)
	c.ListOptions, c.ChoiceOptions = part.Options.ListOptions, part.Options.ChoiceOptions
	c.IncrementalMode = "incremental"
	if slices.ContainsFunc(c.URLList, storage.IsStream) {
		c.URLList = nil
	}
	return c
}

var errStreamed = errors.New("it came through a pipe")

func reopenList(ctx context.Context, config prepare.Config, part prepare.Manifest, opts Options) (*prepare.List, error) {
	if part.Export != nil {
		return openSources(ctx, config, &part, nil, opts)
	}
	if config.URLList == nil {
		return nil, errStreamed
	}
	return prepare.OpenList(ctx, config, prepare.OpenOptions{Begun: &part, Notify: opts.Notify})
}

// planWith returns the plan at a location if that is the part's and has all the wanted shards.
func planWith(ctx context.Context, location string, config prepare.Config, part prepare.Manifest, wanted shardset.Set) *prepare.Plan {
	if location == "" {
		return nil
	}
	plan, err := prepare.Open(ctx, location, config.S3Endpoint)
	if err != nil {
		return nil
	}
	m := plan.Manifest()
	written, err := plan.WrittenShards(ctx)
	if err != nil || m.FirstShard != part.FirstShard || len(m.Differences(part)) > 0 {
		return nil
	}
	if !wanted.Within(job.Shards(m)).Without(shardset.Of(written...)).Empty() {
		return nil
	}
	return plan
}
