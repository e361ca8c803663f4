package sorter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

func valueOf(key Key) string { return strings.Repeat(fmt.Sprint(key[2]), int(key[0]%4)) }

func TestSortsAtEverySize(t *testing.T) {
	for _, test := range []struct {
		name                    string
		records, memory, levels int
		inOrder                 bool
	}{
		{"nothing", 0, 1000, 0, false}, {"in memory", 1000, 0, 0, false}, {"some runs", 1000, 2000, 1, false},
		{"more runs than are merged at once", 20_000, 500, 2, false}, {"in order already", 20_000, 500, 1, true},
		{"records larger than the memory", 100, 1, 1, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 1))
			keys := make([]Key, test.records)
			for i := range keys {
				keys[i] = Key{random.Uint64N(50) << 58, random.Uint64N(3), uint64(i)}
				keys[i][0] += uint64(i % 4)
			}
			want := slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return slices.Compare(a[:], b[:]) })
			if test.inOrder {
				keys = want
			}
			space := &Space{Dir: t.TempDir(), Memory: test.memory}
			s := space.New(t.Context())
			for _, key := range keys {
				if err := s.Add(key, []byte(valueOf(key))); err != nil {
					t.Fatal(err)
				}
			}
			var got []Key
			sorted := s.Sorted()
			for sorted.Next() {
				got = append(got, sorted.Key)
				if string(sorted.Value) != valueOf(sorted.Key) {
					t.Fatalf("%v has the value %q", sorted.Key, sorted.Value)
				}
			}
			files, _ := os.ReadDir(space.Dir)
			if !slices.Equal(got, want) || len(s.levels) != test.levels || len(files) > 0 {
				t.Errorf("%d of %d records, from %d levels and %d named files", len(got), len(want), len(s.levels), len(files))
			}
			if err := errors.Join(sorted.Err(), space.Close()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestTroubleEndsTheSorting(t *testing.T) {
	fill := func(ctx context.Context, space *Space) error {
		defer space.Close() //nolint:errcheck // the error before it is the one wanted
		s := space.New(ctx)
		for i := range uint64(100) {
			if err := s.Add(Key{i}, nil); err != nil {
				return err
			}
		}
		return nil
	}
	if err := fill(t.Context(), &Space{Dir: "/no/such/folder", Memory: 100}); err == nil || !strings.Contains(err.Error(), "--scratch_dir") {
		t.Errorf("with no folder: %v", err)
	}
	noRoom := errors.New("no room")
	if err := fill(t.Context(), &Space{Memory: 100, FirstSpill: func(int64) error { return noRoom }}); !errors.Is(err, noRoom) {
		t.Errorf("when refused: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := fill(cancelled, &Space{Dir: t.TempDir(), Memory: 100}); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}
