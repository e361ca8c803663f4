package job

import (
	"context"
	"errors"
	"io/fs"
	"strconv"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
)

// A shard's claims are numbered from 1, and the first whose worker lives counts.
// Taking over from the dead creates the next number, which only one rival can do.
const claimPrefix = "claim-"

func (s *State) claimName(shard, number int) string {
	return s.ShardFolder(shard) + "/" + claimPrefix + strconv.Itoa(number)
}

// holder returns the live worker that has a shard, or else the number of the next
// claim. self is the worker that asks, if one does.
func (s *State) holder(ctx context.Context, shard int, self string) (*Worker, int, error) {
	for number := 1; ; number++ {
		id, err := storage.ReadAll(ctx, s.store, s.claimName(shard, number), storage.MaxNote)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, number, nil
		}
		if err != nil {
			return nil, 0, err
		}
		if w, err := s.liveWorker(ctx, string(id), self); w != nil || err != nil {
			return w, 0, err
		}
	}
}

// Claimed reports whether a live worker has a shard. Its heartbeat may not say so yet.
func (s *State) Claimed(ctx context.Context, shard int) (bool, error) {
	holder, _, err := s.holder(ctx, shard, "")
	return holder != nil, err
}

// Claims counts the workers that have claimed a shard since it was begun.
func (s *State) Claims(ctx context.Context, shard int) (int, error) {
	for count := 0; ; count++ {
		if found, err := s.has(ctx, s.claimName(shard, count+1)); !found {
			return count, err
		}
	}
}

// Claimant returns the id of the worker that claimed a shard last, if any did.
func (s *State) Claimant(ctx context.Context, shard int) (string, error) {
	count, err := s.Claims(ctx, shard)
	if count == 0 || err != nil {
		return "", err
	}
	id, err := storage.ReadAll(ctx, s.store, s.claimName(shard, count), storage.MaxNote)
	if gone(err) {
		return "", nil
	}
	return string(id), err
}

// liveWorker returns nil for a worker that is dead or gone.
func (s *State) liveWorker(ctx context.Context, id, self string) (*Worker, error) {
	if id == "" { // a power loss emptied the claim
		return nil, nil
	}
	found, err := s.beats.Read(ctx, id)
	if gone(err) || found.Damaged {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	w := Worker{found.Beat, found.Age}
	now, err := s.nowFor(ctx, self)
	if err != nil || !w.Alive(now) {
		return nil, err
	}
	return &w, nil
}

// Begun lists the shards that were claimed and not yet cleared away.
func (s *State) Begun(ctx context.Context) (shardset.Set, error) {
	return s.shardsIn(ctx, s.shardsFolder())
}

// shardsIn lists a folder whose entries are named by shards.
func (s *State) shardsIn(ctx context.Context, folder string) (shardset.Set, error) {
	var ids []int
	for entry, err := range s.store.List(ctx, folder) {
		if err != nil {
			return shardset.Set{}, err
		}
		if id, err := strconv.Atoi(entry.Name); err == nil {
			ids = append(ids, id)
		}
	}
	return shardset.Of(ids...), nil
}

// Clear removes the claims and spools of a shard that is done.
func (s *State) Clear(ctx context.Context, shard int) error {
	return s.store.Remove(ctx, s.ShardFolder(shard))
}
