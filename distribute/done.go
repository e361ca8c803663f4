package distribute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/worker"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// doneShards is a dataset as the passes over its done shards find it.
type doneShards struct {
	target
	parts []prepare.Manifest
	done  shardset.Set // all of them, whatever the range
}

// openDone refuses what it can before anything is changed.
func openDone(ctx context.Context, kind job.Kind, config prepare.Config, opts Options) (*doneShards, error) {
	t, err := check(ctx, kind, config, opts)
	if err != nil {
		return nil, err
	}
	d := &doneShards{target: t}
	if err := t.job.CheckNoOverwrite(ctx); err != nil {
		return nil, err
	}
	d.parts, err = t.job.Parts(ctx)
	if err != nil {
		return nil, err
	}
	if kind != job.Verify {
		if err := d.checkMayChange(ctx, kind); err != nil {
			return nil, err
		}
	}
	if err := opts.actor().change(ctx, t.dataset.RecoverAll); err != nil {
		return nil, err
	}
	var digits int
	d.done, digits, err = job.DoneShards(ctx, t.dataset)
	goesByNames := len(d.parts) == 0 || kind == job.Verify
	if goesByNames && !d.done.Empty() {
		d.config.OOMShardCount = digits
	}
	return d, err
}

func (d *doneShards) checkMayChange(ctx context.Context, kind job.Kind) error {
	if len(d.parts) > 0 {
		saved := d.parts[len(d.parts)-1].Options
		d.config = config.Following(d.config, saved)
		// A last pass has the options of its own list, whose columns need not be the latest list's.
		if err := d.refuseOtherOptions(saved); err != nil && kind != job.Last {
			return err
		}
	}
	return d.dataset.CheckLinks(ctx)
}

func (t target) refuseOtherOptions(saved prepare.Config) error {
	if differences := t.config.DataDifferences(saved); len(differences) > 0 {
		return fmt.Errorf("%s was made with other options: %s; leave those flags out", t.location, strings.Join(differences, "; "))
	}
	return nil
}

// noShards is the error for a folder that has no finished shard.
func (t target) noShards(ctx context.Context) error {
	tasks, err := t.job.Tasks(ctx, shardset.Set{})
	if err := cmp.Or(err, t.job.CheckNoSplits(ctx)); err != nil {
		return err
	}
	if len(tasks) == 0 {
		return fmt.Errorf("%s holds no finished shard (a file like 00000_stats.json); give the folder of a dataset", t.location)
	}
	return fmt.Errorf("%s has no finished shard yet, and has %s saved; finish it first: %s", t.location, t.job.Saved(ctx, shardset.From(0)), t.job.Command("resume"))
}

func (d *doneShards) name(id int) writer.ShardName {
	return writer.ShardName{ID: id, Digits: d.config.OOMShardCount}
}

// begin returns the work of a new pass. Where the same command was stopped, a retry goes
// on with that pass. The others start anew unless they are resumed, as what they found
// in a shard may no longer hold.
func (d *doneShards) begin(ctx context.Context, pass job.Pass) (*work, error) {
	open, err := d.job.Passes(ctx)
	var replaces []job.Pass
	for _, stopped := range open {
		switch {
		case stopped.Key != pass.Key:
		case pass.Kind == job.Retry || pass.Kind == job.Last || d.opts.resumes:
			stopped.Shards, stopped.Listed = pass.Shards, pass.Listed
			return d.goOn(stopped), err
		default:
			replaces = append(replaces, stopped)
		}
	}
	w := d.newWork(pass)
	w.replaces = replaces
	return w, err
}

// goOn returns the work of a pass that is on record.
func (d *doneShards) goOn(pass job.Pass) *work {
	w := d.newWork(pass)
	w.isSaved = true
	return w
}

func (d *doneShards) newWork(pass job.Pass) *work {
	w := &work{target: d.target, pass: pass}
	w.shards = pass.Shards.Within(d.done)
	if pass.Kind.Fetches() {
		w.partial = !w.shards.Without(d.within).Empty()
		w.shards = w.shards.Within(d.within)
	}
	w.estimate = w.shards.Len()
	if show := d.opts.Progress; show != nil && !pass.Kind.Fetches() {
		w.opts.Progress = func(p worker.Progress) {
			done := int64(p.Shards)
			show(worker.Progress{CountsShards: true, Shards: p.Shards, Rows: done, NewRows: done, Total: int64(w.estimate), TotalExact: true, Workers: p.Workers})
		}
	}
	return w
}

// forgetOutdated has a pass that goes on look again at the shards in which it met trouble,
// or which have changed since it read them.
func (w *work) forgetOutdated(ctx context.Context) (count int64, err error) {
	ledger, err := w.ledger(ctx)
	if err != nil {
		return 0, err
	}
	found, digits, err := job.DoneShards(ctx, ledger)
	if err != nil {
		return 0, err
	}
	var outdated atomic.Int64
	var checks errgroup.Group
	checks.SetLimit(64)
	err = w.state().EachFinding(ctx, found, digits, func(id int, f job.Finding) {
		checks.Go(func() error {
			name := writer.ShardName{ID: id, Digits: digits}
			holds := !f.DataMissing && len(f.Problems) == 0
			if f.Stamp != "" {
				stamp, _ := w.dataset.Stamp(ctx, name) // a worker reports the error
				holds = stamp == f.Stamp
			}
			if holds {
				return nil
			}
			outdated.Add(1)
			return w.job.Store().Remove(ctx, w.state().PassFile(job.StatsFile(name)))
		})
	})
	err = errors.Join(err, checks.Wait())
	return outdated.Load(), err
}

// inScratch has a pass that only reads run in this process, and write nothing in the
// dataset. The caller deletes w.scratch.
func (w *work) inScratch(ctx context.Context) error {
	folder, err := os.MkdirTemp(w.config.ScratchDir, "img2dataset-go-")
	if err != nil {
		return fmt.Errorf("%w; give --scratch_dir a folder that can be written", err)
	}
	state, err := job.Open(ctx, folder, "")
	w.useScratch(folder, state)
	return err
}

func (w *work) useScratch(folder string, state *job.State) {
	w.scratch, w.job = folder, state
	w.opts.DryRun, w.opts.Launcher, w.opts.Binary = nil, nil, ""
	w.config.Distributor = "local"
	w.isSaved, w.replaces, w.pass.Number = false, nil, 0
}

// eachFinding visits those of the shards that were to do.
func (w *work) eachFinding(ctx context.Context, visit func(id int, f job.Finding)) error {
	return w.state().EachFinding(ctx, w.shards, w.config.OOMShardCount, visit)
}
