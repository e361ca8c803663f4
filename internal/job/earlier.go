package job

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/img2dataset-go/img2dataset-go/internal/config"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/manifest"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
)

// Earlier releases kept one retry, repair or removal in retry.json, the request of a
// removal in removing.json, and the origin of a download in origin.json. The first two
// are read as passes of those names, and go once such a pass is saved.
const (
	earlierRetry   = "retry"
	earlierRemoval = "removing"
)

func earlierName(id string) string { return Folder + "/" + id + recordSuffix }

func (s *State) earlierPasses(ctx context.Context) ([]Pass, error) {
	var passes []Pass
	for _, id := range []string{earlierRemoval, earlierRetry} {
		var record struct {
			Pass
			Number         int `json:"pass"`
			Repair, Remove bool
		}
		record.Options = config.Default()
		err := s.readJSON(ctx, earlierName(id), &record)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		p := record.Pass
		p.ID, p.Number = id, record.Number
		p.Key = NewPass(Retry, p.Shards, p.Causes, "").Key
		switch {
		case id == earlierRemoval || record.Remove: // with no request, a search finds the rows that are on record
			request := struct{ Range shardset.Set }{shardset.From(0)}
			_ = json.Unmarshal(p.Request, &request) // the search reports what is wrong with it
			p.Kind, p.Key, p.Shards = Search, id, request.Range
		case record.Repair:
			p.Kind, p.Key = Repair, id
		default:
			p.Kind = Retry
		}
		passes = append(passes, p)
	}
	return passes, nil
}

func (s *State) dropEarlierRecord(ctx context.Context, p Pass) error {
	if p.ID != earlierRetry && p.ID != earlierRemoval {
		return nil
	}
	return s.store.Remove(ctx, earlierName(p.ID))
}

func (s *State) earlierOrigin(ctx context.Context, part manifest.Manifest) (origin Origin, recorded bool, err error) {
	err = s.readJSON(ctx, partName("origin", part.FirstShard)+recordSuffix, &origin)
	if gone(err) {
		return Origin{}, false, nil
	}
	return origin, true, err
}
