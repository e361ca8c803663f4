package distribute

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

const (
	sampledShards = 4
	// triedShards bounds the search for those in a dataset with hardly a picture.
	triedShards  = 256
	controlHosts = 8
)

// sample opens a few of some shards that have pictures. It passes over any that cannot be read.
func (d *doneShards) sample(ctx context.Context, shards shardset.Set, visit func(id int, shard *writer.Stored) error) error {
	sampled := 0
	for i := 0; i < min(shards.Len(), triedShards) && sampled < sampledShards; i++ {
		id, _ := shards.Nth(i)
		if stats, _ := d.dataset.Stats(ctx, id, d.config.OOMShardCount); stats.Successes == 0 {
			continue
		}
		shard, err := d.dataset.Read(ctx, d.name(id), false)
		if err != nil {
			continue
		}
		sampled++
		err = visit(id, shard)
		_ = shard.Close() // only read
		if err != nil {
			return err
		}
	}
	return nil
}

// provideControls gives a dataset that has no controls, such as img2dataset's, some from
// the successes of these shards. Without them a retry of dead links looks like a closed network.
func (d *doneShards) provideControls(ctx context.Context, shards shardset.Set) error {
	saved, err := d.job.Controls(ctx)
	if err != nil || len(saved) > 0 || isExport(d.parts) {
		return err
	}
	byHost := map[string]string{}
	err = d.sample(ctx, shards, func(_ int, shard *writer.Stored) error {
		addControls(shard, byHost)
		return nil
	})
	if err != nil || len(byHost) == 0 {
		return err
	}
	return d.job.SaveControls(ctx, slices.Sorted(maps.Values(byHost)))
}

func addControls(stored *writer.Stored, byHost map[string]string) {
	place := stored.Schema.FieldIndices("url")
	first := 0
	for record, err := range stored.Records {
		if err != nil || len(place) == 0 {
			return
		}
		for i := range int(record.NumRows()) {
			outcome, err := stored.Outcome(first + i)
			if err != nil || len(byHost) == controlHosts {
				return
			}
			text := record.Column(place[0]).ValueStr(i)
			u, err := url.Parse(text)
			if err == nil && outcome.Status == writer.Success && u.Host != "" && u.User == nil {
				byHost[u.Host] = strings.Clone(text)
			}
		}
		first += int(record.NumRows())
	}
}
