package choose

import (
	"context"
	"math"
	"slices"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

// A Draw settles the random ticket of each row in a sample or a shuffle.
type Draw struct {
	Seed int64
	// Identify returns a hash of what makes a row itself. Without it, rows go by their place.
	Identify func(row []byte) uint64
}

// The uses of a seed, whose tickets must have nothing to do with each other.
const (
	forSample = iota + 1
	forShuffle
	forSplit
)

// rememberedRows is how many identities a lottery has room for, in 8 MiB. Only tests change it.
var rememberedRows uint64 = 1 << 20

// A lottery gives each row a ticket. Plans depend on the tickets, so they must never change.
type lottery struct {
	seed     uint64
	identify func(row []byte) uint64
	// recent counts equal rows, so that each has a ticket of its own. An identity gives way
	// to the next that needs its place. So one that repeats often stays, and a rare pair may
	// share a ticket, which leaves the chance of either as it is.
	recent []struct{ tag, repeats uint32 }
}

func seedFor(seed int64, use uint64) uint64 { return splitMix(splitMix(uint64(seed), 0), use) }

func newLottery(draw Draw, use uint64) *lottery {
	return &lottery{
		seed: seedFor(draw.Seed, use), identify: draw.Identify,
		recent: make([]struct{ tag, repeats uint32 }, rememberedRows),
	}
}

func (l *lottery) ticket(row []byte, place uint64) uint64 {
	if l.identify == nil {
		return splitMix(l.seed, place)
	}
	identity := l.identify(row)
	seen, tag := &l.recent[identity%rememberedRows], uint32(identity>>32)
	if seen.tag != tag {
		seen.tag, seen.repeats = tag, 0
	}
	seen.repeats++
	return splitMix(splitMix(l.seed, identity), uint64(seen.repeats))
}

// splitMix returns a number of the sequence that SplitMix64 makes of a seed.
func splitMix(seed, number uint64) uint64 {
	x := seed + (number+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

type shuffle struct {
	counter
	*lottery
	rows *sorter.Sorter
}

// Shuffle puts the rows in an order that follows from the draw.
func Shuffle(ctx context.Context, space *sorter.Space, draw Draw, next Sink) Step {
	return &shuffle{counter{next: next}, newLottery(draw, forShuffle), space.New(ctx)}
}

func (s *shuffle) Add(row []byte) error {
	number := s.number()
	return s.rows.Add(sorter.Key{s.ticket(row, number), number}, row)
}

func (s *shuffle) Progress() (float64, bool) { return share(s.out, s.in), true }
func (s *shuffle) Finish() error             { return s.passAll(s.rows) }

// Sample keeps a uniform random sample, in the order that the rows came. A size
// below 1 is each row's chance, and any other is their number.
func Sample(ctx context.Context, space *sorter.Space, size float64, draw Draw, next Sink) Step {
	if size < 1 {
		return &fraction{counter{next: next}, newLottery(draw, forSample), size}
	}
	return &fixedSample{
		counter: counter{next: next}, lottery: newLottery(draw, forSample), size: uint64(size),
		candidates: space.New(ctx), winners: space.New(ctx), worst: highestGrade,
	}
}

type fraction struct {
	counter
	*lottery
	chance float64
}

func (f *fraction) Add(row []byte) error {
	if float64(f.ticket(row, f.number())) >= f.chance*(1<<64) {
		return nil
	}
	return f.pass(row)
}

const highestGrade = 64 * 16

// gradeOf rises with the ticket, by 16 for each doubling.
func gradeOf(ticket uint64) uint64 {
	return (math.Float64bits(float64(ticket|1)) - math.Float64bits(1)) >> 48
}

// fixedSample keeps the rows with the lowest tickets. It holds only those that can
// still be among them, which is a few times the size however long the list.
type fixedSample struct {
	counter
	*lottery
	size                uint64
	candidates, winners *sorter.Sorter

	byGrade [highestGrade + 1]uint64 // counts the candidates
	worst   uint64                   // grade that can still win
	inRace  uint64                   // candidates up to that grade
}

func (s *fixedSample) Add(row []byte) error {
	number := s.number()
	ticket := s.ticket(row, number)
	if gradeOf(ticket) > s.worst {
		return nil
	}
	s.byGrade[gradeOf(ticket)]++
	s.inRace++
	for s.inRace-s.byGrade[s.worst] >= s.size {
		s.inRace -= s.byGrade[s.worst]
		s.worst--
	}
	return s.candidates.Add(sorter.Key{ticket, number}, row)
}

func (s *fixedSample) Progress() (float64, bool) { return share(s.out, min(s.size, s.in)), true }

func (s *fixedSample) Finish() error {
	sorted := s.candidates.Sorted()
	for taken := uint64(0); taken < s.size && sorted.Next(); taken++ {
		if err := s.winners.Add(sorter.Key{sorted.Key[1]}, sorted.Value); err != nil {
			return err
		}
	}
	if err := closeAfter(sorted, s.candidates); err != nil {
		return err
	}
	return s.passAll(s.winners)
}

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
