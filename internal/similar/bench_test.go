package similar

import (
	"math/rand/v2"
	"syscall"
	"testing"
)

// BenchmarkSearch has a tenth equal hashes, a tenth in dense crowds, a tenth copies of
// others, and strangers. The peak is the process's, so run one case at a time.
func BenchmarkSearch(b *testing.B) {
	const million = 1_000_000
	for _, c := range []struct {
		name          string
		count, crowds uint64
	}{
		{"1M", million, 1}, {"10M", 10 * million, 10}, {"30M", 30 * million, 30}, {"10M_with_one_crowd", 10 * million, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				searchMixture(b, c.count, c.crowds)
			}
			var usage syscall.Rusage
			if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
			b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9/float64(b.N), "cpu-s")
		})
	}
}

func searchMixture(b *testing.B, count, crowds uint64) {
	r := rand.New(rand.NewPCG(1, 1))
	f := newFinder(b.Context(), b, 0)
	f.workers = goroutines(b)
	placeholder := stranger(r)
	var centre, last uint64
	for id := range count {
		if id%(count/crowds) == 0 {
			centre = stranger(r)
		}
		var hash uint64
		switch id % 10 {
		case 7:
			hash = flip(r, last, 2)
		case 8:
			hash = placeholder
		case 9:
			hash = flip(r, centre, 10)
		default:
			last = r.Uint64() | 1<<63
			hash = last
		}
		add(b, f, sample{hash, r.Int64N(1 << 20), id})
	}
	var dropped uint64
	err := f.Finish(firstStays, func(_, _ uint64) error {
		dropped++
		return nil
	})
	if err != nil || dropped < count*19/100 || dropped > count*30/100 {
		b.Fatalf("dropped %d: %v", dropped, err)
	}
	b.ReportMetric(float64(dropped), "dropped")
}
