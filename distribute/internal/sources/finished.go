package sources

import (
	"context"
	"fmt"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/export"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// finishedShards lists a dataset's shards, and refuses one that is to get more.
func finishedShards(ctx context.Context, state *job.State, parts []manifest.Manifest, dataset *writer.Dataset, notify func(string)) (done shardset.Set, digits int, err error) {
	location := dataset.Location()
	done, digits, err = job.DoneShards(ctx, dataset)
	if err != nil {
		return done, 0, err
	}
	if done.Empty() && len(parts) == 0 {
		return done, 0, fmt.Errorf("%s holds no finished shard (a file like 00000_stats.json); give the folder of a dataset", location)
	}
	missing := state.Expected(ctx, parts, done).Without(done)
	unfinished := missing
	if len(parts) == 0 { // it may be some shards that were picked on purpose
		unfinished, err = state.Traced(ctx)
		if err != nil {
			return done, 0, err
		}
		unfinished = unfinished.Without(done)
	}
	if !unfinished.Empty() && len(parts) > 0 {
		return done, 0, fmt.Errorf("%s is unfinished, as it lacks %s; link the files of its finished shards into a new folder and export that, or finish it: %s",
			location, unfinished.Named(), state.Command("resume"))
	}
	if !unfinished.Empty() {
		return done, 0, fmt.Errorf("%s is unfinished, as it lacks %s; run the command that makes it again, or link the files of its finished shards into a new folder and export that",
			location, unfinished.Named())
	}
	if !missing.Empty() {
		notify(fmt.Sprintf("%s has no trace of %s; the others are exported", location, missing.Named()))
	}
	if putOff, _ := state.PutOff(ctx); !putOff.Empty() { // only for the notice
		notify(fmt.Sprintf("the export lacks what the last pass of %s has yet to add: %s", location, state.SlowHosts(ctx, putOff)))
	}
	return done, digits, export.CheckSettled(ctx, state)
}
