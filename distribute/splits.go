package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/loaders"
	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
)

// A fillFunc is Download or Export.
type fillFunc func(context.Context, prepare.Config, Options) (worker.Progress, error)

// fillSplits makes a dataset for each of c.Split, one after the other. Each reads the whole list.
func fillSplits(ctx context.Context, c prepare.Config, opts Options, fill fillFunc) (sum worker.Progress, err error) {
	t, err := check(ctx, job.Download, c, opts)
	if err != nil {
		return sum, err
	}
	configs := splitConfigs(c, t.location)
	begun, err := t.checkSplits(ctx)
	if err != nil {
		return sum, err
	}
	if c.IncrementalMode == "overwrite" {
		err := opts.actor().change(ctx, func(ctx context.Context) error { return overwriteLater(ctx, configs, begun, opts, fill) })
		if err != nil {
			return sum, err
		}
	}
	for i, split := range configs {
		opts := opts
		opts.skipsCount = opts.skipsCount || i < len(configs)-1 // the last counts the rows of all
		opts.actor().announce("the split %s goes to %s", split.OnlySplit, split.OutputFolder)
		progress, err := fill(ctx, split, opts)
		sum.AddShards(progress)
		if err != nil {
			return sum, err
		}
	}
	return sum, nil
}

// splitConfigs returns one for each dataset under a folder.
func splitConfigs(c prepare.Config, folder string) (configs []prepare.Config) {
	splits, _ := config.Splits(c) // the options are valid
	for _, split := range splits {
		c.OnlySplit, c.OutputFolder = split.Name, storage.Join(folder, split.Name)
		configs = append(configs, c)
	}
	return configs
}

// checkSplits returns those that the folder has. It refuses what would leave a sample in two.
func (t target) checkSplits(ctx context.Context) ([]job.Split, error) {
	c := t.config
	if slices.ContainsFunc(slices.Concat(c.URLList, option.Each(c.Join)), storage.IsStream) {
		return nil, errors.New("--split reads the rows once for each split, and a pipe can be read only once; save it to a file")
	}
	done, _, err := job.DoneShards(ctx, t.dataset)
	if err != nil {
		return nil, err
	}
	if _, err := t.job.Store().Stat(ctx, job.Folder); err == nil || !done.Empty() {
		return nil, fmt.Errorf("%s is a dataset itself; give --split an --output_folder of its own", t.location)
	}
	begun, err := t.job.Splits(ctx)
	for _, split := range begun {
		c.OnlySplit = split.Name
		if config.SplitPlace(c) < 0 {
			return nil, fmt.Errorf("%s is of another --split, and could share samples with the new ones; move it away, or choose another --output_folder", split.Job.Store().Location(""))
		}
	}
	return begun, err
}

// overwriteLater takes all splits but the first as far as their first worker. So no sample of
// the old ones is left beside those of the new, wherever the run is stopped.
func overwriteLater(ctx context.Context, configs []prepare.Config, begun []job.Split, opts Options, fill fillFunc) error {
	for i := 1; i < len(configs); i++ {
		if !slices.ContainsFunc(begun, func(split job.Split) bool { return split.Name == configs[i].OnlySplit }) {
			continue
		}
		opts.Notify = nil // the whole run will tell
		_, err := runToLaunch(ctx, opts, func(ctx context.Context, opts Options) (worker.Progress, error) { return fill(ctx, configs[i], opts) })
		if err != nil && !errors.Is(err, ErrHandOver) {
			return err
		}
		configs[i].IncrementalMode = "incremental"
	}
	return nil
}

