// Package distribute runs whole jobs. Each is a pass over a dataset's shards, with a record
// of its own. One supervisor starts workers through a launcher, knows shards by their stats
// files alone, and starts workers again for what is missing.
//
// Whatever stops one of these calls, making it again is the whole recovery. Resume
// does the same from what the dataset has saved.
package distribute

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/loaders"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/supervisor"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Options is what a run needs besides its config. The zero value runs workers
// inside this process, silently.
type Options struct {
	// Binary is the path of the img2dataset-go program, which every launcher
	// that starts processes needs.
	Binary string
	// Launcher, if set, is used in place of the one that the config names.
	Launcher Launcher
	// Range limits the run to some shards, as in "0-9,20".
	Range string
	// DryRun, if set, receives the scripts or commands that would run, and then as comments
	// the rows that each step keeps. Nothing is started or changed.
	DryRun io.Writer
	// Notify, if set, receives rare notices, from any goroutine.
	Notify func(message string)
	// Progress, if set, is called as the run goes on.
	Progress func(worker.Progress)

	// resumes has a command go on with a stopped pass of its own, and not start that anew.
	resumes bool
	// skipsCount keeps a dry run from reading the rows.
	skipsCount bool
}

// ErrHandOver is a cause to cancel a context with. It ends a supervisor and
// leaves its workers running, for a successor to adopt.
var ErrHandOver = launcher.ErrHandOver

// An UnfinishedError names the Shards that a run left without a stats file, in
// the notation of Options.Range, and the Cause if that is known.
type UnfinishedError = supervisor.UnfinishedError

func (o Options) tell(message string) {
	if o.Notify != nil {
		o.Notify(message)
	}
}

func (o Options) notify(format string, args ...any) { o.tell(fmt.Sprintf(format, args...)) }

func (o Options) shards() (shardset.Set, error) {
	if o.Range == "" {
		return shardset.From(0), nil
	}
	shards, err := shardset.Parse(o.Range)
	if err != nil {
		return shards, fmt.Errorf("--range: %w", err)
	}
	return shards, nil
}

// A target is the dataset that a command works on, and what the command was given.
type target struct {
	location string // absolute
	dataset  *writer.Dataset
	job      *job.State
	// keeper is the dataset too, but remembers the stats files for describe.
	keeper *loaders.Keeper

	config prepare.Config
	opts   Options
	within shardset.Set // opts.Range, once that is checked
}

// openTarget creates nothing.
func openTarget(ctx context.Context, config prepare.Config, opts Options) (target, error) {
	location, err := storage.Absolute(config.OutputFolder)
	if err != nil {
		return target{}, err
	}
	state, err := job.Open(ctx, location, config.S3Endpoint)
	if err != nil {
		return target{}, err
	}
	if info, err := state.Store().Stat(ctx, ""); err == nil && !info.IsDir {
		return target{}, fmt.Errorf("the output %s is a file; give --output_folder a folder", config.OutputFolder)
	}
	dataset, err := writer.Open(ctx, location, config.S3Endpoint)
	return target{location: location, dataset: dataset, job: state, keeper: loaders.NewKeeper(dataset, state), config: config, opts: opts}, err
}

// logFolder is _job, or for a dataset in an object store a folder under the
// user's home, which a cluster's nodes share.
func (t target) logFolder() string {
	if storage.IsLocal(t.location) {
		return t.job.Store().Location(job.Folder)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "img2dataset-go", "jobs", job.ShortHash(t.location))
}

// checkWorker lets a dataset that was begun with an empty block list go on with it.
func checkWorker(ctx context.Context, config prepare.Config) error {
	err := worker.Check(config)
	if !errors.Is(err, sidefile.ErrEmpty) || config.IncrementalMode == "overwrite" {
		return err
	}
	saved, savedErr := SavedConfig(ctx, config.OutputFolder, config.S3Endpoint)
	sameLists := saved.BlockHosts == config.BlockHosts && saved.BlockURLs == config.BlockURLs && saved.BlockHashes == config.BlockHashes
	if savedErr == nil && sameLists {
		return nil
	}
	return err
}

// check refuses what it can before anything is changed.
func check(ctx context.Context, kind job.Kind, config prepare.Config, opts Options) (target, error) {
	shards, err := opts.shards()
	if err == nil {
		err = config.Validate()
	}
	if err == nil && kind.Fetches() {
		err = checkWorker(ctx, config)
	}
	if err == nil {
		_, _, err = chooseLauncher(config, opts)
	}
	if err != nil {
		return target{}, err
	}
	t, err := openTarget(ctx, config, opts)
	t.within = shards
	return t, err
}

// SavedConfig returns the options that a dataset was made with, to start the
// config of Retry or Repair from. For a folder that img2dataset made it returns
// the defaults.
func SavedConfig(ctx context.Context, dataset, s3Endpoint string) (prepare.Config, error) {
	config := atDataset(prepare.DefaultConfig(), dataset, s3Endpoint)
	t, err := openTarget(ctx, config, Options{})
	if err != nil {
		return config, err
	}
	parts, err := t.job.Parts(ctx)
	if len(parts) > 0 {
		config = atDataset(parts[len(parts)-1].Options, dataset, s3Endpoint)
	}
	// A credential for one list's host is not for another's.
	if slices.ContainsFunc(parts, func(part prepare.Manifest) bool { return !slices.Equal(part.Options.HeaderHosts, config.HeaderHosts) }) {
		config.HeaderHosts = nil
	}
	return config, err
}

// atDataset points saved options at the dataset's place of today.
func atDataset(config prepare.Config, dataset, s3Endpoint string) prepare.Config {
	config.OutputFolder = dataset
	// For a dataset elsewhere, the saved endpoint is that of its list or plan.
	if s3Endpoint != "" || strings.HasPrefix(strings.ToLower(dataset), "s3://") {
		config.S3Endpoint = s3Endpoint
	}
	return config
}
