package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/table/sidefile"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
)

func removeFlags() []flag {
	duplicates := own("duplicates", "TEXT", "of equal or of similar pictures keep one: the earliest, or that with the most detail")
	duplicates.choices = []string{"exact", "similar"}
	launching := launchFlags()
	launching[0].help = "change nothing, and write the keys that would go and a page of their pictures"
	show := func(o configOption) bool {
		applies := tunesRun(o) && o.Group != "HTTP" && o.Group != "DNS"
		return applies || o.Name == "scratch_dir"
	}
	return slices.Concat([]flag{
		own("keys", "FILE", "remove the rows with these keys, or names of samples' files; may be repeated"),
		own("urls", "FILE", "remove the rows with these URLs, or md5 or sha256 hashes of them; may be repeated"),
		own("hashes", "FILE", "remove the pictures with these md5, sha256, sha512 or PDQ hashes; may be repeated"),
		own("hosts", "FILE", "remove the rows of these hosts and their subdomains; may be repeated"),
		own("allow_unmatched", "", "exit 0 though a file names no row, as a routine list of banned pictures may"),
		own("where", "TEXT", "remove the rows that meet a condition on the metadata, as in 'original_width < 200'"),
		own("similar_to", "SOURCE", "remove what looks like any picture of a dataset, folder, glob or tar, such as an evaluation set; may be repeated"),
		own("image_col", "NAME", "the column of pictures, where --similar_to names tables"),
		count("max_repeats", "remove every copy of a picture that is there more than so many times, as placeholders are; with --duplicates similar, at any size"),
		duplicates,
		own("scrub", "", "also blank the removed rows' URL, caption, EXIF and other columns, as for a takedown"),
		own("skip_moved", "", "trust the metadata of shards whose pictures were moved away"),
		own("preview", "NAME", "where --dry_run writes: NAME.txt and NAME.html; None writes neither").withDefault("would-remove"),
		rangeFlag(),
	}, launching, configFlags(show, "url_list", "output_folder", "incremental_mode", "where", "image_col", "block_hashes", "block_urls", "block_hosts"), screenFlags())
}

func (c *call) removal() (distribute.Removal, error) {
	what := distribute.Removal{
		Where: c.text("where"), Duplicates: c.text("duplicates"), Scrub: c.on("scrub"), SkipMoved: c.on("skip_moved"),
		AllowUnmatched: c.on("allow_unmatched"), ImageCol: c.text("image_col"), MaxRepeats: c.number("max_repeats"),
	}
	// To take only the last of two values, or none for an empty variable, would leave rows in unnoticed.
	for _, name := range []string{"where", "max_repeats", "duplicates"} {
		if len(*c.given[name]) > 1 || slices.Contains(*c.given[name], "") {
			return what, usagef("--%s takes one value, once; run remove again for another", name)
		}
	}
	var err error
	for name, files := range map[string]*string{"keys": &what.Keys, "urls": &what.URLs, "hashes": &what.Hashes, "hosts": &what.Hosts, "similar_to": &what.SimilarTo} {
		*files, err = option.ParseSeveral(*c.given[name])
		if err != nil || slices.Contains(*c.given[name], "") {
			return what, usagef("--%s takes a file", name)
		}
	}
	switch {
	case len(c.operands) == 0:
		return what, usagef("give the dataset to remove rows from")
	case c.has("max_repeats") && what.MaxRepeats == 0:
		return what, usagef("--max_repeats must be at least 1")
	}
	if err := what.Check(); err != nil {
		return what, usageError{err}
	}
	if !c.on("dry_run") || c.text("preview") == "None" {
		return what, nil
	}
	what.Preview = c.text("preview")
	for _, given := range what.Files() {
		if path, _ := sidefile.Split(given.File); storage.Contains(path, what.Preview+".txt") {
			return what, usagef("the dry run would replace --%s %s; give --preview another name", given.Flag, path)
		}
	}
	for _, source := range option.Each(what.SimilarTo) {
		if storage.Contains(source, what.Preview+".txt") {
			return what, usagef("the dry run would write into --similar_to %s; give --preview a name elsewhere", source)
		}
	}
	return what, nil
}

func remove(ctx context.Context, c *call) error {
	what, err := c.removal()
	if err != nil {
		return err
	}
	config, err := distribute.SavedConfig(ctx, c.datasetOperand(), c.text("s3_endpoint"))
	if err != nil {
		return err
	}
	saved := config // what made the dataset has two of the same flags
	if err := c.apply(&config); err != nil {
		return err
	}
	config.Where, config.ImageCol = saved.Where, saved.ImageCol

	var result distribute.Removed
	run := func(ctx context.Context, config prepare.Config, opts distribute.Options) (_ worker.Progress, err error) {
		result, err = distribute.Remove(ctx, config, what, opts)
		return worker.Progress{}, err
	}
	err = c.supervise(ctx, config, run, func(worker.Progress, error) {}) // the result is shown below, as a dry run has one too
	if err != nil || result.Unchecked == nil {                           // a coordinator has the work
		return err
	}
	c.showRemoved(result, config.OutputFolder)
	if what.Preview != "" {
		c.screen.notify(fmt.Sprintf("their keys are in %s.txt, and %[1]s.html shows them", what.Preview))
	}
	c.tellOfOtherRemovals(ctx, config)
	return errors.Join(c.adviseOnGaps(ctx, config, result.Unchecked), unmatchedError(result))
}

