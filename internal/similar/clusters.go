package similar

import (
	"cmp"
	"context"
	"slices"
)

// MaxClustered bounds the memory of Clusters, which takes about 60 bytes a hash.
const MaxClustered = 100_000_000

// Clusters returns for each phash the place of the earliest that a chain of near ones links it to.
// Unlike a Finder it asks no judge, and never parts two hashes that are near.
func Clusters(ctx context.Context, hashes []uint64) ([]int32, error) {
	distinct := make([]picture, len(hashes))
	for i, hash := range hashes {
		l, _ := lookOf(hash)
		distinct[i] = picture{uint64(i), l}
	}
	slices.SortFunc(distinct, func(a, b picture) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.id, b.id)) })
	links := make(forest, len(hashes))
	for i, p := range distinct {
		links[p.id] = int32(p.id)
		if i > 0 && p.hash == distinct[i-1].hash {
			links[p.id] = links[distinct[i-1].id]
		}
	}
	distinct = slices.CompactFunc(distinct, func(a, b picture) bool { return a.hash == b.hash })

	var earlier index
	earlier.reset(distinct)
	for i, p := range distinct {
		if i%settledBatch == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		for other := range earlier.near(p.hash) {
			links.join(int32(p.id), int32(earlier.rankOf(other)))
		}
		earlier.add(p.hash, int(p.id))
	}
	for i := range links {
		links[i] = links.root(int32(i))
	}
	return links, nil
}

// A forest links each place to an earlier one of its cluster, or to itself.
type forest []int32

func (f forest) root(i int32) int32 {
	for f[i] != i {
		f[i] = f[f[i]]
		i = f[i]
	}
	return i
}

func (f forest) join(a, b int32) {
	a, b = f.root(a), f.root(b)
	f[max(a, b)] = min(a, b)
}
