package choose

import (
	"context"
	"math"

	"github.com/img2dataset-go/img2dataset-go/internal/choose/sorter"
)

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

func (f *fraction) Finish() error             { return nil }
func (f *fraction) Progress() (float64, bool) { return 0, false }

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
