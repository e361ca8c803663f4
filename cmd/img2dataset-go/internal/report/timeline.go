package report

import (
	"math"

	"github.com/img2dataset-go/img2dataset-go/writer"
)

const (
	maxSlots = 120
	// finestSlot, in seconds, is a power of two, so that slots merge in pairs.
	finestSlot = 1.0 / 64
)

// A timeline spreads each shard's rows evenly over the time it took. Its slots
// widen as the job turns out longer.
type timeline struct {
	work
	width float64
	slots map[int64]slot // by start time over width
}

type slot struct{ rows, successes float64 }

// add reports whether the shard's times make sense.
func (t *timeline) add(stats writer.Stats) bool {
	const year3000 = 32503680000
	start, end := stats.StartTime, stats.EndTime
	if start <= 0 || end < start || end > year3000 {
		return false
	}
	if t.slots == nil {
		t.width, t.slots = finestSlot, map[int64]slot{}
	}
	t.work.add(stats)
	for t.slotOf(t.End)-t.slotOf(t.Start) >= maxSlots {
		t.widen()
	}
	for i := t.slotOf(start); i <= t.slotOf(end); i++ {
		share := 1.0
		if end > start {
			share = t.overlap(i, start, end) / (end - start)
		}
		t.slots[i] = t.slots[i].plus(slot{share * float64(stats.Count), share * float64(stats.Successes)})
	}
	return true
}

func (s slot) plus(other slot) slot { return slot{s.rows + other.rows, s.successes + other.successes} }

func (t *timeline) slotOf(time float64) int64 { return int64(math.Floor(time / t.width)) }

func (t *timeline) overlap(i int64, start, end float64) float64 {
	return min(end, float64(i+1)*t.width) - max(start, float64(i)*t.width)
}

func (t *timeline) widen() {
	merged := map[int64]slot{}
	for i, s := range t.slots {
		merged[i/2] = merged[i/2].plus(s)
	}
	t.width, t.slots = 2*t.width, merged
}

// Rates returns the rows and the successes per second in each slot. The first
// and the last count only the part in which the job ran.
func (t *timeline) Rates() (rates []slot) {
	if t.End <= t.Start {
		return nil
	}
	for i := t.slotOf(t.Start); i <= t.slotOf(t.End); i++ {
		if seconds := t.overlap(i, t.Start, t.End); seconds > 0 {
			rates = append(rates, slot{t.slots[i].rows / seconds, t.slots[i].successes / seconds})
		}
	}
	return rates
}

// Peak is the most rows a second.
func (t *timeline) Peak() (peak float64) {
	for _, rate := range t.Rates() {
		peak = max(peak, rate.rows)
	}
	return peak
}

func (s slot) Saved() float64  { return s.successes }
func (s slot) Failed() float64 { return s.rows - s.successes }
