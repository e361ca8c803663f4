package job

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spoolfile"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// Saved counts the finished rows that wait in the spools of unfinished shards.
type Saved struct {
	Rows, Successes int64
	// Estimated says that only some of the shards were looked into.
	Estimated bool
}

func (s Saved) String() string {
	switch {
	case s.Estimated:
		return "about " + humanize.Comma(s.Rows) + " rows"
	case s.Rows == 1:
		return "1 row"
	}
	return humanize.Comma(s.Rows) + " rows"
}

// Saved is for showing, so what cannot be read counts as nothing. It writes nothing.
func (s *State) Saved(ctx context.Context, missing shardset.Set) Saved {
	// On a disk it steps from record to record. A bucket sends the pictures between them too.
	mostShards, window := 32, 4<<10
	if !storage.IsLocal(s.store.Location("")) {
		mostShards, window = 3, 4<<20
	}
	begun, _ := s.Begun(ctx)
	begun = begun.Within(missing)
	count := min(begun.Len(), mostShards)
	saved := Saved{Estimated: count < begun.Len()}
	for i := range count {
		id, _ := begun.Nth(i * begun.Len() / count)
		for _, status := range s.savedRows(ctx, id, window) {
			saved.Rows++
			if status == row.Success {
				saved.Successes++
			}
		}
	}
	if saved.Estimated {
		saved.Rows = saved.Rows * int64(begun.Len()) / int64(count)
		saved.Successes = saved.Successes * int64(begun.Len()) / int64(count)
	}
	return saved
}

// savedRows returns how a shard's rows ended, by their numbers.
func (s *State) savedRows(ctx context.Context, id, window int) map[int]row.Status {
	rows := map[int]row.Status{}
	for entry, err := range s.store.List(ctx, s.ShardFolder(id)) {
		if err != nil || !strings.HasSuffix(entry.Name, spoolfile.Suffix) {
			continue
		}
		file, err := s.store.Open(ctx, s.ShardFolder(id)+"/"+entry.Name)
		if err != nil {
			continue
		}
		spoolfile.Skim(ctx, file, file.Size(), window, rows)
		_ = file.Close() // only read
	}
	return rows
}
