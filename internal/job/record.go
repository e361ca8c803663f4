package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/arith"
)

// A dataset is made of parts: its first list, and one more for each extend.
// It keeps each part's manifest, so that it outlives the plan.

func partName(kind string, firstShard int) string {
	if firstShard == 0 {
		return Folder + "/" + kind
	}
	return fmt.Sprintf("%s/%s-%d", Folder, kind, firstShard)
}

func recordName(firstShard int) string { return partName("config", firstShard) + ".json" }

// PlanFolder is where download keeps its own plan for a part.
func PlanFolder(firstShard int) string { return partName("plan", firstShard) }

// PlanAgain is the location of what this state's pass has cut again from a part's list.
func (s *State) PlanAgain(firstShard int) string {
	return s.store.Location(s.PassFile(path.Base(PlanFolder(firstShard))))
}

// Shards returns the ids of a part. They have no end until its list is counted.
func Shards(m manifest.Manifest) shardset.Set {
	if m.Complete {
		return shardset.Span(m.FirstShard, m.Shards)
	}
	return shardset.From(m.FirstShard)
}

// RangeMiss is the notice for a --range that has none of a plan's shards, or else empty.
// It is no error, as the tasks of an array may well outnumber the shards.
func RangeMiss(given, planned shardset.Set) string {
	if planned.Empty() || !given.Within(planned).Empty() {
		return ""
	}
	return fmt.Sprintf("--range %s has no shard of the plan, which has %s", given, planned.Named())
}

// Ledger is the part of a *writer.Dataset that tells which shards are done.
type Ledger interface {
	Done(ctx context.Context) iter.Seq2[shardfile.Name, error]
	Stats(ctx context.Context, id, shardDigits int) (shardfile.Stats, error)
	AllStats(ctx context.Context, each func(shardfile.Name, shardfile.Stats, error)) error
	RecoverAll(ctx context.Context) error
}

// CheckIsDataset refuses a folder that has no done shard, and in which no job has begun.
func (s *State) CheckIsDataset(ctx context.Context, doneShards int) error {
	if doneShards > 0 {
		return nil
	}
	parts, err := s.Parts(ctx)
	if err != nil || len(parts) > 0 || s.CheckNoOverwrite(ctx) != nil {
		return err
	}
	if err := s.CheckNoSplits(ctx); err != nil {
		return err
	}
	return fmt.Errorf("%s is not a dataset: it has no finished shard and no job in %s; give the output folder of a download, or make a dataset of its pictures with export",
		s.Store().Location(""), Folder)
}

// DoneShards lists the dataset once. digits is 0 if no shard is done.
func DoneShards(ctx context.Context, dataset Ledger) (done shardset.Set, digits int, err error) {
	var ids []int
	for name, err := range dataset.Done(ctx) {
		if err != nil {
			return done, 0, err
		}
		ids = append(ids, name.ID)
		if digits == 0 || name.Digits < digits {
			digits = name.Digits
		}
	}
	return shardset.Of(ids...), digits, nil
}

func (s *State) readPart(ctx context.Context, name string) (manifest.Manifest, error) {
	data, err := s.read(ctx, name)
	if err != nil {
		return manifest.Manifest{}, err
	}
	return manifest.Parse(data, s.store.Location(name))
}

