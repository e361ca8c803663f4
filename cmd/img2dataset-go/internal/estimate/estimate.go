// Package estimate tells what a download will come to, by downloading a sample
// of it into a temporary folder.
package estimate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// Estimate is also the output of estimate --json, so its keys may not change.
type Estimate struct {
	Rows          Figure `json:"rows"`
	Images        Figure `json:"images"`
	DownloadBytes Figure `json:"download_bytes"`
	DiskBytes     Figure `json:"disk_bytes"`
	CoreHours     Figure `json:"core_hours"`
	Files         Figure `json:"files"`
	// LeastHours is what the limits on rates make the job take, or null.
	LeastHours *float64  `json:"least_hours"`
	Hosts      []Host    `json:"hosts"`
	LastPass   *LastPass `json:"last_pass"`
	Sample     Sample    `json:"sample"`
	// Notes say what the error bars do not cover.
	Notes []string `json:"notes"`
}

// Sample says what an Estimate rests on.
type Sample struct {
	Rows      int64            `json:"rows"`
	Images    int64            `json:"images"`
	Causes    map[string]int64 `json:"causes"`
	FilesRead int              `json:"files_read"`
	ListFiles int              `json:"list_files"`
}

// Options shapes the sample and its run.
type Options struct {
	// Rows and Files are those of prepare.SampleOptions.
	Rows, Files int
	Run         distribute.Options
}

// Make leaves nothing behind, and does not touch the config's output folder.
func Make(ctx context.Context, config prepare.Config, opts Options) (e Estimate, err error) {
	if err := worker.Check(config); err != nil {
		return e, err
	}
	if config.OnlySplit == "" { // all splits together are the whole list
		config.Split, config.SplitBy = nil, ""
	}
	list, err := prepare.OpenList(ctx, config, prepare.OpenOptions{ScanIfCheap: true, Notify: opts.Run.Notify})
	if err != nil {
		return e, err
	}
	defer list.Close() //nolint:errcheck // only read
	if err := list.CheckURLs(ctx, opts.Run.Notify); err != nil {
		return e, err
	}
	folder, err := os.MkdirTemp(config.ScratchDir, "img2dataset-go-estimate-")
	if err != nil {
		return e, fmt.Errorf("the sample needs a temporary folder: %w; give one with --scratch_dir", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()
	sample, err := list.Sample(ctx, prepare.SampleOptions{Folder: filepath.Join(folder, "rows"), Rows: opts.Rows, Files: opts.Files, Notify: opts.Run.Notify})
	if err != nil {
		return e, err
	}
	if len(sample.Config.URLList) == 0 {
		return e, noRows(sample)
	}
	run, err := download(ctx, sample, folder, opts.Run)
	if err != nil {
		return e, fmt.Errorf("downloading the sample: %v", err) //nolint:errorlint // its hints are not for the user's command
	}
	return extrapolate(config, sample, run), nil
}

func noRows(sample prepare.Sample) error {
	if sample.FilesRead < sample.Files {
		return fmt.Errorf("no row is left of the %d files that were read, of %d; read more with --files, or check --where and --join", sample.FilesRead, sample.Files)
	}
	return errors.New("no row of the list is left; check --where and --join")
}
