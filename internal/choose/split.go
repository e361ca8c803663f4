package choose

import "slices"

// A Split deals rows to several sides, and passes on those of one.
type Split struct {
	counter
	// Rows counts those of each side.
	Rows []int64

	seed   uint64
	ends   []float64 // of the sides' tickets, less the last
	wanted int
	group  func(row []byte) uint64
}

// NewSplit takes shares that add up to 1. A row's side depends only on them, the seed and
// the hash that group gives.
func NewSplit(shares []float64, wanted int, seed int64, group func(row []byte) uint64, next Sink) *Split {
	s := &Split{counter: counter{next: next}, Rows: make([]int64, len(shares)), seed: seedFor(seed, forSplit), wanted: wanted, group: group}
	end := 0.0
	for _, share := range shares[:len(shares)-1] {
		end += share
		s.ends = append(s.ends, end*(1<<64))
	}
	return s
}

// Add is a Sink.
func (s *Split) Add(row []byte) error {
	s.number()
	side, _ := slices.BinarySearch(s.ends, float64(splitMix(s.seed, s.group(row))))
	s.Rows[side]++
	if side != s.wanted {
		return nil
	}
	return s.pass(row)
}

// Finish has nothing to do.
func (s *Split) Finish() error { return nil }

// Progress says that it holds no rows.
func (s *Split) Progress() (float64, bool) { return 0, false }
