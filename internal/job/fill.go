package job

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/config/option"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// fillPrefix starts the id of a pass that fills. It has one record for each list and range.
const fillPrefix = "list-"

func prefixOfFills(firstShard int) string { return fmt.Sprintf("%s%d-", fillPrefix, firstShard) }

// NewFill returns the pass that makes some shards of the plan at an absolute location.
func (s *State) NewFill(m manifest.Manifest, plan string, shards shardset.Set) Pass {
	p := Pass{Kind: kindOf(m), Begun: time.Now(), FirstShard: m.FirstShard, Shards: shards.Within(shardset.From(m.FirstShard))}
	p.ID = prefixOfFills(m.FirstShard) + ShortHash(p.Shards)
	p.Key = p.ID
	if !storage.Contains(s.store.Location(Folder), plan) {
		p.Origin.Plan = plan
	}
	return p
}

func kindOf(m manifest.Manifest) Kind {
	if m.Export != nil {
		return Export
	}
	return Download
}

// Fill returns all the passes on a part as one, with the shards that any of them was
// given and the options of the latest.
func (s *State) Fill(ctx context.Context, part manifest.Manifest) (Pass, error) {
	prefix := prefixOfFills(part.FirstShard)
	passes, err := s.readPasses(ctx, func(id string) bool { return strings.HasPrefix(id, prefix) })
	if err != nil {
		return Pass{}, err
	}
	origin, recorded, err := s.earlierOrigin(ctx, part)
	fill := Pass{Kind: kindOf(part), FirstShard: part.FirstShard, Options: part.Options, Origin: origin}
	if recorded || len(passes) == 0 {
		fill.Shards = shardset.From(part.FirstShard)
	}
	for _, p := range passes {
		fill.Shards = fill.Shards.With(p.Shards)
		fill.Begun = p.Begun
		fill.Origin = p.Origin
	}
	return fill, err
}

// Withdraw deletes the record of a fill whose list was refused, unless some list has its place.
func (s *State) Withdraw(ctx context.Context, p Pass) error {
	recorded, err := s.has(ctx, recordName(p.FirstShard))
	if recorded || err != nil {
		return err
	}
	return s.End(ctx, p)
}

// IsAbandoned reports whether any plan in the place of a running pass's is sure to be that of
// a run which was killed before it had recorded its list.
func (s *State) IsAbandoned(ctx context.Context, p Pass) bool {
	runs, err := s.liveRuns(ctx)
	runs = slices.DeleteFunc(runs, func(run Worker) bool { return !strings.HasPrefix(run.Pass, prefixOfFills(p.FirstShard)) })
	// A run records its list before it leaves, so looking in this order misses none.
	recorded, recordErr := s.has(ctx, recordName(p.FirstShard))
	return len(runs) == 1 && !recorded && err == nil && recordErr == nil
}

// NoteWorker records a worker that no supervisor started, with the options in which it
// departs from its plan. It stands for the whole plan, as others may never have started.
func (s *State) NoteWorker(ctx context.Context, m manifest.Manifest, plan string, run config.Config) error {
	plan, err := storage.Absolute(plan)
	if err != nil {
		return err
	}
	pass := s.NewFill(m, plan, shardset.From(0)).RunWith(run)
	saved, _ := s.Pass(ctx, pass.ID)                   // a damaged one is replaced
	if !reflect.DeepEqual(saved.Origin, pass.Origin) { // so of a thousand workers, few write
		if err := s.Save(ctx, pass); err != nil {
			return err
		}
	}
	part, err := s.readPart(ctx, recordName(m.FirstShard))
	if err != nil {
		return err
	}
	// The DNS options make sense only together.
	otherDNS := !reflect.DeepEqual(m.Options.DNSOptions, run.DNSOptions)
	for _, o := range option.Declared[config.Config]() {
		departs := o.Worker && !o.Equal(&m.Options, &run)
		goesWithDNS := o.Group == "DNS" && otherDNS
		if departs || goesWithDNS {
			o.Copy(&part.Options, &run)
		}
	}
	return s.Update(ctx, m, &part.Options)
}
