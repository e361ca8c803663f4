package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

// A Resumption names the dataset that Resume finishes.
type Resumption struct {
	Dataset, S3Endpoint string
	// Override may change the saved options, except those that shape the data. It is how
	// to give the new place of a list, and headers and secret URLs, which are never saved. A run
	// that had headers is refused while Header is nil.
	Override func(*prepare.Config) error
	// Enter, if set, is called before each piece of work with the working directory that it
	// had. Its relative paths start from this process's.
	Enter func(directory string)
}

// Resumed is what Resume did.
type Resumed struct {
	// Work is "download", "export", "retry", "repair", "removal" or "verify": the last that
	// it took up. It is empty if nothing was unfinished.
	Work string
	// Progress is that work's.
	Progress worker.Progress
	// Removed is set if any removal was finished. Look at its Unchecked.
	Removed *Removed
	// Verified is set if a verify was.
	Verified *Findings
}

// Resume finishes all that was begun on a dataset, oldest first, each with the options
// and the launcher of its latest run. One that fails keeps no other from ending. Without
// opts.Range it makes the shards that the stopped runs were given. A dry run shows only
// the first piece of work. In a folder of splits it does so for each, and makes those that are missing.
func Resume(ctx context.Context, what Resumption, opts Options) (Resumed, error) {
	var resumed Resumed
	t, err := what.open(ctx, opts)
	if err != nil {
		return resumed, err
	}
	if splits, _ := t.job.Splits(ctx); len(splits) > 0 { // a folder that cannot be listed fails below
		return resumeSplits(ctx, what, splits, opts)
	}
	tasks, err := t.tasks(ctx)
	if err != nil {
		return resumed, err
	}
	var errs []error
	if !slices.ContainsFunc(tasks, func(task job.Task) bool { return task.Kind != job.Verify }) {
		errs = append(errs, opts.actor().change(ctx, t.finish)) // a run may have been killed after its last commit
	}
	if opts.DryRun != nil { // what the others have to do depends on the first
		tasks = tasks[:min(len(tasks), 1)]
	}
	opts.resumes = true
	for _, task := range tasks {
		config, err := what.configFor(task)
		if err == nil {
			resumed.Work, resumed.Progress = task.Kind.Name(), worker.Progress{}
			opts.notify("going on with the %s in %s", resumed.Work, t.location)
			err = resumed.resume(ctx, config, task, opts)
		}
		if ctx.Err() != nil {
			return resumed, err
		}
		errs = append(errs, err)
	}
	return resumed, errors.Join(errs...)
}

func (r Resumption) open(ctx context.Context, opts Options) (target, error) {
	return openTarget(ctx, atDataset(prepare.DefaultConfig(), r.Dataset, r.S3Endpoint), opts)
}

// tasks returns the work to do, with the Shards of a fill being those to make. It refuses
// a folder that is no dataset, and one that lacks shards which no record covers.
func (t target) tasks(ctx context.Context) ([]job.Task, error) {
	within, err := t.opts.shards()
	if err != nil {
		return nil, err
	}
	if overwrite, err := t.job.Overwrite(ctx); overwrite != nil { // a half deleted dataset is not read
		return []job.Task{{Pass: *overwrite, Overwrites: true}}, err
	}
	parts, err := t.job.Parts(ctx)
	if err == nil {
		err = t.opts.actor().change(ctx, t.dataset.RecoverAll)
	}
	if err != nil {
		return nil, err
	}
	done, missing, err := t.doneAndMissing(ctx, parts)
	if err != nil {
		return nil, err
	}
	tasks, err := t.job.Tasks(ctx, done)
	if err != nil {
		return nil, err
	}
	unrecorded := missing.Within(within)
	for i, task := range tasks {
		unrecorded = unrecorded.Without(task.Missing)
		if task.Part != nil && t.opts.Range != "" {
			tasks[i].Shards = within
		}
	}
	tasks = slices.DeleteFunc(tasks, func(task job.Task) bool { return !task.IsOpen() })
	hasGaps := !done.Empty() && !missing.Empty()
	switch {
	case len(tasks) > 0:
		return tasks, nil
	case len(parts) == 0 && !hasGaps:
		// img2dataset records no end, so its folder is never known to be whole.
		return nil, fmt.Errorf("%s holds no record of a run of this program, so there is none to resume; to begin one, or to finish img2dataset's, run download with the list and its flags", t.location)
	case !unrecorded.Empty():
		return nil, t.unrecorded(unrecorded)
	}
	return nil, nil
}

func (t target) unrecorded(shards shardset.Set) error {
	return fmt.Errorf("%s lacks %s, and records no list for that; run download with the list and the flags that img2dataset was given", t.location, shards.Named())
}

