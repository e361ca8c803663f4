package removal

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/row"
	"github.com/img2dataset-go/img2dataset-go/worker/search"
	"github.com/img2dataset-go/img2dataset-go/writer"
)

// keptShards bounds the findings that rows holds.
const keptShards = 32

// rows reads single rows of those that the search found. It is safe for concurrent use.
type rows struct {
	Dataset
	ctx context.Context

	mu     sync.Mutex
	shards map[int]*foundShard
}

type foundShard struct {
	load   func() (*search.Found, error)
	locate func() ([]search.Row, error) // for a search that read no picture
}

func (r *rows) shard(id int) *foundShard {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shards[id] != nil {
		return r.shards[id]
	}
	if len(r.shards) == keptShards {
		clear(r.shards)
	}
	s := &foundShard{load: sync.OnceValues(func() (*search.Found, error) { return search.Load(r.ctx, r.Search, id) })}
	s.locate = sync.OnceValues(func() ([]search.Row, error) {
		found, _ := s.load() // it has been called
		located := slices.Clone(found.Rows)
		return located, r.inShard(id, func(shard *writer.Stored) error { return search.Locate(shard, located, nil) })
	})
	r.shards[id] = s
	return s
}

func (r *rows) inShard(id int, do func(*writer.Stored) error) error {
	shard, err := r.Shards.Read(r.ctx, writer.ShardName{ID: id, Digits: r.Config.OOMShardCount}, false)
	if err != nil {
		return err
	}
	defer shard.Close() //nolint:errcheck // only read
	return do(shard)
}

func (r *rows) find(p place, located bool) (search.Row, error) {
	s := r.shard(p.shard())
	found, err := s.load()
	if err != nil {
		return search.Row{}, err
	}
	all := found.Rows
	at, _ := slices.BinarySearchFunc(all, p.number(), func(r search.Row, number int) int { return r.Number - number })
	if located && all[at].Size == 0 {
		all, err = s.locate()
	}
	return all[at], err
}

// picture returns a sample with its Image, or with none if that is no longer as the search saw it.
func (r *rows) picture(id uint64) (row.Outcome, error) {
	found, err := r.find(place(id), true)
	o := row.Outcome{Width: found.Width, Height: found.Height, OriginalWidth: found.OriginalWidth, OriginalHeight: found.OriginalHeight}
	if err == nil {
		o.Image, err = r.read(place(id), found)
	}
	isGone := writer.IsDamagedOrMissing(err)
	hasChanged := err == nil && !found.Is(o.Image)
	if isGone || hasChanged {
		o.Image, err = nil, nil
	}
	return o, err
}

func (r *rows) read(p place, found search.Row) (picture []byte, err error) {
	if found.Place.File == "" {
		err = r.inShard(p.shard(), func(shard *writer.Stored) error {
			o, err := shard.OutcomeWithImage(p.number())
			picture = o.Image
			return err
		})
		return picture, err
	}
	file, err := r.Job.Store().Open(r.ctx, found.Place.File)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	picture = make([]byte, found.Size)
	if _, err := file.ReadAt(picture, found.Place.Offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return picture, nil
}
