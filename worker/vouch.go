package worker

import (
	"context"

	"github.com/img2dataset-go/img2dataset-go/writer"
)

// A resumed run may be left with dead links alone, which look like a closed
// network. URLs that worked before let the fetcher tell the two apart.

// mostVouched is enough to name a few different hosts.
const mostVouched = 32

func (p *pipeline) vouch(url string) {
	if p.vouched < mostVouched {
		p.vouched++
		p.fetcher.Vouch(url)
	}
}

// vouchFrom takes such URLs from a shard, if that is done and can be read.
func (p *pipeline) vouchFrom(ctx context.Context, id int) {
	if id < 0 {
		return
	}
	stored, err := p.dataset.Read(ctx, writer.ShardName{ID: id, Digits: p.config.OOMShardCount}, false)
	if err != nil {
		return
	}
	defer stored.Close() //nolint:errcheck // only read
	for record, err := range stored.Records {
		for row := 0; err == nil && row < int(record.NumRows()) && p.vouched < mostVouched; row++ {
			if outcome, _ := stored.Outcome(row); outcome.Status == writer.Success {
				p.vouch(text(column(record, "url"), row))
			}
		}
		return // the first batch is enough
	}
}
