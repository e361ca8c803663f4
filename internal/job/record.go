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
	"strings"

	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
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

// Shards returns the ids of a part. They have no end until its list is counted.
func Shards(m prepare.Manifest) shardset.Set {
	if m.Complete {
		return shardset.Span(m.FirstShard, m.Shards)
	}
	return shardset.From(m.FirstShard)
}

// Ledger is the part of a *writer.Dataset that tells which shards are done.
type Ledger interface {
	Done(ctx context.Context) iter.Seq2[writer.ShardName, error]
	Stats(ctx context.Context, id, shardDigits int) (writer.Stats, error)
	AllStats(ctx context.Context, each func(writer.ShardName, writer.Stats, error)) error
	RecoverAll(ctx context.Context) error
}

// DoneShards lists the dataset once. digits is 0 if no shard is done.
func DoneShards(ctx context.Context, dataset Ledger) (done shardset.Set, digits int, err error) {
	var ids []int
	for name, err := range dataset.Done(ctx) {
		if err != nil {
			return done, 0, err
		}
		if ids = append(ids, name.ID); digits == 0 || name.Digits < digits {
			digits = name.Digits
		}
	}
	return shardset.Of(ids...), digits, nil
}

func (j *Job) readPart(ctx context.Context, name string) (prepare.Manifest, error) {
	data, err := j.read(ctx, name)
	if err != nil {
		return prepare.Manifest{}, err
	}
	return prepare.ParseManifest(data, j.store.Location(name))
}

// Parts returns the recorded parts in order. A dataset that img2dataset made
// has none.
func (j *Job) Parts(ctx context.Context) ([]prepare.Manifest, error) {
	var parts []prepare.Manifest
	for entry, err := range j.store.List(ctx, Folder) {
		if err != nil {
			return nil, err
		}
		if ok, _ := path.Match("config*.json", entry.Name); !ok {
			continue
		}
		part, err := j.readPart(ctx, Folder+"/"+entry.Name)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	slices.SortFunc(parts, func(a, b prepare.Manifest) int { return cmp.Compare(a.FirstShard, b.FirstShard) })
	return parts, nil
}

// Check refuses a manifest that is not the job which the dataset recorded for
// those shards, and reports whether it recorded any. It writes nothing.
func (j *Job) Check(ctx context.Context, m prepare.Manifest) (recorded bool, err error) {
	saved, err := j.readPart(ctx, recordName(m.FirstShard))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, j.same(m, saved)
}

func (j *Job) same(m, saved prepare.Manifest) error {
	if differences := m.Differences(saved); len(differences) > 0 {
		return j.mismatch(strings.Join(differences, "; "))
	}
	return nil
}

func (j *Job) mismatch(what string) error {
	return fmt.Errorf("%s holds another job: %s. Run it as before, choose another output folder, or use --incremental_mode extend (add a list) or overwrite (start again)",
		j.store.Location(""), what)
}

// Join makes sure that a plan's shards belong in the dataset, and records the
// plan if it is the first to come.
func (j *Job) Join(ctx context.Context, dataset *writer.Dataset, plan *prepare.Plan) error {
	m := plan.Manifest()
	if recorded, err := j.Check(ctx, m); recorded || err != nil {
		return err
	}
	done, digits, err := DoneShards(ctx, dataset)
	if err != nil {
		return err
	}
	if id, ok := Probe(done, m.FirstShard); ok {
		if err := j.adopt(ctx, dataset, plan, writer.ShardName{ID: id, Digits: digits}); err != nil {
			return err
		}
	}
	err = j.putJSON(ctx, recordName(m.FirstShard), m, storage.Durable|storage.Exclusive)
	if errors.Is(err, fs.ErrExist) {
		_, err = j.Check(ctx, m)
	}
	return err
}

// Update brings a part's record up to date with a plan that has joined. The
// run options become those of config, if it is not nil, as retry starts from
// them. It refuses a plan that has turned out to be of another list.
func (j *Job) Update(ctx context.Context, m prepare.Manifest, config *prepare.Config) error {
	saved, err := j.readPart(ctx, recordName(m.FirstShard))
	if err == nil {
		err = j.same(m, saved)
	}
	if err != nil {
		return err
	}
	before, _ := json.Marshal(saved) // it was just read from JSON
	if m.Options = saved.Options; config != nil {
		m.Options = *config
	}
	if saved.Options = m.Options; m.Complete || !saved.Complete {
		m.Input.Rows = cmp.Or(m.Input.Rows, saved.Input.Rows)
		saved = m
	}
	if after, _ := json.Marshal(saved); bytes.Equal(before, after) {
		return nil
	}
	return j.putJSON(ctx, recordName(m.FirstShard), saved, storage.Durable)
}

// RowsIn estimates the rows that some of a part's shards hold; 0 is unknown.
func RowsIn(m prepare.Manifest, shards shardset.Set) (rows int64, exact bool) {
	if Shards(m).Without(shards).Empty() {
		return m.Rows, m.RowsExact
	}
	all := EstimatedShards(m)
	return m.Rows * int64(shards.Within(shardset.Span(m.FirstShard, all)).Len()) / int64(max(all, 1)), false
}

// EstimatedShards is the part's shard count, or a guess until that is known.
func EstimatedShards(m prepare.Manifest) int {
	if m.Complete {
		return m.Shards
	}
	size := int64(m.Options.NumberSamplePerShard)
	return int((m.Rows + size - 1) / size)
}

// Latest returns what download's own plan knows of a part, which may be more
// than was recorded when the part began.
func (j *Job) Latest(ctx context.Context, part prepare.Manifest) prepare.Manifest {
	if !part.Complete {
		if plan, err := j.readPart(ctx, PlanFolder(part.FirstShard)+"/config.json"); err == nil {
			return plan
		}
	}
	return part
}

// Expected returns the shards that the dataset should hold when it is whole.
// Where nothing was recorded, that is every id up to the highest that is done.
func (j *Job) Expected(ctx context.Context, parts []prepare.Manifest, done shardset.Set) shardset.Set {
	end := done.End()
	for _, part := range parts {
		if part = j.Latest(ctx, part); !part.Complete {
			return shardset.From(0)
		}
		end = max(end, part.FirstShard+part.Shards)
	}
	return shardset.Span(0, end)
}
