package distribute

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/distribute/internal/launcher"
	"github.com/img2dataset-go/img2dataset-go/distribute/internal/removal"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A Removal names the rows that Remove takes out: by files of Keys, URLs, Hashes and
// Hosts, by a condition Where, as pictures with over MaxRepeats copies, or as "exact" or
// "similar" Duplicates, or as SimilarTo a picture of other sources. Scrub blanks their metadata too. A dry run writes their keys to
// Preview.txt and a page of them to Preview.html, unless Preview is empty.
type Removal = search.Request

// RemovedRows counts the Samples and FailedRows that were removed, the rows that were
// only Scrubbed now, and all of them by their Causes.
type RemovedRows = removal.Counts

// A Gap names Shards that may still hold a row that should go, and the Reason.
type Gap = removal.Gap

// Removed is what Remove did, or in a dry run would do.
type Removed struct {
	RemovedRows
	// Rows counts the rows that were looked at.
	Rows int64 `json:"rows"`
	// Rewritten is a range of shards.
	Rewritten string `json:"rewritten"`
	// Unchecked is empty only if the dataset is known to hold no such row any more.
	Unchecked []Gap `json:"unchecked"`
	// Unmatched is the files that name none of the rows that were looked at.
	Unmatched []search.Unmatched `json:"unmatched"`
}

// Remove takes rows out of config.OutputFolder for good, and rewrites the shards that
// had any. Start config from SavedConfig. Shards that it cannot check and files that match
// nothing are no error, so look at Unchecked and Unmatched. Its Progress counts shards in place of rows.
func Remove(ctx context.Context, config prepare.Config, what Removal, opts Options) (Removed, error) {
	if err := what.Check(); err != nil {
		return Removed{}, err
	}
	d, err := openDone(ctx, job.Search, config, opts)
	if err != nil {
		return Removed{}, err
	}
	lists, err := search.Read(ctx, what, cmp.Or(config.KeyCol, manifest.KeyCol(d.parts)))
	if err != nil {
		return Removed{}, err
	}
	if d.done.Empty() {
		return Removed{}, d.noShards(ctx)
	}
	if what.Duplicates == search.Similar {
		if err := d.checkSimilar(ctx); err != nil {
			return Removed{}, err
		}
	}
	var gallery *removal.Gallery
	if what.SimilarTo != "" && what.Preview != "" && d.onlySearches() {
		gallery, err = removal.NewGallery(d.config)
		if err != nil {
			return Removed{}, err
		}
		defer gallery.Close()
	}
	if what.SimilarTo != "" {
		err := removal.ReadReferences(ctx, d.config, lists, gallery, opts.tell)
		if err != nil {
			return Removed{}, fmt.Errorf("--similar_to: %w", err)
		}
	}
	w, err := d.begin(ctx, job.NewPass(job.Search, d.within, what.Identity(), opts.Range))
	if err != nil {
		return Removed{}, err
	}
	if len(w.replaces) > 0 {
		opts.actor().announce("this starts anew the same remove that was stopped")
	}
	return d.search(ctx, w, lists, gallery)
}

// onlySearches is true of a removal's dry run, which unlike others really runs its first pass.
func (d *doneShards) onlySearches() bool { return d.opts.DryRun != nil && !d.opts.isIntercepted() }

// checkSimilar refuses a search for similar pictures that cannot be done.
func (d *doneShards) checkSimilar(ctx context.Context) error {
	if d.config.GroupRows {
		return errors.New("--duplicates similar cannot compare the samples of several pictures that --group_rows makes; give --duplicates exact")
	}
	var pictures int64
	err := d.dataset.AllStats(ctx, func(name writer.ShardName, stats writer.Stats, _ error) {
		if d.within.Contains(name.ID) {
			pictures += int64(stats.Successes)
		}
	})
	return cmp.Or(err, similar.Check(pictures))
}

