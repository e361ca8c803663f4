package job

import (
	"context"
	"fmt"
	"path"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardfile"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A Finding is what a pass over done shards says of one. It lies in the pass's folder
// under the name of a stats file, and reads as one. So any pass has done a shard exactly
// when that file exists, and a supervisor follows them all alike.
type Finding struct {
	// Stats has the shard's counts as the pass left them.
	shardfile.Stats
	// Problems is the damage that the pass met. One that rewrites has then left the shard
	// alone, as it has if DataMissing.
	Problems      []string `json:"problems,omitempty"`
	DataMissing   bool     `json:"data_missing,omitempty"`
	MetadataSound bool     `json:"metadata_sound,omitempty"`
	// Stamp is that of the shard which a pass has only read.
	Stamp string `json:"stamp,omitempty"`
	// Notes are for the user.
	Notes []string `json:"notes,omitempty"`
}

// StatsFile is the file whose presence makes a shard done.
func StatsFile(name shardfile.Name) string { return name.String() + shardfile.StatsSuffix }

// PassFile returns the name within the dataset of a file in the folder of this state's pass.
func (s *State) PassFile(name string) string { return path.Join(s.passFolder, name) }

// Finished reports whether this state's pass has done a shard.
func (s *State) Finished(ctx context.Context, name shardfile.Name) (bool, error) {
	return s.has(ctx, s.PassFile(StatsFile(name)))
}

// SaveFinding makes a shard done for this state's pass.
func (s *State) SaveFinding(ctx context.Context, name shardfile.Name, f Finding) error {
	f.Stats = shardfile.Stats{Count: f.Count, Successes: f.Successes, EmptyCaptions: f.EmptyCaptions, StatusDict: f.StatusDict, Files: f.Files}
	if f.StatusDict == nil {
		f.StatusDict = map[string]int{}
	}
	return s.putJSON(ctx, s.PassFile(StatsFile(name)), f, storage.Durable)
}

// EachFinding calls each for those of some shards, one call at a time and in any order.
func (s *State) EachFinding(ctx context.Context, shards shardset.Set, digits int, each func(id int, f Finding)) error {
	var serial sync.Mutex
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(64)
	for id := range shards.All() {
		readers.Go(func() error {
			var f Finding
			if err := s.readJSON(ctx, s.PassFile(StatsFile(shardfile.Name{ID: id, Digits: digits})), &f); err != nil {
				return err
			}
			serial.Lock()
			defer serial.Unlock()
			each(id, f)
			return nil
		})
	}
	return readers.Wait()
}

// HasMetadata reports whether a shard has a Parquet file, done or not.
func (s *State) HasMetadata(ctx context.Context, name shardfile.Name) (bool, error) {
	return s.has(ctx, name.String()+shardfile.MetadataSuffix)
}

// MovedNotice tells of the shards that a pass could not add rows to.
func (s *State) MovedNotice(shards shardset.Set) string {
	return fmt.Sprintf("skipping %s, whose data was moved away; once that is back: %s", shards.Named(), s.Command("retry"))
}

// mostCauses bounds a tally. Ours are few, but img2dataset's name hosts and URLs.
const mostCauses = 1000

// AddCauses adds a shard's failed rows to a tally by message, which may be nil.
func AddCauses(causes *map[string]int64, stats shardfile.Stats) {
	if *causes == nil {
		*causes = map[string]int64{}
	}
	for cause, rows := range stats.StatusDict {
		if cause == "success" {
			continue
		}
		if _, known := (*causes)[cause]; !known && len(*causes) >= mostCauses {
			cause = "other causes"
		}
		(*causes)[cause] += int64(rows)
	}
}
