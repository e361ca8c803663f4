package similar

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
)

// MaxClustered bounds the memory of Clusters, which takes about 50 bytes a hash.
const MaxClustered = 100_000_000

// Clusters returns for each phash the place of the earliest that a chain of near ones links it to.
// Unlike a Finder it asks no judge, and never parts two hashes that are near.
func Clusters(ctx context.Context, hashes []uint64, scratchDir string) ([]int32, error) {
	links, distinct, places := joinEqual(hashes)
	runtime.GC() // the bands' garbage would otherwise pile up as high as that sort was
	joinNear := func(bucket []entry, _ bool) error {
		for i, e := range bucket {
			if i%1024 == 1023 && ctx.Err() != nil {
				return ctx.Err()
			}
			for _, other := range bucket[:i] {
				if e.hash.isNear(other.hash) {
					links.join(places[e.rank], places[other.rank])
				}
			}
		}
		return nil
	}
	for number := range bandCount {
		b := band{number: number, dir: scratchDir, maxSlice: math.MaxInt}
		if err := b.eachBucket(ctx, distinct, joinNear); err != nil {
			return nil, err
		}
	}
	for i := range links {
		links[i] = links.root(int32(i))
	}
	return links, nil
}

// joinEqual also returns the distinct hashes, and the earliest place of each.
func joinEqual(hashes []uint64) (links forest, distinct list, places []int32) {
	sorted := make([]entry, len(hashes))
	for i, hash := range hashes {
		sorted[i] = entry{phashOf(hash), uint32(i)}
	}
	slices.SortFunc(sorted, func(a, b entry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.rank, b.rank)) })
	links = make(forest, len(hashes))
	places = make([]int32, 0, len(hashes))
	data := make([]byte, 0, len(hashes)*hashBytes)
	for i, e := range sorted {
		if i == 0 || e.hash != sorted[i-1].hash {
			places = append(places, int32(e.rank))
			data = binary.LittleEndian.AppendUint64(data, uint64(e.hash))
		}
		links[e.rank] = places[len(places)-1]
	}
	return links, listOf(data), places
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
