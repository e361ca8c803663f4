package choose

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// smallLotteries is for tests that make thousands.
func smallLotteries(t *testing.T) {
	was := rememberedRows
	rememberedRows = 1 << 10
	t.Cleanup(func() { rememberedRows = was })
}

// through returns the numbers that come out of a step, of those below rows.
func through(t *testing.T, rows int, newStep func(*sorter.Space, Sink) Step) (kept []int) {
	space := &sorter.Space{}
	step := newStep(space, func(row []byte) error {
		number, err := strconv.Atoi(string(row))
		kept = append(kept, number)
		return err
	})
	for i := range rows {
		if err := step.Add([]byte(strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
	if err := step.Finish(); err != nil || step.Dropped() != int64(rows-len(kept)) {
		t.Fatalf("%v; it counts %d dropped, and kept %d of %d", err, step.Dropped(), len(kept), rows)
	}
	return kept
}

func byRow(seed int64) Draw { return Draw{Seed: seed, Identify: xxh3.Hash} }

// expectUniform is a chi-squared test, at five standard deviations.
func expectUniform(t *testing.T, counts []int) {
	t.Helper()
	var total, squares float64
	for _, count := range counts {
		total += float64(count)
	}
	expected, freedom := total/float64(len(counts)), float64(len(counts)-1)
	for _, count := range counts {
		squares += (float64(count) - expected) * (float64(count) - expected) / expected
	}
	if !(squares < freedom+5*math.Sqrt(2*freedom)) {
		t.Errorf("chi squared is %.0f for %v", squares, counts)
	}
}

func TestSamplesAreUniformAndInOrder(t *testing.T) {
	smallLotteries(t)
	const rows, bins = 2000, 20
	for _, size := range []float64{0.02, 1, 40} {
		counts, total := make([]int, bins), 0
		for seed := range int64(300) {
			kept := through(t, rows, func(space *sorter.Space, next Sink) Step { return Sample(t.Context(), space, size, byRow(seed), next) })
			if !slices.IsSorted(kept) || size >= 1 && len(kept) != int(size) {
				t.Fatalf("a sample of %v is %v", size, kept)
			}
			for _, number := range kept {
				counts[number*bins/rows]++
				total++
			}
		}
		expectUniform(t, counts)
		if size < 1 && (total < 11_500 || total > 12_500) {
			t.Errorf("kept %d rows, want about 12,000", total)
		}
	}
}

func TestShuffleIsUniform(t *testing.T) {
	smallLotteries(t)
	const rows = 6
	counts := make([]int, rows*rows)
	for seed := range int64(3000) {
		for place, number := range through(t, rows, func(space *sorter.Space, next Sink) Step { return Shuffle(t.Context(), space, byRow(seed), next) }) {
			counts[place*rows+number]++
		}
	}
	expectUniform(t, counts)
}

// A plan that is resumed by a later build must get the same rows.
func TestASeedKeepsItsResult(t *testing.T) {
	shuffled := through(t, 8, func(space *sorter.Space, next Sink) Step { return Shuffle(t.Context(), space, Draw{}, next) })
	sampled := through(t, 1000, func(space *sorter.Space, next Sink) Step { return Sample(t.Context(), space, 4, Draw{Seed: 7}, next) })
	if !slices.Equal(shuffled, []int{0, 4, 7, 5, 1, 6, 2, 3}) || !slices.Equal(sampled, []int{11, 86, 632, 761}) {
		t.Errorf("shuffled to %v, and sampled %v", shuffled, sampled)
	}
}

// drawn returns the sample of rows whose identity is a function of their number.
func drawn(t *testing.T, rows int, size float64, seed int64, identity func(int) int) []int {
	draw := Draw{Seed: seed, Identify: func(row []byte) uint64 {
		number, _ := strconv.Atoi(string(row))
		return xxh3.HashString(strconv.Itoa(identity(number)))
	}}
	return through(t, rows, func(space *sorter.Space, next Sink) Step { return Sample(t.Context(), space, size, draw, next) })
}

func TestASeedKeepsTheLuckOfARow(t *testing.T) {
	if got := drawn(t, 1000, 4, 7, func(n int) int { return n }); !slices.Equal(got, []int{125, 498, 711, 828}) {
		t.Errorf("sampled %v", got)
	}
}

func TestEqualRowsAreDrawnApart(t *testing.T) {
	smallLotteries(t)
	const rows, bins = 2000, 20
	halfAreEqual := func(n int) int { return n % 2 * n }
	counts := make([]int, bins)
	for seed := range int64(100) {
		equal := 0
		for _, number := range drawn(t, rows, 100, seed, halfAreEqual) {
			counts[number*bins/rows]++
			equal += 1 - number%2
		}
		if equal < 25 || equal > 75 {
			t.Fatalf("seed %d drew %d of 100 from the equal half", seed, equal)
		}
	}
	expectUniform(t, counts)
}

func TestACountIsExactAmongRowsThatLostBefore(t *testing.T) {
	const rows = 5000
	won := drawn(t, rows, 0.5, 1, func(n int) int { return n })
	var lost []int
	for n := range rows {
		if _, found := slices.BinarySearch(won, n); !found {
			lost = append(lost, n)
		}
	}
	if kept := drawn(t, len(lost), 10, 1, func(n int) int { return lost[n] }); len(kept) != 10 {
		t.Errorf("kept %d rows, want 10", len(kept))
	}
}

func TestTopAgreesWithASort(t *testing.T) {
	scores := []float64{3, math.NaN(), -1, 0, math.Copysign(0, -1), math.Inf(1), 3, -7.5, math.Inf(-1), 1e-300, 3}
	rank := func(row []byte) Rank {
		number, _ := strconv.Atoi(string(row))
		if score := scores[number%len(scores)]; !math.IsNaN(score) {
			return RankOf(score)
		}
		return Unranked
	}
	for _, test := range []struct {
		rows  int
		size  int64
		share float64
		want  int
	}{{11, 3, 0, 3}, {11, 6, 0, 6}, {11, 99, 0, 10}, {100, 0, 0.29, 29}, {3, 0, 0.3, 0}, {0, 5, 0, 0}, {5000, 0, 0.75, 3750}} {
		var want []int
		for number := range test.rows {
			if !math.IsNaN(scores[number%len(scores)]) {
				want = append(want, number)
			}
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(scores[b%len(scores)], scores[a%len(scores)]) })
		want = slices.Sorted(slices.Values(want[:test.want]))
		got := through(t, test.rows, func(space *sorter.Space, next Sink) Step {
			space.Memory, space.Dir = 5000, t.TempDir()
			return Top(t.Context(), space, test.size, test.share, rank, next)
		})
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", test, got, want)
		}
	}
}

func TestSplitsPartTheRowsForGood(t *testing.T) {
	side := func(rows int, shares []float64, wanted int, seed int64) []int {
		return through(t, rows, func(_ *sorter.Space, next Sink) Step { return NewSplit(shares, wanted, seed, xxh3.Hash, next) })
	}
	even := []float64{0.25, 0.25, 0.25, 0.25}
	var all, counts []int
	for wanted := range even {
		kept := side(8000, even, wanted, 0)
		all, counts = append(all, kept...), append(counts, len(kept))
	}
	expectUniform(t, counts)
	if slices.Sort(all); len(all) != 8000 || len(slices.Compact(all)) != 8000 {
		t.Error("a row is in no split, or in two")
	}
	// Stored splits depend on these.
	if got, want := side(40, []float64{0.9, 0.1}, 1, 0), []int{6, 7, 27, 28, 33, 36, 38}; !slices.Equal(got, want) {
		t.Errorf("the small split has %v, want %v", got, want)
	}
	if slices.Equal(side(100, even, 0, 0), side(100, even, 0, 1)) {
		t.Error("the seed does not count")
	}
}
