package distribute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/sources"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/message/hint"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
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
	list, err := openListForPlan(ctx, config, location, opts)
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
		t, err = openTarget(ctx, config)
		if err == nil {
			firstShard, err = t.place(ctx, list, "extend", opts)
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

// errNothingNew means that the dataset has every row that an export would add.
var errNothingNew = errors.New("the dataset has all these rows already, so nothing is added")

// place returns the id of a list's first shard in the dataset, and refuses a folder
// that has no room for its shards. A list that was added before keeps its place, so
// that an extend never adds its rows twice.
func (t target) place(ctx context.Context, list *prepare.List, mode string, opts Options) (int, error) {
	m := list.Manifest()
	if mode == "overwrite" {
		return 0, t.checkOverwrite(ctx, m, opts)
	}
	if err := t.dataset.CheckLinks(ctx); err != nil {
		return 0, err
	}
	parts, err := t.job.Parts(ctx)
	if err != nil {
		return 0, err
	}
	for _, part := range parts {
		if mode == "extend" && !sharesHash(m.Input, part.Input) && part.FirstShard == 0 && part.Complete {
			continue // a pipe that has brought too little to be told from any other
		}
		if len(m.Differences(part)) == 0 {
			if mode == "extend" {
				opts.notify("this list was added before, from shard %d, so that is finished and nothing is added twice", part.FirstShard)
			}
			return part.FirstShard, nil
		}
	}
	if mode == "extend" {
		m.FirstShard, err = t.placeExtension(ctx, list, parts, opts)
		if err != nil {
			return 0, err
		}
	} else if len(parts) > 0 {
		return 0, nil // whether it is the same job is for its plan to say
	}
	return m.FirstShard, t.dataset.CheckStrangers(ctx, m, false)
}

// checkOverwrite also takes away a _job that is a link, so that nothing of the
// overwrite is noted in another dataset.
func (t target) checkOverwrite(ctx context.Context, m prepare.Manifest, opts Options) error {
	if err := t.dataset.CheckClear(ctx, m); err != nil || opts.DryRun != nil {
		return err
	}
	return storage.Unlink(storage.Join(t.location, job.Folder))
}

func sharesHash(a, b manifest.Fingerprint) bool {
	return a.Start != "" && a.Start == b.Start || a.First != "" && a.First == b.First
}

// placeExtension returns the id after the dataset's last shard, unless rows would be there twice.
func (t target) placeExtension(ctx context.Context, list *prepare.List, parts []prepare.Manifest, opts Options) (int, error) {
	m := list.Manifest()
	done, digits, err := job.DoneShards(ctx, t.dataset)
	if err != nil {
		return 0, err
	}
	if err := t.checkKind(m, parts, done); err != nil {
		return 0, err
	}
	next := done.End()
	for _, part := range parts {
		part = t.job.Latest(ctx, part)
		if err := t.checkExtends(m, part, done); err != nil {
			return 0, err
		}
		next = max(next, part.FirstShard+part.Shards)
	}
	first, ok := done.Next(0)
	if !ok {
		return next, nil
	}
	if m.Export != nil {
		if err := t.refuseRepeats(ctx, list, done, digits); err != nil {
			return 0, err
		}
	}
	firstName := writer.ShardName{ID: first, Digits: digits}
	hasNoRecord := len(parts) == 0 || first < parts[0].FirstShard
	if hasNoRecord && sources.Began(ctx, list, t.dataset, firstName) {
		opts.notify("the dataset began with this list, so that is finished and nothing is added twice")
		return 0, nil
	}
	t.warnOfOtherColumns(ctx, list, firstName, opts)
	return next, nil
}

// checkExtends refuses a list that cannot follow a part.
func (t target) checkExtends(m, part prepare.Manifest, done shardset.Set) error {
	earlier := listName(part)
	// Only the done shards of an export show which rows it has.
	if !part.Complete || part.Export != nil && !job.Shards(part).Without(done).Empty() {
		return fmt.Errorf("%s cannot be extended while the job for %s is unfinished; finish that first: %s", t.location, earlier, t.job.Command("resume"))
	}
	if err := t.checkSplitExtends(m.Options, part.Options); err != nil {
		return err
	}
	// The new list's own columns and form may differ, but not what is made of it.
	was := part.Options
	was.ListOptions, was.ChoiceOptions = m.Options.ListOptions, m.Options.ChoiceOptions
	was.GroupRows = part.Options.GroupRows
	if differences := m.Options.DataDifferences(was); len(differences) > 0 {
		wayOut := "give the same ones, or choose another output folder"
		if m.Export != nil {
			wayOut = "give the same ones or, where they follow from the sources, export all together into a new folder"
		}
		return fmt.Errorf("%s cannot be extended with other options: %s; %s", t.location, strings.Join(differences, "; "), wayOut)
	}
	if m.Export == nil && sharesHash(m.Input, part.Input) && manifest.PicksSameRows(m, part) {
		return fmt.Errorf("%s has this list already, as %s, and its rows would be there twice; only %s. Pick other rows with --where, or choose another output folder",
			t.location, earlier, strings.Join(m.Options.DataDifferences(part.Options), "; "))
	}
	return nil
}

// refuseRepeats goes by the rows themselves, since a source that was changed or moved
// cannot be told from a new one.
func (t target) refuseRepeats(ctx context.Context, list *prepare.List, done shardset.Set, digits int) error {
	o, err := sources.FindOverlap(ctx, list, t.dataset, done, digits)
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be extended without a look at which rows it has: %w", t.location, err)
	case o.Repeated == 0 && o.KeysTaken == 0:
		return nil
	case o.Repeated == 0:
		return fmt.Errorf("%s has other samples under %d of these %d keys; give the source under another path and without --key_col, so that its keys get a prefix of their own, or export all anew with --incremental_mode overwrite",
			t.location, o.KeysTaken, o.Rows)
	case o.Repeated == o.Rows:
		return errNothingNew
	}
	return fmt.Errorf("%s has %d of these %d rows already, and they would be there twice; give only the new sources, pick the new rows with --where, or export all anew with --incremental_mode overwrite",
		t.location, o.Repeated, o.Rows)
}
