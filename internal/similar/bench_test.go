package similar

import (
	"math/rand/v2"
	"syscall"
	"testing"
)

// BenchmarkTenMillion has a million equal hashes, a million in one dense crowd, a
// million copies of others, and seven million strangers.
func BenchmarkTenMillion(b *testing.B) {
	for b.Loop() {
		r := rand.New(rand.NewPCG(1, 1))
		f := newFinder(b.Context(), b, 0)
		placeholder, centre := stranger(r), stranger(r)
		var last uint64
		for id := range uint64(10_000_000) {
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
		dropped := 0
		err := f.Finish(firstStays{}, func(_, _ uint64) error {
			dropped++
			return nil
		})
		if err != nil || dropped < 1_900_000 || dropped > 3_000_000 {
			b.Fatalf("dropped %d: %v", dropped, err)
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9/float64(b.N), "cpu-s")
}

// BenchmarkFullIndex is what a picture costs in each pass that it waits through.
func BenchmarkFullIndex(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	pictures := make([]picture, passSize)
	for i := range pictures {
		pictures[i].hash = look(r.Uint64())
	}
	var x index
	x.reset(pictures)
	for rank, p := range pictures {
		x.add(p.hash, rank)
	}
	for b.Loop() {
		x.nearest(look(r.Uint64()), surelyNearest)
	}
}
