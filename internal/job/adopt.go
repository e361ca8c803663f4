package job

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/img2dataset-go/img2dataset-go/internal/shardset"
	"github.com/img2dataset-go/img2dataset-go/prepare"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// Probe picks the done shard by which Join judges a dataset that has no record,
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
func (j *Job) adopt(ctx context.Context, dataset *writer.Dataset, plan *prepare.Plan, name writer.ShardName) error {
	options := plan.Manifest().Options
	if name.Digits != max(options.OOMShardCount, len(fmt.Sprint(name.ID))) && name.Digits != options.OOMShardCount {
		return j.mismatch(fmt.Sprintf("--oom_shard_count was %d and is now %d", name.Digits, options.OOMShardCount))
	}
	shard, err := plan.OpenShard(ctx, name.ID)
	for ; errors.Is(err, prepare.ErrNotYet); shard, err = plan.OpenShard(ctx, name.ID) {
		if err := Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	if errors.Is(err, prepare.ErrPastEnd) {
		return j.mismatch(fmt.Sprintf("it has a shard %d, and this list ends before that", name.ID))
	} else if err != nil {
		return nil // a plan may hold only some shards, and then cannot be judged
	}
	defer shard.Close() //nolint:errcheck // only read
	stored, err := dataset.Read(ctx, name, false)
	if err != nil {
		return nil // its files may have been moved away
	}
	defer stored.Close() //nolint:errcheck // only read
	if format := stored.Layout.Format; format != "" && format != options.OutputFormat && stored.Stats.Successes > 0 {
		return j.mismatch(fmt.Sprintf("--output_format was %s and is now %s", format, options.OutputFormat))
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
	if stored.Rows != shard.Rows() || 2*same < len(ours) {
		return j.mismatch(fmt.Sprintf("its shard %d has other rows than this list and --number_sample_per_shard give", name.ID))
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
			if urls = append(urls, strings.TrimSpace(column.ValueStr(i))); len(urls) == enough {
				return urls, nil
			}
		}
	}
	return urls, nil
}
