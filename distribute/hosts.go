package distribute

import (
	"cmp"
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/prepare"
)

// surveyHosts settles which host gets a credential in a retry or a repair, and whether that may
// reach loopback. Where the dataset's records do not tell, its own URLs do.
func (d *doneShards) surveyHosts(ctx context.Context, config *prepare.Config) error {
	if isExport(d.parts) {
		return nil
	}
	mayBeLoopback := !slices.ContainsFunc(d.parts, func(part prepare.Manifest) bool { return !manifest.MayReachLoopback(part) })
	isRecorded := len(d.parts) > 0 && d.parts[0].FirstShard == 0
	var undecided []string
	if mayBeLoopback && !isRecorded {
		undecided = config.AllowAddresses
	}
	survey := trust.NewSurvey(config.Header, config.HeaderHosts, undecided)
	var unseen error
	for id := range d.done.All() {
		if !survey.IsOpen() || ctx.Err() != nil {
			break
		}
		unseen = cmp.Or(unseen, d.surveyShard(ctx, id, survey))
	}
	if (mayBeLoopback && isRecorded) || survey.AllLoopback() {
		config.AllowAddresses = trust.WithLoopback(config.AllowAddresses)
	}
	host, err := survey.OneHost(unseen)
	config.HeaderHosts = slices.Concat(config.HeaderHosts, host)
	return cmp.Or(ctx.Err(), err)
}

func (d *doneShards) surveyShard(ctx context.Context, id int, survey *trust.Survey) error {
	shard, err := d.dataset.Read(ctx, d.name(id), false)
	if err != nil {
		return err
	}
	defer shard.Close() //nolint:errcheck // only read
	return survey.SeeRecords(shard.Records)
}
