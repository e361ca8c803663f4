package loaders

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// An inventory is the done shards of a dataset, as one listing found them.
type inventory struct {
	shards     []shard // in order
	unreadable shardset.Set
	parts      []manifest.Manifest
	groups     []*group // less those of the dummy format
}

type shard struct {
	name writer.ShardName
	counts
	group *group
	// Its files may have been moved away.
	hasMetadata, hasSamples bool
}

func (s shard) hasPictures() bool { return s.samples > 0 && s.hasSamples }

// A group is the shards that one list gave in one layout, and so with one set of columns.
type group struct {
	layout shardfile.Layout
	// columns is nil if no shard's metadata could be read.
	columns []arrow.Field
}

// takeInventory lists the dataset once, and reads the stats files that are not known yet.
func (k *Keeper) takeInventory(ctx context.Context) (*inventory, error) {
	parts, err := k.job.Parts(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := k.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := k.readUnknown(ctx, listed); err != nil {
		return nil, err
	}
	type groupKey struct {
		part   int
		layout shardfile.Layout
	}
	groups := map[groupKey]*group{}
	inv := &inventory{parts: parts, shards: listed[:0]}
	for _, s := range listed {
		counts, ok := k.recall(s.name.ID)
		if !ok {
			inv.unreadable.Add(s.name.ID)
			continue
		}
		layout := counts.layout.Value()
		if shardfile.FormatOf(layout.Format).StatsOnly {
			continue
		}
		key := groupKey{manifest.PartOf(parts, s.name.ID), layout}
		if groups[key] == nil {
			groups[key] = &group{layout: layout}
			inv.groups = append(inv.groups, groups[key])
		}
		s.counts, s.group = counts, groups[key]
		inv.shards = append(inv.shards, s)
	}
	for _, g := range inv.groups {
		if err := g.inspect(ctx, k.Dataset, inv.shards); err != nil {
			return nil, err
		}
	}
	return inv, nil
}

func (k *Keeper) list(ctx context.Context) ([]shard, error) {
	var done []shard
	var metadata, samples []int
	for entry, err := range k.job.Store().List(ctx, "") {
		if err != nil {
			return nil, err
		}
		name, suffix, ok := shardfile.CutName(entry.Name)
		switch {
		case !ok || entry.IsDir != (suffix == ""):
		case suffix == shardfile.StatsSuffix:
			done = append(done, shard{name: name})
		case suffix == shardfile.MetadataSuffix:
			metadata = append(metadata, name.ID)
		case shardfile.FormatBySuffix(suffix).OwnSamples:
			samples = append(samples, name.ID)
		}
	}
	slices.SortFunc(done, func(a, b shard) int { return cmp.Compare(a.name.ID, b.name.ID) })
	withMetadata, withSamples := shardset.Of(metadata...), shardset.Of(samples...)
	for i := range done {
		s := &done[i]
		s.hasMetadata, s.hasSamples = withMetadata.Contains(s.name.ID), withSamples.Contains(s.name.ID)
	}
	return done, nil
}

func (k *Keeper) readUnknown(ctx context.Context, shards []shard) error {
	const parallel = 32 // each read is a round trip
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallel)
	for _, s := range shards {
		if _, known := k.recall(s.name.ID); !known {
			readers.Go(func() error { return k.count(ctx, s.name) })
		}
	}
	return readers.Wait()
}

// count falls back on the shard's rows if its stats file is damaged.
func (k *Keeper) count(ctx context.Context, name writer.ShardName) error {
	_, err := k.Stats(ctx, name.ID, name.Digits)
	if !errors.Is(err, writer.ErrDamaged) {
		return unlessLost(err)
	}
	stored, err := k.Read(ctx, name, false)
	if err != nil {
		return unlessLost(err)
	}
	k.remember(name.ID, stored.Stats)
	return stored.Close()
}

// unlessLost passes on only the errors of the store, and not those of one shard.
func unlessLost(err error) error {
	if writer.IsDamagedOrMissing(err) {
		return nil
	}
	return err
}

// inspect learns the group's columns from one of its shards, and for img2dataset's also the layout.
func (g *group) inspect(ctx context.Context, dataset *writer.Dataset, shards []shard) error {
	// Only a shard with pictures shows their format.
	for _, wantPictures := range []bool{true, false} {
		for _, s := range shards {
			if s.group != g || !s.hasMetadata || s.hasPictures() != wantPictures {
				continue
			}
			stored, err := dataset.Read(ctx, s.name, false)
			if err == nil {
				g.layout = stored.Layout
				g.columns = metadataColumns(stored)
				return stored.Close()
			}
			if unlessLost(err) != nil {
				return err
			}
		}
	}
	g.layout.Format = cmp.Or(g.layout.Format, shardfile.UsualFormat.Name)
	g.layout.EncodeFormat = cmp.Or(g.layout.EncodeFormat, "jpg")
	return nil
}

func (inv *inventory) index() Index {
	found := Index{Shards: len(inv.shards), Unreadable: inv.unreadable}
	for _, s := range inv.shards {
		found.Samples += int64(s.samples)
		if s.samples == 0 {
			found.Empty.Add(s.name.ID)
		}
	}
	return found
}

// file is the name that a loader knows the shard by.
func (s shard) file() string {
	if format := shardfile.FormatOf(s.group.layout.Format); format.OwnSamples {
		return format.SamplesName(s.name)
	}
	return s.name.String() + shardfile.MetadataSuffix
}
