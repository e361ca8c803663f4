package similar

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
)

// MaxClustered bounds the memory of Clusters, which takes about 30 bytes a hash.
const MaxClustered = 100_000_000

// Clusters returns for each phash the place of the earliest that a chain of near ones links it to.
// Unlike a Finder it asks no judge, and never parts two hashes that are near.
func Clusters(ctx context.Context, hashes []uint64, scratchDir string) ([]int32, error) {
	distinct := make([]entry, len(hashes))
	for i, hash := range hashes {
		distinct[i] = entry{lookOf(hash), uint32(i)}
	}
	slices.SortFunc(distinct, func(a, b entry) int { return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.rank, b.rank)) })
	links := make(forest, len(hashes))
	for i, e := range distinct {
		links[e.rank] = int32(e.rank)
		if i > 0 && e.hash == distinct[i-1].hash {
			links[e.rank] = links[distinct[i-1].rank]
		}
	}
	distinct = slices.CompactFunc(distinct, func(a, b entry) bool { return a.hash == b.hash })
	data := make([]byte, 0, len(distinct)*hashBytes)
	for _, e := range distinct {
		data = binary.LittleEndian.AppendUint64(data, uint64(e.hash))
	}

	joinNear := func(bucket []entry, _ bool) error {
		for i, e := range bucket {
			if i%1024 == 1023 && ctx.Err() != nil {
				return ctx.Err()
			}
			for _, other := range bucket[:i] {
				if e.hash.isNear(other.hash) {
					links.join(int32(distinct[e.rank].rank), int32(distinct[other.rank].rank))
				}
			}
		}
		return nil
	}
	for number := range Bands {
		b := band{number: number, dir: scratchDir, maxSlice: math.MaxInt}
		if err := b.eachBucket(ctx, listOf(data), joinNear); err != nil {
			return nil, err
		}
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
