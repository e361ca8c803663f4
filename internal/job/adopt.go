package job

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
	"github.com/img2dataset-go/img2dataset-go/internal/system/backoff"
)

// A Plan is the part of a *prepare.Plan that Join needs.
type Plan[R PlannedRows] interface {
	Manifest() manifest.Manifest
	OpenShard(ctx context.Context, id int) (R, error)
}

// PlannedRows are those of one shard of a plan.
type PlannedRows interface {
	Rows() int
	Records() iter.Seq2[arrow.Record, error]
	Close() error
}

// A Dataset is the part of a *writer.Dataset that Join needs.
type Dataset interface {
	Ledger
	CheckStrangers(ctx context.Context, job manifest.Manifest, begun bool) error
	ReadRows(ctx context.Context, name shardfile.Name) (shardfile.Rows, error)
}

// Join makes sure that a plan's shards belong in the dataset and would replace
// nobody's files, and records the plan if it is the first to come.
func Join[R PlannedRows](ctx context.Context, s *State, plan Plan[R], dataset Dataset) error {
	m := plan.Manifest()
	recorded, err := s.Check(ctx, m)
	if err != nil {
		return err
	}
	err = dataset.CheckStrangers(ctx, m, recorded)
	if err != nil && !recorded {
		// The files may be those of another worker, which has begun the job meanwhile.
		if recorded, _ := s.Check(ctx, m); recorded {
			return Join(ctx, s, plan, dataset)
		}
	}
	if err != nil || recorded {
		return err
	}
	done, digits, err := DoneShards(ctx, dataset)
	if err != nil {
		return err
	}
	if id, ok := Probe(done, m.FirstShard); ok {
		if err := adopt(ctx, s, plan, dataset, shardfile.Name{ID: id, Digits: digits}); err != nil {
			return err
		}
	}
	err = s.putJSON(ctx, recordName(m.FirstShard), m, storage.Durable|storage.Exclusive)
	if errors.Is(err, fs.ErrExist) {
		_, err = s.Check(ctx, m)
	}
	return err
}

// Probe picks the done shard by which Join checks a dataset that has no record,
// such as one that img2dataset began. It is the last of the first run of done
// shards: a list cut differently has drifted most by there.
func Probe(done shardset.Set, firstShard int) (int, bool) {
	first, ok := done.Next(firstShard)
	if !ok {
		return 0, false
	}
	gap, _ := shardset.From(first).Without(done).Next(first)
	return gap - 1, true
}

// adopt refuses a plan that would not have made the given shard.
func adopt[R PlannedRows](ctx context.Context, s *State, plan Plan[R], dataset Dataset, name shardfile.Name) error {
	options := plan.Manifest().Options
	if name.Digits != max(options.OOMShardCount, len(fmt.Sprint(name.ID))) && name.Digits != options.OOMShardCount {
		return s.foreign(fmt.Sprintf("--oom_shard_count was %d and is now %d", name.Digits, options.OOMShardCount))
	}
	shard, err := plan.OpenShard(ctx, name.ID)
	for errors.Is(err, manifest.ErrNotYet) {
		if err := backoff.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
		shard, err = plan.OpenShard(ctx, name.ID)
	}
	if errors.Is(err, manifest.ErrPastEnd) {
		return s.foreign(fmt.Sprintf("it has a shard %d, and this list ends before that", name.ID))
	} else if err != nil {
		return nil // a plan may hold only some shards, and then cannot be checked
	}
	defer shard.Close() //nolint:errcheck // only read
	stored, err := dataset.ReadRows(ctx, name)
	if err != nil {
		return nil // its files may have been moved away
	}
	defer stored.Close() //nolint:errcheck // only read
	if format := stored.Layout.Format; format != "" && format != options.OutputFormat && stored.Stats.Successes > 0 {
		return s.foreign(fmt.Sprintf("--output_format was %s and is now %s", format, options.OutputFormat))
	}
	theirs, err := firstURLs(stored.Records)
	if err != nil {
		return err
	}
	ours, err := firstURLs(shard.Records())
	if err != nil {
		return err
	}
	same := 0
	for i := range min(len(ours), len(theirs)) {
		if ours[i] == theirs[i] {
			same++
		}
	}
	// The tools read a few odd rows differently, so most must agree, not all.
	if stored.Count != shard.Rows() || 2*same < len(ours) {
		return s.foreign(fmt.Sprintf("its shard %d has other rows than this list and --number_sample_per_shard give", name.ID))
	}
	return nil
}

func firstURLs(records iter.Seq2[arrow.Record, error]) ([]string, error) {
	const enough = 100
	var urls []string
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		column := record.Column(record.Schema().FieldIndices("url")[0])
		for i := range column.Len() {
			urls = append(urls, strings.TrimSpace(column.ValueStr(i)))
			if len(urls) == enough {
				return urls, nil
			}
		}
	}
	return urls, nil
}

// foreign is the mismatch of a dataset that has no record to resume from.
func (s *State) foreign(what string) error {
	return fmt.Errorf("%s holds another job: %s. Run it as before, choose another output folder, or use --incremental_mode extend (add a list) or overwrite (start again)",
		s.store.Location(""), what)
}
