package similar

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
	"github.com/img2dataset-go/img2dataset-go/internal/dataset/shardset"
	"github.com/img2dataset-go/img2dataset-go/internal/storage"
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
	return New(ctx, space, nil)
}

// goroutines stand in for workers, and take any search.
func goroutines(t testing.TB) *Workers {
	store, err := storage.Open(t.Context(), t.TempDir(), storage.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return &Workers{Store: store, ScratchDir: t.TempDir(), Run: func(ctx context.Context, r Request, bands shardset.Set) error {
		var threads errgroup.Group
		threads.SetLimit(runtime.GOMAXPROCS(0))
		for band := range bands.All() {
			threads.Go(func() error { return SearchBand(ctx, store, r, band) })
		}
		return threads.Wait()
	}}
}

func add(t testing.TB, f *Finder, s sample) {
	if err := f.Add(fmt.Sprintf("%016x", s.hash), s.area, s.id); err != nil {
		t.Fatal(err)
	}
}

// firstStays takes all of a group for copies.
func firstStays(_ context.Context, group []uint64) ([]uint64, error) {
	return slices.Repeat(group[:1], len(group)), nil
}

// finish returns, for each picture that goes, the one that stays.
func finish(t *testing.T, samples []sample, change func(*Finder)) (map[uint64]uint64, error) {
	f := newFinder(t.Context(), t, 64<<10)
	change(f)
	for _, s := range samples {
		add(t, f, s)
	}
	keepers := map[uint64]uint64{}
	return keepers, f.Finish(firstStays, func(id, kept uint64) error {
		keepers[id] = kept
		return nil
	})
}

func dropped(t *testing.T, samples []sample) map[uint64]uint64 {
	t.Helper()
	keepers, err := finish(t, samples, func(*Finder) {})
	if err != nil {
		t.Fatal(err)
	}
	return keepers
}

func distance(a, b sample) int { return bits.OnesCount64(a.hash ^ b.hash) }

// byDefinition compares every picture with every leader.
func byDefinition(samples []sample) map[uint64]uint64 {
	better := func(a, b sample) int { return cmp.Or(cmp.Compare(b.area, a.area), cmp.Compare(a.id, b.id)) }
	samples = slices.SortedFunc(slices.Values(samples), better)
	var leaders []sample
	for _, s := range samples {
		if !slices.ContainsFunc(leaders, func(leader sample) bool { return distance(leader, s) <= 4 }) {
			leaders = append(leaders, s)
		}
	}
	keepers := map[uint64]uint64{}
	firsts := map[sample]uint64{}
	for _, s := range samples {
		leader := slices.MinFunc(leaders, func(a, b sample) int { return cmp.Compare(distance(a, s), distance(b, s)) })
		if first, known := firsts[leader]; known {
			keepers[s.id] = first
		} else {
			firsts[leader] = s.id
		}
	}
	return keepers
}

// mixture has strangers, equal hashes, small clusters, and crowds that differ in only 12 bits.
func mixture(seed uint64, count int) (samples []sample) {
	r := rand.New(rand.NewPCG(seed, 1))
	for len(samples) < count {
		centre := stranger(r)
		for range 1 + r.IntN(2)*r.IntN(40) {
			samples = append(samples, sample{flip(r, centre, r.IntN(6)), r.Int64N(4), r.Uint64()})
		}
		if r.IntN(40) > 0 {
			continue
		}
		loose := uint64(0xfff) << r.IntN(52)
		for range 400 {
			samples = append(samples, sample{flip(r, centre^r.Uint64()&loose, r.IntN(2)), r.Int64N(4), r.Uint64()})
		}
	}
	r.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
	return slices.DeleteFunc(samples, func(s sample) bool { return bits.OnesCount64(s.hash) < minBits })
}

func TestAgainstTheDefinition(t *testing.T) {
	for name, change := range map[string]func(*Finder){
		"alone":                 func(*Finder) {},
		"with workers":          func(f *Finder) { f.workers = goroutines(t) },
		"with a full index":     func(f *Finder) { f.maxIndexed = 5 },
		"with too large slices": func(f *Finder) { f.maxSlice = 500 },
	} {
		for seed := range uint64(3) {
			samples := mixture(seed, 4000)
			want := byDefinition(samples)
			got, err := finish(t, samples, change)
			if err != nil || !maps.Equal(got, want) || len(want) < 500 {
				t.Errorf("%s, seed %d: dropped %d pictures, want %d: %v", name, seed, len(got), len(want), err)
			}
		}
	}
}

func TestAnyFourBitsMissSomeBand(t *testing.T) {
	var try func(differing phash, from, left int)
	try = func(differing phash, from, left int) {
		if !slices.ContainsFunc(bandMasks[:], func(mask phash) bool { return mask&differing == 0 }) {
			t.Fatalf("every band has a bit of %016x", differing)
		}
		for bit := from; bit < phashBits && left > 0; bit++ {
			try(differing|1<<bit, bit+1, left-1)
		}
	}
	try(0, 0, 4)
	for band, mask := range bandMasks {
		if bits.OnesCount64(uint64(mask)) < 32 {
			t.Errorf("band %d is narrow: %016x", band, mask)
		}
	}
}

func TestCopiesAreFoundInEverySlice(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	var samples []sample
	want := map[uint64]uint64{}
	for id := uint64(0); id < 70_000; id += 2 {
		hash := stranger(r)
		samples = append(samples, sample{hash, 1, id}, sample{flip(r, hash, 4), 1, id + 1})
		want[id+1] = id
	}
	if got := dropped(t, samples); !maps.Equal(got, want) {
		t.Errorf("dropped %d pictures, want %d", len(got), len(want))
	}
}

func TestACrowdHasFewLinks(t *testing.T) {
	const count = 1 << 12 // each is near 793 others
	var data []byte
	for i := range uint64(count) {
		data = binary.LittleEndian.AppendUint64(data, i)
	}
	links := 0
	for number := range bandCount {
		b := band{number: number, maxSlice: maxSlice}
		err := b.search(t.Context(), listOf(data), func(link) error {
			links++
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if links > 50*count {
		t.Errorf("%d links", links)
	}
}

func TestASearchOfTheSameHashesGoesOn(t *testing.T) {
	workers := goroutines(t)
	run := workers.Run
	stopped := errors.New("stopped")
	var asked []string
	workers.Run = func(ctx context.Context, r Request, bands shardset.Set) error {
		asked = append(asked, bands.String())
		if len(asked) == 1 {
			return cmp.Or(run(ctx, r, shardset.Span(0, 20)), stopped)
		}
		return run(ctx, r, bands)
	}
	share := func(f *Finder) { f.workers = workers }
	samples := mixture(1, 1000)
	if _, err := finish(t, samples, share); !errors.Is(err, stopped) {
		t.Fatal(err)
	}
	changed := slices.Clone(samples)
	changed[0].area = 100
	for _, samples := range [][]sample{samples, samples, changed} {
		got, err := finish(t, samples, share)
		if err != nil || !maps.Equal(got, byDefinition(samples)) {
			t.Errorf("dropped %d pictures: %v", len(got), err)
		}
	}
	if want := []string{"0-30", "20-30", "0-30"}; !slices.Equal(asked, want) {
		t.Errorf("workers were asked for %v, want %v", asked, want)
	}
}

func TestDamagedLinksAreRefused(t *testing.T) {
	for _, damage := range []string{"short", "too large"} {
		workers := goroutines(t)
		run := workers.Run
		workers.Run = func(ctx context.Context, r Request, bands shardset.Set) error {
			return errors.Join(run(ctx, r, bands), workers.Store.Put(ctx, linksName(r.Folder, 3), []byte(damage), 0))
		}
		_, err := finish(t, mixture(1, 10), func(f *Finder) { f.workers = workers })
		if err == nil || !strings.Contains(err.Error(), "3.links is damaged") {
			t.Errorf("%s: got %v", damage, err)
		}
	}
}

func TestAHugeGroupIsJudgedInParts(t *testing.T) {
	var samples []sample
	for id := range uint64(maxGroup + 2) {
		samples = append(samples, sample{0xd1c48f3a65b2790e, 1, id})
	}
	got := dropped(t, samples)
	if len(got) != maxGroup || got[maxGroup-1] != 0 || got[maxGroup+1] != maxGroup {
		t.Errorf("dropped %d, the last for %d", len(got), got[maxGroup+1])
	}
}

func TestFeaturelessPicturesAreAllKept(t *testing.T) {
	var samples []sample
	// Black, any other colour, and a gradient.
	for i, hash := range slices.Repeat([]uint64{0, 1 << 63, 0xaa << 56}, 2) {
		samples = append(samples, sample{hash, 1, uint64(i)})
	}
	if ids := dropped(t, samples); len(ids) > 0 {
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
	f = newFinder(t.Context(), t, 0)
	add(t, f, sample{0xd1c48f3a65b2790e, 1, 1})
	add(t, f, sample{0xd1c48f3a65b2790e, 1, 2})
	if err := f.Finish(firstStays, func(_, _ uint64) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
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
	got, err := Clusters(t.Context(), hashes, t.TempDir())
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