// search finds the rows, puts them on record and has them removed. It stays open until that
// is done, so that resume takes in what has changed. A dry run keeps it out of the dataset.
func (d *doneShards) search(ctx context.Context, w *work, lists *search.Lists, gallery *removal.Gallery) (Removed, error) {
	dry := d.onlySearches()
	if dry {
		err := w.inScratch(ctx)
		defer os.RemoveAll(w.scratch) //nolint:errcheck // only scratch
		if err != nil {
			return Removed{}, err
		}
	}
	w.before = func(ctx context.Context) (err error) {
		if !w.isSaved {
			w.pass.Request, err = lists.Save(ctx, w.state())
		}
		return err
	}
	var found *removal.Findings
	var result Removed
	w.after = func(ctx context.Context) (err error) {
		found, err = removal.Decide(ctx, removal.Dataset{
			Shards: d.dataset, Job: d.job, Config: d.config, Done: d.done, Within: w.pass.Shards, Search: w.state(),
			Workers: d.bandWorkers(w), Gallery: gallery, LogFolder: launcher.LogFolder(Job{Folder: d.logFolder()}), Notify: d.opts.notify,
		}, lists, dry)
		if errors.Is(err, removal.ErrRequest) {
			return fmt.Errorf("%w; %w", err, errFinal)
		}
		if err != nil || dry {
			return err
		}
		// Listed pictures are kept out from now on. One that a retry has brought since the search takes one more.
		w.partial = false
		if lists.Hashes != "" && result.Causes == nil {
			changed, err := w.forgetOutdated(ctx)
			if err != nil {
				return err
			}
			w.partial = changed > 0
		}
		return d.rewrite(ctx, w.pass, found)
	}
	for {
		if _, err := w.run(ctx); err != nil || !w.hasRun {
			return Removed{}, err
		}
		result.Unchecked, result.Unmatched = []Gap{}, found.Unmatched
		result.add(Removed{RemovedRows: found.Counts(), Rows: found.Rows, Rewritten: found.Rewrite.String(), Unchecked: found.Gaps()})
		if !w.partial {
			return result, nil
		}
	}
}

// rewrite takes the rows out of their shards. That may find damage which the search did not.
func (d *doneShards) rewrite(ctx context.Context, searched job.Pass, found *removal.Findings) error {
	w := d.newWork(job.NewPass(job.Removal, found.Rewrite.Clone(), searched.Key))
	w.after = func(ctx context.Context) error {
		err := w.eachFinding(ctx, func(id int, f job.Finding) {
			if f.DataMissing {
				found.GiveUp(id, removal.Moved)
			} else if len(f.Problems) > 0 {
				found.GiveUp(id, search.Damaged)
			}
		})
		if err != nil || w.shards.Empty() {
			return err
		}
		return d.provideControls(ctx, d.done.Without(found.Lagging()))
	}
	_, err := w.run(ctx)
	return err
}

// add takes in what another removal did.
func (r *Removed) add(other Removed) {
	if r.Causes == nil {
		r.Causes = map[string]int64{}
	}
	r.Add(other.RemovedRows)
	r.Rows = max(r.Rows, other.Rows)
	rewritten, _ := shardset.Parse(strings.Trim(r.Rewritten+","+other.Rewritten, ",")) // "" gives the empty set
	r.Rewritten = rewritten.String()
	r.Unchecked = append(r.Unchecked, other.Unchecked...)
	r.Unmatched = append(r.Unmatched, other.Unmatched...)
}

// minSharedHashes is where a search for near hashes comes to take longer than a cluster's
// workers take to start. Tests lower it.
var minSharedHashes = 10_000_000

// bandWorkers share the search for near hashes as a pass whose shards are the bands. What they
// find lies in the folder of the parent, so it outlives that pass if the command is stopped.
func (d *doneShards) bandWorkers(parent *work) *similar.Workers {
	run := func(ctx context.Context, request similar.Request, bands shardset.Set) error {
		w, err := d.begin(ctx, job.NewPass(job.Bands, bands, request.Folder))
		if err != nil {
			return err
		}
		w.pass.Request, err = json.Marshal(request)
		if err != nil {
			return err
		}
		w.shards, w.estimate = bands, bands.Len()
		if parent.scratch != "" {
			w.useScratch(parent.scratch, parent.job)
		}
		d.opts.notify("looking for near hashes in %d parts, which are counted as shards", bands.Len())
		_, err = w.run(ctx)
		return err
	}
	return &similar.Workers{
		Store: parent.job.Store(), Folder: parent.state().PassFile(""), ScratchDir: d.config.ScratchDir,
		MinHashes: minSharedHashes, Run: run,
	}
}
