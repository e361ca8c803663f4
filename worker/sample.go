package worker

import (
	"context"
	"math/rand/v2"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
)

const (
	sampledShards = 4
	// sampledBatches bounds how far a shard is read. Each batch gives one row.
	sampledBatches = 64
	sampledRows    = 16
)

// sample returns URLs from all over the plan, as far as it is written. The last
// row comes first, since that is furthest from a dead start.
func (p *planRows) sample(ctx context.Context) []string {
	last, random := p.writtenShards(ctx)
	if random == nil {
		return nil
	}
	var urls []string
	for range sampledShards - 1 {
		urls = append(urls, p.sampleShard(ctx, random())...)
	}
	urls = append(urls, p.sampleShard(ctx, last)...)
	if len(urls) == 0 {
		return nil
	}
	rest := urls[1:]
	urls[0], urls[len(urls)-1] = urls[len(urls)-1], urls[0]
	rand.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return urls[:min(len(urls), sampledRows)]
}

// writtenShards returns the last shard, and a way to draw others, or nil. It lists
// the plan only if that is not whole, since a whole one may be huge.
func (p *planRows) writtenShards(ctx context.Context) (last int, random func() int) {
	m := p.plan.Manifest()
	last = m.FirstShard + m.Shards - 1
	if m.Complete && len(p.sampleShard(ctx, last)) > 0 {
		return last, func() int { return m.FirstShard + rand.IntN(m.Shards) }
	}
	ids, _ := p.plan.WrittenShards(ctx) // the caller comes again
	if len(ids) == 0 {
		return 0, nil
	}
	return ids[len(ids)-1], func() int { return ids[rand.IntN(len(ids))] }
}

// sampleShard ends with the last row that it read. A shard that cannot be read gives none.
func (p *planRows) sampleShard(ctx context.Context, id int) []string {
	shard, err := p.plan.OpenShard(ctx, id)
	if err != nil {
		return nil
	}
	defer shard.Close() //nolint:errcheck // only read
	var urls []string
	var last string
	for record, err := range shard.Records() {
		if err != nil || len(urls) == sampledBatches {
			break
		}
		if rows := int(record.NumRows()); rows > 0 {
			urls = append(urls, text(column(record, row.URLColumn), rand.IntN(rows)))
			last = text(column(record, row.URLColumn), rows-1)
		}
	}
	if last != "" {
		urls = append(urls, last)
	}
	return urls
}