func (r Resumption) configFor(task job.Task) (prepare.Config, error) {
	if r.Enter != nil && task.Origin.Directory != "" {
		r.Enter(task.Origin.Directory)
	}
	config := atDataset(task.Options, r.Dataset, r.S3Endpoint)
	config.URLList = nil // to see whether one is given
	if r.Override != nil {
		if err := r.Override(&config); err != nil {
			return config, err
		}
	}
	config.OutputFolder, config.IncrementalMode = r.Dataset, "incremental"
	if task.Overwrites {
		config.IncrementalMode = "overwrite"
	}
	// A pipe is read only if it is named anew, or resume would wait for input that never comes.
	if config.URLList == nil && !slices.ContainsFunc(task.Options.URLList, storage.IsStream) {
		config.URLList = task.Options.URLList
	}
	if task.Kind.Fetches() && config.Header == nil && len(task.Origin.Headers) > 0 {
		return config, fmt.Errorf("the %s sent the headers %s, which are never saved; give them again with --header or in %s, or give --header '[]' to go on without",
			task.Kind.Name(), strings.Join(task.Origin.Headers, ", "), HeaderVariable)
	}
	return config, nil
}

func (r *Resumed) resume(ctx context.Context, config prepare.Config, task job.Task, opts Options) error {
	if task.Kind.Fills() {
		t, err := checkFill(ctx, config, opts)
		switch {
		case err != nil:
		case task.Part != nil && task.Missing.Within(task.Shards).Empty():
			r.Progress, err = t.resumeLastPass(ctx, task)
		default:
			r.Progress, err = t.refill(ctx, task, task.Shards)
		}
		return err
	}
	d, err := openDone(ctx, task.Kind, config, opts)
	if err != nil {
		return err
	}
	// An earlier task, or another command, may have ended it.
	open, err := d.job.Passes(ctx)
	if err != nil || !slices.ContainsFunc(open, func(pass job.Pass) bool { return pass.ID == task.ID }) {
		return err
	}
	w := d.goOn(task.Pass)
	switch task.Kind {
	case job.Verify:
		found, err := d.verify(ctx, w)
		if err == nil && w.hasRun {
			r.Verified = &found
		}
		return err
	case job.Search:
		lists, err := search.Open(ctx, w.state(), task.Pass)
		if err != nil {
			return err
		}
		removed, err := d.search(ctx, w, lists, nil)
		if err == nil && w.hasRun {
			r.addRemoved(removed)
		}
		return err
	}
	r.Progress, err = d.refetch(ctx, w)
	return err
}

func (r *Resumed) addRemoved(removed Removed) {
	if r.Removed == nil {
		r.Removed = &removed
		return
	}
	r.Removed.add(removed)
}

// refill takes the rows from where the stopped run did, or else from what is left.
func (t target) refill(ctx context.Context, task job.Task, shards shardset.Set) (worker.Progress, error) {
	t.within, t.opts.Range, t.opts.skipsCount = shards, shards.String(), true
	config := t.config
	launch := func(plan *prepare.Plan) (worker.Progress, error) {
		config.URLList = plan.Manifest().Options.URLList // it stays on record as the plan has it
		return Launch(ctx, plan, config, t.opts)
	}
	if task.Overwrites && task.Origin.Plan != "" {
		plan, err := prepare.Open(ctx, task.Origin.Plan, config.S3Endpoint)
		if err != nil {
			return worker.Progress{}, err
		}
		return launch(plan)
	}
	part, wanted := prepare.Manifest{Edition: manifest.CurrentEdition}, task.Missing.Within(shards)
	if begun := begunAt(ctx, config, t.ownPlan(0)); begun != nil {
		part.Edition = begun.Edition
	}
	if task.Part != nil {
		part = *task.Part
	} else if task.Kind == job.Export {
		part.Export = &manifest.Export{}
	}
	if plan := planWith(ctx, task.Origin.Plan, config, part, wanted); plan != nil {
		return launch(plan)
	}
	list, err := reopenList(ctx, config, part, t.opts)
	if errors.Is(err, trust.ErrWhichHosts) {
		return worker.Progress{}, err
	}
	if err != nil {
		own := planWith(ctx, t.ownPlan(part.FirstShard), config, part, wanted)
		if own == nil || task.Overwrites || ctx.Err() != nil {
			return worker.Progress{}, t.explainLostList(err, part, shards)
		}
		return launch(own)
	}
	defer list.Close() //nolint:errcheck // only read
	if err := refuseOverlap(list, config, t.location); err != nil {
		return worker.Progress{}, err
	}
	t.config = list.Manifest().Options
	return t.fillAt(ctx, list, part.FirstShard)
}

func (t target) explainLostList(err error, part prepare.Manifest, shards shardset.Set) error {
	switch {
	case errors.Is(err, config.ErrNoSecret):
		return err
	case errors.Is(err, errStreamed):
		return fmt.Errorf("the list of %s is needed again, and %w; pipe the same rows into: %s", t.location, err, t.job.Command("resume", "--url_list", "-", "--range", shards.String()))
	case part.Export != nil:
		return fmt.Errorf("the sources of %s are needed again: %w", t.location, err)
	}
	return fmt.Errorf("the list of %s is needed again: %w. If it was moved, give resume its new place with --url_list", t.location, err)
}