// unmatchedError is nil while some shard is unchecked, as the rows may be there.
func unmatchedError(result distribute.Removed) error {
	refused := slices.DeleteFunc(slices.Clone(result.Unmatched), func(u search.Unmatched) bool { return u.Allowed })
	if len(refused) == 0 || len(result.Unchecked) > 0 {
		return nil
	}
	var lines []error
	for _, u := range refused {
		other := "none"
		if u.InDataset != "" {
			other = fmt.Sprintf("such as %.200q", u.InDataset)
		}
		if u.MayBeGone {
			other += "; rows that were removed earlier may no longer show a match"
		}
		lines = append(lines, fmt.Errorf("nothing in --%s %s matches any of the %s read: it has such as %.200q, and the dataset has %s",
			u.Flag, u.File, counted(result.Rows, "row"), u.Entry, other))
	}
	return errors.Join(append(lines, errors.New("check the file, and any --range; if no match is to be expected, give remove --allow_unmatched"))...)
}

// tellOfOtherRemovals keeps one that was stopped on purpose from coming as a surprise.
func (c *call) tellOfOtherRemovals(ctx context.Context, config prepare.Config) {
	left, _ := findUnfinished(ctx, datasetOf(config)) // the run has read it all
	for _, task := range left.tasks {
		if task.Kind == job.Search {
			c.screen.notify(fmt.Sprintf("another remove was begun; if it was stopped, delete %s to call it off, or carry it out: %s",
				left.job.RecordOf(task.Pass), left.job.Command("resume")))
		}
	}
}

func (c *call) showRemoved(result distribute.Removed, dataset string) {
	c.screen.result(removedText(result, dataset, c.on("dry_run")), struct {
		Dataset string `json:"dataset"`
		DryRun  bool   `json:"dry_run"`
		distribute.Removed
	}{dataset, c.on("dry_run"), result})
}

func removedText(r distribute.Removed, dataset string, dry bool) string {
	if len(r.Causes) == 0 {
		return fmt.Sprintf("Nothing to remove among the %s read in %s.", counted(r.Rows, "row"), dataset)
	}
	removed, rewrote := "Removed", "rewrote"
	if dry {
		removed, rewrote = "Would remove", "rewrite"
	}
	shards, _ := shardset.Parse(r.Rewritten) // it came from a set
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s and %s of %s, and %s %s in %s.\n", removed, counted(r.Samples, "sample"), counted(r.FailedRows, "failed row"),
		counted(r.Rows, "row"), rewrote, counted(int64(shards.Len()), "shard"), dataset)
	if r.Scrubbed > 0 {
		fmt.Fprintf(&text, "Removed earlier, and only to scrub: %s.\n", counted(r.Scrubbed, "row"))
	}
	for _, cause := range slices.Sorted(maps.Keys(r.Causes)) {
		fmt.Fprintf(&text, "%12s  %s\n", comma(r.Causes[cause]), cause)
	}
	return strings.TrimSpace(text.String())
}

func uncheckedError(gaps []distribute.Gap) error {
	if len(gaps) == 0 {
		return nil
	}
	var named []string
	for _, gap := range gaps {
		shards, _ := shardset.Parse(gap.Shards) // it came from a set
		named = append(named, fmt.Sprintf("%s (%s)", shards.Named(), gap.Reason))
	}
	return fmt.Errorf("such rows may remain in %s; see to that, and run remove again", strings.Join(named, ", "))
}

// adviseOnGaps adds to uncheckedError the commands that close them, where there are any.
func (c *call) adviseOnGaps(ctx context.Context, config prepare.Config, gaps []distribute.Gap) error {
	lines := []error{uncheckedError(gaps)}
	for _, gap := range gaps {
		switch reason, _, _ := strings.Cut(gap.Reason, ";"); reason {
		case "unfinished":
			if left, err := findUnfinished(ctx, datasetOf(config)); err == nil {
				lines = append(lines, fmt.Errorf("to finish the download: %s", left.job.FinishCommand(left.tasks)))
			}
		case "damaged":
			lines = append(lines, fmt.Errorf("to mend the damage: %s", datasetOf(config).Command("verify", "--repair", "--range", gap.Shards)))
		}
	}
	if again := c.again(); len(lines) > 1 && again != "" {
		lines = append(lines, fmt.Errorf("and then: %s", again))
	}
	return errors.Join(lines...)
}
