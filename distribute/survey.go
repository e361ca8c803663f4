package distribute

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/web/trust"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// What a dataset's records do not tell, as img2dataset keeps none, is read off its shards.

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
	knownLoopback := mayBeLoopback && isRecorded
	if knownLoopback || survey.AllLoopback() {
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

func (d *doneShards) checkForeign(ctx context.Context) error {
	if len(d.parts) > 0 {
		return nil
	}
	return d.sample(ctx, d.done, func(id int, shard *writer.Stored) error {
		if err := fitsForeign(shard, d.config); err != nil {
			return fmt.Errorf("shard %d of %s: %w", id, d.location, err)
		}
		return nil
	})
}

// fitsForeign refuses flags that plainly are not those which img2dataset made a
// shard with, as new pictures would then differ from their neighbours.
func fitsForeign(stored *writer.Stored, c prepare.Config) error {
	if stored.Stats.FormatVersion > 0 {
		return nil
	}
	const wayOut = "give the picture flags that img2dataset was run with"
	if format := stored.Layout.EncodeFormat; format != "" && format != c.EncodeFormat {
		return fmt.Errorf("it holds %s pictures but --encode_format is %s; %s", format, c.EncodeFormat, wayOut)
	}
	for row := range min(stored.Rows, 20) {
		o, err := stored.Outcome(row)
		if err == nil && o.Status == writer.Success && !couldBeMade(o, c.PictureOptions) {
			return fmt.Errorf("it holds a picture of %dx%d, which --image_size %d and --resize_mode %s would not make; %s",
				o.Width, o.Height, c.ImageSize, c.ResizeMode, wayOut)
		}
	}
	return nil
}

func couldBeMade(o writer.Outcome, p config.PictureOptions) bool {
	short, long := min(o.Width, o.Height), max(o.Width, o.Height)
	untouched := o.Width == o.OriginalWidth && o.Height == o.OriginalHeight
	side := long
	if p.ResizeMode == "keep_ratio" || p.ResizeMode == "center_crop" {
		side = short
	}
	switch {
	case p.DisableAllReencoding || long == 0:
		return p.DisableAllReencoding && long == 0
	case p.ResizeMode == "no":
		return untouched
	case p.ResizeMode == "bucket" || p.ImageHeight != 0: // which img2dataset lacks
		return false
	case p.ResizeOnlyIfBigger && untouched && side <= p.ImageSize:
		return true
	}
	shapeFits := short == long || strings.HasPrefix(p.ResizeMode, "keep_ratio")
	return side == p.ImageSize && shapeFits
}
