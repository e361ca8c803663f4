package removal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// unfinished returns the shards that are still to come. img2dataset records none, but
// leaves their files.
func (d Dataset) unfinished(ctx context.Context) (shardset.Set, error) {
	parts, err := d.Job.Parts(ctx)
	if err != nil {
		return shardset.Set{}, err
	}
	expected := d.Job.Expected(ctx, parts, d.Done)
	if len(parts) > 0 {
		return expected.Without(d.Done), nil
	}
	traced, err := d.Job.Traced(ctx)
	for id := range traced.All() {
		expected.Add(id)
	}
	return expected.Without(d.Done), err
}

// dropCopies deletes what the job folder may hold of the rows of some done shards.
// No run needs any of it.
func (d Dataset) dropCopies(ctx context.Context, shards shardset.Set, scrub bool) error {
	err := errors.Join(d.Job.DropControls(ctx), d.dropSpools(ctx, shards), d.dropPlanned(ctx, shards), d.dropUnpacked(ctx))
	if err != nil || !scrub {
		return err
	}
	return errors.Join(d.dropLogs(ctx), d.dropNotices(ctx))
}

func (d Dataset) dropSpools(ctx context.Context, shards shardset.Set) error {
	passes, err := d.Job.Passes(ctx)
	if err != nil {
		return err
	}
	for _, pass := range append(passes, job.Pass{Kind: job.Download}, job.Pass{Kind: job.Last}) {
		if pass.Kind.Fetches() {
			err = errors.Join(err, dropSpoolsOf(ctx, d.Job.Of(pass), shards))
		}
	}
	return errors.Join(err, d.Job.Sweep(ctx))
}

func dropSpoolsOf(ctx context.Context, pass *job.State, shards shardset.Set) error {
	begun, err := pass.Begun(ctx)
	if err != nil {
		return err
	}
	begun = begun.Within(shards)
	for id := range begun.All() {
		claimed, err := pass.Claimed(ctx, id)
		if err == nil && !claimed { // or else its worker clears it
			err = pass.Clear(ctx, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropPlanned deletes the plan's shards that a download was stopped before deleting.
func (d Dataset) dropPlanned(ctx context.Context, shards shardset.Set) error {
	parts, err := d.Job.Parts(ctx)
	if err != nil {
		return err
	}
	for _, part := range parts {
		plan, err := prepare.Open(ctx, storage.Join(d.Shards.Location(), job.PlanFolder(part.FirstShard)), d.Config.S3Endpoint)
		if errors.Is(err, manifest.ErrNotPlan) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		written, err := plan.WrittenShards(ctx)
		for _, id := range written {
			if shards.Contains(id) {
				err = errors.Join(err, plan.RemoveShard(ctx, id))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropUnpacked deletes the pictures that an export was stopped before deleting.
func (d Dataset) dropUnpacked(ctx context.Context) error {
	running, err := d.Job.Running(ctx)
	if err != nil || len(running) > 0 { // the export deletes them when it ends
		return err
	}
	return d.Job.Store().Remove(ctx, export.IndexFolder)
}

// namesRow finds a URL, or the notice of a row that cost a worker.
var namesRow = regexp.MustCompile(`(?i)https?://|row \d+ of shard`)

func (d Dataset) dropLogs(ctx context.Context) error {
	logs, err := os.ReadDir(d.LogFolder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	folder, openErr := storage.Open(ctx, d.LogFolder, storage.Options{})
	if openErr != nil {
		return openErr
	}
	for _, log := range logs {
		text, readErr := storage.ReadAll(ctx, folder, log.Name(), storage.MaxRecord)
		mayNameRow := errors.As(readErr, new(*storage.TooLargeError)) || namesRow.Match(text)
		if mayNameRow {
			err = errors.Join(err, folder.Remove(ctx, log.Name()))
		}
	}
	return err
}

// dropNotices deletes the heartbeats that name a row. A worker that lives writes its own again.
func (d Dataset) dropNotices(ctx context.Context) error {
	workers, err := d.Job.Workers(ctx)
	for _, w := range workers {
		if slices.ContainsFunc(append(w.Notices, w.Error), namesRow.MatchString) {
			err = errors.Join(err, d.Job.Bury(ctx, w.ID))
		}
	}
	return err
}
