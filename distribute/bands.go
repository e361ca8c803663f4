package distribute

import (
	"context"
	"encoding/json"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/similar"
)

// minSharedHashes is where a search for near hashes comes to take longer than a cluster's
// workers take to start. Tests lower it.
var minSharedHashes = 10_000_000

// bandWorkers share the search for near hashes as a pass whose shards are the bands. What they
// find lies in the folder of this search, so it outlives that pass if the command is stopped.
func (d *doneShards) bandWorkers(search *work) *similar.Workers {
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
		if search.scratch != "" {
			w.useScratch(search.scratch, search.job)
		}
		d.opts.notify("looking for near hashes in %d parts, which are counted as shards", bands.Len())
		_, err = w.run(ctx)
		return err
	}
	return &similar.Workers{
		Store: search.job.Store(), Folder: search.state().PassFile(""), ScratchDir: d.config.ScratchDir,
		MinHashes: minSharedHashes, Run: run,
	}
}
