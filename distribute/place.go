package distribute

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/sources"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/web/secret"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// errNothingNew means that the dataset has every row that an export would add.
var errNothingNew = errors.New("the dataset has all these rows already, so nothing is added")

// place returns the id of a list's first shard in the dataset, and refuses a folder
// that has no room for its shards. A list that was added before keeps its place, so
// that an extend never adds its rows twice.
func (t target) place(ctx context.Context, list *prepare.List) (int, error) {
	m, mode := list.Manifest(), t.config.IncrementalMode
	if mode == "overwrite" {
		return 0, t.checkOverwrite(ctx, m)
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
				t.opts.notify("this list was added before, from shard %d, so that is finished and nothing is added twice", part.FirstShard)
			}
			return part.FirstShard, nil
		}
	}
	if mode == "extend" {
		m.FirstShard, err = t.placeExtension(ctx, list, parts)
		if err != nil {
			return 0, err
		}
	} else if len(parts) > 0 {
		return 0, nil // whether it is the same job is for its plan to say
	}
	return m.FirstShard, t.dataset.CheckStrangers(ctx, m, false)
}

func sharesHash(a, b manifest.Fingerprint) bool {
	sameStart := a.Start != "" && a.Start == b.Start
	sameFirst := a.First != "" && a.First == b.First
	return sameStart || sameFirst
}

// placeExtension returns the id after the dataset's last shard, unless rows would be there twice.
func (t target) placeExtension(ctx context.Context, list *prepare.List, parts []prepare.Manifest) (int, error) {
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
		t.opts.notify("the dataset began with this list, so that is finished and nothing is added twice")
		return 0, nil
	}
	t.warnOfOtherColumns(ctx, list, firstName)
	return next, nil
}

// checkExtends refuses a list that cannot follow a part.
func (t target) checkExtends(m, part prepare.Manifest, done shardset.Set) error {
	earlier := listName(part)
	// Only the done shards of an export show which rows it has.
	hidesRows := part.Export != nil && !job.Shards(part).Without(done).Empty()
	if !part.Complete || hidesRows {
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

// checkKind keeps them apart, so that a further pass knows where pictures come from.
func (t target) checkKind(m prepare.Manifest, parts []prepare.Manifest, done shardset.Set) error {
	isEmpty := len(parts) == 0 && done.Empty()
	switch {
	case m.Export == nil && isExport(parts):
		return fmt.Errorf("%s was made by export, so only export can extend it; download into a new folder, and export that with --incremental_mode extend", t.location)
	case m.Export != nil && !isExport(parts) && !isEmpty:
		return fmt.Errorf("%s was downloaded, so export cannot extend it; export it together with the others into a new folder", t.location)
	}
	return nil
}

// listName is for messages.
func listName(part prepare.Manifest) string {
	var names []string
	for _, location := range part.Options.URLList {
		names = append(names, secret.Hide(location))
	}
	return strings.Join(names, ", ")
}