// Parts returns the recorded parts in order. A dataset that img2dataset made
// has none.
func (s *State) Parts(ctx context.Context) ([]manifest.Manifest, error) {
	var parts []manifest.Manifest
	for entry, err := range s.store.List(ctx, Folder) {
		if err != nil {
			return nil, err
		}
		if ok, _ := path.Match("config*.json", entry.Name); !ok {
			continue
		}
		part, err := s.readPart(ctx, Folder+"/"+entry.Name)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	slices.SortFunc(parts, func(a, b manifest.Manifest) int { return cmp.Compare(a.FirstShard, b.FirstShard) })
	return parts, nil
}

// Check refuses a manifest that is not the job which the dataset recorded for
// those shards, and reports whether it recorded any. It writes nothing.
func (s *State) Check(ctx context.Context, m manifest.Manifest) (recorded bool, err error) {
	saved, err := s.readPart(ctx, recordName(m.FirstShard))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, s.same(m, saved)
}

func (s *State) same(m, saved manifest.Manifest) error {
	if differences := m.Differences(saved); len(differences) > 0 {
		return fmt.Errorf("%s holds another job: %s. Choose another output folder, use --incremental_mode extend (add a list) or overwrite (start again), or finish that job: %s",
			s.store.Location(""), strings.Join(differences, "; "), s.Command("resume"))
	}
	return nil
}

// Update brings a part's record up to date with a plan that has joined. The
// run options become those of run, if it is not nil, as retry starts from
// them. It refuses a plan that has turned out to be of another list.
func (s *State) Update(ctx context.Context, m manifest.Manifest, run *config.Config) error {
	saved, err := s.readPart(ctx, recordName(m.FirstShard))
	if err == nil {
		err = s.same(m, saved)
	}
	if err != nil {
		return err
	}
	before, _ := json.Marshal(saved) // it was just read from JSON
	m.Options = saved.Options
	if run != nil {
		m.Options = *run
	}
	saved.Options = m.Options
	if m.Complete || !saved.Complete {
		m.Input.Rows = cmp.Or(m.Input.Rows, saved.Input.Rows)
		saved = m
	}
	if after, _ := json.Marshal(saved); bytes.Equal(before, after) {
		return nil
	}
	return s.putJSON(ctx, recordName(m.FirstShard), saved, storage.Durable)
}

// RowsIn estimates the rows that some of a part's shards hold; 0 is unknown.
func RowsIn(m manifest.Manifest, shards shardset.Set) (rows int64, exact bool) {
	rows = cmp.Or(m.Pictures, m.Rows)
	if Shards(m).Without(shards).Empty() {
		return rows, m.RowsExact
	}
	all := EstimatedShards(m)
	return rows * int64(shards.Within(shardset.Span(m.FirstShard, all)).Len()) / int64(max(all, 1)), false
}

// EstimatedShards is the part's shard count, or a guess until that is known.
func EstimatedShards(m manifest.Manifest) int {
	if m.Complete {
		return m.Shards
	}
	size := int64(m.Options.NumberSamplePerShard)
	return int(arith.DivideUp(m.Rows, size))
}

// Latest returns what download's own plan knows of a part, which may be more
// than was recorded when the part began.
func (s *State) Latest(ctx context.Context, part manifest.Manifest) manifest.Manifest {
	if !part.Complete {
		if plan, err := s.readPart(ctx, PlanFolder(part.FirstShard)+"/config.json"); err == nil {
			return plan
		}
	}
	return part
}

// Expected returns the shards that the dataset should hold when it is whole.
// Where nothing was recorded, that is every id up to the highest that is done.
func (s *State) Expected(ctx context.Context, parts []manifest.Manifest, done shardset.Set) shardset.Set {
	end := done.End()
	for _, part := range parts {
		part = s.Latest(ctx, part)
		if !part.Complete {
			return shardset.From(0)
		}
		end = max(end, part.FirstShard+part.Shards)
	}
	return shardset.Span(0, end)
}

// Traced finds the shards that have a file, or whose rows img2dataset has cut.
func (s *State) Traced(ctx context.Context) (shardset.Set, error) {
	var ids []int
	for _, folder := range []string{"", "_tmp"} {
		for entry, err := range s.store.List(ctx, folder) {
			if err != nil {
				return shardset.Set{}, err
			}
			number, extension, _ := strings.Cut(entry.Name, ".")
			id, err := strconv.Atoi(number)
			suffix := "." + extension
			isData := suffix == shardfile.MetadataSuffix || shardfile.FormatBySuffix(suffix).OwnSamples || suffix == ".feather"
			if err == nil && id >= 0 && isData {
				ids = append(ids, id)
			}
		}
	}
	return shardset.Of(ids...), nil
}