// resumeSplits finishes those that were begun, and makes the others as the first was made.
func resumeSplits(ctx context.Context, what Resumption, begun []job.Split, opts Options) (all Resumed, err error) {
	if err := job.CheckAlike(begun); err != nil {
		return all, err
	}
	pass := begun[0].Pass
	var errs []error
	for _, split := range splitConfigs(pass.Options, what.Dataset) {
		one := what
		one.Dataset = split.OutputFolder
		pass.Options.OnlySplit = split.OnlySplit
		resumed, err := resumeSplit(ctx, one, job.Task{Pass: pass}, opts)
		all.add(resumed)
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	return all, errors.Join(errs...)
}

// resumeSplit takes the task that would begin it.
func resumeSplit(ctx context.Context, what Resumption, task job.Task, opts Options) (Resumed, error) {
	t, err := what.open(ctx, opts)
	if err != nil {
		return Resumed{}, err
	}
	if t.job.CheckIsDataset(ctx, 0) == nil {
		resumed, err := Resume(ctx, what, opts)
		if err == nil && resumed.Work == "" { // it counts in the sum all the same
			resumed.Progress, err = t.recount(ctx, shardset.From(0), worker.Progress{})
		}
		return resumed, err
	}
	c, err := what.configFor(task)
	if err != nil {
		return Resumed{}, err
	}
	fill := Download
	if task.Kind == job.Export {
		fill = Export
	}
	opts.notify("the split %s goes to %s", c.OnlySplit, t.location)
	progress, err := fill(ctx, c, opts)
	return Resumed{Work: task.Kind.Name(), Progress: progress}, err
}

// add takes in what was done on another split.
func (r *Resumed) add(other Resumed) {
	r.Work = cmp.Or(other.Work, r.Work)
	r.Progress.AddShards(other.Progress)
	r.Verified = cmp.Or(other.Verified, r.Verified)
	if other.Removed != nil {
		r.addRemoved(*other.Removed)
	}
}

// checkSplitExtends refuses rows that would be dealt by other rules than those of a part.
func (t target) checkSplitExtends(now, was prepare.Config) error {
	same := was
	same.Split, same.SplitBy, same.OnlySplit = now.Split, now.SplitBy, now.OnlySplit
	same.Seed = now.Seed
	differences := same.DataDifferences(was)
	switch {
	case was.OnlySplit == "":
	case len(differences) > 0:
		return fmt.Errorf("%s is a split, and a sample could come to be in two: %s; give the same ones", t.location, strings.Join(differences, "; "))
	case was.SplitBy == config.SplitBySimilar:
		return fmt.Errorf("%s cannot be extended, as --split_by similar compares only the pictures of one export; export all anew with --incremental_mode overwrite", t.location)
	}
	return nil
}

// describeSplits brings the card of the folder above a split up to date.
func (t target) describeSplits(ctx context.Context, c prepare.Config) error {
	folder, isInPlace := strings.CutSuffix(strings.TrimRight(t.location, "/"), "/"+c.OnlySplit)
	if c.OnlySplit == "" || !isInPlace {
		return nil
	}
	above, err := job.Open(ctx, folder, storage.GivenEndpoint(t.job.Store()))
	if err != nil {
		return err
	}
	err = loaders.UpdateSplits(ctx, above)
	if errors.Is(err, loaders.ErrStranger) {
		t.tellOfForeignFile(above.Store(), loaders.CardName)
		return nil
	}
	return err
}

// openFirst opens the first split if c stands for a folder of them, or else c's own dataset.
func openFirst(ctx context.Context, c prepare.Config, opts Options) (t target, isSplit bool, err error) {
	if config.MakesAllSplits(c) {
		t, err = openTarget(ctx, splitConfigs(c, c.OutputFolder)[0], opts)
		return t, true, err
	}
	t, err = openTarget(ctx, c, opts)
	if err != nil {
		return t, false, err
	}
	begun, _ := t.job.Splits(ctx) // a folder that cannot be listed is for the run to meet
	if len(begun) > 0 {
		c.OutputFolder = splitConfigs(begun[0].Options, t.location)[0].OutputFolder
		t, err = openTarget(ctx, c, opts)
	}
	return t, len(begun) > 0, err
}
