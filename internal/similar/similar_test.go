package similar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/internal/sorter"
)

type sample struct {
	hash uint64
	area int64
	id   uint64
}

// stranger returns a hash with half its bits set, which a few flips leave telling.
func stranger(r *rand.Rand) uint64 {
	for {
		hash := r.Uint64() | 1<<63
		if bits.OnesCount64(hash) == 32 {
			return hash
		}
	}
}

func flip(r *rand.Rand, hash uint64, most int) uint64 {
	for range most {
		hash ^= 1 << r.IntN(63)
	}
	return hash
}

func newFinder(ctx context.Context, t testing.TB, memory int) *Finder {
	space := &sorter.Space{Dir: t.TempDir(), Memory: memory}
	t.Cleanup(func() { _ = space.Close() })
	return New(ctx, space)
}

func add(t testing.TB, f *Finder, s sample) {
	if err := f.Add(fmt.Sprintf("%016x", s.hash), s.area, s.id); err != nil {
		t.Fatal(err)
	}
}

// firstStays takes all of a group for copies.
type firstStays struct{}

func (firstStays) Keepers(_ context.Context, group []uint64) ([]uint64, error) {
	return slices.Repeat(group[:1], len(group)), nil
}

// dropped returns, for each picture that goes, the one that stays.
func dropped(t *testing.T, samples []sample, passSize int) map[uint64]uint64 {
	t.Helper()
	f := newFinder(t.Context(), t, 8<<10)
	f.passSize = passSize
	for _, s := range samples {
		add(t, f, s)
	}
	keepers := map[uint64]uint64{}
	err := f.Finish(firstStays{}, func(id, kept uint64) error {
		keepers[id] = kept
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return keepers
}

func alike(a, b uint64) bool { return bits.OnesCount64(a^b) <= 4 }

// byDefinition compares every pair.
func byDefinition(samples []sample, passSize int) map[uint64]uint64 {
	better := func(a, b sample) int { return cmp.Or(cmp.Compare(b.area, a.area), cmp.Compare(a.id, b.id)) }
	keepers := map[uint64]uint64{}
	for waiting := slices.SortedFunc(slices.Values(samples), better); len(waiting) > 0; {
		var leaders, rest []sample
		near := func(s sample) []sample {
			return slices.DeleteFunc(slices.Clone(leaders), func(l sample) bool { return !alike(l.hash, s.hash) })
		}
		for _, s := range waiting[:min(passSize, len(waiting))] {
			if len(near(s)) == 0 {
				leaders = append(leaders, s)
			}
		}
		firsts := map[sample]uint64{}
		for _, s := range waiting {
			candidates := near(s)
			if len(candidates) == 0 {
				rest = append(rest, s)
				continue
			}
			leader := slices.MinFunc(candidates, func(a, b sample) int {
				return cmp.Compare(bits.OnesCount64(a.hash^s.hash), bits.OnesCount64(b.hash^s.hash))
			})
			if first, known := firsts[leader]; known {
				keepers[s.id] = first
			} else {
				firsts[leader] = s.id
			}
		}
		waiting = rest
	}
	return keepers
}

func TestAgainstTheDefinition(t *testing.T) {
	for seed, passSize := range []int{100, 700, passSize} {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		var samples []sample
		for len(samples) < 3000 {
			centre := stranger(r)
			for range 1 + r.IntN(2)*r.IntN(40) {
				samples = append(samples, sample{flip(r, centre, r.IntN(6)), r.Int64N(4), r.Uint64()})
			}
		}
		r.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		want := byDefinition(samples, passSize)
		if got := dropped(t, samples, passSize); !maps.Equal(got, want) || len(want) < 500 {
			t.Errorf("passes of %d dropped %d pictures; want %d", passSize, len(got), len(want))
		}
	}
}

func TestAHugeGroupIsJudgedInParts(t *testing.T) {
	var samples []sample
	for id := range uint64(maxGroup + 2) {
		samples = append(samples, sample{0xd1c48f3a65b2790e, 1, id})
	}
	got := dropped(t, samples, passSize)
	if len(got) != maxGroup || got[maxGroup-1] != 0 || got[maxGroup+1] != maxGroup {
		t.Errorf("dropped %d, the last for %d", len(got), got[maxGroup+1])
	}
}

func TestAnIndexOfFullWidthMissesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	const hash = 0xd1c4_8f3a_65b2_790e
	own, _ := lookOf(hash)
	x := index{width: partBits, buckets: make([]bucket, parts<<partBits), hashes: make([]look, parts), ranks: make([]int32, 1)}
	for part := range parts {
		x.buckets[x.bucketOf(own, part)] = bucket{uint32(part), uint32(part)}
	}
	x.add(own, 7)
	for range 5000 {
		other := flip(r, hash, 4+r.IntN(2))
		l, _ := lookOf(other)
		if (x.nearest(l, surelyNearest) == 7) != alike(hash, other) {
			t.Fatalf("wrong for %016x", other)
		}
	}
}

func TestFeaturelessPicturesAreAllKept(t *testing.T) {
	var samples []sample
	// Black, any other colour, and a gradient.
	for i, hash := range slices.Repeat([]uint64{0, 1 << 63, 0xaa << 56}, 2) {
		samples = append(samples, sample{hash, 1, uint64(i)})
	}
	if ids := dropped(t, samples, passSize); len(ids) > 0 {
		t.Errorf("dropped %v", ids)
	}
}

func TestErrors(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	f := newFinder(ctx, t, 0)
	for _, hash := range []string{"12", "-123456789abcdef", strings.Repeat("f", 64)} {
		if f.Add(hash, 1, 1) == nil {
			t.Errorf("%q was taken", hash)
		}
	}
	if f.Add("", 1, 1) != nil || Check(1e9) != nil || Check(5e9) == nil {
		t.Error("the wrong thing is refused")
	}
	add(t, f, sample{0xd1c48f3a65b2790e, 1, 1})
	stop()
	if err := f.Finish(nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after the end of the context: %v", err)
	}

	full := errors.New("the disk is full")
	for _, passSize := range []int{1, 2} {
		f = newFinder(t.Context(), t, 0)
		f.passSize = passSize
		add(t, f, sample{0xd1c48f3a65b2790e, 1, 1})
		add(t, f, sample{0xd1c48f3a65b2790e, 1, 2})
		if err := f.Finish(firstStays{}, func(_, _ uint64) error { return full }); !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
	}
}

func TestClustersFollowChains(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	var hashes []uint64
	for range 600 {
		hash := random.Uint64() >> 1 // the top bit does not count
		if len(hashes) > 0 && random.IntN(3) > 0 {
			hash = hashes[random.IntN(len(hashes))]
			for range random.IntN(7) {
				hash ^= 1 << random.IntN(63)
			}
		}
		hashes = append(hashes, hash)
	}
	random.Shuffle(len(hashes), func(i, j int) { hashes[i], hashes[j] = hashes[j], hashes[i] })
	want := slices.Repeat([]int32{-1}, len(hashes))
	var flood func(from int, first int32)
	flood = func(from int, first int32) {
		want[from] = first
		for i, hash := range hashes {
			if want[i] < 0 && bits.OnesCount64(hash^hashes[from]) <= maxDistance {
				flood(i, first)
			}
		}
	}
	for i := range hashes {
		if want[i] < 0 {
			flood(i, int32(i))
		}
	}
	got, err := Clusters(t.Context(), hashes)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
