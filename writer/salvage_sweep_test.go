package writer

import (
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var (
	sweepBlows = flag.Int("blows", 12, "how often TestSalvageSweep tries each kind of damage")
	everyBit   = flag.Bool("every_bit", false, "run TestSalvageEveryBit, which takes minutes")
)

// randomBlow hits the stats, the metadata or the samples, each as often.
func (v *victim) randomBlow(random *rand.Rand, kind string) blow {
	name := []string{victimStats, victimMetadata, ""}[random.IntN(3)]
	if all := names(v.files); name == "" {
		samples := slices.DeleteFunc(all, func(name string) bool { return strings.HasPrefix(name, "00002_") || v.files[name] == "" })
		name = samples[random.IntN(len(samples))]
	}
	data := v.files[name]
	switch kind {
	case "flip":
		return blow{name: flipped(data, random.IntN(8*len(data)))}
	case "zeros":
		return blow{name: zeroed(data, random.IntN(len(data))/4096)}
	case "cut":
		return blow{name: data[:random.IntN(len(data))*min(random.IntN(5), 1)]}
	case "gone":
		return blow{name: gone}
	}
	kinds := []string{"flip", "zeros", "cut", "gone"}
	first := v.randomBlow(random, kinds[random.IntN(len(kinds)-1)])
	second := &victim{files: maps.Clone(v.files)}
	for name, data := range first {
		second.files[name] = data + strings.Repeat("{", max(1-len(data), 0))
	}
	maps.Copy(first, second.randomBlow(random, kinds[random.IntN(len(kinds))]))
	return first
}

// try salvages after a blow, and then undoes that. It reports false for a refusal.
func (v *victim) try(t *testing.T, b blow, withList bool) (toll, bool) {
	v.strike(t, b)
	defer func() {
		for name := range b {
			v.strike(t, blow{name: v.files[name]})
		}
	}()
	s, err := v.Salvage(t.Context(), testName, v.options(withList))
	if errors.Is(err, ErrDamaged) || errors.Is(err, ErrDataMissing) || err != nil && strings.Contains(err.Error(), "has format version") {
		return toll{}, false
	}
	check(t, err)
	defer s.Close() //nolint:errcheck // only read
	_, err = newTable(s.Schema, s.Layout)
	check(t, err)
	return v.assess(t, s, b), true
}

// A tally sums up many tolls.
type tally struct {
	toll
	blows, refused, mostLost int
}

func (sum *tally) add(got toll, done bool) {
	sum.blows++
	if !done {
		sum.refused++
	}
	sum.toll = toll{sum.sound + got.sound, sum.unchecked + got.unchecked, sum.lost + got.lost, sum.spoilt + got.spoilt, sum.missed + got.missed}
	sum.mostLost = max(sum.mostLost, got.lost+got.spoilt)
}

func eachFormatAndAge(t *testing.T, test func(t *testing.T, format, age string)) {
	for _, format := range realFormats {
		for _, age := range []string{current, wholeSums, noChecksums} {
			if format != imageFolderFormat || age != noChecksums { // img2dataset has no such format
				t.Run(format+"/"+age, func(t *testing.T) { test(t, format, age) })
			}
		}
	}
}

func TestSalvageSweep(t *testing.T) {
	testenv.Slow(t)
	eachFormatAndAge(t, func(t *testing.T, format, age string) {
		v := newVictim(t, onDisk(t), format, age, 20, 3000)
		random := rand.New(rand.NewPCG(1, 2))
		for _, kind := range []string{"flip", "zeros", "cut", "gone", "two"} {
			var sum tally
			for i := range *sweepBlows {
				b, withList := v.randomBlow(random, kind), i%3 > 0
				got, done := v.try(t, b, withList)
				sum.add(got, done)
				// Two blows can take both a picture's checksum and all that tells where or whose it is.
				mayMiss := kind == "two" && (age != current || format == tfrecordFormat)
				maySpoil := kind == "two" || age != current
				mayRefuse := !withList || age != current || format == parquetFormat
				if got.missed > 0 && !mayMiss || got.spoilt > 0 && !maySpoil || !done && !mayRefuse {
					t.Errorf("%s %d in %q: %+v, done: %v", kind, i, names(b), got, done)
				}
			}
			if kind == "flip" && (sum.mostLost > 1 || age == current && sum.refused+sum.unchecked+sum.lost > 0) {
				t.Errorf("single flips: %+v", sum)
			}
			t.Logf("%s: %+v", kind, sum)
		}
	})
}

func TestSalvageEveryBit(t *testing.T) {
	if !*everyBit {
		t.Skip("needs -every_bit")
	}
	eachFormatAndAge(t, func(t *testing.T, format, age string) {
		v := newVictim(t, onDisk(t), format, age, 3, 40)
		var sum tally
		for _, name := range names(v.files) {
			for bit := range 8 * len(v.files[name]) {
				got, done := v.try(t, blow{name: flipped(v.files[name], bit)}, true)
				sum.add(got, done)
				if got.missed > 0 || got.lost+got.spoilt > 1 {
					t.Errorf("bit %d of %s: %+v", bit, name, got)
				}
			}
		}
		t.Logf("%+v", sum)
	})
}
