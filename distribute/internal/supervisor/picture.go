package supervisor

import (
	"context"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/job"
	"github.com/img2dataset-go/img2dataset-go/internal/job/spool"
)

// maxPictureDeaths ends a launch in which every picture kills its worker, as
// with a broken codec library. It holds between two done shards.
const maxPictureDeaths = 100

// mayBePicture reports whether a worker died while it processed a row. Its
// successors then find out which, so the death is not held against the shard.
func (s *Supervisor) mayBePicture(ctx context.Context, dead job.Worker) bool {
	if dead.ID == "" || dead.Ended || s.crew.pictureDeaths >= maxPictureDeaths+s.opts.Launcher.Size() {
		return false
	}
	// What cannot be read shows nothing, and the death counts as any other.
	folder, err := spool.NewFolder(ctx, s.Shared, s.Config.SpoolDir, dead.ID)
	if err != nil {
		return false
	}
	begun, _ := s.Shared.Begun(ctx)
	shards := s.heldBy(ctx, dead, begun)
	noted := slices.ContainsFunc(withSomeOthers(shards, begun), func(id int) bool {
		found, _ := folder.Noted(ctx, id)
		return found
	})
	if noted {
		for _, id := range shards {
			delete(s.crew.unseenDeaths, id)
		}
		return true
	}
	// Notes on another node's disk cannot be read. After a few such deaths on a
	// shard, workers note its rows in the dataset.
	unseen := s.opts.Cluster && folder.OnNode() && len(shards) > 0
	for _, id := range shards {
		s.crew.unseenDeaths[id]++
		unseen = unseen && s.crew.unseenDeaths[id] <= spool.LostBeforeNotes
	}
	return unseen
}

// heldBy returns a dead worker's shards, even those claimed after its last heartbeat.
func (s *Supervisor) heldBy(ctx context.Context, dead job.Worker, begun shardset.Set) []int {
	var shards []int
	for _, shard := range dead.Open {
		shards = append(shards, shard.ID)
	}
	for id := range begun.All() {
		if _, open := s.open[id]; open || slices.Contains(shards, id) {
			continue
		}
		if claimant, _ := s.Shared.Claimant(ctx, id); claimant == dead.ID {
			shards = append(shards, id)
		}
	}
	return shards
}

// withSomeOthers adds begun shards to those of a dead worker, since a neighbour on
// its machine sees the death at once and may have taken one over already.
func withSomeOthers(shards []int, begun shardset.Set) []int {
	const most = 1000 // each costs a request
	all := slices.Clone(shards)
	for id := range begun.All() {
		if len(all) < most && !slices.Contains(shards, id) {
			all = append(all, id)
		}
	}
	return all
}
