package shardset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"7": "7", "0-100": "0-100", "50-": "50-", "0-9,20": "0-9,20", "20, 0-9": "0-9,20",
		"3-5,6,4-8": "3-8", "9-,2-10": "2-", "00007-00009": "7-9",
	} {
		if s, err := Parse(text); err != nil || s.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, s, err, want)
		}
	}
	for _, text := range []string{"", "-5", "5-3", "a", "1,,2", "1-2-3", "99999999999999999999"} {
		if s, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %q, want an error", text, s)
		}
	}
}

func TestAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	build := func() (Set, map[int]bool) {
		var s Set
		model := map[int]bool{}
		for range 60 {
			if id := random.IntN(40); random.IntN(3) == 0 {
				s.Remove(id)
				delete(model, id)
			} else {
				s.Add(id)
				model[id] = true
			}
		}
		return s, model
	}
	for range 300 {
		a, inA := build()
		b, inB := build()
		check := func(name string, got Set, keep func(int) bool) {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(inA)), func(id int) bool { return !keep(id) })
			if !slices.Equal(slices.Collect(got.All()), want) || got.Len() != len(want) || got.String() != Of(want...).String() {
				t.Fatalf("%s of %s and %s is %s, want %v", name, a, b, got, want)
			}
		}
		check("the first", a, func(int) bool { return true })
		check("the difference", a.Without(b), func(id int) bool { return !inB[id] })
		check("the intersection", a.Within(b), func(id int) bool { return inB[id] })
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0-9,20,50-")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(s.String()); err != nil || again.String() != s.String() {
			t.Fatalf("%q became %q, then %q, %v", text, s, again, err)
		}
	})
}
